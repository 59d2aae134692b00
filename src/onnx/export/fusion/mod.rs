//! Finds the ops that make one node together, such as a `matmul` and an `add` that make a `Gemm`.
//!
//! Each region is read from its end, so that the largest group wins. Export has checked that no
//! read comes after an overwrite, so a node may read its inputs later than its first op did.

mod activations;
mod gemm;
mod matcher;
mod split;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::matcher::{Fused, Input};
use self::matcher::{Graph, Matcher};
use crate::ir::{ElemType, FuncId, Module, OpId, OpKind};

/// Tried in order on the last op of a group.
const RULES: &[fn(&mut Matcher<'_>) -> Option<Fused>] = &[
    gemm::gemm,
    activations::hard_swish,
    activations::hard_sigmoid,
    activations::clip,
    activations::leaky_relu,
];

#[derive(Default)]
pub(super) struct Fusions {
    /// By the op in whose place the node is written.
    pub nodes: FxHashMap<OpId, Fused>,
    /// The other ops of those nodes, and the constants that no node reads any longer.
    pub absorbed: FxHashSet<OpId>,
}

impl Fusions {
    /// With `keeps_nodes`, only ops that import made of one node are merged.
    pub fn find(module: &Module, functions: &[FuncId], opset: i64, keeps_nodes: bool) -> Self {
        let ops: Vec<OpId> =
            functions.iter().flat_map(|&function| module.walk(module.body(function))).collect();
        let (graph, mut fusions) = (Graph::new(module, &ops, opset, keeps_nodes), Self::default());
        for &op in ops.iter().rev() {
            // ONNX Runtime has all these nodes for these two types.
            let is_candidate = matches!(*module.results(op), [result]
                if matches!(module.ty(result).elem(), ElemType::F32 | ElemType::F16)
                    && module.ty(result).element_count() > 0);
            if !is_candidate || fusions.absorbed.contains(&op) {
                continue;
            }
            let found = RULES.iter().find_map(|rule| rule(&mut Matcher::new(&graph, op)));
            fusions.extend(found);
        }
        if !keeps_nodes {
            fusions.extend(split::splits(&graph, &ops));
        }
        fusions.absorb_constants(&graph);
        fusions
    }

    fn extend(&mut self, nodes: impl IntoIterator<Item = Fused>) {
        for node in nodes {
            self.absorbed.extend(&node.ops[1..]);
            self.nodes.insert(node.ops[0], node);
        }
    }

    fn absorb_constants(&mut self, graph: &Graph<'_>) {
        let (module, mut uses) = (graph.module, graph.uses.clone());
        let members = || self.nodes.values().flat_map(|node| &node.ops);
        let operands = || members().flat_map(|&op| module.operands(op));
        operands().for_each(|&value| uses[value] -= 1);
        for input in self.nodes.values().flat_map(|node| &node.inputs) {
            if let &Input::Value(value) = input {
                uses[value] += 1;
            }
        }
        let unread = operands().filter(|&&value| uses[value] == 0);
        let makers = unread.filter_map(|&value| module.producer(value));
        self.absorbed.extend(makers.filter(|&op| module.kind(op) == OpKind::Constant));
    }
}
