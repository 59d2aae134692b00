//! Strided sets of the elements of one root, with no arrangement, and whether two of them meet.
//!
//! Two sets meet when a linear equation has a solution in bounded integers. The search for one
//! takes a step or two for each stride when strides nest, and gives up on a hard instance.

use smallvec::SmallVec;

use super::Root;
use super::piece::{Digit, Piece};
use crate::base::Budget;

/// `count` places, `stride` apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct Step {
    pub stride: i64,
    pub count: i64,
}

/// The elements at `start` plus one multiple of each stride. Never empty.
///
/// Counts are at least 2, and strides are positive and rising.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct Strided {
    root: Root,
    pub(super) start: i64,
    pub(super) steps: SmallVec<[Step; 2]>,
}

impl Strided {
    /// All of a root that has `len` elements, at least one.
    #[inline]
    pub fn whole(root: Root, len: usize) -> Self {
        Self::run(root, 0, Step { stride: 1, count: len as i64 })
    }

    fn run(root: Root, start: i64, step: Step) -> Self {
        Self {
            root,
            start,
            steps: SmallVec::from_buf_and_len([step; 2], usize::from(step.count > 1)),
        }
    }

    /// The elements that a piece shows.
    pub(super) fn of(piece: &Piece) -> Self {
        let mut start = piece.root_start;
        let mut steps = SmallVec::<[Step; 2]>::new();
        for digit in piece.digits.iter().filter(|digit| digit.root_stride != 0) {
            start += (digit.count - 1) * digit.root_stride.min(0);
            steps.push(Step { stride: digit.root_stride.abs(), count: digit.count });
        }
        steps.sort_unstable();
        steps.dedup_by(|long, short| {
            let ratio = long.stride / short.stride;
            let leaves_no_gap = long.stride % short.stride == 0 && ratio <= short.count;
            if leaves_no_gap {
                short.count += (long.count - 1) * ratio;
            }
            leaves_no_gap
        });
        Self { root: piece.root, start, steps }
    }

    /// The piece that shows each of its elements at that element's own offset.
    pub(super) fn to_piece(&self) -> Piece {
        let digit =
            |&Step { stride, count }| Digit { count, view_stride: stride, root_stride: stride };
        let digits = self.steps.iter().rev().map(digit).collect();
        Piece { root: self.root, view_start: self.start, root_start: self.start, digits }
    }

    /// One run that holds all of `sets`, which are of one root and not none.
    pub(super) fn hull(sets: &[Self]) -> Self {
        let start = sets.iter().map(|set| set.start).min().unwrap_or(0);
        let end = sets.iter().map(Self::end).max().unwrap_or(0);
        let strides = sets.iter().flat_map(|set| &set.steps).map(|step| step.stride);
        let distances = sets.iter().map(|set| set.start - start).chain(strides);
        let stride = distances.map(i128::from).fold(0, gcd).max(1) as i64;
        Self::run(sets[0].root, start, Step { stride, count: (end - start) / stride + 1 })
    }

    /// The same offsets in another root.
    pub(super) fn moved_to(&self, root: Root) -> Self {
        Self { root, ..self.clone() }
    }

    pub fn root(&self) -> Root {
        self.root
    }

    /// The offset of its last element.
    pub(super) fn end(&self) -> i64 {
        self.start + self.steps.iter().map(|step| (step.count - 1) * step.stride).sum::<i64>()
    }

    fn is_contiguous(&self) -> bool {
        matches!(self.steps[..], [] | [Step { stride: 1, .. }])
    }

    /// Whether it is the first `len` elements of its root.
    pub fn is_first(&self, len: usize) -> bool {
        self.start == 0 && self.is_contiguous() && self.end() + 1 == len as i64
    }

    /// Whether they may have an element in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.root != other.root || self.end() < other.start || other.end() < self.start {
            return false;
        }
        if self.is_contiguous() && other.is_contiguous() {
            return true;
        }
        // Counting `other` down from its end makes every coefficient positive.
        let steps = self.steps.iter().chain(&other.steps);
        let terms = steps.map(|step| Term::new(step.stride, i128::from(step.count) - 1));
        may_sum_to(terms.collect(), (other.end() - self.start).into())
    }

    /// Whether it may overlap one of `sets`, which are sorted by root.
    pub fn overlaps_any(&self, sets: &[Self]) -> bool {
        super::of_root(sets, self.root).iter().any(|set| self.overlaps(set))
    }

    /// A quick test that it holds all of `other`. It may miss a case.
    pub fn plainly_contains(&self, other: &Self) -> bool {
        let surrounds = self.start <= other.start && other.end() <= self.end();
        self.root == other.root && surrounds && (self.is_contiguous() || self == other)
    }
}

/// Whether a piece may show one element at two positions.
pub(super) fn may_repeat(piece: &Piece) -> bool {
    let mut digits = piece.digits.clone();
    digits.sort_unstable_by_key(|digit| digit.root_stride.abs());
    let reach = |digit: &Digit| i128::from(digit.count - 1) * i128::from(digit.root_stride.abs());
    // Two positions differ in some longest digit, and the shorter ones must make up for it.
    digits.iter().enumerate().any(|(index, longest)| {
        let (stride, shorter) = (longest.root_stride.abs(), &digits[..index]);
        let slack = shorter.iter().map(reach).sum::<i128>() - i128::from(stride);
        let both_ways = |d: &Digit| Term::new(d.root_stride.abs(), 2 * i128::from(d.count - 1));
        let forward = Term::new(stride, i128::from(longest.count) - 2);
        stride == 0
            || slack >= 0
                && may_sum_to(shorter.iter().map(both_ways).chain([forward]).collect(), slack)
    })
}

/// `factor * x`, for an `x` from 0 to `most`.
#[derive(Clone, Copy)]
struct Term {
    factor: i128,
    most: i128,
}

impl Term {
    fn new(factor: i64, most: i128) -> Self {
        Self { factor: factor.into(), most }
    }
}

fn may_sum_to(mut terms: SmallVec<[Term; 6]>, target: i128) -> bool {
    terms.sort_unstable_by_key(|term| term.factor);
    terms.dedup_by(|large, small| {
        let ratio = large.factor / small.factor;
        let leaves_no_gap = large.factor % small.factor == 0 && ratio <= small.most + 1;
        if leaves_no_gap {
            small.most += large.most * ratio;
        }
        leaves_no_gap
    });
    search(&terms, target, &mut { Budget::OVERLAP })
}

/// Tries each value of the largest term that leaves the others a sum within their range and a
/// multiple of their common divisor. Says yes when the steps run out.
fn search(terms: &[Term], target: i128, steps: &mut Budget) -> bool {
    let (Term { factor, most }, rest) = match terms {
        [] => return target == 0,
        [only] => {
            return target % only.factor == 0 && (0..=only.most).contains(&(target / only.factor));
        }
        [rest @ .., largest] => (*largest, rest),
    };
    let reach: i128 = rest.iter().map(|term| term.factor * term.most).sum();
    let divisor = rest.iter().map(|term| term.factor).fold(0, gcd);
    let common = gcd(factor, divisor);
    if target % common != 0 {
        return false;
    }
    let period = divisor / common;
    let residue = (target / common % period) * inverse(factor / common, period);
    let least = divide_up(target - reach, factor).max(0);
    let mut x = least + (residue - least).rem_euclid(period);
    while x <= most.min(target / factor) {
        if steps.spend(1).is_err() || search(rest, target - x * factor, steps) {
            return true;
        }
        x += period;
    }
    false
}

pub(super) fn gcd(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

pub(super) fn divide_up(a: i128, positive: i128) -> i128 {
    -(-a).div_euclid(positive)
}

/// The `x` for which `a * x` is 1 modulo `modulus`. The two have no common divisor.
fn inverse(a: i128, modulus: i128) -> i128 {
    let (mut before, mut now) = ((modulus, 0), (a % modulus, 1));
    while now.0 != 0 {
        let quotient = before.0 / now.0;
        (before, now) = (now, (before.0 - quotient * now.0, before.1 - quotient * now.1));
    }
    before.1
}
