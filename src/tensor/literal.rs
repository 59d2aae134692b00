//! One element as text, in both directions. Every bit pattern survives the round trip.

use std::cmp::Ordering;
use std::fmt::Write;

use super::{ElemType, Number};

const MAX_DIGITS: usize = 1000;

/// Holds a number, decimal or hex, to the limit on digits.
#[inline]
pub(crate) fn check_digit_count(text: &str) -> Result<(), String> {
    let digits = || match text.strip_prefix("0x") {
        Some(hex) => hex.len(),
        None => text.bytes().filter(u8::is_ascii_digit).count(),
    };
    if text.len() > MAX_DIGITS && digits() > MAX_DIGITS {
        return Err(format!("this number is too long: the limit is {MAX_DIGITS} digits"));
    }
    Ok(())
}

/// The bits of a literal: decimal, hex, `inf`, `-inf`, `nan`, `true` or `false`.
pub(crate) fn parse_element(elem: ElemType, text: &str) -> Result<u64, String> {
    check_digit_count(text)?;
    let too_large = || format!("`{text}` is out of range for {elem}");
    match text {
        "true" | "false" if elem == ElemType::I1 => return Ok((text == "true").into()),
        "true" | "false" => return Err(format!("`{text}` is an i1, but {elem} is expected")),
        _ => {}
    }
    if let Some(digits) = text.strip_prefix("0x") {
        let bits = u64::from_str_radix(digits, 16).map_err(|_| too_large())?;
        let all_ones = (-1i128).encode(if elem.is_float() { unsigned_like(elem) } else { elem });
        return if bits <= all_ones { Ok(bits) } else { Err(too_large()) };
    }
    if elem.is_float() {
        return parse_float(elem, text).ok_or_else(too_large);
    }
    if !text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("`{text}` is not an integer, but {elem} is expected"));
    }
    let value = text.parse::<i128>().ok().filter(|value| elem.range().contains(value));
    value.map(|value| value.encode(elem)).ok_or_else(too_large)
}

fn unsigned_like(float: ElemType) -> ElemType {
    match float.size() {
        2 => ElemType::U16,
        4 => ElemType::U32,
        _ => ElemType::U64,
    }
}

/// The NaN that `nan` spells: quiet, positive, and with no payload.
pub(crate) fn plain_nan(elem: ElemType) -> u64 {
    match elem {
        ElemType::F16 => 0x7e00,
        ElemType::BF16 => 0x7fc0,
        ElemType::F32 => 0x7fc0_0000,
        _ => 0x7ff8_0000_0000_0000,
    }
}

/// Gives `None` for a finite literal that rounds to infinity.
fn parse_float(elem: ElemType, text: &str) -> Option<u64> {
    let wide: f64 = text.parse().ok()?;
    if wide.is_nan() {
        return Some(plain_nan(elem) | u64::from(text.starts_with('-')) << (8 * elem.size() - 1));
    }
    let mut bits = wide.encode(elem);
    // Rounding through `wide` is wrong only if it landed on a tie that the text is not quite on.
    let (below, above) = (wide.next_down().encode(elem), wide.next_up().encode(elem));
    if elem != ElemType::F64 && wide != 0.0 && below != above {
        let (inward, outward) = if wide > 0.0 { (below, above) } else { (above, below) };
        match compare_magnitudes(text, &format!("{wide:.200e}")) {
            Ordering::Less if is_tie(elem, wide, inward, outward) => bits = inward,
            Ordering::Greater if is_tie(elem, wide, inward, outward) => bits = outward,
            _ => {}
        }
    }
    (f64::decode(elem, bits).is_finite() || text.ends_with("inf")).then_some(bits)
}

/// Whether `wide` is exactly halfway between two neighbouring elements.
fn is_tie(elem: ElemType, wide: f64, inward: u64, outward: u64) -> bool {
    let near = f64::decode(elem, inward);
    let step = match f64::decode(elem, outward) {
        far if far.is_finite() => far - near,
        _ => near - f64::decode(elem, inward - 1),
    };
    wide == near + step / 2.0
}

/// Compares two non-zero decimals exactly, ignoring their signs.
fn compare_magnitudes(a: &str, b: &str) -> Ordering {
    point_and_digits(a).cmp(&point_and_digits(b))
}

/// The magnitude of a decimal as `0.DIGITS` times ten to the power `point`. Zero has no digits.
fn point_and_digits(text: &str) -> (i64, String) {
    let text = text.trim_start_matches(['-', '+']);
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    // By way of a float, so that a huge exponent saturates.
    let exponent = exponent.parse::<f64>().map_or(0, |exponent| exponent as i32);
    let point = digits.len() as i64 - fraction.len() as i64 + i64::from(exponent);
    (point, digits.trim_end_matches('0').to_owned())
}

/// The exact value of a decimal such as `1.5e3`, if it is whole. It saturates.
pub(crate) fn whole_decimal(text: &str) -> Option<i128> {
    let (point, digits) = point_and_digits(text);
    if digits.is_empty() {
        return Some(0);
    }
    let zeros = u32::try_from(point - digits.len() as i64).ok()?;
    let magnitude =
        digits.parse().unwrap_or(i128::MAX).saturating_mul(10i128.saturating_pow(zeros));
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// Whether some element type gives `text` another value than it gives `nearest`, its `f64`.
///
/// As an integer, the text that the printer writes for an `f64` stands for that `f64`:
/// `4.611686018427388e18` is 2^62.
pub(crate) fn f64_is_too_coarse(text: &str, nearest: f64) -> bool {
    // A tie between two narrower floats has at most 25 of an `f64`'s 53 bits.
    let may_be_tie = nearest.to_bits().trailing_zeros() >= 28;
    let rounds_twice =
        |elem| parse_float(elem, text).is_some_and(|bits| bits != nearest.encode(elem));
    let is_other_integer = || {
        nearest.fract() == 0.0
            && nearest.abs() <= u64::MAX as f64
            && whole_decimal(text) != Some(nearest as i128)
            && text != format!("{nearest:?}")
    };
    nearest.is_finite()
        && (may_be_tie
            && [ElemType::F16, ElemType::BF16, ElemType::F32].into_iter().any(rounds_twice)
            || is_other_integer())
}

/// Writes the shortest text that reads back to the same bits. A float always has a point or an
/// exponent, and a NaN other than the plain one is written as hex bits.
pub(crate) fn write_element(out: &mut String, elem: ElemType, bits: u64) {
    let value = f64::decode(elem, bits);
    match elem {
        ElemType::I1 => out.push_str(if bits == 0 { "false" } else { "true" }),
        _ if !elem.is_float() => out.push_str(itoa::Buffer::new().format(i128::decode(elem, bits))),
        _ if bits == plain_nan(elem) => out.push_str("nan"),
        _ => {
            let _ = match elem {
                _ if value.is_nan() => write!(out, "0x{bits:X}"),
                ElemType::F64 => write!(out, "{value:?}"),
                ElemType::F32 => write!(out, "{:?}", value as f32),
                _ => write!(out, "{:?}", shortest_decimal(elem, bits)),
            };
        }
    }
}

/// The number with the fewest digits that rounds to a 16-bit float. Five always suffice.
fn shortest_decimal(elem: ElemType, bits: u64) -> f64 {
    let value = f64::decode(elem, bits);
    let roundings = (0..5).map(|decimals| format!("{value:.decimals$e}"));
    let mut faithful = roundings.filter(|text| parse_float(elem, text) == Some(bits));
    faithful.next().and_then(|text| text.parse().ok()).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_survives(elem: ElemType, bits: u64) {
        let mut text = String::new();
        write_element(&mut text, elem, bits);
        assert_eq!(parse_element(elem, &text), Ok(bits), "{text} as {elem}");
    }

    #[test]
    fn every_16_bit_float_survives() {
        for bits in 0..=0xffff {
            assert_survives(ElemType::F16, bits);
            assert_survives(ElemType::BF16, bits);
        }
    }

    #[test]
    fn wide_floats_survive_and_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            assert_survives(ElemType::F64, random.u64(..));
            assert_survives(ElemType::F32, random.u32(..).into());
            // A tie between two floats, and the decimals just beside it.
            let low = f32::from_bits(random.u32(1..0x7f7f_ffff));
            let tie = f64::from(low).midpoint(low.next_up().into());
            for text in [format!("{tie:.120e}"), format!("{tie:.20e}"), format!("-{tie:e}")] {
                let direct = text.parse::<f32>().map(|value| value.to_bits().into());
                assert_eq!(parse_float(ElemType::F32, &text), direct.ok(), "{text}");
            }
        }
    }

    #[test]
    fn a_literal_beside_a_tie_rounds_once() {
        assert_eq!(parse_float(ElemType::F16, "1.00048828125"), Some(0x3c00));
        assert_eq!(parse_float(ElemType::F16, "1.000488281250000000000000001"), Some(0x3c01));
        assert_eq!(parse_float(ElemType::F16, "65519.99999999999999999999"), Some(0x7bff));
        assert_eq!(parse_float(ElemType::F16, "65520"), None);
    }
}
