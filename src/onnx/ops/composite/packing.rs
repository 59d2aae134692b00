//! `Pack` and `Unpack`. Both regroup digits along one axis, the least significant first: codes make
//! up groups, the groups' bits are laid end to end, and those make up words.

use super::{Composer, Outcome, Term, invalid, required};
use crate::ir::{ElemType, OpKind};

/// A way to write numbers: in `count` digits of `base`.
#[derive(Clone, Copy)]
struct Digits {
    base: usize,
    count: usize,
}

impl Digits {
    fn bits(count: usize) -> Self {
        Self { base: 2, count }
    }

    /// How the node groups its codes, and the bits of a group.
    fn of_group(node: Composer<'_>) -> Outcome<[Self; 2]> {
        let (base, count) = match node.int("radix")? {
            Some(_) => (node.count("radix", None)?, node.count("group_size", None)?),
            None => (1 << node.count("bits", None)?.min(9), 1),
        };
        match (base as i64).checked_pow(count.min(64) as u32) {
            Some(values) if (2..=256).contains(&base) => {
                Ok([Self { base, count }, Self::bits((values - 1).ilog2() as usize + 1)])
            }
            _ => invalid("its codes must fit a byte, and a group of them an `i64`"),
        }
    }

    fn places(self, node: Composer<'_>) -> Term<'_> {
        node.table(ElemType::I64, self.count, |place| (self.base as i128).pow(place as u32))
    }

    /// Along the last axis, from numbers to their digits.
    fn split<'c>(self, node: Composer<'c>, x: Term<'c>) -> Term<'c> {
        let (mut shape, places) = (x.shape(), self.places(node));
        shape.last_mut().into_iter().for_each(|size| *size = size.saturating_mul(self.count));
        (x.unsqueeze(shape.len()) / places % self.base as f64).reshape(&shape)
    }

    /// The reverse. Digits that the last number lacks are zero.
    fn join<'c>(self, node: Composer<'c>, x: Term<'c>) -> Term<'c> {
        let mut shape = x.shape();
        let (size, last) = (shape.pop().unwrap_or_default(), shape.len());
        let whole = x.pad(last, [0, (size.next_multiple_of(self.count) - size) as i64], 0.0);
        shape.extend([size.div_ceil(self.count), self.count]);
        (whole.reshape(&shape) * self.places(node)).reduce(OpKind::ReduceSum, &[last + 1], false)
    }
}

/// Applies a function to the first input, as `i64` and with the node's axis last.
fn along_axis<'c>(
    node: Composer<'c>,
    function: impl FnOnce(Term<'c>, usize) -> Term<'c>,
) -> Outcome<Term<'c>> {
    let x = node.operand(0).cast(ElemType::I64);
    let (axis, last) = (node.axis(x.rank(), -1)?, x.rank() - 1);
    Ok(function(x.move_axis(axis, last), last).move_axis(last, axis))
}

pub(super) fn pack(node: Composer<'_>) -> Outcome<Term<'_>> {
    let ([codes, bits], word) =
        (Digits::of_group(node)?, node.elem("output_type")?.unwrap_or(ElemType::U8));
    let words = along_axis(node, |x, _| {
        Digits::bits(8 * word.size()).join(node, bits.split(node, codes.join(node, x)))
    })?;
    Ok(words.cast(word))
}

pub(super) fn unpack(node: Composer<'_>) -> Outcome<Term<'_>> {
    let ([codes, bits], count) =
        (Digits::of_group(node)?, required("count", node.size_at("count", 1)?)?);
    let word = Digits::bits(8 * node.operand(0).elem().size());
    let unpacked = along_axis(node, |x, last| {
        codes.split(node, bits.join(node, word.split(node, x))).slice(last, 0..count)
    })?;
    Ok(unpacked.cast(ElemType::U8))
}
