//! Merges equal pure ops.
//!
//! One walk of each function keeps a table of the ops in scope. A loop or a branch is compared by
//! a number that stands for its whole structure, found from the inside out, so nesting adds no
//! cost.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::AttrClasses;
use crate::analysis::{During, Effects, Overwritten, Replacer};
use crate::base::{Diagnostic, Table};
use crate::ir::{LoopForm, Module, OpId, OpKind, Placement, RegionId, Storage, TypeId, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("cse", "Merge equal pure ops", run).documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Two ops are equal when their names, operands, attributes, types, `ipu` and `stage` are. Floats
compare by bits, so `0.0` is not `-0.0`. `inplace_priority` does not count, nor do your own dotted
attributes, except on an `opaque`. Calls, loops and branches merge too, and an op in a region may
be replaced by one outside it.

Ops are never merged across a write to what they read, nor when either result is overwritten
later.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x)
  %b = exp(%x)
  %elsewhere = exp(%x) {ipu = 1}
  %sum = add(%a, %b)
  return %sum, %elsewhere
}";

/// All that makes two ops equal. `V` names an operand.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key<V> {
    kind: OpKind,
    storage: Storage,
    placement: Placement,
    attrs: u32,
    operands: SmallVec<[V; 3]>,
    types: SmallVec<[TypeId; 2]>,
    /// The structure of its regions.
    regions: Option<u32>,
}

/// A value by where it is in scope: the depth of its region, and its rank among that region's.
type Slot = (u32, u32);

/// A region with its values named by slots, so that equal regions at one depth have equal forms.
#[derive(PartialEq, Eq, Hash)]
struct Form {
    depth: u32,
    parts: LoopForm,
    ops: Vec<Key<Slot>>,
}

struct Walk {
    effects: Rc<Effects>,
    replacer: Replacer,
    in_scope: FxHashMap<Key<ValueId>, OpId>,
    attr_classes: AttrClasses,
    structures: FxHashMap<Vec<Form>, u32>,
    structure_of: FxHashMap<OpId, u32>,
    slots: Table<ValueId, Slot>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let (in_scope, attr_classes, structures, structure_of, slots) = Default::default();
    let (effects, replacer) =
        (context.analysis(module), Replacer::new(module, context.analysis(module)));
    let mut walk =
        Walk { effects, replacer, in_scope, attr_classes, structures, structure_of, slots };
    for function in module.functions().collect::<Vec<_>>() {
        walk.in_scope = FxHashMap::default();
        walk.region(module, module.body(function), 0, context);
    }
    Ok(())
}

impl Walk {
    fn region(
        &mut self,
        module: &mut Rewriter<'_>,
        region: RegionId,
        depth: u32,
        context: &mut Context<'_>,
    ) {
        let mut shadowed = Vec::new();
        let mut ranks = 0..;
        self.give_slots(module.arguments(region), depth, &mut ranks);
        let mut next = module.first_op(region);
        while let Some(op) = next {
            next = module.next_op(op);
            self.enter(module, op, depth + 1, context);
            if !module.results(op).is_empty() && self.effects.is_pure(module, op) {
                let key = self.key(module, op, module.effective_placement(op), |_, value| value);
                if self
                    .in_scope
                    .get(&key)
                    .copied()
                    .is_some_and(|earlier| self.merge(module, earlier, op, context))
                {
                    continue;
                }
                let scoped = (depth > 0).then(|| key.clone());
                let previous = self.in_scope.insert(key, op);
                shadowed.extend(scoped.map(|key| (key, previous)));
            }
            self.give_slots(module.results(op), depth, &mut ranks);
        }
        for (key, previous) in shadowed.into_iter().rev() {
            match previous {
                Some(op) => self.in_scope.insert(key, op),
                None => self.in_scope.remove(&key),
            };
        }
    }

    fn give_slots(
        &mut self,
        values: &[ValueId],
        depth: u32,
        ranks: &mut impl Iterator<Item = u32>,
    ) {
        values.iter().zip(ranks).for_each(|(&value, rank)| self.slots[value] = (depth, rank));
    }

    /// Cleans the regions of `op`, and numbers their structure.
    fn enter(
        &mut self,
        module: &mut Rewriter<'_>,
        op: OpId,
        depth: u32,
        context: &mut Context<'_>,
    ) {
        if module.regions(op).is_empty() {
            return;
        }
        let mut forms = Vec::new();
        for region in module.regions(op).to_vec() {
            self.region(module, region, depth, context);
            let ops = module
                .ops(region)
                .map(|op| self.key(module, op, module.placement(op), |slots, value| slots[value]));
            forms.push(Form { depth, parts: module.loop_form(region), ops: ops.collect() });
        }
        let unused = self.structures.len() as u32;
        self.structure_of.insert(op, *self.structures.entry(forms).or_insert(unused));
    }

    fn key<V>(
        &mut self,
        module: &Module,
        op: OpId,
        placement: Placement,
        name: fn(&Table<ValueId, Slot>, ValueId) -> V,
    ) -> Key<V> {
        Key {
            kind: module.kind(op),
            storage: module.storage(op),
            placement,
            attrs: self.attr_classes.of(module, op),
            operands: module.operands(op).iter().map(|&value| name(&self.slots, value)).collect(),
            types: module.results(op).iter().map(|&value| module.type_id(value)).collect(),
            regions: self.structure_of.get(&op).copied(),
        }
    }

    /// Replaces `later` by `earlier`, unless a write forbids it.
    fn merge(
        &mut self,
        module: &mut Rewriter<'_>,
        earlier: OpId,
        later: OpId,
        context: &mut Context<'_>,
    ) -> bool {
        if let Err(write) = self.check_unwritten(module, earlier, later) {
            let what = || format!("not merged with {}", module.describe(earlier));
            context.remark(|| write.remark(module, later, &what()));
            return false;
        }
        module.replace(later, &[], &SmallVec::<[ValueId; 2]>::from(module.results(earlier)));
        context.count("ops merged", 1);
        true
    }

    fn check_unwritten(
        &mut self,
        module: &Module,
        earlier: OpId,
        later: OpId,
    ) -> Result<(), Overwritten> {
        if module.storage(later) != Storage::View {
            let captured =
                if module.regions(later).is_empty() { Vec::new() } else { module.inputs(later) };
            let mut read = module.operands(later).iter().chain(&captured);
            read.try_for_each(|&value| {
                self.replacer.check(module, value, During::Between(earlier, later))
            })?;
        }
        for (&kept, &gone) in module.results(earlier).iter().zip(module.results(later)) {
            self.replacer.check(module, kept, During::After(earlier))?;
            self.replacer.allow(module, gone, kept)?;
        }
        Ok(())
    }
}
