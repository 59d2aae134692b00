//! The buffers that values are views of, and the two ways in which different roots can meet.
//!
//! - Arguments of a function are **partners** when they alias at some call. An argument that may
//!   repeat an element is its own partner.
//! - A view with too many pieces is replaced by a **vague** root, which stands for any element of
//!   the roots that it was made from. They all form one **tangle**, which is read and written as
//!   a single buffer.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::base::{Arena, Table};
use crate::ir::ValueId;
use crate::views::{Elements, Root, Sets, Strided};

/// Where a root comes from. Later ones are harder to overwrite, and a tangle takes the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Origin {
    /// A result, or a carried value.
    Fresh,
    /// An argument that only the host provides.
    Input,
    /// A loop's index or condition.
    LoopControl,
    /// An argument that a call may provide.
    Parameter,
    Variable,
    Optimizer,
    Constant,
}

impl Origin {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Optimizer | Self::Constant)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RootInfo {
    pub origin: Origin,
    /// The value that it is named after.
    pub value: ValueId,
    pub len: usize,
    /// The position of the op that makes it; for an argument, of the op that holds its region.
    pub born: u32,
    /// Whether it is an argument of its function, or a tangle with one.
    pub is_argument: bool,
    /// Whether its contents matter after its function returns: a variable's, or a caller's.
    pub outlives_function: bool,
    /// Whether a caller may pass storage that cannot be written.
    pub may_be_read_only: bool,
    pub is_vague: bool,
}

impl RootInfo {
    pub fn new(origin: Origin, value: ValueId, len: usize, born: u32) -> Self {
        let (is_argument, outlives_function, is_vague) = (false, false, false);
        let may_be_read_only = origin.is_read_only();
        Self {
            origin,
            value,
            len,
            born,
            is_argument,
            outlives_function,
            may_be_read_only,
            is_vague,
        }
    }

    fn absorb(&mut self, other: Self) {
        if other.origin > self.origin {
            (self.origin, self.value) = (other.origin, other.value);
        }
        self.born = self.born.min(other.born);
        self.is_argument |= other.is_argument;
        self.outlives_function |= other.outlives_function;
        self.may_be_read_only |= other.may_be_read_only;
    }
}

#[derive(Default, Debug)]
pub(crate) struct Roots {
    pub(crate) info: Arena<Root, RootInfo>,
    /// The vague root that stands for a root's tangle.
    tangle_of: Table<Root, Option<Root>>,
    members: FxHashMap<Root, Vec<Root>>,
    /// Between sites, both ways.
    partners: FxHashMap<Root, SmallVec<[Root; 2]>>,
}

impl Roots {
    pub(crate) fn add(&mut self, info: RootInfo) -> Elements {
        Elements::whole(self.info.push(info), info.len)
    }

    pub fn info(&self, root: Root) -> &RootInfo {
        &self.info[root]
    }

    /// What stands for a root when accesses are compared: its tangle, or else itself.
    pub fn site(&self, root: Root) -> Root {
        self.tangle_of[root].unwrap_or(root)
    }

    /// The sites of a view's roots. One may come more than once.
    pub fn sites(&self, elements: &Elements) -> impl Iterator<Item = Root> + use<'_> {
        elements.roots().into_iter().map(|root| self.site(root))
    }

    pub fn all(&self) -> impl Iterator<Item = Root> + use<> {
        self.info.ids()
    }

    /// The value that the first tangle is named after.
    pub fn first_vague(&self) -> Option<ValueId> {
        self.members.keys().min().map(|&site| self.info[site].value)
    }

    pub fn is_tangled(&self, root: Root) -> bool {
        self.info[root].is_vague || self.tangle_of[root].is_some()
    }

    /// What is known of the storage behind a root: for a vague one, of its whole tangle.
    pub fn behind(&self, root: Root) -> &RootInfo {
        &self.info[if self.info[root].is_vague { self.site(root) } else { root }]
    }

    pub fn whole(&self, root: Root) -> Strided {
        Strided::whole(root, self.info[root].len)
    }

    /// Joins `roots` into one tangle, and gives any of its elements.
    pub(crate) fn tangle(&mut self, roots: &[Root]) -> Elements {
        let size = |site: &Root| self.members.get(site).map_or(0, Vec::len);
        let Some(mut site) = roots.iter().map(|&root| self.site(root)).max_by_key(size) else {
            return Elements::default();
        };
        if size(&site) == 0 {
            site = self.info.push(RootInfo { len: 1, is_vague: true, ..self.info[site] });
        }
        for &root in roots {
            let other = self.site(root);
            if other != site {
                let info = self.info[other];
                self.info[site].absorb(info);
                for member in self.members.remove(&other).into_iter().flatten().chain([other]) {
                    self.tangle_of[member] = Some(site);
                    self.members.entry(site).or_default().push(member);
                }
            }
        }
        Elements::some_of([self.whole(site)])
    }

    /// Call this once the function's tangles are final, and once for each pair.
    pub(crate) fn add_partners(&mut self, a: Root, b: Root) {
        let (a, b) = (self.site(a), self.site(b));
        self.partners.entry(a).or_default().push(b);
        if a != b {
            self.partners.entry(b).or_default().push(a);
        }
    }

    pub fn partners(&self, site: Root) -> &[Root] {
        self.partners.get(&site).map_or(&[], |partners| partners)
    }

    /// Whether there are no partners and no tangles.
    pub fn are_all_apart(&self) -> bool {
        self.members.is_empty() && self.partners.is_empty()
    }

    /// Whether they may meet in a tangle, or as partners.
    fn may_meet_indirectly(&self, a: &Elements, b: &Elements) -> bool {
        if self.are_all_apart() {
            return false;
        }
        let entry = |root: Root| (self.site(root), self.info[root].is_vague);
        let mut theirs: SmallVec<[_; 4]> = b.roots().into_iter().map(entry).collect();
        theirs.sort_unstable();
        let has = |site, is_vague| theirs.binary_search(&(site, is_vague)).is_ok();
        a.roots().into_iter().map(entry).any(|(site, is_vague)| {
            has(site, true)
                || is_vague && has(site, false)
                || self.partners(site).iter().any(|&other| has(other, false) || has(other, true))
        })
    }

    pub fn may_alias(&self, a: &Elements, b: &Elements) -> bool {
        a.overlaps(b) || self.may_meet_indirectly(a, b)
    }

    pub fn may_repeat(&self, elements: &Elements) -> bool {
        elements.may_repeat() || self.may_meet_indirectly(elements, elements)
    }

    /// What a write of `elements` is filed under.
    pub fn write_sets(&self, elements: &Elements) -> Sets {
        let mut sets = elements.sets();
        if !self.members.is_empty() {
            for set in &mut sets {
                if let Some(site) = self.tangle_of[set.root()] {
                    *set = self.whole(site);
                }
            }
            sets.dedup();
        }
        sets
    }

    /// What a read of `elements` is filed under. Two views may alias only if these sets of one
    /// overlap the [`Self::write_sets`] of the other.
    pub fn read_sets(&self, elements: &Elements) -> Sets {
        let mut sets = self.write_sets(elements);
        self.add_partners_of(&mut sets);
        sets
    }

    /// Adds the whole of each partner of the sites of `sets`.
    pub fn add_partners_of(&self, sets: &mut Sets) {
        if !self.partners.is_empty() {
            let sites = sets.chunk_by(|a, b| a.root() == b.root()).map(|sets| sets[0].root());
            let partners = sites.flat_map(|site| self.partners(site));
            sets.extend(partners.map(|&other| self.whole(other)).collect::<Sets>());
        }
    }
}
