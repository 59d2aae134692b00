//! What comes into a run from outside: arguments, host streams, and the results of opaque ops.

use std::hash::{BuildHasher, Hash};
use std::ops::RangeInclusive;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Attr, ElemType, Tensor, Type, ValueId};

/// Values that the user gave, and a seeded source of all others.
pub(crate) struct Feed {
    pub seed: u64,
    /// The range of generated integers.
    pub integers: RangeInclusive<i8>,
    /// Inverts generated booleans, so that two runs take both sides of a branch.
    pub inverts_booleans: bool,
    /// Whether an `opaque` op gives a made-up function of its operands, instead of an error.
    pub runs_opaque_ops: bool,
    /// By argument, and by replica when only one gets it.
    pub arguments: FxHashMap<(ValueId, Option<usize>), Rc<Tensor>>,
    /// All the items of some streams.
    pub streams: FxHashMap<Attr, Vec<Rc<Tensor>>>,
}

impl Feed {
    pub fn seeded(seed: u64) -> Self {
        let (arguments, streams) = Default::default();
        Self {
            seed,
            integers: 0..=1,
            inverts_booleans: false,
            runs_opaque_ops: false,
            arguments,
            streams,
        }
    }

    /// A tensor that depends only on the seed and on `key`. Floats are from -1 to 1.
    pub(super) fn generate(&self, key: impl Hash, ty: &Type) -> Rc<Tensor> {
        let mut random = fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, key)));
        let mut tensor = Tensor::zeros(ty.clone());
        let mut float = || random.i32(..) as f32 / i32::MAX as f32;
        match ty.elem() {
            ElemType::F32 => tensor.as_slice_mut().fill_with(float),
            elem if elem.is_float() => tensor.fill(std::iter::repeat_with(|| f64::from(float()))),
            ElemType::I1 => tensor.fill_bits(std::iter::repeat_with(|| {
                (random.bool() != self.inverts_booleans).into()
            })),
            elem => {
                let lowest = *elem.range().start();
                tensor.fill(std::iter::repeat_with(|| {
                    i128::from(random.i8(self.integers.clone())).max(lowest)
                }));
            }
        }
        tensor.into()
    }
}
