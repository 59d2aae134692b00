//! Looks up the elements of one piece among the positions of another.
//!
//! This one search gives every view of a view, containment, and the comparison of arrangements.
//! It cuts a box of indices into smaller boxes, until in each box every digit of the position
//! looked up is a linear function of the indices. Strides that divide each other need few cuts,
//! whatever the counts. Each cut costs fuel, and a search that runs out gives `None`.

use smallvec::SmallVec;

use super::piece::{Digit, Piece, Pieces};
use super::strided::{Strided, divide_up, gcd};

/// The same place, or the same step, in three numberings.
#[derive(Clone, Copy)]
struct Point {
    /// Where the search came from.
    origin: i128,
    /// What is left of the position to look up.
    key: i128,
    /// What has been found of the offset in the root.
    found: i128,
}

impl Point {
    fn plus(self, times: i128, step: Self) -> Self {
        Self {
            origin: self.origin + times * step.origin,
            key: self.key + times * step.key,
            found: self.found + times * step.found,
        }
    }

    fn times(self, factor: i128) -> Self {
        self.plus(factor - 1, self)
    }

    /// Accounts for `steps` steps of `digit`.
    fn take(&mut self, steps: i128, digit: Digit) {
        self.key -= steps * i128::from(digit.view_stride);
        self.found += steps * i128::from(digit.root_stride);
    }
}

#[derive(Clone, Copy)]
struct Axis {
    count: i128,
    step: Point,
}

/// A box of points. Every count is at least 2.
#[derive(Clone)]
struct Cell {
    base: Point,
    axes: SmallVec<[Axis; 4]>,
}

impl Cell {
    /// `point` turns a distance in the view and one in the root into a point.
    fn of(piece: &Piece, point: impl Fn(i128, i128) -> Point) -> Self {
        let axis = |digit: &Digit| Axis {
            count: digit.count.into(),
            step: point(digit.view_stride.into(), digit.root_stride.into()),
        };
        let base = point(piece.view_start.into(), piece.root_start.into());
        Self { base, axes: piece.digits.iter().map(axis).collect() }
    }

    fn keys(&self) -> (i128, i128) {
        self.axes.iter().fold((self.base.key, self.base.key), |(low, high), axis| {
            let reach = (axis.count - 1) * axis.step.key;
            (low + reach.min(0), high + reach.max(0))
        })
    }

    /// With one more axis, which takes `step` from `from` times to just under `to` times.
    fn along(&self, step: Point, from: i128, to: i128) -> Option<Self> {
        let mut cell = (from < to).then(|| self.clone())?;
        cell.base = cell.base.plus(from, step);
        if to - from > 1 {
            cell.axes.push(Axis { count: to - from, step });
        }
        Some(cell)
    }
}

struct Locator {
    fuel: u32,
    /// The points that the piece does not hold.
    missed: Vec<Cell>,
}

impl Locator {
    fn new() -> Self {
        Self { fuel: 50_000, missed: Vec::new() }
    }

    fn burn(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        Some(())
    }

    /// The parts of `cell` whose keys are positions that `piece` fills.
    fn locate(&mut self, mut cell: Cell, piece: &Piece) -> Option<Vec<Cell>> {
        cell.base.key -= i128::from(piece.view_start);
        cell.base.found += i128::from(piece.root_start);
        let mut span = i128::from(piece.view_end() - piece.view_start);
        let mut cells = Vec::new();
        self.clip(cell, (0, span), &mut cells)?;
        for &digit in &piece.digits {
            span -= i128::from((digit.count - 1) * digit.view_stride);
            let mut divided = Vec::new();
            for cell in cells.drain(..) {
                self.divide(cell, digit, &mut divided)?;
            }
            for cell in divided {
                self.clip(cell, (0, span), &mut cells)?;
            }
        }
        Some(cells)
    }

    /// Keeps the parts of `cell` whose keys are from `low` to `high`.
    fn clip(
        &mut self,
        mut cell: Cell,
        (low, high): (i128, i128),
        kept: &mut Vec<Cell>,
    ) -> Option<()> {
        self.burn()?;
        let (least, most) = cell.keys();
        if low <= least && most <= high {
            kept.push(cell);
            return Some(());
        }
        if most < low || high < least {
            self.missed.push(cell);
            return Some(());
        }
        let longest = (0..cell.axes.len()).max_by_key(|&axis| cell.axes[axis].step.key.abs())?;
        let Axis { count, mut step } = cell.axes.remove(longest);
        if step.key < 0 {
            cell.base = cell.base.plus(count - 1, step);
            step = step.times(-1);
        }
        // Along that axis come layers outside, across the edge, inside, across, and outside.
        let (least, most) = cell.keys();
        let first_from = |key: i128| divide_up(key, step.key).clamp(0, count);
        let (touch, leave) = (first_from(low - most), first_from(high - least + 1));
        let enter = first_from(low - least).clamp(touch, leave);
        let exit = first_from(high - most + 1).clamp(enter, leave);
        self.missed.extend(cell.along(step, 0, touch));
        self.missed.extend(cell.along(step, leave, count));
        kept.extend(cell.along(step, enter, exit));
        for layer in (touch..enter).chain(exit..leave) {
            self.clip(cell.along(step, layer, layer + 1)?, (low, high), kept)?;
        }
        Some(())
    }

    /// Takes all whole steps of `digit` out of the keys, which leaves each below its view stride.
    fn divide(&mut self, mut cell: Cell, digit: Digit, divided: &mut Vec<Cell>) -> Option<()> {
        let stride = i128::from(digit.view_stride);
        let period_of = |axis: &Axis| stride / gcd(axis.step.key, stride);
        let wraps = |axis: &Axis| (2..axis.count).contains(&period_of(axis));
        if let Some(index) = cell.axes.iter().position(wraps) {
            self.burn()?;
            let axis = cell.axes.remove(index);
            let (period, step) = (period_of(&axis), axis.step);
            let rounds = axis.count / period;
            if let Some(tail) = cell.along(step, rounds * period, axis.count) {
                self.divide(tail, digit, divided)?;
            }
            let folded = cell.along(step, 0, period)?.along(step.times(period), 0, rounds)?;
            return self.divide(folded, digit, divided);
        }

        cell.base.take(cell.base.key.div_euclid(stride), digit);
        for Axis { count, step } in &mut cell.axes {
            // Only the remainder that the first step shows can avoid a carry altogether.
            let first = (cell.base.key + step.key).rem_euclid(stride) - cell.base.key;
            let smallest = (step.key + stride / 2).rem_euclid(stride) - stride / 2;
            let remainder = if (*count - 1) * first.abs() < stride { first } else { smallest };
            step.take((step.key - remainder) / stride, digit);
        }
        // What one carry misses, another finds.
        let missed = self.missed.len();
        let (least, most) = cell.keys();
        for carry in least.div_euclid(stride)..=most.div_euclid(stride) {
            let mut carried = cell.clone();
            carried.base.take(carry, digit);
            self.clip(carried, (0, stride - 1), divided)?;
            self.missed.truncate(missed);
        }
        Some(())
    }

    /// Calls `visit` with each part of `cell`, and the piece of `view` that holds its keys.
    fn locate_in_view(
        &mut self,
        cell: &Cell,
        view: &[Piece],
        mut visit: impl FnMut(Cell, &Piece),
    ) -> Option<()> {
        let (least, most) = cell.keys();
        for piece in view {
            if i128::from(piece.view_start) <= most && least <= i128::from(piece.view_end()) {
                self.locate(cell.clone(), piece)?.into_iter().for_each(|part| visit(part, piece));
                self.missed.clear();
            }
        }
        Some(())
    }
}

/// What `outer` shows if its root is the view `inner`.
pub(super) fn compose(outer: &Piece, inner: &[Piece]) -> Option<Pieces> {
    if let [only] = inner
        && let Some(piece) = outer.composed_without_carry(only)
    {
        return Some(Pieces::from_buf([piece]));
    }
    let cell = Cell::of(outer, |view, root| Point { origin: view, key: root, found: 0 });
    let mut composed = Pieces::new();
    Locator::new().locate_in_view(&cell, inner, |Cell { base, axes }, piece| {
        let digits = axes.iter().map(|axis| Digit {
            count: axis.count as i64,
            view_stride: axis.step.origin as i64,
            root_stride: axis.step.found as i64,
        });
        composed.push(Piece::new(
            piece.root,
            base.origin as i64,
            base.found as i64,
            digits.collect(),
        ));
    })?;
    Some(composed)
}

/// Whether two views of one length are known to show the same element at each position.
pub(super) fn agree(ours: &[Piece], theirs: &[Piece]) -> bool {
    let mut search = Locator::new();
    ours.iter().all(|our| {
        // Starting from minus our offset leaves the difference between the two.
        let cell = Cell::of(our, |view, root| Point { origin: view, key: view, found: -root });
        let mut same = true;
        let finished = search.locate_in_view(&cell, theirs, |Cell { base, axes }, their| {
            same &= our.root == their.root && base.found == 0;
            same &= axes.iter().all(|axis| axis.step.found == 0);
        });
        finished.is_some() && same
    })
}

/// Whether `sets` are known to hold all of `wanted` between them.
pub(super) fn cover(sets: &[Strided], wanted: &Strided) -> bool {
    let mut search = Locator::new();
    let mut left =
        vec![Cell::of(&wanted.to_piece(), |key, _| Point { origin: key, key, found: 0 })];
    let mut pieces: Vec<Piece> =
        sets.iter().rev().filter(|set| set.overlaps(wanted)).map(Strided::to_piece).collect();
    while let Some(mut piece) = pieces.pop() {
        if !piece.nests() {
            // Peeling off one layer at a time ends in pieces that do nest.
            let (mut others, top) = (piece.digits.clone(), piece.digits.remove(0));
            others[0].count -= 1;
            let next = piece.view_start + top.view_stride;
            pieces.extend([Piece::new(piece.root, next, next, others), piece]);
            if search.burn().is_none() {
                return false;
            }
            continue;
        }
        if left.drain(..).any(|cell| search.locate(cell, &piece).is_none()) {
            return false;
        }
        left.append(&mut search.missed);
        for Cell { base, axes } in &mut left {
            for point in axes.iter_mut().map(|axis| &mut axis.step).chain([base]) {
                *point = Point { origin: point.origin, key: point.origin, found: 0 };
            }
        }
        if left.is_empty() {
            return true;
        }
    }
    false
}
