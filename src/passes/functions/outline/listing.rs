//! Writes a module out as a sequence of tokens for the search.
//!
//! Each op is a token, followed by the ops of its regions. Each mention of a value is linked to the
//! mention before it, so windows with the same links inside are wired alike: inner operands come
//! from the same place, and outer ones correspond one to one. A wall stands wherever the stage
//! changes. Constants are not tokens, so layers match whatever their weights are.

use std::ops::Range;

use super::Analyses;
use super::keys::{Keys, worth};
use super::order::Graph;
use crate::base::Table;
use crate::ir::{Module, OpId, OpKind, Placement, RegionId, ValueId};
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
    pub fn new(module: &Module, analyses: &Analyses, order: Order) -> Self {
        let mut writer = Writer {
            module,
            analyses,
            order,
            listing: Self::default(),
            keys: Keys::new(module, &analyses.equality),
            graph: Graph::default(),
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

/// Whether it is a constant that can stand anywhere ahead of its uses.
pub(super) fn is_free_constant(module: &Module, op: OpId) -> bool {
    module.kind(op) == OpKind::Constant && module.after(op).is_empty()
}

/// What a token defines: its op's results, and the arguments and constants of its regions.
pub(super) fn values_defined_by(module: &Module, op: OpId, mut visit: impl FnMut(ValueId)) {
    module.results(op).iter().for_each(|&result| visit(result));
    for &region in module.regions(op) {
        module.arguments(region).iter().for_each(|&argument| visit(argument));
        let constants = module.ops(region).filter(|&inner| is_free_constant(module, inner));
        constants.for_each(|constant| visit(module.result(constant)));
    }
}

struct Writer<'a> {
    module: &'a Module,
    analyses: &'a Analyses,
    order: Order,
    listing: Listing,
    keys: Keys<'a>,
    graph: Graph,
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
        self.graph.clear();
        for (node, &op) in (0..).zip(&ops) {
            self.nodes[op] = Some(node);
            let earlier = || self.analyses.dependences.predecessors(op);
            self.graph.add(earlier().filter_map(|earlier| self.nodes[earlier]));
            // What cannot share an instance with its user should not cut that instance in two.
            let stage = module.placement(op).stage;
            let foreign = earlier().filter(|&earlier| module.placement(earlier).stage != stage);
            let pinned = self.analyses.is_pinned[op].then_some(node);
            for node in foreign.filter_map(|earlier| self.nodes[earlier]).chain(pinned) {
                self.graph.set_apart(node);
            }
        }
        let order = self.graph.order();
        self.listing.is_reordered |= !order.is_sorted();
        order.into_iter().map(|node| ops[node as usize]).collect()
    }

    fn token(&mut self, op: OpId, list: usize, placement: Placement) {
        let (module, position) = (self.module, self.next_position());
        let key = (!self.analyses.is_pinned[op]).then(|| self.keys.of(op, placement.ipu));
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
