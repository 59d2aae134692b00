//! What running an op does besides making its results, looking through regions and calls.

pub(super) mod overwrites;
mod stale;
pub(super) mod write_log;

use self::write_log::WriteLog;
use super::AliasAnalysis;
use super::alias::Access;
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, Storage};

/// What each op does, and which op may overwrite a value when.
///
/// It stays true while a pass erases ops, and lets values give way as [`Self::give_way`] allows.
/// Ops and values made later get the cautious answer until they are introduced with
/// [`Self::note_replacement`], except that in a module with no writes nothing is ever overwritten.
pub(crate) struct Effects {
    /// Of calls, loops and branches only.
    of_bodies: Table<OpId, Option<Flags>>,
    /// Absent when no op is in-place, and so no question needs it.
    pub(super) storage: Option<(AliasAnalysis, WriteLog)>,
}

#[derive(Clone, Copy)]
struct Flags {
    has_side_effects: bool,
    has_collective: bool,
    may_fail: bool,
    /// The birth of the oldest storage that it overwrites.
    oldest_written: u32,
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            has_side_effects: false,
            has_collective: false,
            may_fail: false,
            oldest_written: u32::MAX,
        }
    }
}

impl Flags {
    const UNKNOWN: Self =
        Self { has_side_effects: true, has_collective: true, may_fail: true, oldest_written: 0 };

    /// Of the op alone, leaving out its body and its writes.
    fn own(module: &Module, op: OpId) -> Self {
        let may_overrun = module.kind(op) == OpKind::Loop && may_overrun(module, op);
        Self {
            has_side_effects: module.has_side_effect(op),
            has_collective: module.is_collective(op),
            may_fail: module.may_fail(op) || may_overrun,
            ..Self::default()
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            has_side_effects: self.has_side_effects || other.has_side_effects,
            has_collective: self.has_collective || other.has_collective,
            may_fail: self.may_fail || other.may_fail,
            oldest_written: self.oldest_written.min(other.oldest_written),
        }
    }
}

/// Whether a loop may never end, or may run out of rows for its scans.
fn may_overrun(module: &Module, op: OpId) -> bool {
    let Some(parts) = module.as_loop(op) else { return false };
    let trips = module.constant_trips(op);
    let is_short = |rows: usize| trips.is_none_or(|trips| trips > rows as u64);
    parts.trips == crate::ir::Trips::Unbounded
        || parts.scans.iter().any(|scan| is_short(module.ty(scan.result).shape()[0]))
}

impl Effects {
    /// Takes near-linear time, and little more than a walk when no op is in-place.
    pub fn new(module: &Module) -> Self {
        let live_ops = || module.op_ids().filter(|&op| !module.is_erased(op));
        let has_writes = module.has_writes();
        let storage = has_writes.then(|| {
            let aliases = AliasAnalysis::new(module);
            let log = WriteLog::new(module, &aliases);
            (aliases, log)
        });
        let mut effects = Self { of_bodies: Table::default(), storage };
        if live_ops().any(|op| module.kind(op).has_body()) {
            let mut of_functions = Table::default();
            for function in module.call_order().callees_first {
                let flags = effects.summarize(module, module.body(function), &of_functions);
                // Each call knows which of its caller's storage it overwrites.
                of_functions[function] = Flags { oldest_written: u32::MAX, ..flags };
            }
        }
        effects
    }

    fn summarize(
        &mut self,
        module: &Module,
        region: RegionId,
        of_functions: &Table<FuncId, Flags>,
    ) -> Flags {
        module.ops(region).fold(Flags::default(), |all, op| {
            let mut flags = Flags::own(module, op).or(self.of_writes(module, op));
            if module.kind(op).has_body() {
                flags = module.callee(op).map_or(flags, |callee| flags.or(of_functions[callee]));
                for &inner in module.regions(op) {
                    flags = flags.or(self.summarize(module, inner, of_functions));
                }
                self.of_bodies[op] = Some(flags);
            }
            all.or(flags)
        })
    }

    fn of_writes(&self, module: &Module, op: OpId) -> Flags {
        let mut flags = Flags::default();
        let Some((aliases, _)) = &self.storage else { return flags };
        aliases.for_each_access(module, op, |access, elements| {
            if access == Access::Write {
                let births =
                    elements.roots().into_iter().map(|root| aliases.roots.behind(root).born);
                flags.oldest_written = births.fold(flags.oldest_written, u32::min);
                flags.may_fail |= !aliases.can_write(elements);
            }
        });
        flags
    }

    fn flags(&self, module: &Module, op: OpId) -> Flags {
        if module.kind(op).has_body() {
            self.of_bodies[op].unwrap_or(Flags::UNKNOWN)
        } else {
            Flags::own(module, op)
        }
    }

    /// The alias analysis behind it, which it has only when some op is in-place.
    pub fn aliases(&self) -> Option<&AliasAnalysis> {
        self.storage.as_ref().map(|(aliases, _)| aliases)
    }

    /// Whether it is or holds a host transfer, or an `opaque` with a `side_effect`.
    pub fn has_side_effects(&self, module: &Module, op: OpId) -> bool {
        self.flags(module, op).has_side_effects
    }

    /// Whether it is or holds a collective, which must keep its order and its conditions.
    pub fn has_collective(&self, module: &Module, op: OpId) -> bool {
        self.flags(module, op).has_collective
    }

    /// Whether it may stop the run with an error, or never end.
    pub fn may_fail(&self, module: &Module, op: OpId) -> bool {
        self.flags(module, op).may_fail
    }

    /// Whether it may overwrite storage that was there before it ran.
    pub fn overwrites_outside(&self, module: &Module, op: OpId) -> bool {
        let Some((aliases, _)) = &self.storage else { return false };
        let oldest = self.flags(module, op).oldest_written;
        matches!(module.storage(op), Storage::InPlace(_))
            || oldest < aliases.positions.of(op).first.max(1)
    }

    /// Whether it has no side effects and overwrites nothing outside itself. A pure op may still
    /// [hold a collective](Self::has_collective) or [fail](Self::may_fail).
    pub fn is_pure(&self, module: &Module, op: OpId) -> bool {
        !self.has_side_effects(module, op) && !self.overwrites_outside(module, op)
    }

    /// Says that `new` runs where `old` did, does no more than it did, and that its results take
    /// over the storage of `old`'s, one for one.
    pub fn note_replacement(&mut self, module: &Module, old: OpId, new: OpId) {
        if module.kind(new).has_body() {
            self.of_bodies[new] = self.of_bodies[old];
        }
        let Some((aliases, _)) = &mut self.storage else { return };
        aliases.positions.share(new, old);
        for (&heir, &value) in module.results(new).iter().zip(module.results(old)) {
            aliases.elements[heir] = aliases.elements[value].clone();
        }
        if let Some(accesses) = aliases.calls.get(&old).cloned() {
            aliases.calls.insert(new, accesses);
        }
    }
}
