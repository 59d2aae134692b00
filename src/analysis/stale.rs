//! Whether a program means the same without `view` and `inplace`.
//!
//! It does unless some op reads a value that was overwritten after it was defined, and so sees
//! contents that the value's own definition did not give it. Each read costs O(log n) for each
//! level of nesting.

use super::alias::read_operands;
use super::write_log::WriteLog;
use super::{AliasAnalysis, Effects, Overwritten};
use crate::elements::Elements;
use crate::ir::{FuncId, Module, OpId, OpKind, Storage, ValueId};

impl Effects {
    /// The first op of a function that may read an overwritten value.
    pub fn first_stale_read(
        &self,
        module: &Module,
        function: FuncId,
    ) -> Option<(OpId, Overwritten)> {
        let (aliases, log) = self.storage.as_ref()?;
        let body = module.body(function);
        let start = aliases.positions.of(module.first_op(body)?).first - 1;
        let since = module.arguments(body).iter().map(|&argument| (argument, start)).collect();
        let mut search = Search { module, aliases, log, since };
        module.walk(body).find_map(|op| Some((op, search.visit(op).err()?)))
    }
}

struct Search<'a> {
    module: &'a Module,
    aliases: &'a AliasAnalysis,
    log: &'a WriteLog,
    /// For each value, the last position whose writes its definition takes into account.
    since: rustc_hash::FxHashMap<ValueId, u32>,
}

impl Search<'_> {
    fn visit(&mut self, op: OpId) -> Result<(), Overwritten> {
        let (module, aliases) = (self.module, self.aliases);
        let extent = aliases.positions.of(op);
        let check = |value: ValueId| {
            let elements = aliases.sliced[op].as_ref().unwrap_or(aliases.elements(value));
            match self.writer(elements, self.since[&value], op) {
                None => Ok(()),
                writer => Err(Overwritten { value, writer }),
            }
        };
        let mut defined = extent.last;
        if module.storage(op) == Storage::View {
            // A view may leave out the overwritten part, so its readers decide.
            let stale = module.operands(op).iter().filter(|&&value| check(value).is_err());
            defined = stale.map(|value| self.since[value]).fold(defined, u32::min);
        } else if module.kind(op) == OpKind::Yield {
            module.operands(op).iter().try_for_each(|&value| check(value))?;
        } else {
            read_operands(module, op).iter().try_for_each(|&value| check(value))?;
        }
        self.since.extend(module.results(op).iter().map(|&result| (result, defined)));
        if let Some(parts) = module.as_loop(op) {
            self.since.extend(module.arguments(parts.body).iter().map(|&x| (x, extent.first)));
            for capture in parts.captures {
                self.since.insert(capture.argument, self.since[&capture.outer]);
            }
        }
        Ok(())
    }

    /// An op that may overwrite `elements` after the position `since` and before `reader` runs.
    fn writer(&self, elements: &Elements, since: u32, reader: OpId) -> Option<OpId> {
        let (module, positions) = (self.module, &self.aliases.positions);
        let within = |first, last| self.log.first_within(self.aliases, elements, |_| (first, last));
        let (mut inner, mut last) = (reader, positions.of(reader).first - 1);
        for outer in module.ancestors(reader).skip(1) {
            match *module.regions(outer) {
                _ if positions.of(outer).first <= since => break,
                // A later part of the body has run in an earlier iteration.
                [_body] => last = positions.of(outer).last,
                // The first branch has not run.
                [first, second] if module.region_of(inner) == second => {
                    let start = positions.of(module.terminator(first)).last + 1;
                    if let writer @ Some(_) = within(start, last) {
                        return writer;
                    }
                    last = positions.of(outer).first;
                }
                _ => {}
            }
            inner = outer;
        }
        within(since + 1, last)
    }
}
