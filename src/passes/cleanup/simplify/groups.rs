//! Finds the computations on constants that are worth folding as a whole, though a step on the way
//! would make the model grow.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::constants::Constants;
use crate::analysis::During;
use crate::dialect::Agreement;
use crate::ir::{Module, OpId, Storage, ValueId};
use crate::passes::cleanup::canonicalize::FLOPS_A_BYTE;
use crate::passes::cleanup::sweep::Sweep;

/// A constant this small is often shared, and is no reason to judge its users together.
const TINY_BYTES: usize = 64;

/// A group with fewer ops gets nothing of what others free. It is likely to unpack a weight.
const LONG: usize = 4;

/// Ops that read only constants and each other.
#[derive(Default)]
struct Group {
    ops: Vec<OpId>,
    /// The bytes of the results that other ops read, less those of the constants that only it reads.
    growth: i128,
    work: usize,
}

/// Whether an op may become a constant, once its operands are.
pub(super) fn can_fold(module: &Module, op: OpId) -> bool {
    module.kind(op).def().is_foldable()
        && module.results(op).len() == 1
        && !matches!(module.storage(op), Storage::InPlace(_))
        && !matches!(module.agreement(op), Agreement::Never)
}

/// The ops of groups that together leave the model no larger. Their work is paid for.
pub(super) fn worth_folding(
    constants: &mut Constants,
    sweep: &Sweep<'_, '_, '_>,
) -> FxHashSet<OpId> {
    let mut groups = groups(constants, sweep);
    groups.sort_by_key(|group| (group.growth, group.ops[0]));
    let (mut chosen, mut growth) = (FxHashSet::default(), 0);
    for group in groups {
        let fits = group.growth <= 0 || group.ops.len() >= LONG && growth + group.growth <= 0;
        if fits && constants.reserve(group.work) {
            growth += group.growth;
            chosen.extend(group.ops);
        }
    }
    chosen
}

fn groups(constants: &Constants, sweep: &Sweep<'_, '_, '_>) -> Vec<Group> {
    let module = &*sweep.module;
    // The constants and the ops of all groups, and the position of each among them.
    let (mut members, mut positions) = (Vec::new(), FxHashMap::<ValueId, usize>::default());
    for op in module.walk_all() {
        let is_member = module.constant(op).is_some()
            || module.operands(op).iter().all(|value| positions.contains_key(value))
                && can_fold(module, op)
                && sweep.replacer.check(module, module.result(op), During::Always).is_ok();
        if is_member {
            positions.insert(module.result(op), members.len());
            members.push(op);
        }
    }
    let (mut sets, mut growths) = (UnionFind::new(members.len()), Vec::new());
    for (position, &op) in members.iter().enumerate() {
        let result = module.result(op);
        let users = module.uses(result).map(|each| positions.get(module.results(each.op).first()?));
        let users: Vec<Option<&usize>> = users.collect();
        let (is_computed, stays) = (module.constant(op).is_none(), users.contains(&None));
        let freed = Some(constants.bytes_freed(module, op)).filter(|&it| !stays && it > TINY_BYTES);
        if is_computed || freed.is_some() {
            users.into_iter().flatten().for_each(|&user| _ = sets.union(position, user));
        }
        let made = if is_computed && stays { module.ty(result).byte_count() } else { 0 };
        growths.push(made as i128 - freed.unwrap_or(0) as i128);
    }
    let mut groups = FxHashMap::<usize, Group>::default();
    for (position, (op, growth)) in members.into_iter().zip(growths).enumerate() {
        let group = groups.entry(sets.find_mut(position)).or_default();
        group.growth += growth;
        if module.constant(op).is_none() {
            let values = module.operands(op).iter().chain(module.results(op));
            let bytes = values.map(|&value| module.ty(value).byte_count());
            let work = bytes.fold(module.cost(op).flops / FLOPS_A_BYTE, usize::saturating_add);
            group.work = group.work.saturating_add(work);
            group.ops.push(op);
        }
    }
    groups.into_values().filter(|group| !group.ops.is_empty()).collect()
}
