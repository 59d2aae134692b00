//! Arithmetic on numbers that vary only by channel.

use crate::ir::{ElemType, Tensor, Type};

/// A number for each channel, or one for all.
#[derive(Clone)]
pub(super) struct PerChannel(Vec<f64>);

impl PerChannel {
    pub fn of(tensor: &Tensor) -> Self {
        Self(tensor.numbers().collect())
    }

    pub fn uniform(number: f64) -> Self {
        Self(vec![number])
    }

    fn at(&self, channel: usize) -> f64 {
        self.0[if self.0.len() == 1 { 0 } else { channel }]
    }

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self(self.0.iter().copied().map(f).collect())
    }

    pub fn zip(&self, other: &Self, f: impl Fn(f64, f64) -> f64) -> Self {
        let channels = 0..self.0.len().max(other.0.len());
        Self(channels.map(|channel| f(self.at(channel), other.at(channel))).collect())
    }

    pub fn to_tensor(&self, ty: Type) -> Result<Tensor, String> {
        let (mut tensor, mut loss) = (Tensor::zeros(ty), Loss::default());
        (0..tensor.len()).for_each(|channel| loss.store(&mut tensor, channel, self.at(channel)));
        loss.check(tensor)
    }

    /// Multiplies each `run` of weights by the number for the next of `channels`.
    pub fn scale(
        &self,
        mut weights: Tensor,
        run: usize,
        channels: impl Iterator<Item = usize>,
    ) -> Result<Tensor, String> {
        let (factors, mut loss) = (channels.map(|channel| self.at(channel)), Loss::default());
        // This loop is most of the time that a convolutional model takes.
        if weights.elem() == ElemType::F32 {
            for (run, factor) in weights.as_slice_mut::<f32>().chunks_mut(run).zip(factors) {
                for weight in run {
                    let exact = f64::from(*weight) * factor;
                    *weight = exact as f32;
                    loss.note(exact, f64::from(*weight));
                }
            }
        } else {
            let factors = factors.flat_map(|factor| std::iter::repeat_n(factor, run));
            for (index, factor) in factors.enumerate() {
                let exact = weights.get::<f64>(index) * factor;
                loss.store(&mut weights, index, exact);
            }
        }
        loss.check(weights)
    }
}

/// What an element type loses of some numbers.
#[derive(Default)]
struct Loss {
    largest: f64,
    error: f64,
    overflows: bool,
}

impl Loss {
    fn note(&mut self, exact: f64, stored: f64) {
        // Faster than `max`, which takes care of NaN.
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        self.largest = larger(self.largest, exact.abs());
        self.error = larger(self.error, (stored - exact).abs());
        self.overflows |= !stored.is_finite();
    }

    fn store(&mut self, tensor: &mut Tensor, index: usize, exact: f64) {
        tensor.set(index, exact);
        self.note(exact, tensor.get(index));
    }

    /// Fails if that is more than their last bits.
    fn check(self, tensor: Tensor) -> Result<Tensor, String> {
        /// Twice the rounding error of `bf16`, the coarsest float.
        const MOST_ERROR: f64 = 1.0 / 128.0;
        if self.overflows {
            Err("a weight would not be finite".to_owned())
        } else if self.error > self.largest * MOST_ERROR {
            Err(format!("the weights would be too small for {}", tensor.elem()))
        } else {
            Ok(tensor)
        }
    }
}

/// `x * factor + shift`
pub(super) struct Affine {
    pub factor: Option<PerChannel>,
    pub shift: Option<PerChannel>,
}

impl Affine {
    pub fn scaling(factor: PerChannel) -> Self {
        Self { factor: Some(factor), shift: None }
    }

    pub fn shifting(shift: PerChannel) -> Self {
        Self { factor: None, shift: Some(shift) }
    }
}
