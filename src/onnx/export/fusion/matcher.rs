//! Walks back from an op, and gathers the ops that only it needs.

use smallvec::{SmallVec, smallvec};

use crate::base::Table;
use crate::dialect::unary::FACTOR;
use crate::ir::{Attrs, ConstantValue, Module, OpId, OpKind, Tensor, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::tensor::Number;

type Ops = SmallVec<[OpId; 4]>;

/// One node that does the work of several ops.
pub(in crate::onnx::export) struct Fused {
    pub op_type: &'static str,
    pub inputs: Vec<Input>,
    pub attributes: Vec<Attribute>,
    pub outputs: Vec<ValueId>,
    /// It takes the place and the name of the first.
    pub ops: Ops,
}

pub(in crate::onnx::export) enum Input {
    Value(ValueId),
    Literal(Tensor),
}

pub(super) struct Graph<'m> {
    pub module: &'m Module,
    pub opset: i64,
    pub uses: Table<ValueId, u32>,
    keeps_nodes: bool,
}

impl<'m> Graph<'m> {
    pub fn new(module: &'m Module, ops: &[OpId], opset: i64, keeps_nodes: bool) -> Self {
        let mut uses = Table::<ValueId, u32>::default();
        ops.iter().flat_map(|&op| module.operands(op)).for_each(|&value| uses[value] += 1);
        Self { module, opset, uses, keeps_nodes }
    }

    /// Whether an op was no node of its own. Import calls such a one `%NODE.KIND` or `%NODE.KIND_1`.
    fn is_part_of_a_node(&self, op: OpId) -> bool {
        let module = self.module;
        let name = module.name(module.result(op));
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        name.rsplit_once('.').is_some_and(|(_, kind)| kind == module.kind(op).name())
            && !module.attrs(op).iter().any(|(name, _)| Attrs::is_onnx_metadata(name))
    }
}

pub(super) struct Matcher<'g> {
    graph: &'g Graph<'g>,
    /// The last op of the group, and then those that have been taken.
    ops: Ops,
}

impl<'g> Matcher<'g> {
    pub fn new(graph: &'g Graph<'g>, last: OpId) -> Self {
        Self { graph, ops: smallvec![last] }
    }

    pub fn module(&self) -> &'g Module {
        self.graph.module
    }

    pub fn opset(&self) -> i64 {
        self.graph.opset
    }

    pub fn result(&self) -> ValueId {
        self.module().result(self.ops[0])
    }

    pub fn ty(&self, value: ValueId) -> &'g Type {
        self.module().ty(value)
    }

    /// Takes the op that makes `value` into the group, if it is of that kind and may go.
    pub fn take(&mut self, value: ValueId, kind: OpKind) -> Option<OpId> {
        let (module, last) = (self.module(), self.ops[0]);
        let op = module.producer(value).filter(|&op| module.kind(op) == kind)?;
        if op != last {
            let may_go = self.graph.uses[value] == 1
                && module.region_of(op) == module.region_of(last)
                && module.placement(op) == module.placement(last)
                && (!self.graph.keeps_nodes || self.graph.is_part_of_a_node(op));
            self.ops.push(may_go.then_some(op)?);
        }
        Some(op)
    }

    /// Gives back what `rule` took, if it fails.
    pub fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let taken = self.ops.len();
        let found = rule(self);
        if found.is_none() {
            self.ops.truncate(taken);
        }
        found
    }

    pub fn unary(&mut self, value: ValueId, kind: OpKind) -> Option<ValueId> {
        self.take(value, kind).map(|op| self.module().operands(op)[0])
    }

    /// Tries `rule` on the two operands, in both orders if the op commutes.
    pub fn binary<T>(
        &mut self,
        value: ValueId,
        kind: OpKind,
        rule: impl Fn(&mut Self, ValueId, ValueId) -> Option<T>,
    ) -> Option<T> {
        let commutes = matches!(kind, OpKind::Add | OpKind::Mul | OpKind::Max | OpKind::Min);
        self.attempt(|this| {
            let op = this.take(value, kind)?;
            let &[a, b] = this.module().operands(op) else { return None };
            this.attempt(|this| rule(this, a, b)).or_else(|| commutes.then(|| rule(this, b, a))?)
        })
    }

    /// The `x` and the number of an op on those two, which keeps the type of `x`.
    pub fn with_number(&mut self, value: ValueId, kind: OpKind) -> Option<(ValueId, f64)> {
        if kind == OpKind::Mul
            && let Some(op) = self.take(value, OpKind::Scale)
        {
            let factor = f64::decode(self.ty(value).elem(), self.module().attr(op, FACTOR));
            return Some((self.module().operands(op)[0], factor));
        }
        self.binary(value, kind, |this, x, number| {
            Some((x, this.number(number)?)).filter(|_| this.ty(x) == this.ty(value))
        })
    }

    /// What every element of a constant is, unless that is NaN.
    pub fn number(&self, value: ValueId) -> Option<f64> {
        let module = self.module();
        match module.constant(module.producer(module.behind_captures(value))?)? {
            ConstantValue::Dense(dense) => dense.uniform_float().filter(|number| !number.is_nan()),
            ConstantValue::File { .. } => None,
        }
    }

    /// An input of rank 0. A constant of the group serves if it can, and so keeps its name.
    pub fn scalar(&self, number: f64) -> Input {
        let mut operands = self.ops.iter().flat_map(|&op| self.module().operands(op)).copied();
        let own = operands.find(|&it| self.ty(it).rank() == 0 && self.number(it) == Some(number));
        let literal = || Input::Literal(Tensor::scalar(self.ty(self.result()).elem(), number));
        own.map_or_else(literal, Input::Value)
    }

    /// The node for the ops that have been taken, if there are several.
    pub fn node(
        &self,
        op_type: &'static str,
        inputs: impl IntoIterator<Item = Input>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Option<Fused> {
        (self.ops.len() > 1).then(|| Fused {
            op_type,
            inputs: inputs.into_iter().collect(),
            attributes: attributes.into_iter().collect(),
            outputs: vec![self.result()],
            ops: self.ops.clone(),
        })
    }
}
