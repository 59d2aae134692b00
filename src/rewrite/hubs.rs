//! Resolves constraints where writing them all out would be quadratic.
//!
//! Each long list of stand-ins goes on a **hub**: a new constant that nothing uses. Ops then follow
//! the hub, which keeps their order with n + m constraints in place of n × m. Ties are lost.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::constraints::{Constraints, through, without_repeats};
use super::{NewOp, Rewriter};
use crate::ir::{After, Dense, ElemType, OpId, Placement, Point, RegionId, Type, ValueId};

const LONGEST_LIST: usize = 32;

/// What the stand-ins for a value come to, for the followers in one region.
type Resolved = FxHashMap<(ValueId, RegionId), Constraints>;

impl Rewriter<'_> {
    /// A hub goes just before its first follower, which is after all that the hub must follow.
    pub(super) fn resolve_through_hubs(&mut self) {
        let mut resolved = Resolved::default();
        let followers: Vec<OpId> =
            self.walk_all().filter(|&op| !self.after(op).is_empty()).collect();
        for follower in followers {
            self.resolve_stand_ins(follower, &mut resolved);
            let list = self.written_out(self.after(follower), self.region_of(follower), &resolved);
            self.set_after(follower, &list);
        }
    }

    /// Resolves all the stand-ins that a follower leads to, innermost first.
    fn resolve_stand_ins(&mut self, follower: OpId, resolved: &mut Resolved) {
        let region = self.region_of(follower);
        let mut pending: Vec<(ValueId, bool)> =
            self.after(follower).iter().map(|entry| (entry.value, false)).collect();
        while let Some((value, is_ready)) = pending.pop() {
            let Some(inner) = self.redirects.of(self.module, value) else { continue };
            if is_ready {
                let mut list = self.written_out(inner, region, resolved);
                if list.len() > LONGEST_LIST {
                    list = Constraints::from_slice(&[self.hub(follower, &list)]);
                }
                resolved.insert((value, region), list);
            } else if let Entry::Vacant(unseen) = resolved.entry((value, region)) {
                unseen.insert(Constraints::new());
                pending.push((value, true));
                pending.extend(inner.iter().map(|entry| (entry.value, false)));
            }
        }
    }

    fn written_out(&self, list: &[After], region: RegionId, resolved: &Resolved) -> Constraints {
        let mut all = Constraints::new();
        for &entry in list {
            match resolved.get(&(entry.value, region)) {
                Some(inner) => all.extend(inner.iter().map(|&next| through(entry, next))),
                None => all.push(entry),
            }
        }
        without_repeats(self, all)
    }

    fn hub(&mut self, follower: OpId, list: &[After]) -> After {
        let constant = NewOp::constant(Dense::splat(Type::scalar(ElemType::I1), 0));
        let constant = constant.like(follower).placement(Placement::NONE).named("order");
        let hub = self.insert(Point::Before(follower), constant);
        list.iter().for_each(|&entry| self.add_after(hub, After { tied: false, ..entry }));
        After { value: self.result(hub), tied: false }
    }
}
