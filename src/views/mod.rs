//! Which elements of which buffers a view shows, and in what arrangement. Knows no IR.
//!
//! A view is a few strided pieces of root buffers, so no cost here depends on a tensor's size.
//! Answers are exact up to [`MOST_PIECES`] pieces. Past that the arrangement is forgotten first,
//! and then the exact set, so that a view "may overlap" more and is "known to contain" less.

mod index;
mod locate;
mod piece;
mod rearrange;
mod strided;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use index::{SetId, SetIndex};
use piece::{Piece, Pieces};
pub use rearrange::AxisSlice;
pub(crate) use rearrange::Run;
pub(crate) use strided::Strided;

use crate::base::{Budget, define_id};

define_id! {
    /// A buffer that views are made of. Different roots have no element in common.
    pub(crate) Root
}

/// The most pieces in which an arrangement is kept.
const MOST_PIECES: usize = Budget::PIECES.left();
/// The most arrangements that a view may be known to be one of.
const MOST_CHOICES: usize = Budget::FEW_PIECES.left();

/// Strided sets, sorted by root.
pub(crate) type Sets = SmallVec<[Strided; 1]>;

/// The elements that a tensor shows, in row-major order. Cheap to clone.
#[derive(Clone, Default, Debug)]
pub(crate) struct Elements(Form);

#[derive(Clone, Default, Debug)]
enum Form {
    #[default]
    Empty,
    /// All of a root, in order.
    Whole(Root, usize),
    Other(Arc<Layout>),
}

/// Something that is decided when the program runs. Only its identity matters.
#[derive(Clone, Default, Debug)]
struct Decision(Arc<()>);

impl PartialEq for Decision {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Debug)]
enum Layout {
    /// Pieces that fill each position once.
    Arranged(Pieces),
    /// One of these, and none of them is a choice itself. Views of one `Decision` take the same.
    Choice(Decision, Vec<Elements>),
    /// Elements of `sets`, in an unknown arrangement.
    Loose { sets: Sets, shows_all: bool, may_repeat: bool },
}

impl Elements {
    /// All `len` elements of a root, in order.
    pub fn whole(root: Root, len: usize) -> Self {
        Self(if len == 0 { Form::Empty } else { Form::Whole(root, len) })
    }

    /// Some of the elements of `sets`, in any arrangement.
    pub fn some_of(sets: impl IntoIterator<Item = Strided>) -> Self {
        Self::loose(sets.into_iter().collect(), false, true)
    }

    /// One of `options`, which may have any shapes. Their arrangements are forgotten.
    pub fn any_of(options: &[Self]) -> Self {
        let sets = options.iter().flat_map(Self::sets).collect();
        Self::loose(sets, false, options.iter().any(Self::may_repeat))
    }

    /// One of `options`, which have one shape. Which one is not known until the program runs.
    pub fn either(options: &[Self]) -> Self {
        if let [only] = options {
            return only.clone();
        }
        let mut choices: Vec<Self> = Vec::new();
        for option in options.iter().flat_map(Self::choices) {
            if !choices.iter().any(|known| known.is_same_view(option)) {
                choices.push(option.clone());
            }
            if choices.len() > MOST_CHOICES {
                return Self::any_of(options);
            }
        }
        match &choices[..] {
            [] => Self::default(),
            [only] => only.clone(),
            _ => Self::other(Layout::Choice(Decision::default(), choices)),
        }
    }

    fn other(layout: Layout) -> Self {
        Self(Form::Other(Arc::new(layout)))
    }

    fn of_piece(piece: Piece) -> Self {
        Self::other(Layout::Arranged(Pieces::from_buf([piece])))
    }

    fn arranged(mut pieces: Pieces) -> Option<Self> {
        piece::merge(&mut pieces);
        (pieces.len() <= MOST_PIECES).then(|| Self::other(Layout::Arranged(pieces)))
    }

    fn loose(mut sets: Sets, mut shows_all: bool, may_repeat: bool) -> Self {
        sets.sort_unstable();
        sets.dedup();
        let mut pieces: Pieces = sets.iter().map(Strided::to_piece).collect();
        piece::merge(&mut pieces);
        sets = pieces.iter().map(Strided::of).collect();
        if sets.len() > MOST_PIECES {
            let hulls: Sets =
                sets.chunk_by(|a, b| a.root() == b.root()).map(Strided::hull).collect();
            shows_all &= hulls == sets;
            sets = hulls;
        }
        if sets.is_empty() {
            return Self::default();
        }
        Self::other(Layout::Loose { sets, shows_all, may_repeat })
    }

    fn layout(&self) -> Option<&Layout> {
        match &self.0 {
            Form::Other(layout) => Some(layout),
            Form::Empty | Form::Whole(..) => None,
        }
    }

    fn choices(&self) -> &[Self] {
        match self.layout() {
            Some(Layout::Choice(_, choices)) => choices,
            _ => std::slice::from_ref(self),
        }
    }

    fn decision(&self) -> Option<&Decision> {
        if let Some(Layout::Choice(decision, _)) = self.layout() { Some(decision) } else { None }
    }

    /// The choices of both, side by side, if one decision picks among them.
    fn choices_with<'a>(
        &'a self,
        other: &'a Self,
    ) -> Option<impl Iterator<Item = (&'a Self, &'a Self)>> {
        (self.decision()? == other.decision()?).then(|| self.choices().iter().zip(other.choices()))
    }

    /// Its arrangement, if it has one that is known.
    fn pieces(&self) -> Option<Cow<'_, [Piece]>> {
        match (&self.0, self.layout()) {
            (&Form::Whole(root, len), _) => Some(vec![Piece::whole(root, len as i64)].into()),
            (_, None) => Some(Cow::Borrowed(&[])),
            (_, Some(Layout::Arranged(pieces))) => Some(Cow::Borrowed(pieces)),
            (_, Some(_)) => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.0, Form::Empty)
    }

    /// The root that it was made [`whole`](Self::whole) from, unless it was rearranged since.
    pub fn as_whole(&self) -> Option<Root> {
        if let Form::Whole(root, _) = self.0 { Some(root) } else { None }
    }

    /// Whether it is certain to show every element of its [`sets`](Self::sets).
    pub fn is_exact(&self) -> bool {
        !matches!(self.layout(), Some(Layout::Choice(..) | Layout::Loose { shows_all: false, .. }))
    }

    /// Whether it is known which element each position shows.
    pub fn is_arranged(&self) -> bool {
        matches!(self.layout(), None | Some(Layout::Arranged(_)))
    }

    /// How many pieces it keeps, as a measure of its cost.
    pub fn piece_count(&self) -> usize {
        match self.layout() {
            None => usize::from(!self.is_empty()),
            Some(Layout::Arranged(pieces)) => pieces.len(),
            Some(Layout::Choice(_, choices)) => choices.iter().map(Self::piece_count).sum(),
            Some(Layout::Loose { sets, .. }) => sets.len(),
        }
    }

    /// Every element that it may show.
    pub fn sets(&self) -> Sets {
        let layout = match &self.0 {
            Form::Empty => return Sets::new(),
            &Form::Whole(root, len) => return Sets::from_buf([Strided::whole(root, len)]),
            Form::Other(layout) => layout,
        };
        let mut sets: Sets = match &**layout {
            Layout::Arranged(pieces) if pieces.len() == 1 => {
                return Sets::from_buf([Strided::of(&pieces[0])]);
            }
            Layout::Arranged(pieces) => pieces.iter().map(Strided::of).collect(),
            Layout::Choice(_, choices) => choices.iter().flat_map(Self::sets).collect(),
            Layout::Loose { sets, .. } => sets.clone(),
        };
        sets.sort_unstable();
        sets.dedup();
        sets
    }

    /// Its one piece, if it is a rearrangement that has only one.
    fn only_piece(&self) -> Option<&Piece> {
        match self.layout()? {
            Layout::Arranged(pieces) if pieces.len() == 1 => pieces.first(),
            _ => None,
        }
    }

    /// The roots that it may show, each once and in order.
    #[inline]
    pub fn roots(&self) -> SmallVec<[Root; 4]> {
        match self.as_whole().or_else(|| Some(self.only_piece()?.root)) {
            Some(root) => SmallVec::from_buf_and_len([root; 4], 1),
            None => self.several_roots(),
        }
    }

    fn several_roots(&self) -> SmallVec<[Root; 4]> {
        let mut roots: SmallVec<[Root; 4]> = match self.layout() {
            None => SmallVec::new(),
            Some(Layout::Arranged(pieces)) => pieces.iter().map(|piece| piece.root).collect(),
            Some(Layout::Loose { sets, .. }) => sets.iter().map(Strided::root).collect(),
            Some(Layout::Choice(_, choices)) => choices.iter().flat_map(Self::roots).collect(),
        };
        roots.sort_unstable();
        roots.dedup();
        roots
    }

    /// Whether they may have an element in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.as_whole(), other.as_whole()) {
            return ours == theirs;
        }
        let theirs = other.sets();
        self.sets().iter().any(|our| our.overlaps_any(&theirs))
    }

    /// Whether it is known to show every element that `other` may show.
    pub fn contains(&self, other: &Self) -> bool {
        if other.is_empty() || self.is_clone_of(other) {
            return true;
        }
        if let Some(mut pairs) = self.choices_with(other) {
            return pairs.all(|(ours, theirs)| ours.contains(theirs));
        }
        let wanted = other.sets();
        self.choices().iter().all(|choice| {
            let sets = choice.sets();
            let holds = |set: &Strided| {
                let sets = of_root(&sets, set.root());
                sets.iter().any(|own| own.plainly_contains(set)) || locate::cover(sets, set)
            };
            choice.is_exact() && wanted.iter().all(holds)
        })
    }

    /// Whether it may show one element at two positions.
    pub fn may_repeat(&self) -> bool {
        match self.layout() {
            None => false,
            Some(Layout::Arranged(pieces)) => may_repeat(pieces),
            Some(Layout::Choice(_, choices)) => choices.iter().any(Self::may_repeat),
            Some(Layout::Loose { may_repeat, .. }) => *may_repeat,
        }
    }

    /// Whether both are known to show the same element at each row-major position.
    pub fn is_same_view(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.as_whole(), other.as_whole()) {
            return ours == theirs;
        }
        if self.is_clone_of(other) {
            return true;
        }
        if let Some(mut pairs) = self.choices_with(other) {
            return pairs.all(|(ours, theirs)| ours.is_same_view(theirs));
        }
        if self.decision().or(other.decision()).is_some() {
            let is_every_choice =
                |ours: &Self| other.choices().iter().all(|theirs| ours.is_same_view(theirs));
            return self.choices().iter().all(is_every_choice);
        }
        let (Some(ours), Some(theirs)) = (self.pieces(), other.pieces()) else { return false };
        let end = |pieces: &[Piece]| pieces.iter().map(Piece::view_end).max();
        ours == theirs || end(&ours) == end(&theirs) && locate::agree(&ours, &theirs)
    }

    /// Clones show the same elements, even when it is not known which.
    fn is_clone_of(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Form::Whole(ours, _), Form::Whole(theirs, _)) => ours == theirs,
            (Form::Other(ours), Form::Other(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

fn of_root(sets: &[Strided], root: Root) -> &[Strided] {
    let from = sets.partition_point(|set| set.root() < root);
    &sets[from..sets.partition_point(|set| set.root() <= root)]
}

fn may_repeat(pieces: &[Piece]) -> bool {
    if let [only] = pieces {
        return strided::may_repeat(only);
    }
    pieces.iter().any(strided::may_repeat)
        || any_two_overlap(pieces.iter().map(Strided::of).collect())
}

/// Says yes, too, when the sets are too many and too interleaved to compare.
fn any_two_overlap(mut sets: Sets) -> bool {
    sets.sort_unstable();
    let pairs = sets.iter().enumerate().flat_map(|(index, set)| {
        let is_near = |later: &&Strided| later.root() == set.root() && later.start <= set.end();
        sets[index + 1..].iter().take_while(is_near).map(move |later| (set, later))
    });
    pairs.enumerate().any(|(tried, (a, b))| tried > MOST_PIECES * MOST_PIECES || a.overlaps(b))
}
