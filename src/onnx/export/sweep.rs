//! The sweep over regions, which expands calls and gives each op its nodes, names and metadata.

use super::Exporter;
use super::fusion::{Fused, Input};
use crate::base::Diagnostic;
use crate::ir::{Attrs, ConstantValue, OpId, OpKind, Placement, RegionId, Type, ValueId};
use crate::onnx::metadata::{self, nth};
use crate::onnx::names::Names;
use crate::onnx::ops::{Emitter, Initializer, Payload, Wire, export_op};
use crate::onnx::proto::{self, Attribute, ValueInfo};
use crate::onnx::{RENAME_ATTRIBUTE, opaque};

/// A larger tensor is an initializer, which is streamed, even if a node must then copy it.
const MAX_NODE_BYTES: usize = 1 << 16;

impl Exporter<'_> {
    /// Appends the nodes of a region, with its calls expanded, and gives what it yields.
    pub(super) fn region(&mut self, region: RegionId) -> Result<Vec<Wire>, Diagnostic> {
        let module = self.module;
        // The calls being expanded, each with the placement that its body inherits.
        let mut calls: Vec<(OpId, Placement)> = Vec::new();
        let mut next = module.first_op(region);
        while let Some(op) = next {
            let inherited = calls.last().map_or(Placement::NONE, |&(_, placement)| placement);
            self.out.placement = module.placement(op).or(inherited);
            next = module.next_op(op);
            if self.fusions.absorbed.contains(&op) {
                continue;
            } else if let Some(node) = self.fusions.nodes.get(&op) {
                self.fused(op, node);
                continue;
            }
            let operands = self.wires_of(module.operands(op));
            if let Some(attrs) = self.node_calls.node_for(module, op, self.out.opset) {
                self.whole_node(op, &attrs, &operands)?;
            } else if let Some(callee) = module.callee(op) {
                let body = module.body(callee);
                self.wires.extend(module.arguments(body).iter().copied().zip(operands));
                for (result, &returned) in module.results(op).iter().zip(module.yielded(body)) {
                    if let Some(name) = self.output_names.remove(result) {
                        self.output_names.entry(returned).or_insert(name);
                    }
                }
                calls.push((op, self.out.placement));
                next = module.first_op(body);
            } else if !module.kind(op).is_terminator() {
                self.op(op, operands)?;
            } else if let Some((call, _)) = calls.pop() {
                // A name that no node took must not go to another call of this function.
                module
                    .operands(op)
                    .iter()
                    .for_each(|returned| drop(self.output_names.remove(returned)));
                self.wires.extend(module.results(call).iter().copied().zip(operands));
                next = module.next_op(call);
            }
        }
        self.out.placement = Placement::NONE;
        Ok(self.wires_of(module.yielded(region)))
    }

    fn op(&mut self, op: OpId, operands: Vec<Wire>) -> Result<(), Diagnostic> {
        let (module, kind) = (self.module, self.module.kind(op));
        self.out.stem =
            module.results(op).first().map_or(kind.name(), |&x| module.name(x)).to_owned();
        match kind {
            OpKind::Constant => self.constant(op)?,
            OpKind::If => self.branch(op, &operands[0])?,
            OpKind::Loop => self.loop_(&module.as_loop(op).expect("it is a loop"))?,
            OpKind::IpuCopy => self.wires.extend(module.results(op).iter().copied().zip(operands)),
            OpKind::Opaque => self.whole_node(op, module.attrs(op), &operands)?,
            _ => self.table_op(op, &operands)?,
        }
        match &self.out.shortfall {
            Some((needed, what)) if self.out.is_opset_pinned => {
                let opset = self.out.opset;
                let why =
                    format!("{what} needs opset {needed}, but an opaque op needs opset {opset}");
                Err(self.inexpressible(op, &why))
            }
            _ => Ok(()),
        }
    }

    /// Writes the node that stands for `op` and others.
    fn fused(&mut self, op: OpId, node: &Fused) {
        let module = self.module;
        let wire = |input: &Input| match input {
            Input::Value(value) => self.wires[value].clone(),
            Input::Literal(tensor) => self.out.literal(tensor.clone()),
        };
        let inputs: Vec<Wire> = node.inputs.iter().map(wire).collect();
        let name = |&value| self.declare(module.producer(value).unwrap_or(op), 0, value);
        let outputs = node.outputs.iter().map(name).collect();
        let (inputs, attributes) = (inputs.iter().collect::<Vec<_>>(), node.attributes.clone());
        self.out.push(Emitter::node_of(node.op_type, &inputs, outputs, attributes));
        self.describe_node(op);
    }

    pub(super) fn inexpressible(&self, op: OpId, why: &str) -> Diagnostic {
        self.module.error(op, format!("ONNX cannot express this `{}`: {why}", self.module.kind(op)))
    }

    fn table_op(&mut self, op: OpId, operands: &[Wire]) -> Result<(), Diagnostic> {
        let first_new = self.out.graph.node.len();
        let wires = export_op(&mut self.out, self.module, op, operands)
            .ok_or_else(|| self.missing_op(op))?
            .map_err(|why| self.inexpressible(op, &why))?;
        self.define_results(op, &wires, first_new);
        Ok(())
    }

    /// The error for an op that has no entry in the table.
    fn missing_op(&self, op: OpId) -> Diagnostic {
        let kind = self.module.kind(op);
        if self.module.stream(op).is_some() {
            self.inexpressible(op, "it has no streams")
                .with_help("use an argument or a result of the entry")
        } else if self.module.is_collective(op) || kind == OpKind::ReplicaId {
            self.inexpressible(op, "it has no replicas")
        } else {
            self.inexpressible(op, "it has no such op")
        }
    }

    /// Makes `wires` the results of `op`, whose nodes start at `first_new`.
    fn define_results(&mut self, op: OpId, wires: &[Wire], first_new: usize) {
        for (index, (&result, wire)) in self.module.results(op).iter().zip(wires).enumerate() {
            let name = self.name_for(op, index, result);
            self.wires.insert(result, self.out.rename(wire, name, first_new));
        }
        self.describe_node(op);
    }

    /// An initializer, unless it has a placement or a name for a node to carry, or is large and
    /// uniform.
    fn constant(&mut self, op: OpId) -> Result<(), Diagnostic> {
        let (module, result) = (self.module, self.module.result(op));
        let (ty, first_new) = (module.ty(result), self.out.graph.node.len());
        let has_node_metadata = !self.metadata.is_simplified()
            && module.attrs(op).iter().any(|(name, _)| name.starts_with(metadata::NODE));
        let is_node = module.placement(op) != Placement::NONE || has_node_metadata;
        self.out.placement = module.placement(op);
        let wire = match module.constant(op) {
            Some(ConstantValue::Dense(dense)) if self.out.is_large_splat(dense) => {
                self.out.filled(ty, dense.stored().bits(0))
            }
            // Before opset 9 a `Constant` holds only floats.
            _ if is_node
                && ty.byte_count() <= MAX_NODE_BYTES
                && (self.out.opset >= 9 || ty.elem().is_float()) =>
            {
                let value = Attribute::tensor(
                    "value",
                    proto::Tensor::holding("", &module.constant_tensor(op)?),
                );
                Wire { elem: ty.elem(), ..self.out.node("Constant", &[], [value]) }
            }
            _ if self.constants.contains_key(&op) => self.constants[&op].clone(),
            _ => {
                let name = match is_node {
                    true => self.out.names.fresh(&format!("{}/value", self.out.stem)),
                    false => self.name_for(op, 0, result),
                };
                let wire = self.initializer(op, &name)?;
                self.constants.insert(op, wire.clone());
                wire
            }
        };
        if is_node || self.out.graph.node.len() > first_new {
            self.define_results(op, &[wire], first_new);
        } else {
            self.wires.insert(result, wire);
        }
        Ok(())
    }

    /// Stores a `constant` under a name that has been reserved.
    pub(super) fn initializer(&mut self, op: OpId, name: &str) -> Result<Wire, Diagnostic> {
        let (module, ty) = (self.module, self.module.ty(self.module.result(op)));
        let payload = match module.constant(op) {
            Some(ConstantValue::Dense(dense)) => Payload::Dense(dense.clone()),
            _ => module
                .read_file_constant(op, ty.byte_count() as u64, &mut [])
                .map(|()| Payload::File(op))?,
        };
        let (doc_string, metadata_props) =
            self.metadata.description(module.attrs(op), metadata::INITIALIZER);
        let header =
            proto::Tensor { doc_string, metadata_props, ..proto::Tensor::header(name, ty) };
        self.out.initializers.push(Initializer { header, payload });
        Ok(Wire::new(name, ty.elem()))
    }

    /// Writes an `opaque` or a call as the node that `attrs` describe.
    fn whole_node(&mut self, op: OpId, attrs: &Attrs, operands: &[Wire]) -> Result<(), Diagnostic> {
        let results = self.module.results(op).iter().enumerate();
        let results: Vec<String> =
            results.map(|(index, &result)| self.declare(op, index, result)).collect();
        if operands.is_empty() && results.is_empty() {
            return Err(self.inexpressible(op, "a node needs an input or an output"));
        }
        let operands = operands.iter().map(|wire| wire.name.to_string()).collect();
        let node = opaque::node_of(attrs, operands, results);
        self.out.push(node.map_err(|why| self.inexpressible(op, &why))?);
        self.describe_node(op);
        Ok(())
    }

    /// Gives the last node the name and the description of `op`.
    pub(super) fn describe_node(&mut self, op: OpId) {
        let Some(node) = self.out.graph.node.last_mut() else { return };
        node.name =
            self.node_names.node(self.module, op, node.output.first().map_or("", String::as_str));
        (node.doc_string, node.metadata_props) =
            self.metadata.description(self.module.attrs(op), metadata::NODE);
    }

    /// Adds a node that only gives a wire a second name.
    pub(super) fn copy(&mut self, wire: &Wire, name: String) {
        let marker = Attribute::int(RENAME_ATTRIBUTE, 1);
        self.out.push(Emitter::node_of("Identity", &[wire], vec![name], [marker]));
    }

    /// Takes the graph that is being written. Passes clone ops, so node names may need a suffix.
    pub(super) fn finish_graph(&mut self) -> proto::Graph {
        let (mut graph, mut names) = (std::mem::take(&mut self.out.graph), Names::default());
        let mut named: Vec<_> =
            graph.node.iter_mut().filter(|node| !node.name.is_empty()).collect();
        // A name from the model has the first claim.
        named.sort_by_key(|node| node.output.first() == Some(&node.name));
        named.into_iter().for_each(|node| node.name = names.fresh(&node.name));
        graph
    }

    pub(super) fn wires_of(&self, values: &[ValueId]) -> Vec<Wire> {
        values.iter().map(|value| self.wires[value].clone()).collect()
    }

    /// The record of a value that is no input or output of the model.
    pub(super) fn record(&self, name: &str, ty: &Type) -> ValueInfo {
        let mut record = ValueInfo::new(name, ty);
        if self.metadata.entry.has(metadata::ASSUMES_TYPES) {
            record.hide_sizes();
        }
        record
    }

    /// The name for `value`, which is at `index` among the [`metadata::described_values`] of `op`. It is
    /// recorded if it has a description, or if import will need its type.
    fn name_for(&mut self, op: OpId, index: usize, value: ValueId) -> String {
        let module = self.module;
        if let Some(name) = self.output_names.remove(&value) {
            return name;
        }
        let name = self.out.names.fresh(&self.node_names.value(module, op, index, value));
        let (doc_string, metadata_props) =
            self.metadata.description(module.attrs(op), &nth(metadata::VALUE, index));
        if module.kind(op) == OpKind::Opaque || !doc_string.is_empty() || !metadata_props.is_empty()
        {
            let record = self.record(&name, module.ty(value));
            self.out.graph.value_info.push(ValueInfo { doc_string, metadata_props, ..record });
        }
        name
    }

    /// Names a value as [`Self::name_for`] does, for the caller to define.
    pub(super) fn declare(&mut self, op: OpId, index: usize, value: ValueId) -> String {
        let name = self.name_for(op, index, value);
        self.wires.insert(value, Wire::new(&name, self.module.ty(value).elem()));
        name
    }
}
