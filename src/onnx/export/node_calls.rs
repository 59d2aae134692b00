//! Finds the calls that can be written as the [node](crate::onnx::node_function) they came from.

use rustc_hash::FxHashMap;

use crate::ir::{
    Attrs, ConstantValue, FuncId, LoopForm, Module, OpId, OpKind, Placement, RegionId, Tensor,
    Type, ValueId,
};
use crate::onnx::node_function::NodeFunction;
use crate::onnx::opaque::OPSET;
use crate::onnx::ops::MAX_KNOWN_ELEMENTS;

#[derive(Default)]
pub(super) struct NodeCalls {
    /// Whether a function computes its node, for some constant operands.
    verdicts: FxHashMap<(FuncId, NodeFunction), bool>,
}

impl NodeCalls {
    /// The attributes of the node, as an `opaque` would have them.
    pub fn node_for(&mut self, module: &Module, call: OpId, opset: i64) -> Option<Attrs> {
        let callee = module.callee(call)?;
        let attrs = NodeFunction::attrs_of(module, callee)?;
        attrs.int(OPSET).filter(|&own| own <= opset)?;
        let inputs = module.operands(call).iter();
        let inputs = inputs.map(|&it| (module.ty(it).clone(), integers(module, it))).collect();
        let node =
            NodeFunction { attrs: attrs.clone(), inputs, outputs: module.results(call).len() };
        let verdict = self.verdicts.entry((callee, node));
        verdict
            .or_insert_with_key(|(_, node)| computes(module, callee, node, opset))
            .then_some(attrs)
    }
}

fn integers(module: &Module, value: ValueId) -> Option<Tensor> {
    let ty = module.ty(value);
    match module.constant(module.producer(module.behind_captures(value))?)? {
        _ if ty.elem().is_float() || ty.element_count() > MAX_KNOWN_ELEMENTS => None,
        ConstantValue::Dense(dense) => Some(dense.to_tensor()),
        ConstantValue::File { .. } => None,
    }
}

/// Whether a function has the ops that import gives the node, but for what `cse` and `dce` remove.
fn computes(module: &Module, function: FuncId, node: &NodeFunction, opset: i64) -> bool {
    let only_computes = |op| {
        let kind = module.kind(op);
        kind.def().is_foldable()
            || kind.is_terminator()
            || matches!(kind, OpKind::Constant | OpKind::Loop)
    };
    let mut fresh = Module::default();
    let Some(expected) = fresh.rewrite(|ir| node.define(ir, "node", opset)) else { return false };
    let mut terms = Terms::default();
    module.walk(module.body(function)).all(only_computes)
        && terms.results(module, function) == terms.results(&fresh, expected)
}

/// How a value is computed, with its operands as the numbers of their terms.
#[derive(PartialEq, Eq, Hash)]
enum Term {
    /// By the depth of its region, and its position.
    Argument(usize, usize),
    Op(OpKind, Attrs, Placement, Option<LoopForm>, Vec<usize>),
    Result(usize, usize, Type),
}

/// Gives equal numbers to values that are computed alike, in any module.
#[derive(Default)]
struct Terms {
    numbers: FxHashMap<Term, usize>,
    values: FxHashMap<ValueId, usize>,
}

impl Terms {
    fn results(&mut self, module: &Module, function: FuncId) -> Vec<usize> {
        self.values.clear();
        self.region(module, module.body(function), 0)
    }

    fn number(&mut self, term: Term) -> usize {
        let unused = self.numbers.len();
        *self.numbers.entry(term).or_insert(unused)
    }

    /// Gives the numbers of what it yields.
    fn region(&mut self, module: &Module, region: RegionId, depth: usize) -> Vec<usize> {
        for (index, &argument) in module.arguments(region).iter().enumerate() {
            let number = match module.captured(argument) {
                Some(outer) => self.values[&outer],
                None => self.number(Term::Argument(depth, index)),
            };
            self.values.insert(argument, number);
        }
        for op in module.ops(region) {
            let (kind, body) = (module.kind(op), module.regions(op).first().copied());
            let arguments = body.map_or(&[][..], |body| module.arguments(body));
            let captures = arguments.iter().filter(|&&it| module.captured(it).is_some()).count();
            let operands = &module.operands(op)[..module.operands(op).len() - captures];
            let mut inputs: Vec<usize> = operands.iter().map(|it| self.values[it]).collect();
            inputs.extend(body.into_iter().flat_map(|body| self.region(module, body, depth + 1)));
            let attrs = module.attrs(op).filtered(|name| !kind.takes_as_note(name));
            let form = body.map(|body| module.loop_form(body));
            let whole = self.number(Term::Op(kind, attrs, module.placement(op), form, inputs));
            for (index, &result) in module.results(op).iter().enumerate() {
                let number = self.number(Term::Result(whole, index, module.ty(result).clone()));
                self.values.insert(result, number);
            }
        }
        module.yielded(region).iter().map(|it| self.values[it]).collect()
    }
}
