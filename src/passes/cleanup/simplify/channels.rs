//! Arithmetic on numbers that vary only by channel.

use crate::ir::Tensor;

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

    pub fn at(&self, channel: usize) -> f64 {
        self.0[if self.0.len() == 1 { 0 } else { channel }]
    }

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self(self.0.iter().copied().map(f).collect())
    }

    pub fn zip(&self, other: &Self, f: impl Fn(f64, f64) -> f64) -> Self {
        let channels = 0..self.0.len().max(other.0.len());
        Self(channels.map(|channel| f(self.at(channel), other.at(channel))).collect())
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
