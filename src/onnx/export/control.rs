//! The sweep over regions: constants, opaque ops, calls, branches and loops.

use rustc_hash::FxHashSet;

use super::Exporter;
use super::emitter::{Emitter, Wire};
use super::ops::Op;
use super::stream::Payload;
use crate::base::Diagnostic;
use crate::dialect::Effect;
use crate::ir::{
    ConstantValue, ElemType, Loop, OpId, OpKind, Placement, RegionId, Scan, Trips, Type,
};
use crate::onnx::opaque;
use crate::onnx::proto::{self, Attribute, ValueInfo};

/// Readers of protobuf stop at 100 levels of messages, and a graph takes three.
const MAX_GRAPH_NESTING: usize = 30;

/// An output of a graph.
type Output = (Wire, Type);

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
            let operands = self.wires_of(module.operands(op));
            next = module.next_op(op);
            if let Some(callee) = module.callee(op) {
                let body = module.body(callee);
                self.wires.extend(module.arguments(body).iter().copied().zip(operands));
                calls.push((op, self.out.placement));
                next = module.first_op(body);
            } else if !module.kind(op).is_terminator() {
                self.op(op, operands)?;
            } else if let Some((call, _)) = calls.pop() {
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
            OpKind::Constant => self.constant(op),
            OpKind::If => self.branch(op, &operands[0]),
            OpKind::Loop => self.loop_(&module.as_loop(op).expect("it is a loop")),
            OpKind::IpuCopy => {
                self.wires.extend(module.results(op).iter().copied().zip(operands));
                Ok(())
            }
            OpKind::Opaque => {
                self.opaque(op, &operands).map_err(|why| self.inexpressible(op, &why))
            }
            _ if kind.def().effect == Effect::Host => Err(self
                .inexpressible(op, "it has no streams")
                .with_help("use an argument or a result of the entry")),
            _ if kind.def().effect == Effect::Collective || kind == OpKind::ReplicaId => {
                Err(self.inexpressible(op, "it has no replicas"))
            }
            _ => self.plain_op(op, &operands).map_err(|why| self.inexpressible(op, &why)),
        }
    }

    fn inexpressible(&self, op: OpId, why: &str) -> Diagnostic {
        self.module.error(op, format!("ONNX cannot express this `{}`: {why}", self.module.kind(op)))
    }

    fn plain_op(&mut self, op: OpId, operands: &[Wire]) -> Result<(), String> {
        let (module, result) = (self.module, self.module.result(op));
        let types: Vec<&Type> = module.operands(op).iter().map(|&x| module.ty(x)).collect();
        if types.iter().chain([&module.ty(result)]).any(|ty| ty.elem() == ElemType::BF16) {
            self.out.need(13, "bf16")?;
        }
        let first_new = self.out.graph.node.len();
        let wire = self.out.op(&Op {
            kind: module.kind(op),
            attrs: module.attrs(op),
            inputs: &operands.iter().collect::<Vec<_>>(),
            types: &types,
            result: module.ty(result),
        })?;
        let name = self.name_for(result);
        self.wires.insert(result, self.out.rename(&wire, name, first_new));
        Ok(())
    }

    /// An initializer, unless it has a placement for a node to carry, or is large and uniform.
    fn constant(&mut self, op: OpId) -> Result<(), Diagnostic> {
        let (module, result) = (self.module, self.module.result(op));
        let (ty, first_new) = (module.ty(result), self.out.graph.node.len());
        let is_placed = module.placement(op) != Placement::NONE;
        self.out.placement = module.placement(op);
        let mut wire = match module.constant(op) {
            Some(ConstantValue::Dense(dense)) if Emitter::is_large_splat(dense) => {
                self.out.filled(ty, dense.stored().bits(0))
            }
            Some(ConstantValue::Dense(dense)) if is_placed => {
                let value =
                    Attribute::tensor("value", proto::Tensor::holding("", &dense.to_tensor()));
                Wire { elem: ty.elem(), ..self.out.node("Constant", &[], [value]) }
            }
            _ if self.constants.contains_key(&op) => self.constants[&op].clone(),
            _ => {
                let wire = self.out.initializer(module.name(result), ty, Payload::of(module, op)?);
                self.constants.insert(op, wire.clone());
                wire
            }
        };
        if is_placed || self.out.graph.node.len() > first_new {
            let name = self.name_for(result);
            wire = self.out.rename(&wire, name, first_new);
        }
        self.wires.insert(result, wire);
        Ok(())
    }

    /// The types of its results go into the file, so that it can be imported again.
    fn opaque(&mut self, op: OpId, operands: &[Wire]) -> Result<(), String> {
        let module = self.module;
        let mut results = Vec::new();
        for &result in module.results(op) {
            let is_output = self.output_names.contains_key(&result);
            let name = self.declare(result);
            self.out
                .graph
                .value_info
                .extend((!is_output).then(|| ValueInfo::new(&name, module.ty(result))));
            results.push(name);
        }
        if operands.is_empty() && results.is_empty() {
            return Err("a node needs an input or an output".to_owned());
        }
        let operands = operands.iter().map(|wire| wire.name.to_string()).collect();
        self.out.push(opaque::node_of(module.attrs(op), operands, results)?);
        Ok(())
    }

    /// A graph inside the node for `op`, which `fill` writes and gives the outputs of.
    fn subgraph(
        &mut self,
        op: OpId,
        input: Vec<ValueInfo>,
        fill: impl FnOnce(&mut Self) -> Result<Vec<Output>, Diagnostic>,
    ) -> Result<proto::Graph, Diagnostic> {
        if self.depth == MAX_GRAPH_NESTING {
            return Err(
                self.inexpressible(op, &format!("graphs nest at most {MAX_GRAPH_NESTING} deep"))
            );
        }
        let (outer, stem) = (self.out.take_graph(), self.out.stem.clone());
        let placement = std::mem::take(&mut self.out.placement);
        self.depth += 1;
        let outputs = fill(self)?;
        self.depth -= 1;
        self.out.stem = stem;
        // Each output must be made by a node of this graph, and be no other output.
        let made_here = self.out.graph.node.iter().flat_map(|node| node.output.iter().cloned());
        let mut unclaimed: FxHashSet<String> = made_here.collect();
        let declare = |(wire, ty): Output| match unclaimed.remove(&*wire.name) {
            true => ValueInfo::new(&wire.name, &ty),
            false => ValueInfo::new(&self.out.node("Identity", &[&wire], []).name, &ty),
        };
        let output = outputs.into_iter().map(declare).collect();
        self.out.placement = placement;
        let name = self.out.names.fresh(&format!("{}/graph", self.out.stem));
        Ok(proto::Graph { name, input, output, ..std::mem::replace(&mut self.out.graph, outer) })
    }

    /// `true`. It also stands in where a node must have an output and the op has no result.
    fn truth(&mut self) -> Output {
        (self.out.scalar(ElemType::I1, 1), Type::scalar(ElemType::I1))
    }

    fn branch(&mut self, op: OpId, condition: &Wire) -> Result<(), Diagnostic> {
        let (module, results) = (self.module, self.module.results(op));
        let mut branches = Vec::new();
        for (name, &region) in ["then_branch", "else_branch"].into_iter().zip(module.regions(op)) {
            let graph = self.subgraph(op, Vec::new(), |this| {
                let types = results.iter().map(|&result| module.ty(result).clone());
                let outputs: Vec<Output> = this.region(region)?.into_iter().zip(types).collect();
                Ok(if outputs.is_empty() { vec![this.truth()] } else { outputs })
            });
            branches.push(Attribute::graph(name, graph?));
        }
        let mut names: Vec<String> = results.iter().map(|&result| self.declare(result)).collect();
        names.extend(results.is_empty().then(|| self.out.names.fresh("unused")));
        self.out.push(Emitter::node_of("If", &[condition], names, branches));
        Ok(())
    }

    /// ONNX gives a scan a row for each iteration that runs. So unless all are certain to, each
    /// scan is a carried buffer of zeros instead.
    fn loop_(&mut self, parts: &Loop) -> Result<(), Diagnostic> {
        let module = self.module;
        let runs_in_full = parts.condition.is_none() && module.constant_trips(parts.op).is_some();
        let (scans, empty): (Vec<Scan>, Vec<Scan>) =
            parts.scans.iter().partition(|scan| module.ty(scan.result).element_count() > 0);
        let (native, buffered) =
            if runs_in_full { (&scans[..], &[][..]) } else { (&[][..], &scans[..]) };
        let mut inputs =
            vec![self.trip_count(parts.trips).map_err(|why| self.inexpressible(parts.op, &why))?];
        inputs.push(match parts.condition {
            Some(test) => self.out.as_scalar(&self.wires[&test.initial], module.ty(test.initial)),
            None => self.truth().0,
        });
        inputs.extend(parts.carried.iter().map(|carried| self.wires[&carried.initial].clone()));
        inputs.extend(buffered.iter().map(|scan| self.out.filled(module.ty(scan.result), 0)));
        let is_idle = parts.carried.is_empty() && scans.is_empty();
        inputs.extend(is_idle.then(|| self.truth().0));
        let body = self.loop_body(parts, buffered, native)?;

        let results = parts.carried.iter().map(|c| c.result).chain(scans.iter().map(|s| s.result));
        let mut names: Vec<String> = results.map(|result| self.declare(result)).collect();
        names.extend(is_idle.then(|| self.out.names.fresh("unused")));
        let inputs: Vec<&Wire> = inputs.iter().collect();
        self.out.push(Emitter::node_of("Loop", &inputs, names, [Attribute::graph("body", body)]));
        for scan in empty {
            self.wires.insert(scan.result, self.out.filled(module.ty(scan.result), 0));
        }
        Ok(())
    }

    /// An `i64` scalar, or the empty name.
    fn trip_count(&mut self, trips: Trips) -> Result<Wire, String> {
        let most = i128::from(i64::MAX);
        let value = match trips {
            Trips::Unbounded => return Ok(Wire::new("", ElemType::I64)),
            Trips::Literal(count) => {
                return Ok(self.out.scalar(ElemType::I64, most.min(count.into())));
            }
            Trips::Value(value) => value,
        };
        let mut count = self.out.as_scalar(&self.wires[&value], self.module.ty(value));
        if count.elem == ElemType::U64 {
            let most = self.out.scalar(ElemType::U64, most);
            count = self.out.compute("Min", &[&count, &most], [])?;
        }
        Ok(self.out.cast(&count, ElemType::I64))
    }

    fn loop_body(
        &mut self,
        parts: &Loop,
        buffered: &[Scan],
        native: &[Scan],
    ) -> Result<proto::Graph, Diagnostic> {
        let (module, boolean) = (self.module, Type::scalar(ElemType::I1));
        let is_idle = parts.carried.is_empty() && buffered.is_empty() && native.is_empty();
        let mut input = vec![ValueInfo::new(&self.declare(parts.index), module.ty(parts.index))];
        input.push(ValueInfo::new(&self.out.names.fresh("go"), &boolean));
        for carried in &parts.carried {
            input
                .push(ValueInfo::new(&self.declare(carried.argument), module.ty(carried.argument)));
        }
        let buffers: Vec<String> = buffered.iter().map(|_| self.out.names.fresh("rows")).collect();
        input.extend(
            buffers
                .iter()
                .zip(buffered)
                .map(|(name, scan)| ValueInfo::new(name, module.ty(scan.result))),
        );
        input.extend(is_idle.then(|| ValueInfo::new(&self.out.names.fresh("unused"), &boolean)));
        if let Some(test) = parts.condition {
            self.wires.insert(test.argument, self.out.filled(module.ty(test.argument), 1));
        }
        for capture in &parts.captures {
            self.wires.insert(capture.argument, self.wires[&capture.outer].clone());
        }
        self.subgraph(parts.op, input, |this| {
            this.region(parts.body)?;
            let output =
                |this: &Self, value| (this.wires[&value].clone(), module.ty(value).clone());
            let mut outputs = vec![match parts.condition {
                Some(test) => (
                    this.out.as_scalar(&this.wires[&test.yielded], module.ty(test.yielded)),
                    boolean,
                ),
                None => this.truth(),
            }];
            outputs.extend(parts.carried.iter().map(|carried| output(this, carried.yielded)));
            for (buffer, scan) in buffers.iter().zip(buffered) {
                let written = this.write_row(buffer, scan, parts);
                outputs.push(written.map_err(|why| this.inexpressible(parts.op, &why))?);
            }
            outputs.extend(native.iter().map(|scan| output(this, scan.yielded)));
            outputs.extend(is_idle.then(|| this.truth()));
            Ok(outputs)
        })
    }

    fn write_row(&mut self, buffer: &str, scan: &Scan, parts: &Loop) -> Result<Output, String> {
        let (rows, one_row) =
            (self.module.ty(scan.result), self.module.ty(scan.yielded).stacked(1)?);
        let row = self.out.reshape(&self.wires[&scan.yielded], one_row.shape());
        let (buffer, index) = (Wire::new(buffer, rows.elem()), &self.wires[&parts.index]);
        Ok((self.out.update((&buffer, rows), (&row, &one_row), index, 0)?, rows.clone()))
    }
}
