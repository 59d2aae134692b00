//! Where ops run, where values live, and where they are needed: what the pipelining passes share.
//!
//! | Question | File |
//! |---|---|
//! | What does this op inherit from the loops, branches and calls around it? | `inherited` |
//! | Is this value a `variable` or an `optimizer` argument by another name? | `roles` |
//! | Which IPU is this stage on? | `stages` |
//! | Which stages does this loop, branch or call span? | `ranges` |
//! | Where is this value first used? In which stage does this copy arrive? | `uses`, `onward` |
//! | Where does this value live? Where must this operand be? | `residence` |
//! | Where does an op go that stands in for what a loop carries? | `stand_ins` |
//! | Which IPU holds this buffer? | `buffers` |
//!
//! Each file makes one sweep, and builds on those above it. A function is visited once, however
//! often it is called: where its calls disagree, an `ipu` or a `stage` is `None` inside it, and
//! each call fills that in for itself.

mod buffers;
mod inherited;
mod onward;
mod ranges;
mod residence;
mod roles;
mod stages;
mod stand_ins;
mod uses;

pub(super) use buffers::{BufferIpus, Ipu};
pub use ranges::StageRange;
pub(crate) use residence::{Need, Passing};
pub use stages::{Numbering, Stage};
use uses::Usage;

use rustc_hash::FxHashMap;

use super::{Analyses, Analysis};
use crate::base::Table;
use crate::ir::{Edit, FuncId, Module, OpId, Placement, ValueId};

/// Where each op runs and each value lives. Ops and values made later are unplaced.
#[derive(Default)]
pub struct Placements {
    callees_first: Vec<FuncId>,
    callers: Table<FuncId, inherited::Callers>,
    effective: Table<OpId, Placement>,
    roles: Table<ValueId, Option<roles::Role>>,
    numberings: Vec<Numbering>,
    numbering_of: Table<FuncId, usize>,
    inside: Table<OpId, Option<ranges::Inside>>,
    first_uses: Table<ValueId, Option<Usage>>,
    /// For the result of a copy, its first user, or a loop or call around it that can receive it.
    receivers: FxHashMap<ValueId, Usage>,
    residences: Table<ValueId, residence::Residence>,
    stand_ins: FxHashMap<ValueId, Placement>,
}

impl Analysis for Placements {
    const SPOILED_BY: &[Edit] = &[Edit::Structure, Edit::Placement];

    fn build(module: &Module, _: &mut Analyses) -> Self {
        let mut placements = Self::inherited(module);
        placements.assign_roles(module);
        placements.map_stages(module);
        placements.find_ranges(module);
        for function in placements.callees_first.clone() {
            placements.find_first_uses(module, module.body(function));
            placements.find_residences(module, function);
        }
        if placements.follow_copies_out(module) {
            for function in placements.callees_first.clone() {
                placements.find_residences(module, function);
            }
        }
        placements.place_stand_ins(module);
        placements
    }
}

/// The first two IPUs that something is seen on, each with an op that shows it.
#[derive(Clone, Copy, Default)]
pub struct Ipus([Option<(u16, OpId)>; 2]);

impl Ipus {
    pub(crate) fn add(&mut self, ipu: u16, witness: OpId) {
        match self.0 {
            [None, _] => self.0[0] = Some((ipu, witness)),
            [Some((first, _)), None] if first != ipu => self.0[1] = Some((ipu, witness)),
            _ => {}
        }
    }

    pub(crate) fn add_all(&mut self, others: Self) {
        others.iter().for_each(|(ipu, witness)| self.add(ipu, witness));
    }

    /// Each IPU with its op.
    pub fn iter(self) -> impl Iterator<Item = (u16, OpId)> {
        self.0.into_iter().flatten()
    }

    /// The IPU, if there is exactly one.
    pub fn only(self) -> Option<u16> {
        self.0[0].filter(|_| self.0[1].is_none()).map(|(ipu, _)| ipu)
    }
}
