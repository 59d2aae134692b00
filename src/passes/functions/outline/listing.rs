//! Writes a module out as a sequence of tokens for the search.
//!
//! Each op is a token, followed by the ops of its regions. Each mention of a value is linked to the
//! mention before it, so windows with the same links inside are wired alike: inner operands come
//! from the same place, and outer ones correspond one to one. A wall stands wherever the stage
//! changes. Constants are not tokens, so layers match whatever their weights are.

use std::ops::Range;

use super::Facts;
use super::keys::{Keys, is_free_constant, values_defined_by, worth};
use crate::base::Table;
use crate::ir::{Module, OpId, Placement, RegionId, ValueId};
use crate::repeats::{Link, List, Sequence, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Canonical,
    Text,
}

#[derive(Default)]
pub(super) struct Listing {
    pub sequence: Sequence,
    /// The op of each token.
    pub ops: Vec<OpId>,
    /// For each list, its region and the placement that ops inherit there.
    pub regions: Vec<(RegionId, Placement)>,
    /// The last mention of each value.
    pub mentions: Table<ValueId, Option<Mention>>,
    /// Whether any op is out of the order of the text.
    pub is_reordered: bool,
}

/// A token, and which of its operands or, counting on from those, of the values that it defines.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub position: u32,
    slot: u32,
}

impl Listing {
    pub fn new(module: &Module, facts: &Facts, order: Order) -> Self {
        let mut writer = Writer {
            module,
            facts,
            order,
            listing: Self::default(),
            keys: Keys::new(module, &facts.equality),
            nodes: Table::default(),
            stage: None,
        };
        for function in module.functions() {
            writer.region(module.body(function), 0, Placement::NONE);
        }
        writer.listing
    }

    pub fn op(&self, position: u32) -> OpId {
        self.ops[position as usize]
    }

    pub fn ops_in(&self, window: Range<u32>) -> &[OpId] {
        &self.ops[window.start as usize..window.end as usize]
    }

    /// The region of a token, and the placement that ops inherit there.
    pub fn surroundings(&self, position: u32) -> (RegionId, Placement) {
        self.regions[self.sequence.token(position).list as usize]
    }

    /// The positions of a window that are not nested in its loops and branches.
    pub fn outermost(&self, window: Range<u32>) -> impl Iterator<Item = u32> {
        let list = self.sequence.token(window.start).list;
        window.filter(move |&position| self.sequence.token(position).list == list)
    }
}

struct Writer<'a> {
    module: &'a Module,
    facts: &'a Facts,
    order: Order,
    listing: Listing,
    keys: Keys<'a>,
    /// Each op's number in the graph of its region.
    nodes: Table<OpId, Option<u32>>,
    /// That of the last op written.
    stage: Option<u16>,
}

impl Writer<'_> {
    fn region(&mut self, region: RegionId, holder: u32, inherited: Placement) {
        let module = self.module;
        let list = self.listing.regions.len();
        self.listing.regions.push((region, inherited));
        self.listing.sequence.lists.push(List { holder, closer: 0 });
        for op in self.ordered_ops(region) {
            let (position, placement) = (self.next_position(), module.placement(op).or(inherited));
            if std::mem::replace(&mut self.stage, placement.stage) != placement.stage
                && position > 0
            {
                self.listing.sequence.links.push(Link::wall_before(position));
            }
            self.token(op, list, placement);
            module.regions(op).iter().for_each(|&inner| self.region(inner, position, placement));
        }
        self.listing.sequence.lists[list].closer = self.next_position();
        self.token(module.terminator(region), list, Placement::NONE);
    }

    fn next_position(&self) -> u32 {
        self.listing.ops.len() as u32
    }

    /// The ops of a region that are tokens, but for its terminator.
    fn ordered_ops(&mut self, region: RegionId) -> Vec<OpId> {
        let module = self.module;
        let is_listed =
            |&op: &OpId| !module.kind(op).is_terminator() && !is_free_constant(module, op);
        let ops: Vec<OpId> = module.ops(region).filter(is_listed).collect();
        if self.order == Order::Text || ops.len() < 3 {
            return ops;
        }
        let mut graph = self.facts.dependences.among(&ops, &mut self.nodes);
        // What cannot share an instance with its user should not cut that instance in two.
        let mut stands_apart: Vec<bool> = ops.iter().map(|&op| self.facts.is_pinned[op]).collect();
        let stage = |node: u32| module.placement(ops[node as usize]).stage;
        for node in graph.nodes() {
            for &earlier in graph.predecessors(node) {
                stands_apart[earlier as usize] |= stage(earlier) != stage(node);
            }
        }
        let order = graph.order_by_subgraph(&stands_apart);
        self.listing.is_reordered |= !order.is_sorted();
        order.into_iter().map(|node| ops[node as usize]).collect()
    }

    fn token(&mut self, op: OpId, list: usize, placement: Placement) {
        let (module, position) = (self.module, self.next_position());
        let key = (!self.facts.is_pinned[op]).then(|| self.keys.of(op, placement.ipu));
        let Listing { sequence, ops, mentions, .. } = &mut self.listing;
        sequence.tokens.push(Token { key, worth: worth(module, op), list: list as u32 });
        ops.push(op);
        let mut slot = 0;
        let mut mention = |value: ValueId| {
            if let Some(last) = mentions[value].replace(Mention { position, slot }) {
                let (from, label) = (last.position, (last.slot, slot));
                sequence.links.push(Link { from, span: position - from, label });
            }
            slot += 1;
        };
        module.operands(op).iter().for_each(|&operand| mention(operand));
        values_defined_by(module, op, mention);
    }
}
