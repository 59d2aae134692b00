//! The inputs that every entry is tried on, and the ranges that the search draws others from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use crate::dialect::indexing::{AXIS, GATHER_AXIS};
use crate::dialect::scattering::BATCH_DIMS;
use crate::interp::feed::Spread::{self, Extreme, Round, Uniform};
use crate::interp::feed::{Feed, Input};
use crate::ir::{Attr, ElemType, Module, OpId, OpKind, ValueId};

/// A spread for floats, and one for integers.
#[derive(Clone, Copy)]
pub(super) struct Preset(pub Spread, pub Spread);

/// These are adapted to what each input is used for, and repaired if they fail or give NaN.
pub(super) const ORDINARY: [Preset; 4] = [
    Preset(Uniform(-1.0, 1.0), Uniform(0.0, 1.0)),
    Preset(Uniform(-1.0, 1.0), Uniform(0.0, 3.0)),
    Preset(Uniform(-3.0, 3.0), Uniform(-2.0, 5.0)),
    Preset(Uniform(-0.5, 1.5), Uniform(1.0, 2.0)),
];

/// These are trials if they happen to run.
pub(super) const UNUSUAL: [Preset; 5] = [
    Preset(Uniform(-100.0, 100.0), Uniform(-100.0, 100.0)),
    Preset(Round, Round),
    Preset(Round, Uniform(0.0, 9.0)),
    Preset(Uniform(-0.01, 0.01), Uniform(1.0, 9.0)),
    Preset(Extreme, Extreme),
];

/// What the search tries for an input. Those that leave it the most freedom come first.
const RANGES: [Preset; 16] = [
    Preset(Uniform(0.1, 1.0), Uniform(0.0, 1.0)),
    Preset(Uniform(-0.1, 0.1), Uniform(1.0, 3.0)),
    Preset(Uniform(-1.0, -0.1), Uniform(1.0, 1.0)),
    Preset(Uniform(1.0, 4.0), Uniform(0.0, 0.0)),
    Preset(Uniform(-1e-3, 1e-3), Uniform(2.0, 2.0)),
    Preset(Uniform(10.0, 100.0), Uniform(0.0, 20.0)),
    Preset(Uniform(-100.0, -10.0), Uniform(-9.0, -1.0)),
    Preset(Uniform(1e-4, 1e-2), Uniform(-1.0, -1.0)),
    Preset(Uniform(1e3, 1e4), Uniform(100.0, 999.0)),
    Preset(Uniform(-1e4, -1e3), Uniform(-999.0, -100.0)),
    Preset(Uniform(-1e-7, 1e-7), Uniform(1e6, 2e6)),
    Preset(Uniform(0.99, 1.01), Uniform(-2e6, -1e6)),
    Preset(Uniform(1e9, 1e12), Uniform(1e12, 2e12)),
    Preset(Uniform(-1e12, -1e9), Uniform(-2e12, -1e12)),
    Preset(Uniform(1.0, 1.0), Uniform(1.0, 1.0)),
    Preset(Uniform(0.0, 0.0), Uniform(0.0, 0.0)),
];

impl Preset {
    pub fn spread(self, elem: ElemType) -> Spread {
        if elem.is_float() { self.0 } else { self.1 }
    }
}

/// The ranges to try for the inputs among `upstream`: fixed ones, and some around its constants.
pub(super) fn ranges(module: &Module, upstream: &[ValueId]) -> Vec<Preset> {
    const MOST_CONSTANTS: usize = 4;
    const COMMON: usize = 5;
    let mut constants = Vec::new();
    for op in upstream.iter().filter_map(|&value| module.producer(value)) {
        let first = |(_, attr): (_, &Attr)| match attr {
            Attr::Dense(dense) => dense.stored().numbers::<f64>().next(),
            _ => None,
        };
        let number = module.attrs(op).iter().find_map(first);
        constants.extend(number.filter(|number| number.is_finite() && !constants.contains(number)));
        if constants.len() == MOST_CONSTANTS {
            break;
        }
    }
    let around = |at: f64| {
        let step = if at == 0.0 { 0.5 } else { (at.abs() / 8.0).min(1.0).max(at.abs() / 1024.0) };
        [
            Preset(Uniform(at - step, at + step), Uniform(at - 1.0, at + 1.0)),
            Preset(Uniform(at + step / 8.0, at + step), Uniform(at + 1.0, at + 2.0)),
            Preset(Uniform(at - step, at - step / 8.0), Uniform(at - 2.0, at - 1.0)),
            Preset(Uniform(at, at), Uniform(at, at)),
            Preset(Uniform(-at - step, -at + step), Uniform(-at - 1.0, -at + 1.0)),
        ]
    };
    let (common, rare) = RANGES.split_at(COMMON);
    (common.iter().copied())
        .chain(constants.into_iter().flat_map(around))
        .chain(rare.iter().copied())
        .collect()
}

/// What a use of an input asks of its values. If there are several, the least in this order wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// From 0 to below this, or from its negative if `wraps`.
    Index {
        end: usize,
        wraps: bool,
    },
    Positive,
    /// Summed over so many products. Scaled to suit, a deep network neither overflows nor saturates.
    Weight {
        terms: usize,
    },
}

/// Makes the feeds of an entry's presets.
pub(super) struct Presets {
    seed: u64,
    roles: FxHashMap<Input, Role>,
    inputs: Vec<Input>,
}

impl Presets {
    pub fn new(module: &Module, flow: &Flow, seed: u64) -> Self {
        let mut uses: Vec<_> =
            flow.ops.iter().filter_map(|&op| role_at(module, flow, op)).collect();
        uses.sort_by_key(|&(_, role)| role);
        let (mut roles, mut seen) = (FxHashMap::default(), FxHashSet::default());
        for (value, role) in uses {
            let mut pending = vec![value];
            while let Some(value) = pending.pop() {
                if !seen.insert(value) {
                    continue;
                }
                if let Some(input) = flow.input_of(value) {
                    roles.entry(input.clone()).or_insert(role);
                }
                pending.extend(flow.originals(value));
                let cast = module.producer(value).filter(|&op| module.kind(op) == OpKind::Cast);
                pending.extend(cast.map(|op| module.operands(op)[0]));
            }
        }
        Self { seed, roles, inputs: flow.inputs.iter().map(|(_, input)| input.clone()).collect() }
    }

    /// Feeds with the numbers `2n` and `2n + 1` differ in every boolean.
    pub fn feed(&self, number: usize, preset: Preset, is_ordinary: bool) -> Feed {
        let spread_of =
            |input @ (_, elem): &Input| match (self.roles.get(input), preset.spread(*elem)) {
                (Some(&Role::Index { end, wraps }), spread) if elem.is_integer() => {
                    let is_negative = wraps && !matches!(spread, Uniform(0.0.., _));
                    Uniform(
                        if is_negative { -(end as f64) } else { 0.0 },
                        end.saturating_sub(1) as f64,
                    )
                }
                (Some(Role::Positive), _) if elem.is_integer() && is_ordinary => Uniform(1.0, 4.0),
                (Some(Role::Positive), Uniform(_, high)) if is_ordinary => {
                    Uniform(high / 10.0, high)
                }
                (Some(&Role::Weight { terms }), Uniform(..)) if elem.is_float() && is_ordinary => {
                    let bound = (3.0 / terms.max(3) as f64).sqrt();
                    Uniform(-bound, bound)
                }
                (_, spread) => spread,
            };
        let numbers = self.inputs.iter().filter(|(_, elem)| *elem != ElemType::I1);
        Feed {
            inverts_booleans: number % 2 == 1,
            runs_opaque_ops: true,
            distributions: numbers.map(|input| (input.clone(), spread_of(input).into())).collect(),
            ..Feed::seeded(self.seed.wrapping_mul(16).wrapping_add(number as u64 / 2))
        }
    }
}

/// The operand of an op that has a role, if one does.
fn role_at(module: &Module, flow: &Flow, op: OpId) -> Option<(ValueId, Role)> {
    let operands = module.operands(op);
    let shape = |index: usize| module.ty(operands[index]).shape();
    let starts = |part: ValueId| {
        let axis = module.attr(op, AXIS);
        Role::Index { end: shape(0)[axis] - module.ty(part).shape()[axis] + 1, wraps: false }
    };
    let (index, role) = match module.kind(op) {
        OpKind::Gather | OpKind::GatherElements | OpKind::ScatterElements => {
            (1, Role::Index { end: shape(0)[module.attr(op, GATHER_AXIS)], wraps: true })
        }
        OpKind::GatherNd | OpKind::ScatterNd => {
            let indexed = shape(0).iter().skip(module.attr(op, BATCH_DIMS) as usize);
            (1, Role::Index { end: *indexed.take(*shape(1).last()?).min()?, wraps: true })
        }
        OpKind::DynamicSlice => (1, starts(module.result(op))),
        OpKind::DynamicUpdate => (1, starts(operands[2])),
        OpKind::Sqrt | OpKind::Log => (0, Role::Positive),
        OpKind::BatchNorm => (4, Role::Positive),
        OpKind::Div | OpKind::Mod if module.may_fail(op) => (1, Role::Positive),
        OpKind::Conv => (1, Role::Weight { terms: shape(1)[1..].iter().product() }),
        OpKind::Matmul => {
            let right = operands[1];
            let is_computed =
                flow.input_of(right).is_none() && flow.originals(right).next().is_none();
            (usize::from(!is_computed), Role::Weight { terms: *shape(0).last()? })
        }
        _ => return None,
    };
    Some((operands[index], role))
}
