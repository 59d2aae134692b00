//! The IPU of each buffer, so that no shared storage comes to span two.
//!
//! Buffers that share storage are joined in a union-find, because an unplaced op between two
//! placed ones must not bridge them.

use rustc_hash::FxHashMap;

use super::AliasAnalysis;
use super::roots::Origin;
use crate::base::Table;
use crate::elements::Root;
use crate::ir::{Def, Module, OpId, OpKind, RegionId, Storage, ValueId};

/// How far to follow a result into the bodies that yield it.
const MOST_HOPS: usize = 64;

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

#[derive(Default)]
pub(super) struct Homes {
    /// Of the unplaced ops of the function at hand.
    inherited: Home,
    homes: Table<Root, Home>,
    parents: Table<Root, Option<Root>>,
}

impl Homes {
    /// Finds the homes of a function's buffers. The caller sets those of arguments that are passed.
    pub fn open(
        &mut self,
        module: &Module,
        aliases: &AliasAnalysis,
        body: RegionId,
        inherited: Home,
    ) {
        self.inherited = inherited;
        let mut first_users = FxHashMap::<ValueId, (Option<u16>, u16)>::default();
        for op in module.walk(body) {
            let placement = module.effective_placement(op);
            for (index, &operand) in module.operands(op).iter().enumerate() {
                let source = || crate::dialect::copy_source(module.attrs(op), index);
                let ipu = if module.kind(op) == OpKind::IpuCopy { source() } else { placement.ipu };
                if let (Some(ipu), None) = (ipu, module.producer(operand)) {
                    let first = first_users.entry(operand).or_insert((placement.stage, ipu));
                    if placement
                        .stage
                        .is_some_and(|stage| first.0.is_none_or(|first| stage < first))
                    {
                        *first = (placement.stage, ipu);
                    }
                }
            }
            for &result in module.results(op) {
                self.place_result(module, aliases, op, result);
            }
        }
        for (argument, (_, ipu)) in first_users {
            let own_root = aliases
                .elements(argument)
                .as_whole()
                .filter(|&root| aliases.roots.info(root).value == argument);
            if let Some(root) = own_root.filter(|_| module.producing_ipu(argument).is_none()) {
                self.homes[root] = self.homes[root].join(Home::Ipu(ipu));
            }
        }
        for &argument in module.arguments(body) {
            self.settle(
                aliases,
                argument,
                module.producing_ipu(argument).map_or(Home::Anywhere, Home::Ipu),
            );
        }
    }

    fn place_result(
        &mut self,
        module: &Module,
        aliases: &AliasAnalysis,
        op: OpId,
        result: ValueId,
    ) {
        let home = match module.kind(op) {
            OpKind::If => return,
            OpKind::Constant | OpKind::IpuCopy => {
                module.producing_ipu(result).map_or(Home::Anywhere, Home::Ipu)
            }
            OpKind::Loop | OpKind::Call => {
                yielding_ipu(module, result).map_or(self.inherited, Home::Ipu)
            }
            _ => self.of_op(module, op),
        };
        if home == Home::Anywhere {
            return;
        }
        for root in aliases.elements(result).roots() {
            let info = aliases.roots.info(root);
            let is_shared = module.storage(op) != Storage::Fresh && info.origin != Origin::Constant;
            if is_shared || info.value == result {
                self.homes[root] = self.homes[root].join(home);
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

/// Where the result of a loop or a call is made: where the value that the body yields is.
fn yielding_ipu(module: &Module, mut value: ValueId) -> Option<u16> {
    let mut ipu = None;
    for _ in 0..MOST_HOPS {
        let Def::Result(op, index) = module.def(value) else { break };
        ipu = module.effective_placement(op).ipu.or(ipu);
        let callee_body = module.callee(op).map(|callee| module.body(callee));
        match module.regions(op).first().copied().or(callee_body) {
            Some(body) => value = module.yielded(body)[index],
            None => return module.producing_ipu(value).or(ipu),
        }
    }
    ipu
}
