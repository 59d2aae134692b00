//! The cost model: what each op takes on a target, with all that it holds and calls.

use std::ops::{Add, Mul};

use super::Placements;
use crate::base::{Diagnostic, Table, Target};
use crate::dialect::COST_US;
use crate::ir::{ElemType, Module, OpId, OpKind, RegionId};

/// How much faster f16 and bf16 run than any other type.
const HALF_PRECISION_SPEED_UP: f64 = 4.0;

/// Arithmetic and traffic. Calls and loops multiply these without bound, so they are floats.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Work {
    pub flops: f64,
    /// Of computing, without the link.
    pub seconds: f64,
    /// The bytes that copies send to other IPUs.
    pub sent: f64,
}

/// How often some ops count.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Repeats {
    pub runs: f64,
    /// As `runs`, but scaled so that the ops' times add up to a `cost_us` around them.
    pub timed_runs: f64,
}

pub(crate) struct Costs {
    of_ops: Table<OpId, Work>,
    of_regions: Table<RegionId, Work>,
}

impl Costs {
    /// Fails on a `cost_us` that is no time.
    pub fn new(
        module: &Module,
        placements: &Placements,
        target: Target,
    ) -> Result<Self, Diagnostic> {
        let mut costs = Self { of_ops: Table::default(), of_regions: Table::default() };
        for function in module.call_order().callees_first {
            let ops: Vec<OpId> = module.walk(module.body(function)).collect();
            for &op in ops.iter().rev() {
                let work = match module.kind(op) {
                    OpKind::IpuCopy => {
                        Work { sent: sent_bytes(module, placements, op), ..Work::default() }
                    }
                    kind if kind.has_body() => costs.inside(module, op),
                    _ => estimate(module, op, target),
                };
                let work = Work { seconds: measured(module, op)?.unwrap_or(work.seconds), ..work };
                let region = module.region_of(op);
                (costs.of_ops[op], costs.of_regions[region]) =
                    (work, costs.of_regions[region] + work);
            }
        }
        Ok(costs)
    }

    /// One run of an op, with all that it holds and calls.
    pub fn of(&self, op: OpId) -> Work {
        self.of_ops[op]
    }

    /// The part of an op with a body that none of the ops in it accounts for: a `cost_us` around ops
    /// that take no time.
    pub fn beyond_body(&self, module: &Module, op: OpId) -> Work {
        let is_idle = self.inside(module, op).seconds == 0.0;
        Work { seconds: if is_idle { self.of(op).seconds } else { 0.0 }, ..Work::default() }
    }

    /// How often the ops of `body` count in one run of `op`, which holds or calls it.
    pub fn repeats(&self, module: &Module, op: OpId, body: RegionId) -> Repeats {
        let runs = self.runs(module, op, body);
        Repeats { runs, timed_runs: runs } * self.once(module, op)
    }

    /// One run of a body of `op`, whatever its trips.
    pub fn once(&self, module: &Module, op: OpId) -> Repeats {
        let estimate = self.inside(module, op).seconds;
        let timed_runs = if estimate > 0.0 { self.of(op).seconds / estimate } else { 1.0 };
        Repeats { runs: 1.0, timed_runs: finite(timed_runs) }
    }

    /// A loop with an unknown count runs once, and an `if` takes its slower branch.
    fn runs(&self, module: &Module, op: OpId, body: RegionId) -> f64 {
        match (module.kind(op), module.regions(op)) {
            (OpKind::Loop, _) => module.constant_trips(op).unwrap_or(1) as f64,
            (OpKind::If, &[then, otherwise]) => {
                let is_then = self.of_regions[then].seconds >= self.of_regions[otherwise].seconds;
                f64::from(u8::from(is_then == (body == then)))
            }
            _ => 1.0,
        }
    }

    fn inside(&self, module: &Module, op: OpId) -> Work {
        let callee = module.callee(op).map(|callee| module.body(callee));
        let of_body = |&body: &RegionId| {
            let runs = self.runs(module, op, body);
            self.of_regions[body] * Repeats { runs, timed_runs: runs }
        };
        module.regions(op).iter().chain(&callee).map(of_body).fold(Work::default(), Work::add)
    }
}

fn estimate(module: &Module, op: OpId, target: Target) -> Work {
    let flops = module.cost(op).flops as f64;
    let first = module.operands(op).iter().chain(module.results(op)).next();
    let speed = match first.map(|&value| module.ty(value).elem()) {
        Some(ElemType::F16 | ElemType::BF16) => target.flops() * HALF_PRECISION_SPEED_UP,
        _ => target.flops(),
    };
    Work { flops, seconds: flops / speed, sent: 0.0 }
}

fn measured(module: &Module, op: OpId) -> Result<Option<f64>, Diagnostic> {
    let attrs = module.attrs(op);
    match attrs.float(COST_US) {
        Some(time) if time.is_finite() && time >= 0.0 => Ok(Some(time.abs() / 1e6)),
        None if !attrs.has(COST_US) => Ok(None),
        _ => {
            Err(module.error(op, format!("`{COST_US}` must be a time in microseconds, 0 or more")))
        }
    }
}

fn sent_bytes(module: &Module, placements: &Placements, copy: OpId) -> f64 {
    (0..module.operands(copy).len()).map(|index| link_bytes(module, placements, copy, index)).sum()
}

/// What one operand of a copy puts on the link in each cycle. `optimizer` values go another way.
pub(super) fn link_bytes(
    module: &Module,
    placements: &Placements,
    copy: OpId,
    index: usize,
) -> f64 {
    let value = module.operands(copy)[index];
    let stays = module.copy_source(copy, index) == module.copy_destination(copy);
    if stays || placements.is_optimizer(value) { 0.0 } else { module.ty(value).byte_count() as f64 }
}

/// Keeps sums and products of figures clear of infinity, and so of NaN.
fn finite(figure: f64) -> f64 {
    figure.min(1e100)
}

impl Repeats {
    pub const ONCE: Self = Self { runs: 1.0, timed_runs: 1.0 };
}

impl Add for Repeats {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { runs: self.runs + other.runs, timed_runs: self.timed_runs + other.timed_runs }
    }
}

impl Mul for Repeats {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            runs: finite(self.runs * other.runs),
            timed_runs: finite(self.timed_runs * other.timed_runs),
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            flops: self.flops + other.flops,
            seconds: self.seconds + other.seconds,
            sent: self.sent + other.sent,
        }
    }
}

impl Mul<Repeats> for Work {
    type Output = Self;

    fn mul(self, Repeats { runs, timed_runs }: Repeats) -> Self {
        Self {
            flops: finite(self.flops * runs),
            seconds: finite(self.seconds * timed_runs),
            sent: finite(self.sent * runs),
        }
    }
}
