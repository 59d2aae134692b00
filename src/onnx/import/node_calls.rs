//! Puts the ops of a node into a [function](crate::onnx::node_function), which equal nodes share.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Importer;
use crate::ir::{FuncId, Located, Location, OpId, OpKind, ValueId};
use crate::onnx::node_function::NodeFunction;
use crate::onnx::opaque;
use crate::onnx::ops::{Mark, Node, Outcome, entry_named};
use crate::rewrite::NewOp;

#[derive(Default)]
pub(super) struct NodeCalls {
    functions: FxHashMap<NodeFunction, Option<FuncId>>,
    /// What nodes have computed from constants alone. Behind a call, no pass would fold it.
    foldable: FxHashSet<ValueId>,
}

impl Importer<'_, '_, '_> {
    /// Replaces the ops since `mark`, which give `results`, by a call, if export needs one to write
    /// the node back.
    pub(super) fn call_instead(
        &mut self,
        node: &Node<'_>,
        mark: Mark,
        results: &mut [(&str, ValueId)],
    ) -> Outcome<()> {
        let ir = &*self.build.ir;
        let is_constant = |op| ir.kind(op) == OpKind::Constant;
        let inputs: Vec<ValueId> = node.inputs.iter().flatten().copied().collect();
        let is_foldable = |&value: &ValueId| {
            ir.producer(value).is_some_and(is_constant)
                || self.build.has_contents(value)
                || self.node_calls.foldable.contains(&value)
        };
        if inputs.iter().all(is_foldable) {
            self.node_calls.foldable.extend(results.iter().map(|&(_, value)| value));
            return Ok(());
        }
        let wants_call = entry_named(&node.proto.op_type).is_some_and(|entry| entry.is_called)
            && !self.build.stays_in_line
            && self.build.ops_since(mark).filter(|&op| !is_constant(op)).count() > 1
            && !inputs.iter().any(|&value| self.build.has_assumed_type(value));
        let function = wants_call.then(|| self.function_for(node, &inputs, results.len()));
        let Some(function) = function.flatten() else { return Ok(()) };
        self.build.undo(mark);
        let call = NewOp::new(OpKind::Call, &inputs).attr("callee", self.build.ir.symbol(function));
        let call = self.build.insert(OpKind::Call, call)?;
        results.iter_mut().zip(self.build.ir.results(call)).for_each(|(old, &new)| old.1 = new);
        Ok(())
    }

    fn function_for(
        &mut self,
        node: &Node<'_>,
        inputs: &[ValueId],
        outputs: usize,
    ) -> Option<FuncId> {
        let input = |&value: &ValueId| {
            let contents = self.build.known(value).filter(|it| !it.elem().is_float());
            (self.build.ty(value), contents.cloned())
        };
        let attrs = opaque::attrs_of(node.proto, node.opset, node.read_tensor).ok()?;
        let wanted = NodeFunction { attrs, inputs: inputs.iter().map(input).collect(), outputs };
        if let Some(&known) = self.node_calls.functions.get(&wanted) {
            return known;
        }
        let op_type = &node.proto.op_type;
        let name = match self.build.ir.function_named(op_type) {
            None => op_type.clone(),
            Some(_) => format!("{op_type}_{}", self.node_calls.functions.len()),
        };
        let function = wanted.define(self.build.ir, &name, node.opset);
        self.node_calls.functions.insert(wanted, function);
        let ops: Vec<OpId> = self.build.ir.ops(self.build.ir.body(function?)).collect();
        self.locate(&ops, op_type);
        self.build.ir.set_location(Located::Function(function?), Location::named(op_type));
        function
    }
}
