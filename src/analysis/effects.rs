//! What running an op does besides making its results, looking through regions and calls.

use super::{AliasAnalysis, Analyses, Analysis};
use crate::base::Table;
use crate::ir::{Edit, FuncId, Module, OpId, OpKind, RegionId, Storage, Trips};

/// Whether each op may be moved or dropped. A call, a loop or a branch that is made later gets the
/// cautious answer.
pub struct Effects {
    /// Of calls, loops and branches only.
    of_bodies: Table<OpId, Option<Flags>>,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    has_side_effects: bool,
    has_collective: bool,
    may_fail: bool,
    overwrites_outside: bool,
}

impl Flags {
    const UNKNOWN: Self = Self {
        has_side_effects: true,
        has_collective: true,
        may_fail: true,
        overwrites_outside: true,
    };

    /// Of the op alone, leaving out its body.
    fn own(module: &Module, op: OpId) -> Self {
        let may_overrun = module.kind(op) == OpKind::Loop && may_overrun(module, op);
        Self {
            has_side_effects: module.has_side_effect(op),
            has_collective: module.is_collective(op),
            may_fail: module.may_fail(op) || may_overrun,
            overwrites_outside: matches!(module.storage(op), Storage::InPlace(_)),
        }
    }

    /// Adds what an op inside it does. What that overwrites may well be inside too.
    fn or(self, other: Self) -> Self {
        Self {
            has_side_effects: self.has_side_effects || other.has_side_effects,
            has_collective: self.has_collective || other.has_collective,
            may_fail: self.may_fail || other.may_fail,
            overwrites_outside: self.overwrites_outside,
        }
    }
}

/// Whether a loop may never end, or may run out of rows for its scans.
fn may_overrun(module: &Module, op: OpId) -> bool {
    let Some(parts) = module.as_loop(op) else { return false };
    let trips = module.constant_trips(op);
    let is_short = |rows: usize| trips.is_none_or(|trips| trips > rows as u64);
    parts.trips == Trips::Unbounded
        || parts.scans.iter().any(|scan| is_short(module.ty(scan.result).shape()[0]))
}

impl Analysis for Effects {
    const SPOILED_BY: &[Edit] = &[Edit::Structure];

    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        let mut effects = Self { of_bodies: Table::default() };
        if module.live_ops().any(|op| module.kind(op).has_body()) {
            let aliases = module.has_writes().then(|| analyses.get::<AliasAnalysis>(module));
            let mut of_functions = Table::default();
            for function in module.call_order().callees_first {
                let body = module.body(function);
                of_functions[function] =
                    effects.summarize(module, aliases.as_deref(), body, &of_functions).0;
            }
        }
        effects
    }
}

impl Effects {
    /// Gives the flags of a region's ops together, and the birth of the oldest storage that they
    /// overwrite.
    fn summarize(
        &mut self,
        module: &Module,
        aliases: Option<&AliasAnalysis>,
        region: RegionId,
        of_functions: &Table<FuncId, Flags>,
    ) -> (Flags, u32) {
        module.ops(region).fold((Flags::default(), u32::MAX), |(all, oldest_of_all), op| {
            let (mut flags, mut oldest) = (Flags::own(module, op), u32::MAX);
            if let Some(aliases) = aliases {
                aliases.for_each_write(module, op, |target| {
                    let births =
                        target.roots().into_iter().map(|root| aliases.roots.behind(root).born);
                    oldest = births.fold(oldest, u32::min);
                    flags.may_fail |= !aliases.can_write(target);
                });
            }
            if module.kind(op).has_body() {
                flags = module.callee(op).map_or(flags, |callee| flags.or(of_functions[callee]));
                for &inner in module.regions(op) {
                    let (inside, oldest_inside) =
                        self.summarize(module, aliases, inner, of_functions);
                    (flags, oldest) = (flags.or(inside), oldest.min(oldest_inside));
                }
                flags.overwrites_outside =
                    aliases.is_some_and(|it| oldest < it.positions.of(op).first);
                self.of_bodies[op] = Some(flags);
            }
            (all.or(flags), oldest_of_all.min(oldest))
        })
    }

    fn flags(&self, module: &Module, op: OpId) -> Flags {
        if module.kind(op).has_body() {
            self.of_bodies[op].unwrap_or(Flags::UNKNOWN)
        } else {
            Flags::own(module, op)
        }
    }

    /// Whether it is or holds a host transfer, an `opaque` with a `side_effect`, or an added op
    /// that is not declared pure.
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

    /// Whether it has no side effects and overwrites nothing outside itself. A pure op may still
    /// [hold a collective](Self::has_collective) or [fail](Self::may_fail).
    pub fn is_pure(&self, module: &Module, op: OpId) -> bool {
        let flags = self.flags(module, op);
        !flags.has_side_effects && !flags.overwrites_outside
    }
}
