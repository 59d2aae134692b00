//! Where to place the ops that stand in for what a loop carries and scans.
//!
//! A loop's own placement will not do, since its body may span IPUs while it has none.

use rustc_hash::FxHashMap;

use crate::analysis::Placements;
use crate::ir::{Module, OpId, OpKind, Placement, ValueId};
use crate::rewrite::ValueMap;

/// The arguments and results of loops that live somewhere else than their loop.
pub(super) struct LoopHomes(FxHashMap<ValueId, Placement>);

impl LoopHomes {
    pub fn find(module: &Module) -> Self {
        let mut homes = FxHashMap::default();
        let mut live = module.op_ids().filter(|&op| !module.is_erased(op));
        if live.any(|op| module.placement(op) != Placement::NONE) {
            let placements = Placements::new(module);
            for op in module.walk_all().filter(|&op| module.kind(op) == OpKind::Loop) {
                let body = module.regions(op)[0];
                let arguments = module.arguments(body).iter().map(|&argument| (argument, argument));
                let results =
                    module.results(op).iter().copied().zip(module.yielded(body).iter().copied());
                for (value, inner) in arguments.chain(results) {
                    homes.extend(
                        home_apart(module, &placements, op, value, inner).map(|home| (value, home)),
                    );
                }
            }
        }
        Self(homes)
    }

    /// The placement for an op that stands in for an argument or a result of `holder`.
    pub fn of(&self, module: &Module, holder: OpId, value: ValueId) -> Placement {
        self.0.get(&value).copied().unwrap_or_default().or(module.placement(holder))
    }

    /// Copies of loops live where the originals do.
    pub fn note_copies(&mut self, map: &ValueMap) {
        for (old, new) in map.pairs() {
            if let Some(&home) = self.0.get(&old) {
                self.0.entry(new).or_insert(home);
            }
        }
    }
}

/// Where `value` lives, unless that is with its loop. `inner` is what the body calls it.
fn home_apart(
    module: &Module,
    placements: &Placements,
    holder: OpId,
    value: ValueId,
    inner: ValueId,
) -> Option<Placement> {
    let (own, maker) = (placements.of(holder), module.producer(inner));
    let home = placements.home(value).or(maker.map(|op| placements.of(op)))?;
    // A placed loop keeps what it only hands on.
    let is_worked_on = module.defining_region(inner) == module.regions(holder)[0]
        && (maker.is_some() || placements.first_use(inner).is_some());
    let stays = own.ipu.is_some() && !is_worked_on || home.stage < own.stage;
    (home != own && !stays).then_some(home)
}
