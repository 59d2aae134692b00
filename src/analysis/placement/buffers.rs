//! The IPU of each buffer, so that no shared storage comes to span two.
//!
//! Buffers that share storage are joined in a union-find, because an unplaced op between two
//! placed ones must not bridge them.

use std::rc::Rc;

use petgraph::unionfind::UnionFind;

use super::Placements;
use crate::analysis::{AliasAnalysis, Analyses, Origin};
use crate::base::{Id, Table};
use crate::ir::{FuncId, Module, OpId, Storage, ValueId};
use crate::views::Root;

/// The IPU that holds a buffer.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(in crate::analysis) enum Ipu {
    #[default]
    Anywhere,
    One(u16),
    /// That of the call, which differs from call to call.
    OfCall,
    Several,
}

impl Ipu {
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (ipu, Self::Anywhere) | (Self::Anywhere, ipu) => ipu,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

pub(in crate::analysis) struct BufferIpus {
    /// Absent when nothing is placed.
    placements: Option<Rc<Placements>>,
    /// Of the unplaced ops of the function at hand.
    inherited: Ipu,
    ipus: Table<Root, Ipu>,
    united: UnionFind<u32>,
}

impl BufferIpus {
    pub fn new(module: &Module, analyses: &mut Analyses) -> Self {
        let placements = module.is_placed().then(|| analyses.get(module));
        let roots = placements
            .as_ref()
            .map_or(0, |_| analyses.get::<AliasAnalysis>(module).roots().info.len());
        Self {
            placements,
            inherited: Ipu::Anywhere,
            ipus: Table::default(),
            united: UnionFind::new(roots),
        }
    }

    /// Finds the IPUs of a function's buffers, given that of its calls.
    pub fn open(
        &mut self,
        module: &Module,
        aliases: &AliasAnalysis,
        function: FuncId,
        inherited: Ipu,
    ) {
        self.inherited = inherited;
        let Some(placements) = &self.placements else { return };
        for value in module.values_of(function) {
            let maker = module.producer(value);
            let shares = maker.filter(|&op| module.storage(op) != Storage::Fresh);
            let ipu = match shares {
                Some(op) => self.of_op(module, op),
                None => placements
                    .home(value)
                    .map_or(Ipu::Anywhere, |at| at.ipu.map_or(inherited, Ipu::One)),
            };
            for root in aliases.elements(value).roots() {
                let info = aliases.roots.info(root);
                if info.value == value || shares.is_some() && info.origin != Origin::Constant {
                    self.ipus[root] = self.ipus[root].join(ipu);
                }
            }
        }
    }

    /// Says where an argument lives, whatever its users suggest.
    pub fn settle(&mut self, aliases: &AliasAnalysis, argument: ValueId, ipu: Ipu) {
        if let Some(root) = aliases.elements(argument).as_whole().filter(|_| ipu != Ipu::Anywhere) {
            self.ipus[root] = ipu;
        }
    }

    pub fn of_op(&self, module: &Module, op: OpId) -> Ipu {
        module.effective_placement(op).ipu.map_or(self.inherited, Ipu::One)
    }

    fn find(&mut self, root: Root) -> Root {
        self.united
            .try_find_mut(root.index() as u32)
            .map_or(root, |leader| Root::from_index(leader as usize))
    }

    pub fn of_root(&mut self, root: Root) -> Ipu {
        let leader = self.find(root);
        self.ipus[leader]
    }

    /// Makes `others` one storage with `root`. A constant with no IPU is on all, and joins none.
    pub fn unite(&mut self, aliases: &AliasAnalysis, root: Root, others: &[Root]) {
        if self.placements.is_none() {
            return;
        }
        for &other in others {
            let (ours, theirs) = (self.of_root(root), self.of_root(other));
            if theirs != Ipu::Anywhere || aliases.roots.info(other).origin != Origin::Constant {
                self.united.union(root.index() as u32, other.index() as u32);
                let leader = self.find(root);
                self.ipus[leader] = ours.join(theirs);
            }
        }
    }
}
