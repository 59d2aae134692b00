//! Carries aliasing across calls, in both directions.
//!
//! Upward, what a callee returns, reads and overwrites is a view of its own roots, and a call
//! substitutes its operands for the arguments and new roots for the rest. Downward, arguments
//! become partners when their operands alias at any call.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::infer::Inference;
use super::roots::{Origin, RootInfo};
use super::{Access, CallAccesses};
use crate::analysis::AliasAnalysis;
use crate::base::{Budget, Table};
use crate::ir::{Def, FuncId, Module, OpId, OpKind, ValueId};
use crate::views::{Elements, Root, Run};

/// What the calls of a function may pass, by the positions of its arguments.
#[derive(Default)]
struct Passed {
    aliasing_pairs: BTreeSet<(usize, usize)>,
    has_too_many_pairs: bool,
    read_only: BTreeSet<usize>,
}

impl Inference<'_> {
    pub(super) fn summarize(&self, function: FuncId) -> CallAccesses {
        let (module, analysis) = (self.module, &self.analysis);
        let (mut reads, mut writes) = (BTreeMap::new(), BTreeMap::new());
        for op in module.walk(module.body(function)).filter(|&op| module.kind(op) != OpKind::Return)
        {
            analysis.for_each_access(module, op, |access, elements| {
                let is_argument = |&root: &Root| analysis.roots.behind(root).is_argument;
                let Some(argument) = elements.roots().into_iter().find(is_argument) else { return };
                let by_argument = if access == Access::Read { &mut reads } else { &mut writes };
                let views: &mut Vec<Elements> = by_argument.entry(argument).or_default();
                if !views
                    .iter()
                    .take(Budget::FEW_PIECES.left())
                    .any(|known| known.is_same_view(elements))
                {
                    views.push(elements.clone());
                }
            });
        }
        let bounded = |views: Vec<_>| {
            if Budget::FEW_PIECES.covers(views.len()) {
                views
            } else {
                vec![Elements::any_of(&views)]
            }
        };
        CallAccesses {
            reads: reads.into_values().flat_map(bounded).collect(),
            writes: writes.into_values().flat_map(bounded).collect(),
        }
    }

    pub fn call(&mut self, call: OpId) {
        let module = self.module;
        let Some(callee) = module.callee(call) else { return };
        let (mut copies, mut run) = (FxHashMap::default(), Run::default());
        for (&result, &returned) in
            module.results(call).iter().zip(module.yielded(module.body(callee)))
        {
            let inner = self.analysis.elements(returned).in_run(&mut run);
            let outer = self.seen_from(call, &inner, Some(result), &mut copies);
            self.analysis.elements[result] = Some(outer);
        }
        let mut accesses = self.summaries[callee].clone();
        for view in accesses.reads.iter_mut().chain(&mut accesses.writes) {
            *view = self.seen_from(call, &view.in_run(&mut run), None, &mut copies);
        }
        self.analysis.calls.insert(call, accesses);
        self.copy_tangles(call, callee, &copies);
    }

    /// A view of the callee's roots, as a view of the caller's. `copies` holds the roots that this
    /// call makes, by the callee's own.
    fn seen_from(
        &mut self,
        call: OpId,
        inner: &Elements,
        result: Option<ValueId>,
        copies: &mut FxHashMap<Root, Root>,
    ) -> Elements {
        let (module, analysis) = (self.module, &mut self.analysis);
        let outer = inner.substitute(|root| {
            let info = *analysis.roots.behind(root);
            if let (true, false, Def::Argument(_, index)) =
                (info.is_argument, info.is_vague, module.def(info.value))
            {
                return analysis.elements(module.operands(call)[index]).clone();
            }
            let copy = *copies.entry(root).or_insert_with(|| {
                let (origin, value) = match info.origin {
                    Origin::Constant => (Origin::Constant, info.value),
                    _ => (Origin::Fresh, result.unwrap_or(info.value)),
                };
                let copy =
                    RootInfo::new(origin, value, info.len, analysis.positions.of(call).first);
                analysis.roots.info.push(RootInfo { is_vague: info.is_vague, ..copy })
            });
            Elements::whole(copy, info.len)
        });
        self.within_budget(outer, result)
    }

    /// Tangles what the members of each of the callee's tangles became, if a vague root came out.
    fn copy_tangles(&mut self, call: OpId, callee: FuncId, copies: &FxHashMap<Root, Root>) {
        let (module, roots) = (self.module, &self.analysis.roots);
        let vague = copies.keys().filter(|&&root| roots.info(root).is_vague);
        let mut tangles: BTreeMap<Root, Vec<Root>> =
            vague.map(|&root| (roots.site(root), Vec::new())).collect();
        if tangles.is_empty() {
            return;
        }
        for (&root, &copy) in copies {
            tangles.entry(roots.site(root)).and_modify(|members| members.push(copy));
        }
        for (&argument, &operand) in
            module.arguments(module.body(callee)).iter().zip(module.operands(call))
        {
            if let Some(root) = self.analysis.elements(argument).as_whole() {
                let passed = self.analysis.elements(operand).roots();
                tangles.entry(roots.site(root)).and_modify(|members| members.extend(passed));
            }
        }
        for mut members in tangles.into_values() {
            members.sort_unstable();
            self.analysis.roots.tangle(&members);
        }
    }
}

impl AliasAnalysis {
    pub(crate) fn pass_arguments_down(&mut self, module: &Module) {
        let mut passed = Table::<FuncId, Passed>::default();
        for function in self.callees_first.clone().into_iter().rev() {
            self.receive(module.arguments(module.body(function)), &passed[function]);
            for &call in &self.calls_in[function] {
                if let Some(callee) = module.callee(call) {
                    self.pass(module, module.operands(call), &mut passed[callee]);
                }
            }
        }
    }

    fn pass(&self, module: &Module, operands: &[ValueId], passed: &mut Passed) {
        let mut by_site = Vec::new();
        for (index, &operand) in operands.iter().enumerate() {
            let elements = self.elements(operand);
            if module.ty(operand).element_count() > 1 && self.roots.may_repeat(elements) {
                passed.aliasing_pairs.insert((index, index));
            }
            if elements.roots().iter().any(|&root| self.roots.behind(root).may_be_read_only) {
                passed.read_only.insert(index);
            }
            by_site.extend(self.roots.read_sets(elements).iter().map(|set| (set.root(), index)));
        }
        by_site.sort_unstable();
        by_site.dedup();
        let pairs = by_site.chunk_by(|a, b| a.0 == b.0).flat_map(|sharing| {
            (0..sharing.len()).flat_map(move |b| (0..b).map(move |a| (sharing[a].1, sharing[b].1)))
        });
        let mut tried = FxHashSet::default();
        for (count, (a, b)) in pairs.enumerate() {
            if passed.has_too_many_pairs
                || !Budget::PAIRS.covers(count.max(passed.aliasing_pairs.len()))
            {
                passed.has_too_many_pairs = true;
                return;
            }
            if tried.insert((a, b)) && self.may_alias(operands[a], operands[b]) {
                passed.aliasing_pairs.insert((a, b));
            }
        }
    }

    fn receive(&mut self, arguments: &[ValueId], passed: &Passed) {
        let roots: Vec<Option<Root>> =
            arguments.iter().map(|&value| self.elements(value).as_whole()).collect();
        for root in passed.read_only.iter().filter_map(|&index| roots[index]) {
            let site = self.roots.site(root);
            self.roots.info[root].may_be_read_only = true;
            self.roots.info[site].may_be_read_only = true;
        }
        if passed.has_too_many_pairs {
            let roots: Vec<Root> = roots.into_iter().flatten().collect();
            roots.iter().for_each(|&root| self.roots.info[root].is_vague = true);
            self.roots.tangle(&roots);
            return;
        }
        for &(a, b) in &passed.aliasing_pairs {
            if let (Some(a), Some(b)) = (roots[a], roots[b]) {
                self.roots.add_partners(a, b);
            }
        }
    }
}
