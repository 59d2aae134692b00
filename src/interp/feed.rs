//! What comes into a run from outside: arguments, host streams, and the results of opaque ops.

use std::hash::{BuildHasher, Hash};
use std::iter::repeat_with;
use std::ops::RangeInclusive;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::dialect::structure::OPAQUE_NAME;
use crate::ir::{Attr, ElemType, Module, OpId, Tensor, Type, ValueId};

/// Values that the user gave, and a seeded source of all others.
#[derive(Clone)]
pub(crate) struct Feed {
    pub seed: u64,
    /// The range of the integers that have no distribution. Such floats are from -1 to 1.
    pub integers: RangeInclusive<i8>,
    /// Inverts generated booleans, so that two runs take both sides of a branch.
    pub inverts_booleans: bool,
    /// Whether an `opaque` op gives a made-up function of its operands, instead of an error.
    pub runs_opaque_ops: bool,
    pub distributions: FxHashMap<Input, Distribution>,
    /// By argument, and by replica when only one gets it.
    pub arguments: FxHashMap<(ValueId, Option<usize>), Rc<Tensor>>,
    /// All the items of some streams.
    pub streams: FxHashMap<Attr, Vec<Rc<Tensor>>>,
    /// By stream and replica, the items that earlier runs have taken.
    pub items_taken: FxHashMap<(Attr, usize), usize>,
}

/// Where generated values enter, named so that every version of a program agrees.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// By position.
    Argument(usize),
    Stream(Attr),
    /// The results of the opaque ops of one name.
    Opaque(Attr),
}

/// The elements of one type that a source gives.
pub(crate) type Input = (Source, ElemType);

/// How the elements of an input are drawn. Integers and booleans are clamped to their type.
#[derive(Clone, PartialEq)]
pub(crate) struct Distribution {
    pub spread: Spread,
    /// Amounts to add to every element, or to the one at an index. A stream's elements are counted
    /// from its first item.
    pub shifts: Vec<(Option<usize>, f64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    /// Evenly between two bounds.
    Uniform(f64, f64),
    /// From a few small round numbers, so that there are ties and zeros of both signs.
    Round,
    /// Mostly from -1 to 1, with some of the type's largest and smallest values, and NaN.
    Extreme,
}

impl From<Spread> for Distribution {
    fn from(spread: Spread) -> Self {
        Self { spread, shifts: Vec::new() }
    }
}

impl Source {
    pub fn of_opaque(module: &Module, op: OpId) -> Self {
        let name = OPAQUE_NAME.written(module.attrs(op));
        Self::Opaque(name.cloned().unwrap_or(Attr::Flag))
    }
}

impl Feed {
    pub fn seeded(seed: u64) -> Self {
        let (distributions, arguments, streams, items_taken) = Default::default();
        Self {
            seed,
            integers: 0..=1,
            inverts_booleans: false,
            runs_opaque_ops: false,
            distributions,
            arguments,
            streams,
            items_taken,
        }
    }

    /// What was given for an argument, unless a pass has changed its type since.
    pub(super) fn given(&self, argument: ValueId, replica: usize, ty: &Type) -> Option<Rc<Tensor>> {
        let given =
            [Some(replica), None].iter().find_map(|&id| self.arguments.get(&(argument, id)));
        given.filter(|contents| contents.ty() == ty).cloned()
    }

    /// Generates the argument at a position.
    pub(super) fn argument(&self, index: usize, replica: usize, ty: &Type) -> Rc<Tensor> {
        self.generate(Source::Argument(index), (index, replica), 0, ty)
    }

    pub(super) fn first_item(&self, stream: &Attr, replica: usize) -> usize {
        self.items_taken.get(&(stream.clone(), replica)).copied().unwrap_or(0)
    }

    /// Generates an item of a stream.
    pub(super) fn item(&self, stream: Attr, item: usize, replica: usize, ty: &Type) -> Rc<Tensor> {
        let skipped = item.saturating_mul(ty.element_count());
        self.generate(Source::Stream(stream.clone()), (stream, item, replica), skipped, ty)
    }

    /// A tensor that depends only on this feed and on the arguments. The source has given
    /// `skipped` elements before.
    pub(super) fn generate(
        &self,
        source: Source,
        key: impl Hash,
        skipped: usize,
        ty: &Type,
    ) -> Rc<Tensor> {
        let mut random = fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, key)));
        let (mut tensor, elem) = (Tensor::zeros(ty.clone()), ty.elem());
        let distribution = self.distributions.get(&(source, elem));
        let spread = distribution.map(|distribution| distribution.spread);
        if elem.is_float() {
            draw_floats(&mut tensor, spread.unwrap_or(Spread::Uniform(-1.0, 1.0)), &mut random);
        } else if let Some(spread) = spread {
            draw_integers(&mut tensor, spread, &mut random);
        } else if elem == ElemType::I1 {
            tensor.fill_bits(repeat_with(|| (random.bool() != self.inverts_booleans).into()));
        } else {
            tensor.fill(repeat_with(|| clamp(random.i8(self.integers.clone()).into(), elem)));
        }
        if let Some(distribution) = distribution {
            shift(&mut tensor, &distribution.shifts, skipped);
        }
        tensor.into()
    }
}

fn clamp(value: i128, elem: ElemType) -> i128 {
    value.clamp(*elem.range().start(), *elem.range().end())
}

fn draw_floats(tensor: &mut Tensor, spread: Spread, random: &mut fastrand::Rng) {
    const ROUND: [f64; 8] = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 3.0];
    const EXTREME: [f64; 8] =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e38, -3e38, 6e4, 1e-40, -1e-7];
    let unit = |random: &mut fastrand::Rng| random.i32(..) as f32 / i32::MAX as f32;
    match spread {
        Spread::Uniform(low, high) => {
            let (centre, radius) = (low.midpoint(high), (high - low) / 2.0);
            let mut draw = || centre + radius * f64::from(unit(random));
            match tensor.elem() {
                ElemType::F32 => tensor.as_slice_mut().fill_with(|| draw() as f32),
                _ => tensor.fill(repeat_with(draw)),
            }
        }
        Spread::Round => tensor.fill(repeat_with(|| ROUND[random.usize(..ROUND.len())])),
        Spread::Extreme => tensor.fill(repeat_with(|| {
            let extreme = EXTREME.get(random.usize(..4 * EXTREME.len())).copied();
            extreme.unwrap_or_else(|| unit(random).into())
        })),
    }
}

fn draw_integers(tensor: &mut Tensor, spread: Spread, random: &mut fastrand::Rng) {
    let elem = tensor.elem();
    let mut between = |low: i128, high: i128| random.i128(clamp(low, elem)..=clamp(high, elem));
    tensor.fill(repeat_with(|| match spread {
        Spread::Uniform(low, high) => between(low as i128, high as i128),
        Spread::Round => between(-1, 2),
        Spread::Extreme => match between(0, 3) {
            0 => *elem.range().start(),
            1 => *elem.range().end(),
            _ => between(i128::MIN, i128::MAX),
        },
    }));
}

fn shift(tensor: &mut Tensor, shifts: &[(Option<usize>, f64)], skipped: usize) {
    let elem = tensor.elem();
    for index in (0..tensor.len()).take_while(|_| !shifts.is_empty()) {
        let applies = |element: &Option<usize>| element.is_none_or(|at| at == skipped + index);
        let amounts = shifts.iter().filter(|(element, _)| applies(element)).map(|&(_, by)| by);
        if elem.is_float() {
            tensor.set(index, tensor.get::<f64>(index) + amounts.sum::<f64>());
        } else {
            let sum =
                amounts.fold(tensor.get(index), |sum: i128, by| sum.saturating_add(by as i128));
            tensor.set(index, clamp(sum, elem));
        }
    }
}
