//! The IPU of each buffer, so that no shared storage comes to span two.
//!
//! Buffers that share storage are joined in a union-find, because an unplaced op between two
//! placed ones must not bridge them.

use super::alias::roots::Origin;
use super::{AliasAnalysis, Placements};
use crate::base::Table;
use crate::elements::Root;
use crate::ir::{FuncId, Module, OpId, OpKind, Storage, ValueId};

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(super) enum Home {
    #[default]
    Anywhere,
    Ipu(u16),
    /// That of the call, which differs from call to call.
    OfCall,
    Several,
}

impl Home {
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (home, Self::Anywhere) | (Self::Anywhere, home) => home,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

pub(super) struct Homes {
    /// Absent when nothing is placed.
    placements: Option<Placements>,
    /// Of the unplaced ops of the function at hand.
    inherited: Home,
    homes: Table<Root, Home>,
    parents: Table<Root, Option<Root>>,
}

impl Homes {
    pub fn new(module: &Module) -> Self {
        let is_placed =
            |op| module.placement(op).ipu.is_some() || module.kind(op) == OpKind::IpuCopy;
        let mut arguments =
            module.functions().flat_map(|function| module.arguments(module.body(function)));
        let has_ipus = module.op_ids().any(is_placed)
            || arguments.any(|&value| module.producing_ipu(value).is_some());
        let placements = has_ipus.then(|| Placements::new(module));
        Self {
            placements,
            inherited: Home::Anywhere,
            homes: Table::default(),
            parents: Table::default(),
        }
    }

    /// Finds the homes of a function's buffers, given that of its calls.
    pub fn open(
        &mut self,
        module: &Module,
        aliases: &AliasAnalysis,
        function: FuncId,
        inherited: Home,
    ) {
        self.inherited = inherited;
        let Some(placements) = &self.placements else { return };
        for value in module.values_of(function) {
            let maker = module.producer(value);
            let shares = maker.filter(|&op| module.storage(op) != Storage::Fresh);
            let home = match shares {
                Some(op) => self.of_op(module, op),
                None => placements
                    .home(value)
                    .map_or(Home::Anywhere, |at| at.ipu.map_or(inherited, Home::Ipu)),
            };
            for root in aliases.elements(value).roots() {
                let info = aliases.roots.info(root);
                if info.value == value || shares.is_some() && info.origin != Origin::Constant {
                    self.homes[root] = self.homes[root].join(home);
                }
            }
        }
    }

    /// Says where an argument lives, whatever its users suggest.
    pub fn settle(&mut self, aliases: &AliasAnalysis, argument: ValueId, home: Home) {
        if let Some(root) = aliases.elements(argument).as_whole().filter(|_| home != Home::Anywhere)
        {
            self.homes[root] = home;
        }
    }

    pub fn of_op(&self, module: &Module, op: OpId) -> Home {
        module.effective_placement(op).ipu.map_or(self.inherited, Home::Ipu)
    }

    fn find(&mut self, mut root: Root) -> Root {
        while let Some(parent) = self.parents[root] {
            let Some(grandparent) = self.parents[parent] else { return parent };
            self.parents[root] = Some(grandparent);
            root = grandparent;
        }
        root
    }

    pub fn of_root(&mut self, root: Root) -> Home {
        let leader = self.find(root);
        self.homes[leader]
    }

    /// Makes `others` one storage with `root`. A constant with no IPU is on all, and joins none.
    pub fn unite(&mut self, aliases: &AliasAnalysis, root: Root, others: &[Root]) {
        let leader = self.find(root);
        for &other in others {
            let follower = self.find(other);
            let home = self.homes[follower];
            let is_everywhere =
                home == Home::Anywhere && aliases.roots.info(other).origin == Origin::Constant;
            if follower != leader && !is_everywhere {
                self.parents[follower] = Some(leader);
                self.homes[leader] = self.homes[leader].join(home);
            }
        }
    }
}
