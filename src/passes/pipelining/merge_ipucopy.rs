//! Joins copies with the same source, destination and stage.
//!
//! A region is sorted again, in the order of the text as far as dependences allow, except that a
//! copy waits for the others of its kind. When nothing else can run, those that are waiting go
//! together. So no cycle can arise, and none is searched for: the cost is O(n log n).

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::{Dependences, Placements};
use crate::base::{Diagnostic, Table};
use crate::graph::{Graph, Scheduler};
use crate::ir::{Attrs, Hop, Module, OpId, OpKind, Point, RegionId, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("merge-ipucopy", "Join copies with the same source, destination and stage", run)
        .building_pipeline()
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Copies in one region become one op with all their operands. The ops that need an early copy move
down past the last, where data, `after`, side effects and writes allow; copies that must follow
one another stay apart, as do those on two sides of a pipelined loop. Copies of `optimizer`
arguments join only each other, and a copy from several IPUs joins none.";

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
    let mut kinds = Kinds::find(module, &context.analysis(module));
    if kinds.regions.is_empty() {
        return Ok(());
    }
    let (dependences, mut nodes) = (context.analysis::<Dependences>(module), Table::default());
    for region in std::mem::take(&mut kinds.regions) {
        let ops = module.ops_before_terminator(region);
        let (order, left_behind) = kinds.sort(&ops, &dependences.among(&ops, &mut nodes));
        for copy in left_behind {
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
    /// The nodes of those that can.
    waiting: SmallVec<[u32; 2]>,
}

#[derive(Default)]
struct Kinds {
    kinds: Vec<Kind>,
    of_copy: FxHashMap<OpId, usize>,
    /// Those with two copies of a kind.
    regions: BTreeSet<RegionId>,
}

impl Kinds {
    fn find(module: &Module, placements: &Placements) -> Self {
        let (mut found, mut by_key) = (Self::default(), FxHashMap::default());
        for copy in module.walk_all().filter(|&op| module.kind(op) == OpKind::IpuCopy) {
            let Some(hop) = hop_of(module, copy) else { continue };
            let (region, stage) = (module.region_of(copy), placements.of(copy).stage);
            let key = (region, Hop { stage, ..hop }, placements.is_optimizer_copy(module, copy));
            let kind = *by_key.entry(key).or_insert(found.kinds.len());
            if kind == found.kinds.len() {
                found.kinds.push(Kind { stage, blocked: 0, waiting: SmallVec::new() });
            } else {
                found.regions.insert(region);
            }
            found.kinds[kind].blocked += 1;
            found.of_copy.insert(copy, kind);
        }
        found
    }

    /// Sorts one region, whose ops are the nodes of `graph`. Also gives the copies that could not
    /// wait for the rest of their kind.
    fn sort(&mut self, ops: &[OpId], graph: &Graph) -> (Vec<Step>, Vec<OpId>) {
        let (mut order, mut left_behind) = (Vec::new(), Vec::new());
        let mut scheduler = Scheduler::new(graph, |_| ());
        // The kinds that have copies waiting, lowest stage first.
        let mut stalled = BTreeSet::new();
        loop {
            let ready = scheduler.take_ready();
            let mut nodes = match ready.map(|node| (node, self.of_copy.get(&ops[node as usize]))) {
                Some((node, None)) => smallvec![node],
                Some((node, Some(&index))) => {
                    let kind = &mut self.kinds[index];
                    kind.blocked -= 1;
                    kind.waiting.push(node);
                    if kind.blocked > 0 {
                        stalled.insert((kind.stage, index));
                        continue;
                    }
                    stalled.remove(&(kind.stage, index));
                    std::mem::take(&mut kind.waiting)
                }
                None => {
                    let Some((_, index)) = stalled.pop_first() else { return (order, left_behind) };
                    left_behind.push(ops[self.kinds[index].waiting[0] as usize]);
                    std::mem::take(&mut self.kinds[index].waiting)
                }
            };
            nodes.sort_unstable();
            nodes.iter().for_each(|&node| scheduler.finish(node));
            order.push(nodes.iter().map(|&node| ops[node as usize]).collect());
        }
    }
}

/// One op, or copies that are to become one.
type Step = SmallVec<[OpId; 2]>;

fn hop_of(module: &Module, copy: OpId) -> Option<Hop> {
    let src = module.common_source(copy, 0..module.operands(copy).len())?;
    Some(Hop { src, dst: module.copy_destination(copy), stage: module.placement(copy).stage })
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
    let joined = module.insert_copy(Point::End(region), hop, &values, first, attrs);
    module.replace_many(step, joined);
}
