//! Narrows down the rules that may match at an op, in constant time however many there are.
//!
//! Programs repeat themselves, so the answer is kept for each **outline**: the kinds, attributes and
//! types of an op and of those that make its first operands.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::matcher::maker;
use crate::ir::{AttrsId, Module, OpId, OpKind, TypeId};
use crate::rules::{Bindings, Rule, RuleOp, Term};

/// An op's kind and its attributes. If the kind has any, the type of the first operand gives them
/// their meaning.
type Sketch = (OpKind, AttrsId, Option<TypeId>);
type Outline = (Sketch, [Option<Sketch>; 2]);

pub(super) struct RuleIndex<'r> {
    rules: &'r [Arc<Rule>],
    /// The positions of the rules, by the index of their root's kind.
    by_root: Vec<Rc<[usize]>>,
    by_outline: FxHashMap<Outline, Rc<[usize]>>,
}

impl<'r> RuleIndex<'r> {
    pub fn new(rules: &'r [Arc<Rule>]) -> Self {
        let mut by_root = vec![Vec::new(); OpKind::known().count()];
        for (position, rule) in rules.iter().enumerate() {
            by_root[rule.root().kind.index()].push(position);
        }
        let by_root = by_root.into_iter().map(Rc::from).collect();
        Self { rules, by_root, by_outline: FxHashMap::default() }
    }

    pub fn with_root(&self, kind: OpKind) -> Rc<[usize]> {
        self.by_root[kind.index()].clone()
    }

    pub fn candidates(&mut self, module: &Module, op: OpId) -> Rc<[usize]> {
        const MOST_KEPT: usize = 1 << 16;
        let with_root = &self.by_root[module.kind(op).index()];
        if with_root.is_empty() {
            return with_root.clone();
        } else if self.by_outline.len() == MOST_KEPT {
            self.by_outline.clear();
        }
        let makers = [0, 1].map(|index| maker(module, *module.operands(op).get(index)?));
        let sketch = |op| {
            let kind = module.kind(op);
            let first = module.operands(op).first().filter(|_| !kind.def().attrs.is_empty());
            (kind, module.attrs_id(op), first.map(|&first| module.type_id(first)))
        };
        let outline = (sketch(op), makers.map(|maker| maker.map(sketch)));
        let may_match = |&position: &usize| may_match(&self.rules[position], module, op, makers);
        let find = || with_root.iter().copied().filter(may_match).collect();
        self.by_outline.entry(outline).or_insert_with(find).clone()
    }
}

/// Looks at nothing but the outline.
fn may_match(rule: &Rule, module: &Module, op: OpId, [a, b]: [Option<OpId>; 2]) -> bool {
    let fits = |wanted: &RuleOp, op: OpId| {
        let mut parts = wanted.attrs.iter().flat_map(|(_, value)| value.walk());
        let first = module.operands(op).first().map(|&first| module.ty(first));
        module.kind(op) == wanted.kind
            && (parts.any(|part| matches!(part.term, Term::Call(..)))
                || Bindings::new(rule).bind_attrs(wanted, module.attrs(op), first).is_ok())
    };
    let are_made_by = |makers: [Option<OpId>; 2]| {
        rule.root().operands.iter().zip(makers).all(|(&operand, maker)| {
            let wanted = rule.pattern.definition(operand);
            wanted.is_none_or(|wanted| maker.is_some_and(|maker| fits(wanted, maker)))
        })
    };
    (are_made_by([a, b]) || rule.may_swap_operands(rule.root()) && are_made_by([b, a]))
        && fits(rule.root(), op)
}
