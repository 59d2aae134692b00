//! Where to place the ops that stand in for what a loop carries and scans.
//!
//! A loop's own placement will not do, since its body may span IPUs while it has none.

use super::Placements;
use crate::ir::{Module, OpId, OpKind, Placement, ValueId};

impl Placements {
    /// The placement for an op that stands in for an argument or a result of a loop, as far as it
    /// differs from the loop's own.
    pub(crate) fn stand_in(&self, value: ValueId) -> Placement {
        self.stand_ins.get(&value).copied().unwrap_or_default()
    }

    pub(super) fn place_stand_ins(&mut self, module: &Module) {
        for op in module.live_ops().filter(|&op| module.kind(op) == OpKind::Loop) {
            let (body, only_stage) = (module.regions(op)[0], only_stage(module, self, op));
            let arguments = module.arguments(body).iter().map(|argument| (argument, argument));
            for (&value, &inner) in
                arguments.chain(module.results(op).iter().zip(module.yielded(body)))
            {
                let home = home_apart(module, self, (op, only_stage), value, inner);
                self.stand_ins.extend(home.map(|home| (value, home)));
            }
        }
    }
}

/// Where `value` lives, unless that is with its loop. `inner` is what the body calls it.
fn home_apart(
    module: &Module,
    placements: &Placements,
    (holder, only_stage): (OpId, Option<u16>),
    value: ValueId,
    inner: ValueId,
) -> Option<Placement> {
    let (own, maker) = (placements.of(holder), module.producer(inner));
    let at = |stage| {
        let numbering = placements.numbering(module.function_of(module.region_of(holder)));
        Placement { ipu: numbering.ipu(stage), stage: Some(stage) }
    };
    // What could live anywhere, as a scan of a constant can, goes to the loop's first stage.
    let first_stage = || Some(at(placements.stages(holder).filter(|_| own.ipu.is_none())?.first));
    let home = placements.home(value).or(maker.map(|op| placements.of(op)));
    let home = home.filter(|&home| home != Placement::NONE).or_else(first_stage);
    // A loop within one stage reads nothing before that stage.
    if let Some(stage) = only_stage.filter(|_| own.stage.is_none())
        && home.and_then(|home| home.stage) < Some(stage)
    {
        return Some(at(stage));
    }
    let home = home?;
    // A placed loop keeps what it only hands on.
    let is_worked_on = module.defining_region(inner) == module.regions(holder)[0]
        && (maker.is_some() || placements.first_use(inner).is_some());
    let stays = own.ipu.is_some() && !is_worked_on || home.stage < own.stage;
    (home != own && !stays).then_some(home)
}

/// The one stage that a loop runs in. An empty loop has that of a loop around it which has just one, or
/// else that of the latest op that it waits for.
fn only_stage(module: &Module, placements: &Placements, op: OpId) -> Option<u16> {
    let loops = std::iter::successors(Some(op), |&inner| module.parent(inner));
    let mut loops = loops.filter(|&each| module.kind(each) == OpKind::Loop);
    let stages = loops.find_map(|each| placements.stages(each))?;
    if stages.first == stages.last {
        return Some(stages.first);
    }
    let awaited = module.operands(op).iter().chain(module.after(op).iter().map(|it| &it.value));
    // In the middle of a rewrite, a constraint may name an erased op.
    let makers =
        awaited.filter_map(|&value| module.producer(value)).filter(|&it| !module.is_erased(it));
    let beside = makers.filter(|&maker| {
        module.region_of(maker) == module.region_of(op) && module.kind(maker) != OpKind::Constant
    });
    let latest = beside.filter_map(|maker| placements.stages(maker)).map(|it| it.last).max();
    latest.filter(|_| placements.stages(op).is_none())
}
