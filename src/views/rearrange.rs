//! The views of a view.
//!
//! Each is written as a piece over its operand's row-major positions, which is then composed with
//! the operand. A reshape needs no method: it shows the same elements in the same order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::piece::{Digit, Digits, Piece, Pieces};
use super::{Decision, Elements, Layout, MOST_CHOICES, MOST_PIECES, Root, Sets, Strided};
use super::{any_two_overlap, locate};
use crate::base::Id;

/// The most pieces that are worth trying to merge.
const MOST_UNMERGED: usize = 16 * MOST_PIECES;

/// What a slice takes of one axis.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct AxisSlice {
    /// The first entry.
    pub start: usize,
    /// The number of entries.
    pub count: usize,
    /// The distance from one to the next, which is at least 1.
    pub step: usize,
}

/// The decisions of one run of some code, by the addresses of those that they stand for.
#[derive(Default)]
pub(crate) struct Run(FxHashMap<usize, Decision>);

/// An axis of a result: its size, and how far one step along it moves in the operand.
type Axis = (usize, i64);

/// A piece that is to be looked up in `operand`. Its own root means nothing.
struct Part<'a> {
    piece: Piece,
    operand: &'a Elements,
}

impl Elements {
    /// Axis `k` of the result is axis `perm[k]` of `shape`.
    pub fn transpose(&self, shape: &[usize], perm: &[usize]) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        let strides = strides(shape);
        self.select(0, perm.iter().map(|&axis| (shape[axis], strides[axis])), shape, true)
    }

    /// Takes one slice of each axis of `shape`.
    pub fn slice(&self, shape: &[usize], slices: &[AxisSlice]) -> Self {
        if slices.iter().any(|slice| slice.count == 0) || self.is_empty() {
            return Self::default();
        }
        let strides = strides(shape);
        let axes = || slices.iter().zip(&strides);
        let start = axes().map(|(slice, stride)| slice.start as i64 * stride).sum();
        let axis = |(slice, stride): (&AxisSlice, &i64)| match slice.count {
            1 => (1, 0),
            count => (count, slice.step as i64 * stride),
        };
        let takes_all = slices.iter().zip(shape).all(|(slice, &size)| slice.count == size);
        self.select(start, axes().map(axis), shape, takes_all)
    }

    /// Turns the given axes of `shape` around.
    pub fn reverse(&self, shape: &[usize], axes: &[usize]) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        let mut strides = strides(shape);
        let mut start = 0;
        for &axis in axes {
            start += (shape[axis] as i64 - 1) * strides[axis];
            strides[axis] = -strides[axis];
        }
        self.select(start, shape.iter().copied().zip(strides), shape, true)
    }

    /// Broadcasts `shape` to `target`.
    pub fn expand(&self, shape: &[usize], target: &[usize]) -> Self {
        if target.contains(&0) || self.is_empty() {
            return Self::default();
        }
        let (strides, added) = (strides(shape), target.len() - shape.len());
        let stride = |axis: usize| match axis.checked_sub(added) {
            Some(own) if shape[own] > 1 => strides[own],
            _ => 0,
        };
        self.select(0, (0..target.len()).map(|axis| (target[axis], stride(axis))), shape, true)
    }

    fn select(
        &self,
        start: i64,
        axes: impl DoubleEndedIterator<Item = Axis>,
        shape: &[usize],
        takes_all: bool,
    ) -> Self {
        let mut len = 1;
        let mut digits = Digits::new();
        for (count, root_stride) in axes.rev().filter(|&(count, _)| count > 1) {
            digits.push(Digit { count: count as i64, view_stride: len, root_stride });
            len *= count as i64;
        }
        let piece = Piece::new(Root::from_index(0), 0, start, digits);
        let operand_len = shape.iter().product::<usize>() as i64;
        if len == operand_len
            && piece.digits.iter().all(|digit| digit.view_stride == digit.root_stride)
        {
            return self.clone();
        }
        if let Some(composed) = self.at_once(&piece) {
            return Self::of_piece(composed);
        }
        let taken = Strided::of(&piece);
        assemble(&[Part { piece, operand: self }]).unwrap_or_else(|| {
            let repeats = len > operand_len || self.may_repeat();
            let (sets, shows_all) =
                if takes_all { (self.sets(), self.is_exact()) } else { self.sets_at(&taken) };
            Self::loose(sets, shows_all, repeats)
        })
    }

    /// Joins operands along `axis` into `shape`. Each comes with its size on that axis.
    pub fn concat(shape: &[usize], axis: usize, operands: &[(&Self, usize)]) -> Self {
        if shape.contains(&0) {
            return Self::default();
        }
        let rows = shape[..axis].iter().product::<usize>() as i64;
        let inner = shape[axis + 1..].iter().product::<usize>() as i64;
        let mut column = 0;
        let mut parts = Vec::with_capacity(operands.len());
        for &(operand, size) in operands.iter().filter(|&&(_, size)| size > 0) {
            let width = size as i64 * inner;
            let digits = [
                Digit { count: rows, view_stride: shape[axis] as i64 * inner, root_stride: width },
                Digit { count: width, view_stride: 1, root_stride: 1 },
            ];
            parts.push(Part {
                piece: Piece::new(Root::from_index(0), column, 0, digits.into()),
                operand,
            });
            column += width;
        }
        if let [only] = &parts[..] {
            return only.operand.clone();
        }
        assemble(&parts).unwrap_or_else(|| {
            let operands = || parts.iter().map(|part| part.operand);
            let repeats = may_repeat_between(operands());
            Self::loose(
                operands().flat_map(Self::sets).collect(),
                operands().all(Self::is_exact),
                repeats,
            )
        })
    }

    /// What it shows when each of its roots is itself the view that `view_of` gives.
    pub fn substitute(&self, mut view_of: impl FnMut(Root) -> Self) -> Self {
        if let Some(root) = self.as_whole() {
            return view_of(root);
        }
        let roots = self.roots();
        let views: SmallVec<[Self; 2]> = roots.iter().map(|&root| view_of(root)).collect();
        if let Some(composed) = self.only_piece().and_then(|piece| views[0].at_once(piece)) {
            return Self::of_piece(composed);
        }
        let view = |root| &views[roots.partition_point(|&known| known < root)];
        let substituted = self.choices().iter().map(|choice| {
            if let Some(root) = choice.as_whole() {
                return view(root).clone();
            }
            let part = |piece: &Piece| Part { piece: piece.clone(), operand: view(piece.root) };
            let parts = choice.pieces().map(|pieces| pieces.iter().map(part).collect::<Vec<_>>());
            parts.and_then(|parts| assemble(&parts)).unwrap_or_else(|| {
                let (mut sets, mut shows_all) = (Sets::new(), choice.is_exact());
                for set in choice.sets() {
                    let (found, is_exact) = view(set.root()).sets_at(&set);
                    sets.extend(found);
                    shows_all &= is_exact;
                }
                let repeats = may_repeat_between(choice.roots().into_iter().map(view));
                Self::loose(sets, shows_all, repeats || choice.may_repeat())
            })
        });
        let substituted: SmallVec<[Self; 1]> = substituted.collect();
        match self.decision() {
            Some(decision) if substituted.iter().all(|choice| choice.decision().is_none()) => {
                Self::other(Layout::Choice(decision.clone(), substituted.into_vec()))
            }
            _ => Self::either(&substituted),
        }
    }

    /// The same view in another run of the code that made it, where each choice is made afresh.
    pub fn in_run(&self, run: &mut Run) -> Self {
        let Some(decision) = self.decision() else { return self.clone() };
        let anew = run.0.entry(Arc::as_ptr(&decision.0).addr()).or_default();
        Self::other(Layout::Choice(anew.clone(), self.choices().to_vec()))
    }

    /// What `piece` shows if this is its root, when that takes no search.
    fn at_once(&self, piece: &Piece) -> Option<Piece> {
        match self.as_whole() {
            Some(root) => Some(Piece { root, ..piece.clone() }),
            None => piece.composed_without_carry(self.only_piece()?),
        }
    }

    /// The elements that it may show at the positions in `set`, and whether it shows them all.
    pub fn sets_at(&self, set: &Strided) -> (Sets, bool) {
        if let Some(root) = self.as_whole() {
            return (std::iter::once(set.moved_to(root)).collect(), true);
        }
        let piece = set.to_piece();
        let composed =
            self.choices().iter().map(|choice| locate::compose(&piece, &choice.pieces()?));
        match composed.collect::<Option<SmallVec<[Pieces; 1]>>>() {
            Some(pieces) if pieces.iter().all(|pieces| pieces.len() <= MOST_UNMERGED) => {
                (pieces.iter().flatten().map(Strided::of).collect(), pieces.len() == 1)
            }
            _ => (self.sets(), false),
        }
    }
}

/// The view that `parts` make, unless an arrangement is not known or there are too many.
fn assemble(parts: &[Part<'_>]) -> Option<Elements> {
    let mut undecided: SmallVec<[&Elements; 2]> = SmallVec::new();
    let mut combinations = 1;
    for Part { operand, .. } in parts.iter().filter(|part| part.operand.choices().len() > 1) {
        if !undecided.iter().any(|known| known.decision() == operand.decision()) {
            undecided.push(operand);
            combinations *= operand.choices().len();
        }
        if combinations > MOST_CHOICES {
            return None;
        }
    }
    let assemble_one = |combination: usize| {
        let mut pieces = Pieces::new();
        for Part { piece, operand } in parts {
            let earlier =
                undecided.iter().take_while(|known| known.decision() != operand.decision());
            let period: usize = earlier.map(|known| known.choices().len()).product();
            let chosen = &operand.choices()[combination / period % operand.choices().len()];
            match (chosen.as_whole(), chosen.layout()) {
                (Some(root), _) => pieces.push(Piece { root, ..piece.clone() }),
                (_, Some(Layout::Arranged(inner))) => pieces.extend(locate::compose(piece, inner)?),
                _ => return None,
            }
            if pieces.len() > MOST_UNMERGED + parts.len() {
                return None;
            }
        }
        Elements::arranged(pieces)
    };
    if combinations == 1 {
        return assemble_one(0);
    }
    let choices = (0..combinations).map(assemble_one).collect::<Option<Vec<_>>>()?;
    Some(match undecided[..] {
        [only] => Elements::other(Layout::Choice(only.decision()?.clone(), choices)),
        _ => Elements::either(&choices),
    })
}

/// Whether any element may appear twice, in one of `views` or in two.
fn may_repeat_between<'a>(views: impl Iterator<Item = &'a Elements>) -> bool {
    let mut sets = Sets::new();
    for view in views {
        if view.may_repeat() {
            return true;
        }
        sets.extend(view.sets());
    }
    any_two_overlap(sets)
}

/// Row-major strides. No size in `shape` is zero.
fn strides(shape: &[usize]) -> SmallVec<[i64; 6]> {
    let mut strides = SmallVec::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as i64;
    }
    strides
}
