//! One strided piece of a view, and the merging that keeps the pieces of a view few.
//!
//! A piece counts like an odometer. Each digit moves a fixed distance through the view, in
//! row-major order, and a fixed distance through the root. Shapes play no part, so a reshape
//! changes nothing.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Root;

/// One wheel of the odometer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Digit {
    pub count: i64,
    pub view_stride: i64,
    /// Negative after a reversal, and zero after an expansion.
    pub root_stride: i64,
}

impl Digit {
    /// How far it would move in the view and in the root if it took one more step than it has.
    fn wrap(self) -> (i128, i128) {
        let count = i128::from(self.count);
        (count * i128::from(self.view_stride), count * i128::from(self.root_stride))
    }

    fn strides(self) -> (i128, i128) {
        (self.view_stride.into(), self.root_stride.into())
    }
}

pub(super) type Digits = SmallVec<[Digit; 2]>;

/// Says which element of `root` some positions of a view show.
///
/// Counts are at least 2, and view strides are positive and falling. In a view the digits also
/// nest: each view stride exceeds all that the later digits add up to.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(super) struct Piece {
    pub root: Root,
    pub view_start: i64,
    pub root_start: i64,
    pub digits: Digits,
}

impl Piece {
    /// Takes digits in any order and direction, and joins those that count as one.
    pub fn new(root: Root, mut view_start: i64, mut root_start: i64, mut digits: Digits) -> Self {
        digits.retain(|digit| digit.count > 1);
        for digit in digits.iter_mut().filter(|digit| digit.view_stride < 0) {
            view_start += (digit.count - 1) * digit.view_stride;
            root_start += (digit.count - 1) * digit.root_stride;
            digit.view_stride = -digit.view_stride;
            digit.root_stride = -digit.root_stride;
        }
        digits.sort_unstable_by_key(|digit| Reverse(digit.view_stride));
        digits.dedup_by(|inner, outer| {
            let continues = inner.wrap() == outer.strides();
            if continues {
                *outer = Digit { count: outer.count * inner.count, ..*inner };
            }
            continues
        });
        digits.shrink_to_fit();
        Self { root, view_start, root_start, digits }
    }

    /// All `len` elements of a root, in order.
    pub fn whole(root: Root, len: i64) -> Self {
        let digit = Digit { count: len, view_stride: 1, root_stride: 1 };
        Self::new(root, 0, 0, std::iter::once(digit).collect())
    }

    /// The last position of the view that it fills.
    pub fn view_end(&self) -> i64 {
        self.view_start + self.digits.iter().map(|d| (d.count - 1) * d.view_stride).sum::<i64>()
    }

    pub fn nests(&self) -> bool {
        let mut span = 0;
        self.digits.iter().rev().all(|digit| {
            let clears = digit.view_stride > span;
            span += (digit.count - 1) * digit.view_stride;
            clears
        })
    }

    /// What it shows if its root is the view that `inner` fills alone, in the common case that each
    /// of its digits turns whole digits of `inner`, or stays within one.
    pub fn composed_without_carry(&self, inner: &Self) -> Option<Self> {
        let index = |wheel: &Digit| self.root_start / wheel.view_stride % wheel.count;
        let mut ranges: SmallVec<[[i64; 2]; 4]> =
            inner.digits.iter().map(|wheel| [index(wheel); 2]).collect();
        let offset: i64 = inner
            .digits
            .iter()
            .zip(&ranges)
            .map(|(wheel, range)| range[0] * wheel.root_stride)
            .sum();
        let mut digits = Digits::new();
        for &(mut rest) in &self.digits {
            while rest.root_stride != 0 {
                let which = inner
                    .digits
                    .iter()
                    .position(|wheel| wheel.view_stride <= rest.root_stride.abs())?;
                let (wheel, range) = (inner.digits[which], &mut ranges[which]);
                let turn = rest.root_stride / wheel.view_stride;
                let count = rest.count.min((wheel.count - 1) / turn.abs() + 1);
                let end = &mut range[usize::from(turn > 0)];
                *end += (count - 1) * turn;
                let is_even = rest.root_stride % wheel.view_stride == 0 && rest.count % count == 0;
                if !is_even || count == 1 || !(0..wheel.count).contains(end) {
                    return None;
                }
                digits.push(Digit { count, root_stride: turn * wheel.root_stride, ..rest });
                rest = match rest.count / count {
                    1 => Digit { count: 1, view_stride: 0, root_stride: 0 },
                    left => Digit {
                        count: left,
                        view_stride: rest.view_stride * count,
                        root_stride: rest.root_stride * count,
                    },
                };
            }
            digits.extend((rest.count > 1).then_some(rest));
        }
        Some(Self::new(inner.root, self.view_start, inner.root_start + offset, digits))
    }

    fn distance_to(&self, next: &Self) -> (i64, i64) {
        (next.view_start - self.view_start, next.root_start - self.root_start)
    }

    fn with_digits(&self, digits: Digits) -> Option<Self> {
        Some(Self::new(self.root, self.view_start, self.root_start, digits)).filter(Self::nests)
    }

    /// Both as one piece, if `next` carries on where one of the digits stops.
    fn extended_by(&self, next: &Self) -> Option<Self> {
        let (view, root) = self.distance_to(next);
        let distance = (i128::from(view), i128::from(root));
        let own = self.digits.iter().find(|digit| digit.wrap() == distance);
        // A digit that counts to 1 is not stored, so it may be that only `next` has it.
        let theirs = || next.digits.iter().find(|digit| digit.strides() == distance);
        let along = *own.or_else(theirs)?;
        let split = |piece: &Self| {
            let is_along = |digit: &Digit| digit.strides() == along.strides();
            let count = piece.digits.iter().find(|d| is_along(d)).map_or(1, |digit| digit.count);
            (count, piece.digits.iter().copied().filter(|d| !is_along(d)).collect::<Digits>())
        };
        let ((count, mut digits), (more, other_digits)) = (split(self), split(next));
        if digits != other_digits || (own.is_none() && count > 1) {
            return None;
        }
        digits.push(Digit { count: count + more, ..along });
        self.with_digits(digits)
    }

    /// Both as one piece with a new digit, if `next` is this piece moved.
    fn paired_with(&self, next: &Self) -> Option<Self> {
        if self.digits != next.digits {
            return None;
        }
        let (view_stride, root_stride) = self.distance_to(next);
        let mut digits = self.digits.clone();
        digits.push(Digit { count: 2, view_stride, root_stride });
        self.with_digits(digits)
    }

    fn joined_with(&self, next: &Self) -> Option<Self> {
        self.extended_by(next).or_else(|| self.paired_with(next))
    }
}

pub(super) type Pieces = SmallVec<[Piece; 1]>;

/// Joins pieces where it can, and sorts them by root. Takes O(n log n).
///
/// Any two pieces with the same digits make a pair, so the likelier joins go first: runs, then
/// repeats of the same elements.
pub(super) fn merge(pieces: &mut Pieces) {
    if pieces.len() < 2 {
        return;
    }
    pieces.sort_by_key(|piece| (piece.root, piece.view_start));
    join_neighbours(pieces, Piece::extended_by);

    pieces.sort_by_key(|piece| (piece.root, piece.root_start, piece.view_start));
    join_neighbours(pieces, |a, b| (a.root_start == b.root_start).then(|| a.joined_with(b))?);

    pieces.sort_by_key(|piece| (piece.root, piece.view_start));
    join_neighbours(pieces, Piece::joined_with);
    pieces.shrink_to_fit();
}

fn join_neighbours(pieces: &mut Pieces, join: impl Fn(&Piece, &Piece) -> Option<Piece>) {
    for mut piece in std::mem::take(pieces) {
        while let Some(last) = pieces.last()
            && last.root == piece.root
            && let Some(joined) = join(last, &piece)
        {
            pieces.pop();
            piece = joined;
        }
        pieces.push(piece);
    }
}
