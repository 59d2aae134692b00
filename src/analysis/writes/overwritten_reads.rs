//! Whether a program means the same without `view` and `inplace`.
//!
//! It does unless some op reads a value that was overwritten after it was defined, and so sees
//! contents that the value's own definition did not give it. Each read costs O(log n) for each
//! level of nesting.

use super::index::WriteIndex;
use super::{Overwritten, Writes};
use crate::analysis::AliasAnalysis;
use crate::analysis::alias::read_operands;
use crate::ir::{FuncId, Module, OpId, OpKind, Storage, ValueId};
use crate::views::Elements;

impl Writes {
    /// The first op of a function that may read an overwritten value.
    pub(crate) fn first_overwritten_read(
        &self,
        module: &Module,
        function: FuncId,
    ) -> Option<(OpId, Overwritten)> {
        let (aliases, index) = (self.aliases()?, self.index.as_ref()?);
        let body = module.body(function);
        let start = aliases.positions.of(module.first_op(body)?).first - 1;
        let since = module.arguments(body).iter().map(|&argument| (argument, start)).collect();
        let mut check = ReadCheck { module, aliases, index, since };
        module.walk(body).find_map(|op| Some((op, check.visit(op).err()?)))
    }
}

struct ReadCheck<'a> {
    module: &'a Module,
    aliases: &'a AliasAnalysis,
    index: &'a WriteIndex,
    /// For each value, the last position whose writes its definition takes into account.
    since: rustc_hash::FxHashMap<ValueId, u32>,
}

impl ReadCheck<'_> {
    /// Passing an overwritten value on by reference does no harm, since it may never be read, or
    /// only in a part that was not overwritten. What it becomes is then as old as it is.
    fn visit(&mut self, op: OpId) -> Result<(), Overwritten> {
        let (module, extent) = (self.module, self.aliases.positions.of(op));
        read_operands(module, op).iter().try_for_each(|&value| self.check_read(op, value))?;
        let operands = module.operands(op).iter();
        let age = |this: &Self, value: ValueId| {
            let since = this.since[&value];
            this.writer(this.aliases.elements(value), since, op).map_or(u32::MAX, |_| since)
        };
        let mut defined = extent.last;
        if module.storage(op) == Storage::View || module.kind(op) == OpKind::Call {
            defined = operands.map(|&value| age(self, value)).fold(defined, u32::min);
        } else if let Some(branch) = module
            .parent(op)
            .filter(|&parent| module.kind(op) == OpKind::Yield && module.kind(parent) == OpKind::If)
        {
            for (&value, &result) in operands.zip(module.results(branch)) {
                self.since.insert(result, age(self, value).min(self.since[&result]));
            }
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

    fn check_read(&self, op: OpId, value: ValueId) -> Result<(), Overwritten> {
        let (aliases, since) = (self.aliases, self.since[&value]);
        let Some(writer) = self.writer(aliases.elements(value), since, op) else { return Ok(()) };
        // A slice or a call may read only a part of it.
        let mut is_seen = false;
        aliases.for_each_access(self.module, op, |_, elements| {
            is_seen |= aliases.roots.may_alias(elements, aliases.elements(value))
                && self.writer(elements, since, op).is_some();
        });
        if is_seen { Err(Overwritten { value, writer: Some(writer) }) } else { Ok(()) }
    }

    /// An op that may overwrite `elements` after the position `since` and before `reader` runs.
    fn writer(&self, elements: &Elements, since: u32, reader: OpId) -> Option<OpId> {
        let (module, positions) = (self.module, &self.aliases.positions);
        let within = |first, last| self.index.first_within(elements, |_| (first, last));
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
