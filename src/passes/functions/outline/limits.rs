//! What may not go into a body.
//!
//! Arguments and results pass by reference, so a call reads and writes exactly what its ops did.
//! But less can be proved about it, and a program that passed `verify-alias` must still pass.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::interface::inputs;
use super::listing::Listing;
use crate::analysis::{AliasAnalysis, Dependences, for_each_conflict};
use crate::base::{Budget, Table};
use crate::ir::{FuncId, Module, OpId, OpKind, ValueId};

/// The ops that no instance may hold, by their kind or by what they call.
pub(super) fn pinned_ops(module: &Module) -> Table<OpId, bool> {
    let mut is_pinned = Table::default();
    let mut is_staged = Table::<FuncId, bool>::default();
    for function in module.call_order().callees_first {
        for op in module.walk(module.body(function)) {
            let spans_stages = module.kind(op) == OpKind::IpuCopy
                || module.callee(op).is_some_and(|callee| is_staged[callee]);
            if spans_stages || matches!(module.kind(op), OpKind::Return | OpKind::Constant) {
                is_pinned[op] = true;
            }
            is_staged[function] |= spans_stages || module.placement(op).stage.is_some();
        }
    }
    is_pinned
}

/// The ops without results that only the text orders against a write. A call that held one would
/// have results, and so would no longer count as ordered.
pub(super) fn ordered_by_text_alone(
    module: &Module,
    aliases: &AliasAnalysis,
    dependences: &Dependences,
) -> Vec<OpId> {
    let mut ops = Vec::new();
    let is_nameless = |op| module.results(op).is_empty() && !module.kind(op).is_terminator();
    if !module.walk_all().any(is_nameless) {
        return ops;
    }
    for_each_conflict(
        module,
        aliases,
        Budget::ALL_SEARCHES.for_ops(module.op_id_count()),
        |pair| {
            let stated = dependences.stated(pair.later);
            if !stated.iter().take(Budget::SEARCH.left()).any(|&earlier| earlier == pair.earlier) {
                ops.extend([pair.earlier, pair.later].into_iter().filter(|&op| is_nameless(op)));
            }
        },
    );
    ops.sort_unstable();
    ops.dedup();
    ops
}

/// Inputs of a window that share storage which it writes: two values, or one that repeats an
/// element. Inside a function, nobody could tell which of their elements are the same.
pub(super) fn entangled_inputs(
    module: &Module,
    aliases: &AliasAnalysis,
    listing: &Listing,
    window: Range<u32>,
) -> Option<[ValueId; 2]> {
    let roots = aliases.roots();
    let mut written = FxHashSet::default();
    for &op in listing.ops_in(window.clone()) {
        aliases.for_each_write(module, op, |elements| {
            written.extend(roots.read_sets(elements).iter().map(|set| set.root()));
        });
    }
    if written.is_empty() {
        return None;
    }
    let mut sharers = Vec::new();
    for slot in inputs(module, listing, window.clone()) {
        let value = slot.operand(module, listing, window.start);
        let sets = roots.read_sets(aliases.elements(value));
        let near = sets.iter().map(|set| set.root()).filter(|root| written.contains(root));
        sharers.extend(near.map(|root| (root, value)));
    }
    sharers.sort_unstable();
    sharers.dedup();
    let clash = |a, b| match a == b {
        true => roots.may_repeat(aliases.elements(a)),
        false => aliases.may_alias(a, b),
    };
    sharers.chunk_by(|a, b| a.0 == b.0).find_map(|sharing| {
        let pairs = (0..sharing.len()).flat_map(|b| (0..=b).map(move |a| [a, b]));
        let mut pairs = pairs.map(|pair| pair.map(|index| sharing[index].1));
        pairs.find(|&[a, b]| a != b && !Budget::SEARCH.covers(sharing.len()) || clash(a, b))
    })
}
