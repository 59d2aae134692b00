//! The curves that networks spend their time in, without branches or tables so that loops over them
//! are vectorised. They are for results of `f32` or narrower: each has a relative error below 2e-9,
//! a thirtieth of an `f32`'s last place. Results of `f64` come from `libm`.

use std::f64::consts::{LN_2, LOG2_E};

use super::blocks::WHOLE_NUMBER_SHIFT;

/// Takes the even and the odd terms apart, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<const PAIRS: usize>(x: f64, coefficients: &[[f64; 2]; PAIRS]) -> f64 {
    let (square, [mut even, mut odd]) = (x * x, coefficients[PAIRS - 1]);
    for index in (0..PAIRS - 1).rev() {
        even = even * square + coefficients[index][0];
        odd = odd * square + coefficients[index][1];
    }
    even + x * odd
}

/// A power of two and a small `fraction`, such that `exp(x)` is `power * (1 + fraction)`.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64) {
    /// Far past where an `f32` overflows or vanishes.
    const LIMIT: f64 = 200.0;
    /// Of `expm1(x) / x`.
    const TAYLOR: [[f64; 2]; 4] = [
        [1.0, 1.0 / 2.0],
        [1.0 / 6.0, 1.0 / 24.0],
        [1.0 / 120.0, 1.0 / 720.0],
        [1.0 / 5040.0, 1.0 / 40320.0],
    ];
    let x = x.clamp(-LIMIT, LIMIT);
    let shifted = x * LOG2_E + (WHOLE_NUMBER_SHIFT + 1023.0);
    let rest = x - (shifted - (WHOLE_NUMBER_SHIFT + 1023.0)) * LN_2;
    (f64::from_bits(shifted.to_bits() << 52), rest * polynomial(rest, &TAYLOR))
}

#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    let (power, fraction) = split_exp(x);
    power * (1.0 + fraction)
}

#[inline(always)]
fn expm1(x: f64) -> f64 {
    let (power, fraction) = split_exp(x);
    power * fraction + (power - 1.0)
}

#[inline(always)]
pub(crate) fn tanh(x: f64) -> f64 {
    let grown = expm1(2.0 * x.abs());
    (grown / (grown + 2.0)).copysign(x)
}

#[inline(always)]
pub(crate) fn erf(x: f64) -> f64 {
    /// A minimax fit of `-log(erfc(x)) / x` from 0 to 6, weighted for the relative error of `erf`.
    const FIT: [[f64; 2]; 6] = [
        [1.1283791657117344, 0.6366199345385514],
        [0.10276956940989831, -0.019106909221903626],
        [-0.0002861518934828874, 0.0018553246493815717],
        [-0.0007962137246628661, 0.00020050821889118218],
        [-3.297283243862903e-5, 3.46717483259327e-6],
        [-2.1131306527057309e-7, 5.666888350891639e-9],
    ];
    let size = x.abs().clamp(0.0, 6.0);
    expm1(-size * polynomial(size, &FIT)).copysign(x)
}

#[cfg(test)]
mod tests {
    #[test]
    fn agree_with_libm_on_every_kind_of_f32() {
        type Curve = fn(f64) -> f64;
        let curves: [(Curve, Curve); 3] =
            [(super::exp, libm::exp), (super::tanh, libm::tanh), (super::erf, libm::erf)];
        let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN];
        for x in (0..=u32::MAX).step_by(9973).map(f32::from_bits).chain(special) {
            for (ours, theirs) in curves {
                let (actual, expected) = (ours(x.into()), theirs(x.into()));
                let is_right = (actual as f32).to_bits() == (expected as f32).to_bits()
                    || (actual / expected - 1.0).abs() < 2e-9
                    || actual.is_nan() && expected.is_nan();
                assert!(is_right, "{actual} at {x}, not {expected}");
            }
        }
    }
}
