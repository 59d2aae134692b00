//! What one run reached, how near it came to the rest, and where it left the finite numbers.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::interp::observer::Tracer;
use crate::ir::{ElemType, Module, OpId, OpKind, RegionId, Tensor, ValueId};
use crate::tensor::kernels::broadcast_offsets;

/// Something that some trial should do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Region(RegionId),
    /// A loop's body, for the second time in a row.
    SecondTrip(RegionId),
    /// A boolean has an element of this value, or the result of an op with [`sides`] has one from
    /// this side.
    Side(ValueId, bool),
    /// A float has an element that is not NaN.
    Number(ValueId),
}

/// The sides of an op that does different things to different ranges of its operands. For a curve
/// that flattens out, the one side is its slope.
pub(super) fn sides(module: &Module, op: OpId) -> &'static [bool] {
    match module.kind(op) {
        OpKind::Less | OpKind::Greater | OpKind::Equal => &[true, false],
        OpKind::Relu | OpKind::Abs | OpKind::Max | OpKind::Min => &[true, false],
        OpKind::Tanh | OpKind::Sigmoid | OpKind::Erf | OpKind::Exp | OpKind::Softmax => &[true],
        OpKind::Cast => {
            match [module.operands(op)[0], module.result(op)].map(|value| module.ty(value).elem()) {
                [ElemType::I1, _] => &[],
                [_, ElemType::I1] => &[true, false],
                [from, to] if from.is_float() && to.is_integer() => &[true],
                _ => &[],
            }
        }
        _ => &[],
    }
}

/// An op that made NaN or infinity from operands that had none.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub op: OpId,
    pub made_nan: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    pub reached: FxHashSet<Target>,
    /// How far some operand would have to move for a target to be reached, at its nearest.
    pub distances: FxHashMap<Target, f64>,
    /// In the order of the run.
    pub origins: Vec<Origin>,
    /// The share of each result that was not finite, summed.
    pub non_finite: f64,
}

pub(super) struct Recorder<'m> {
    module: &'m Module,
    pub trace: Trace,
    known_origins: FxHashSet<(OpId, bool)>,
}

/// How many of a tensor's elements are infinite, and how many are NaN.
pub(super) fn count_non_finite(tensor: &Tensor) -> (usize, usize) {
    let count = |(infinite, nan), each: f64| {
        (infinite + usize::from(each.is_infinite()), nan + usize::from(each.is_nan()))
    };
    if tensor.may_have_non_finite() { tensor.numbers().fold((0, 0), count) } else { (0, 0) }
}

impl<'m> Recorder<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, trace: Trace::default(), known_origins: FxHashSet::default() }
    }

    fn note_distance(&mut self, target: Target, distance: f64) {
        if distance.is_finite() {
            let nearest = self.trace.distances.entry(target).or_insert(distance);
            *nearest = nearest.min(distance);
        }
    }

    fn note_booleans(&mut self, value: ValueId, contents: &Tensor) {
        for side in [false, true] {
            let is_there = contents.bytes().contains(&side.into());
            self.trace.reached.extend(is_there.then_some(Target::Side(value, side)));
        }
    }

    fn note_floats(
        &mut self,
        op: OpId,
        operands: &[Rc<Tensor>],
        result: ValueId,
        contents: &Tensor,
    ) {
        let (infinite, nan) = count_non_finite(contents);
        self.trace.reached.extend((nan < contents.len()).then_some(Target::Number(result)));
        if infinite + nan == 0 {
            return;
        }
        self.trace.non_finite += (infinite + nan) as f64 / contents.len() as f64;
        let given = operands.iter().map(|operand| count_non_finite(operand));
        let (had_infinite, had_nan) =
            given.fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        // A padding `value` is a constant of the program.
        let is_origin =
            had_nan == 0 && (nan > 0 || had_infinite == 0) && self.module.kind(op) != OpKind::Pad;
        if is_origin && self.known_origins.insert((op, nan > 0)) {
            self.trace.origins.push(Origin { op, made_nan: nan > 0 });
        }
    }

    /// Notes the mean distance of some of an op's elements from one of its sides.
    fn note_side(&mut self, op: OpId, operands: &[Rc<Tensor>], side: bool) {
        const MOST_ELEMENTS: usize = 256;
        let (kind, result) = (self.module.kind(op), self.module.result(op));
        let is_boolean = self.module.ty(result).elem() == ElemType::I1;
        let (a, shape) = (&operands[0], self.module.ty(result).shape());
        let mut others =
            operands.get(1).map(|b| broadcast_offsets(b, shape).map(move |at| (b, at)));
        let (mut sum, mut there, mut all) = (0.0, 0, 0);
        for at in broadcast_offsets(a, shape).take(MOST_ELEMENTS) {
            let other = match kind {
                OpKind::Softmax => Some((a, 0)),
                _ => others.as_mut().and_then(Iterator::next),
            };
            let (difference, margin) = difference(a, at, other);
            let distance = distance((kind, is_boolean), side, difference, margin);
            (sum, there, all) =
                (sum + distance.max(0.0), there + usize::from(distance <= 0.0), all + 1);
        }
        // A few elements on the slope of a curve would leave the rest unchecked.
        let is_curve = kind != OpKind::Cast && sides(self.module, op).len() == 1;
        let needed = if is_curve { all / 2 } else { 0 };
        if there > needed && !is_boolean {
            self.trace.reached.insert(Target::Side(result, side));
        }
        self.note_distance(Target::Side(result, side), sum / all as f64);
    }
}

/// An element less another, or less zero, and a difference that their type can surely tell from 0.
fn difference(a: &Tensor, at: usize, other: Option<(&Rc<Tensor>, usize)>) -> (f64, f64) {
    if !a.elem().is_float() {
        return ((a.get::<i128>(at) - other.map_or(0, |(b, at)| b.get::<i128>(at))) as f64, 1.0);
    }
    let (x, y) = (a.get::<f64>(at), other.map_or(0.0, |(b, at)| b.get::<f64>(at)));
    let precision = if a.elem().size() == 2 { 1e-2 } else { 1e-6 };
    (x - y, precision * x.abs().min(y.abs()).max(0.1))
}

/// How far the difference of an op's operands is from a side. It is there at zero or less.
fn distance((kind, is_boolean): (OpKind, bool), side: bool, difference: f64, margin: f64) -> f64 {
    let unless_zero = if difference == 0.0 { margin } else { 0.0 };
    let above_zero = |x: f64| if x > 0.0 { 0.0 } else { margin - x };
    match (kind, side) {
        (OpKind::Less, false) => -difference,
        (OpKind::Less, true) => above_zero(-difference),
        (OpKind::Greater, false) => difference,
        (OpKind::Equal, true) | (OpKind::Cast, false) => difference.abs(),
        (OpKind::Equal, false) => unless_zero,
        (OpKind::Cast, true) if is_boolean => unless_zero,
        (OpKind::Cast, true) => 2.0 - difference.abs(),
        (OpKind::Tanh | OpKind::Sigmoid | OpKind::Erf, _) => difference.abs() - 2.5,
        (OpKind::Exp | OpKind::Softmax, _) => difference.abs() - 8.0,
        (_, true) => above_zero(difference),
        (_, false) => above_zero(-difference),
    }
}

impl Tracer for Recorder<'_> {
    fn entered(&mut self, region: RegionId, trip: u64) {
        match trip {
            0 => self.trace.reached.insert(Target::Region(region)),
            1 => self.trace.reached.insert(Target::SecondTrip(region)),
            _ => false,
        };
    }

    fn counted(&mut self, op: OpId, trips: i128) {
        let body = self.module.regions(op)[0];
        self.note_distance(Target::Region(body), (1 - trips).max(0) as f64);
        self.note_distance(Target::SecondTrip(body), (2 - trips).max(0) as f64);
    }

    fn computed(&mut self, op: OpId, operands: &[Rc<Tensor>], result: ValueId, contents: &Tensor) {
        let kind = self.module.kind(op);
        if contents.len() == 0 {
            return;
        }
        match contents.elem() {
            ElemType::I1 => self.note_booleans(result, contents),
            elem if elem.is_float() => self.note_floats(op, operands, result, contents),
            _ => {}
        }
        if matches!(kind, OpKind::And | OpKind::Or) && contents.elem() == ElemType::I1 {
            for (&value, operand) in self.module.operands(op).iter().zip(operands) {
                self.note_booleans(value, operand);
            }
        }
        // The side of these two is their domain, which matters only to a repair.
        let has_domain = matches!(kind, OpKind::Sqrt | OpKind::Log);
        for &side in if has_domain { &[true] } else { sides(self.module, op) } {
            self.note_side(op, operands, side);
        }
    }
}
