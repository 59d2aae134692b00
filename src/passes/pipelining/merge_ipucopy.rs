//! Joins copies with the same source, destination and stage.
//!
//! A region is sorted again, in the order of the text as far as dependences allow, except that a
//! copy waits for the others of its kind. When nothing else can run, those that are waiting go
//! together. So no cycle can arise, and none is searched for: the cost is O(n log n).

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use super::copies::{Hop, common_source};
use crate::analysis::{Dependences, Effects, Placements};
use crate::base::{Diagnostic, Table};
use crate::dialect::copy_destination;
use crate::ir::{Attrs, Module, OpId, OpKind, Point, RegionId, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("merge-ipucopy", "Join copies with the same source, destination and stage", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Copies in one region become one op with all their operands. The ops that need an early copy move
down past the last, where data, `after`, side effects and writes allow; copies that must follow
one another stay apart. Copies of `optimizer` arguments join only each other, and a copy from
several IPUs joins none.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %x.on1 = ipu_copy(%x) {src = 0, dst = 1, stage = 0}
  %b = neg(%x.on1) {ipu = 1, stage = 1}
  %a = exp(%x) {ipu = 0, stage = 0}
  %a.on1 = ipu_copy(%a) {src = 0, dst = 1, stage = 0}
  %c = add(%a.on1, %b) {ipu = 1, stage = 1}
  return %c
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut kinds = Kinds::find(module);
    if kinds.regions.is_empty() {
        return Ok(());
    }
    let dependences = Dependences::new(module, &Effects::new(module));
    let mut ranks = Table::default();
    for region in std::mem::take(&mut kinds.regions) {
        let ops: Vec<OpId> =
            module.ops(region).filter(|&op| op != module.terminator(region)).collect();
        (0..).zip(&ops).for_each(|(rank, &op)| ranks[op] = rank);
        let mut sorter = Sorter::new(&ops, &ranks, &dependences, &mut kinds);
        let order = sorter.sort();
        for copy in sorter.left_behind {
            let why = "not joined with the later copies of its kind: they must wait for it";
            context.remark(|| module.remark(copy, why));
        }
        if order.len() < ops.len() {
            context.count("copies erased", ops.len() - order.len());
            order.iter().for_each(|step| put_last(module, region, step));
        }
    }
    Ok(())
}

/// The copies that could become one op.
struct Kind {
    stage: Option<u16>,
    /// How many of them cannot run yet.
    blocked: usize,
    /// The ranks of those that can.
    waiting: Vec<usize>,
}

#[derive(Default)]
struct Kinds {
    kinds: Vec<Kind>,
    of_copy: FxHashMap<OpId, usize>,
    /// Those with two copies of a kind.
    regions: BTreeSet<RegionId>,
}

impl Kinds {
    fn find(module: &Module) -> Self {
        let placements = Placements::new(module);
        let (mut found, mut by_key) = (Self::default(), FxHashMap::default());
        for copy in module.walk_all().filter(|&op| module.kind(op) == OpKind::IpuCopy) {
            let Some(hop) = hop_of(module, copy) else { continue };
            let (region, stage) = (module.region_of(copy), placements.of(copy).stage);
            let key = (region, Hop { stage, ..hop }, placements.is_optimizer_copy(module, copy));
            let kind = *by_key.entry(key).or_insert(found.kinds.len());
            if kind == found.kinds.len() {
                found.kinds.push(Kind { stage, blocked: 0, waiting: Vec::new() });
            } else {
                found.regions.insert(region);
            }
            found.kinds[kind].blocked += 1;
            found.of_copy.insert(copy, kind);
        }
        found
    }
}

fn hop_of(module: &Module, copy: OpId) -> Option<Hop> {
    let src = common_source(module, copy, 0..module.operands(copy).len())?;
    Some(Hop {
        src,
        dst: copy_destination(module.attrs(copy)),
        stage: module.placement(copy).stage,
    })
}

/// One op, or copies that are to become one.
type Step = smallvec::SmallVec<[OpId; 2]>;

/// Sorts one region. It knows ops by their rank in the text.
struct Sorter<'a> {
    ops: &'a [OpId],
    kinds: &'a mut Kinds,
    successors: Vec<smallvec::SmallVec<[usize; 2]>>,
    /// How many of its predecessors have not run.
    blockers: Vec<usize>,
    ready: BinaryHeap<Reverse<usize>>,
    /// The kinds that have copies waiting, lowest stage first.
    stalled: BTreeSet<(Option<u16>, usize)>,
    left_behind: Vec<OpId>,
}

impl<'a> Sorter<'a> {
    fn new(
        ops: &'a [OpId],
        ranks: &Table<OpId, usize>,
        dependences: &Dependences,
        kinds: &'a mut Kinds,
    ) -> Self {
        let mut successors = vec![smallvec::SmallVec::new(); ops.len()];
        let mut blockers = vec![0; ops.len()];
        for (rank, &op) in ops.iter().enumerate() {
            for earlier in dependences.predecessors(op) {
                successors[ranks[earlier]].push(rank);
                blockers[rank] += 1;
            }
        }
        let ready = (0..ops.len()).filter(|&rank| blockers[rank] == 0).map(Reverse).collect();
        let (stalled, left_behind) = Default::default();
        Self { ops, kinds, successors, blockers, ready, stalled, left_behind }
    }

    fn sort(&mut self) -> Vec<Step> {
        let mut order = Vec::new();
        while let Some(mut ranks) = self.next_step() {
            ranks.sort_unstable();
            for &successor in ranks.iter().flat_map(|&rank| &self.successors[rank]) {
                self.blockers[successor] -= 1;
                if self.blockers[successor] == 0 {
                    self.ready.push(Reverse(successor));
                }
            }
            order.push(ranks.iter().map(|&rank| self.ops[rank]).collect());
        }
        order
    }

    fn next_step(&mut self) -> Option<Vec<usize>> {
        while let Some(Reverse(rank)) = self.ready.pop() {
            let Some(&index) = self.kinds.of_copy.get(&self.ops[rank]) else {
                return Some(vec![rank]);
            };
            let kind = &mut self.kinds.kinds[index];
            kind.blocked -= 1;
            kind.waiting.push(rank);
            if kind.blocked == 0 {
                self.stalled.remove(&(kind.stage, index));
                return Some(std::mem::take(&mut kind.waiting));
            }
            self.stalled.insert((kind.stage, index));
        }
        let (_, index) = self.stalled.pop_first()?;
        let ranks = std::mem::take(&mut self.kinds.kinds[index].waiting);
        self.left_behind.push(self.ops[ranks[0]]);
        Some(ranks)
    }
}

fn put_last(module: &mut Rewriter<'_>, region: RegionId, step: &[OpId]) {
    let first = step[0];
    if step.len() == 1 {
        return module.move_op(first, Point::End(region));
    }
    let hop = hop_of(module, first).expect("only copies from one IPU are joined");
    let values: Vec<ValueId> =
        step.iter().flat_map(|&copy| module.operands(copy)).copied().collect();
    // Where the user's attributes clash, the first copy's win.
    let entries = step.iter().rev().flat_map(|&copy| module.attrs(copy).iter());
    let notes = entries.filter(|(name, _)| Attrs::is_users(name));
    let attrs = notes.fold(module.attrs(first).clone(), |attrs, (name, value)| {
        attrs.with(name.to_owned(), value.clone())
    });
    let joined = module.insert(Point::End(region), hop.copy(&values, attrs).like(first));
    module.replace_many(step, joined);
}
