//! Prints `loc(...)`: in full where it is short, and otherwise as an alias that is defined at the end.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::print_attr::write_mlir_attr;
use crate::base::Table;
use crate::ir::{Located, Location, LocationId, Module};

/// Which locations are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Debug)]
pub(crate) enum ShownLocations {
    #[default]
    None,
    /// Those that the text or an import gave.
    Given,
    /// Whatever was given none has its place in the source.
    All,
}

pub(super) struct LocationPrinter<'m> {
    module: &'m Module,
    shows_all: bool,
    /// The long locations that are in use, each after its parts.
    aliased: Vec<LocationId>,
    /// The position of each of those.
    numbers: Table<LocationId, Option<usize>>,
}

impl<'m> LocationPrinter<'m> {
    /// Gives `None` if there is nothing to print. Only the generic form `has_blocks`, whose arguments
    /// have a place for a location.
    pub fn new(module: &'m Module, shown: ShownLocations, has_blocks: bool) -> Option<Self> {
        let shows_all = shown == ShownLocations::All;
        if shown == ShownLocations::None || !shows_all && module.locations().is_empty() {
            return None;
        }
        let mut printer =
            Self { module, shows_all, aliased: Vec::new(), numbers: Table::default() };
        let arguments = |region| module.arguments(region).iter().copied().map(Located::Argument);
        for function in module.functions() {
            let body = module.body(function);
            let ops = module.walk(body).flat_map(|op| {
                let inner = module.regions(op).iter().copied().filter(|_| has_blocks);
                inner.flat_map(arguments).chain([Located::Op(op)])
            });
            let items = arguments(body).chain(ops).chain([Located::Function(function)]);
            items.filter_map(|item| module.location_id(item)).for_each(|id| printer.number(id));
        }
        module.locations().of_module.into_iter().for_each(|id| printer.number(id));
        Some(printer)
    }

    fn number(&mut self, root: LocationId) {
        let all = self.module.locations();
        let is_new = |numbers: &Table<_, Option<_>>, id| all.is_long(id) && numbers[id].is_none();
        let mut stack = Vec::new();
        stack.extend(is_new(&self.numbers, root).then(|| (root, all.get(root).parts().iter())));
        while let Some((id, parts)) = stack.last_mut() {
            match parts.find(|&&part| is_new(&self.numbers, part)) {
                Some(&part) => stack.push((part, all.get(part).parts().iter())),
                None => {
                    self.numbers[*id] = Some(self.aliased.len());
                    self.aliased.push(*id);
                    stack.pop();
                }
            }
        }
    }

    /// Writes ` loc(...)`, if the item's is shown.
    pub fn write(&self, out: &mut String, item: Located) {
        match self.module.location_id(item) {
            Some(id) => in_keyword(out, |out| self.write_part(out, id)),
            None if self.shows_all => {
                in_keyword(out, |out| self.write_out(out, &self.module.location_in_source(item)))
            }
            None => {}
        }
    }

    /// What follows the `}` of the module, on its line.
    pub fn of_module(&self) -> String {
        let mut text = String::new();
        if let Some(id) = self.module.locations().of_module {
            in_keyword(&mut text, |out| self.write_part(out, id));
        }
        text
    }

    pub fn write_aliases(&self, sink: &mut dyn Write) -> io::Result<()> {
        let mut sink = io::BufWriter::new(sink);
        for (number, &id) in self.aliased.iter().enumerate() {
            let mut line = format!("#loc{number} =");
            in_keyword(&mut line, |out| self.write_out(out, self.module.locations().get(id)));
            writeln!(sink, "{line}")?;
        }
        sink.flush()
    }

    fn write_part(&self, out: &mut String, id: LocationId) {
        match self.numbers[id] {
            Some(number) => _ = write!(out, "#loc{number}"),
            None => self.write_out(out, self.module.locations().get(id)),
        }
    }

    fn write_out(&self, out: &mut String, location: &Location) {
        let _ = location.write(out, write_mlir_attr, &mut |out, part| self.write_part(out, part));
    }
}

fn in_keyword(out: &mut String, write: impl FnOnce(&mut String)) {
    out.push_str(" loc(");
    write(out);
    out.push(')');
}
