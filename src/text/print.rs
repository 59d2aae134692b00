//! Prints a module in the usual form. Parsing the result and printing it again changes nothing.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use super::print_attr::write_attr_name;
use super::print_locations::{LocationPrinter, ShownLocations};
use super::writer::{Piece, Writer, print_module};
use crate::ir::{
    Attr, Attrs, ConstantValue, FuncId, Located, Module, OpId, OpKind, Placement, RegionId,
    Storage, Trips,
};
use crate::verify::ARGUMENT_ATTRS;

pub(crate) fn print(
    module: &Module,
    shown: ShownLocations,
    sink: &mut dyn Write,
) -> io::Result<()> {
    let locations = LocationPrinter::new(module, shown, false);
    let (locations, attrs) = (locations.as_ref(), plain_attrs(module.module_attrs()));
    let has_location = locations.is_some() && module.locations().of_module.is_some();
    if attrs.is_empty() && module.module_symbol().is_none() && !has_location {
        return print_module(module, None, locations, sink, |module, out, piece| {
            Printer { module, out }.piece(piece, 0)
        });
    }
    print_module(module, Some(&attrs), locations, sink, |module, out, piece| {
        Printer { module, out }.piece(piece, 1)
    })
}

pub(crate) fn to_text(module: &Module, shown: ShownLocations) -> String {
    in_memory(|sink| print(module, shown, sink))
}

/// What a printer writes.
pub(crate) fn in_memory(print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    print(&mut bytes).expect("a vector takes any bytes");
    String::from_utf8(bytes).expect("the printers write UTF-8")
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_text(self, ShownLocations::None))
    }
}

/// `a = 1, flag`, with a `, ` after each.
pub(crate) fn entries_text<'a>(entries: impl Iterator<Item = (&'a str, &'a Attr)>) -> String {
    let mut text = String::new();
    for (name, value) in entries {
        write_attr_name(&mut text, name);
        let _ =
            if *value == Attr::Flag { write!(text, ", ") } else { write!(text, " = {value}, ") };
    }
    text
}

/// The attributes that `first` names, in that order, and then the others.
fn in_order(
    attrs: &Attrs,
    first: impl Iterator<Item = &'static str> + Clone,
) -> impl Iterator<Item = (&str, &Attr)> {
    let declared = first.clone().filter_map(|name| Some((name as &str, attrs.get(name)?)));
    declared.chain(
        attrs.iter().filter(move |(name, _)| !first.clone().any(|declared| declared == *name)),
    )
}

struct Printer<'a, 'o> {
    module: &'a Module,
    out: &'a mut Writer<'o>,
}

impl Printer<'_, '_> {
    #[inline]
    fn piece(&mut self, piece: Piece, depth: usize) -> io::Result<()> {
        match piece {
            Piece::Op(op) => return self.op(op, depth + 1),
            Piece::Opening(function) => self.signature(function, depth),
            Piece::Closing(function) => {
                self.out.indent(depth);
                self.out.push("}");
                self.out.location(Located::Function(function));
            }
        }
        self.out.end_line()
    }

    #[inline(never)]
    fn signature(&mut self, function: FuncId, depth: usize) {
        let (module, body) = (self.module, self.module.body(function));
        self.out.indent(depth);
        self.out.push(if module.is_private(function) { "func private " } else { "func " });
        self.out.display(module.symbol(function));
        self.out.push("(");
        self.out.list(module.arguments(body), |out, &argument| {
            out.value(module, argument);
            out.push(": ");
            out.type_of(module, argument);
            out.push(&plain_attrs(module.argument_attrs(argument)));
            out.location(Located::Argument(argument));
        });
        self.out.push(")");
        if !module.yielded(body).is_empty() {
            self.out.push(" -> (");
            self.out.list(module.yielded(body).iter().enumerate(), |out, (index, &result)| {
                out.type_of(module, result);
                out.push(&plain_attrs(module.result_attrs(function, index)));
            });
            self.out.push(")");
        }
        if !module.function_attrs(function).is_empty() {
            self.out.push(" attributes");
            self.out.push(&plain_attrs(module.function_attrs(function)));
        }
        self.out.push(" {");
    }

    fn region(&mut self, region: RegionId, depth: usize) -> io::Result<()> {
        self.out.push(" {\n");
        self.module.ops(region).try_for_each(|op| self.op(op, depth + 1))?;
        self.out.indent(depth);
        self.out.push("}");
        Ok(())
    }

    #[inline]
    fn op(&mut self, op: OpId, depth: usize) -> io::Result<()> {
        let (module, kind, results) = (self.module, self.module.kind(op), self.module.results(op));
        self.out.begin_op(module, op, depth);
        if !results.is_empty() {
            self.out.values(module, results);
            self.out.push(" = ");
        }
        self.out.push(kind.name());
        match kind {
            OpKind::Constant => self.constant(op),
            OpKind::Loop => self.loop_op(op, depth)?,
            OpKind::If => self.branch(op, depth)?,
            OpKind::Yield | OpKind::Return => self.terminator(op),
            _ => {
                if let Some(callee) =
                    module.attrs(op).get("callee").filter(|_| kind == OpKind::Call)
                {
                    self.out.display(format_args!(" {callee}"));
                }
                self.out.push("(");
                self.out.values(module, module.operands(op));
                self.out.push(")");
            }
        }
        self.out.attrs_of(module, op, op_attrs_text);
        if module.has_constraints() {
            self.clause(" after(", module.after(op), |out, constraint| {
                out.push(if constraint.tied { "tied " } else { "" });
                out.value(module, constraint.value);
            });
        }
        if !results.is_empty() {
            self.out.push(" : ");
            self.out.list(results, |out, &result| out.type_of(module, result));
        }
        self.out.location(Located::Op(op));
        self.out.end_line()
    }

    /// Writes nothing for no items.
    fn clause<T>(&mut self, opening: &str, items: &[T], write: impl FnMut(&mut Writer<'_>, &T)) {
        if !items.is_empty() {
            self.out.push(opening);
            self.out.list(items, write);
            self.out.push(")");
        }
    }

    #[inline(never)]
    fn constant(&mut self, op: OpId) {
        match self.module.constant(op) {
            Some(ConstantValue::Dense(dense)) => self.out.display(format_args!(" {dense}")),
            Some(ConstantValue::File { path, offset }) => {
                self.out.display(format_args!(" file<{}, {offset}>", Attr::string(path)))
            }
            None => {}
        }
    }

    #[inline(never)]
    fn loop_op(&mut self, op: OpId, depth: usize) -> io::Result<()> {
        let module = self.module;
        let Some(parts) = module.as_loop(op) else { return Ok(()) };
        self.out.push(" ");
        self.out.value(module, parts.index);
        match parts.trips {
            Trips::Unbounded => {}
            Trips::Literal(count) => self.out.display(format_args!(" to {count}")),
            Trips::Value(count) => self.out.display(format_args!(" to %{}", module.name(count))),
        }
        let bind = |out: &mut Writer<'_>, argument, value| {
            out.value(module, argument);
            out.push(" = ");
            out.value(module, value);
        };
        self.clause(" while(", parts.condition.as_slice(), |out, each| {
            bind(out, each.argument, each.initial)
        });
        self.clause(" carry(", &parts.carried, |out, each| bind(out, each.argument, each.initial));
        self.clause(" capture(", &parts.captures, |out, each| bind(out, each.argument, each.outer));
        self.region(parts.body, depth)
    }

    #[inline(never)]
    fn branch(&mut self, op: OpId, depth: usize) -> io::Result<()> {
        let module = self.module;
        self.out.push(" ");
        self.out.values(module, module.operands(op));
        let &[first, second] = module.regions(op) else { return Ok(()) };
        self.region(first, depth)?;
        let location = |op| module.location_id(Located::Op(op));
        let end = module.terminator(second);
        let has_own_location = self.out.shows_locations() && location(end) != location(op);
        if !module.results(op).is_empty()
            || module.first_op(second) != Some(end)
            || has_own_location
        {
            self.out.push(" else");
            self.region(second, depth)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn terminator(&mut self, op: OpId) {
        let (module, operands) = (self.module, self.module.operands(op));
        let in_loop = module.parent(op).is_some_and(|parent| module.kind(parent) == OpKind::Loop);
        let form = module.loop_form(module.region_of(op));
        let (plain, rest) = operands.split_at(if in_loop {
            form.carried.min(operands.len())
        } else {
            operands.len()
        });
        let (scans, condition) =
            rest.split_at(rest.len().saturating_sub(form.has_condition.into()));
        self.out.push(if plain.is_empty() { "" } else { " " });
        self.out.values(module, plain);
        self.clause(" scan(", scans, |out, &value| out.value(module, value));
        self.clause(" while(", condition, |out, &value| out.value(module, value));
    }
}

/// The op's own attributes, its storage, hints and the user's attributes, and then its placement.
fn op_attrs_text(module: &Module, op: OpId) -> String {
    let (kind, attrs) = (module.kind(op), module.attrs(op));
    let is_own = |name: &str| kind.def().attrs.iter().any(|attr| attr.name == name);
    let mut text = match kind {
        OpKind::Constant | OpKind::Call => String::new(),
        _ => entries_text(
            in_order(attrs, kind.def().attrs.iter().map(|attr| attr.name))
                .filter(|(name, _)| is_own(name)),
        ),
    };
    match module.storage(op) {
        Storage::Fresh => {}
        Storage::View => text += "view, ",
        Storage::InPlace(operand) => text += &format!("inplace = {operand}, "),
    }
    for is_users in [false, true] {
        text += &entries_text(
            attrs.iter().filter(|(name, _)| !is_own(name) && Attrs::is_users(name) == is_users),
        );
    }
    let Placement { ipu, stage } = module.placement(op);
    text.extend(ipu.map(|ipu| format!("ipu = {ipu}, ")));
    text.extend(stage.map(|stage| format!("stage = {stage}, ")));
    braced(text)
}

/// ` {a = 1, b}` from `a = 1, b, `; nothing from nothing.
fn braced(entries: String) -> String {
    entries.strip_suffix(", ").map_or_else(String::new, |entries| format!(" {{{entries}}}"))
}

/// The attributes of anything but an op.
fn plain_attrs(attrs: &Attrs) -> String {
    if attrs.is_empty() {
        return String::new();
    }
    let declared = ARGUMENT_ATTRS.iter().map(|attr| attr.name).chain(["replicas"]);
    braced(entries_text(in_order(attrs, declared)))
}
