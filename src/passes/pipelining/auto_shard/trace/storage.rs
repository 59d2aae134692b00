//! Bonds the items that must share an IPU for the sake of the storage that they touch.

use petgraph::unionfind::UnionFind;

use super::{Bond, Tracer};
use crate::ir::OpId;

impl Tracer<'_> {
    pub(super) fn note_rearranging(&mut self, op: OpId) {
        let (&[operand], &[result]) = (self.module.operands(op), self.module.results(op)) else {
            return;
        };
        let [from, to] = [operand, result].map(|value| self.program.datum_of[value]);
        if self.module.kind(op).def().may_be_view
            && self.trace.data[from].bytes == self.trace.data[to].bytes
        {
            let weight = self.trace.data[from]
                .is_weight
                .then_some(from)
                .or_else(|| self.rearranged.get(&from).copied());
            self.rearranged.extend(weight.map(|weight| (to, weight)));
        }
    }

    /// A variable's storage stays put for all who touch it, and any other until its last write.
    /// Later readers only have to follow that write.
    pub(super) fn bond_storage(&mut self) {
        let trace = &mut self.trace;
        let mut buffers = UnionFind::new(trace.data.len());
        self.aliases.iter().for_each(|&(one, other)| _ = buffers.union(one, other));
        trace.buffer_of = buffers.into_labeling();

        let mut held = vec![None; trace.data.len()];
        for &(datum, item) in &self.writes {
            held[trace.buffer_of[datum]] =
                trace.data[datum].value.map(|value| (item, Bond::Overwritten(value)));
        }
        for (datum, &buffer) in trace.data.iter().zip(&trace.buffer_of) {
            if let Some(variable) = datum.variable(self.module) {
                held[buffer] = Some((usize::MAX, Bond::Variable(variable)));
            }
        }
        let (mut holders, mut bonds, mut precedences) =
            (vec![None; trace.data.len()], Vec::new(), Vec::new());
        for (datum, item) in trace.touches() {
            match held[trace.buffer_of[datum]] {
                Some((until, _)) if item > until => precedences.push((until, item)),
                Some((_, bond)) => {
                    let holder = *holders[trace.buffer_of[datum]].get_or_insert(item);
                    bonds.extend((holder != item).then_some((holder, item, bond)));
                }
                None => {}
            }
        }
        trace.bonds.append(&mut bonds);
        trace.precedences.append(&mut precedences);
        self.bond_weights();
    }

    /// Adds the bonds that a split can do without. Only the largest constant with several users gets
    /// any, since every layer may share a small one.
    fn bond_weights(&mut self) {
        let trace = &mut self.trace;
        let weight_of = |datum: usize| {
            let own = trace.data[datum].is_weight.then_some(datum);
            own.or_else(|| self.rearranged.get(&datum).copied())
        };
        let (mut first_users, mut shared) = (rustc_hash::FxHashMap::default(), Vec::new());
        for &(datum, item) in &trace.uses {
            let Some(weight) = weight_of(datum) else { continue };
            let first = *first_users.entry(weight).or_insert(item);
            match trace.data[weight].variable(self.module) {
                Some(variable) if datum != weight => {
                    trace.bonds.push((first, item, Bond::Rearranged(variable)))
                }
                None if first != item => shared.push((weight, first, item, datum == weight)),
                _ => {}
            }
        }
        let read_again = shared.iter().filter(|each| each.3).map(|each| each.0);
        let largest = read_again.max_by_key(|&weight| trace.data[weight].bytes);
        for (weight, first, item, _) in shared.into_iter().filter(|each| Some(each.0) == largest) {
            trace
                .bonds
                .extend(trace.data[weight].value.map(|value| (first, item, Bond::Constant(value))));
        }
    }
}
