//! Branches and loops, whose regions become graphs.

use std::iter::once;
use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Exporter;
use crate::base::Diagnostic;
use crate::ir::{ElemType, Loop, OpId, Scan, Trips, Type, ValueId};
use crate::onnx::metadata::{self, described_values, nth};
use crate::onnx::ops::{Emitter, Wire, overwrite};
use crate::onnx::proto::{self, Attribute, ValueInfo};

/// Readers of protobuf stop at 100 levels of messages, and a graph takes three.
const MAX_GRAPH_NESTING: usize = 30;

/// An output of a graph.
type Output = (Wire, Type);

impl Exporter<'_> {
    /// The graph for the region of `op` at `index`. `fill` writes it, and gives its inputs and outputs.
    fn subgraph(
        &mut self,
        op: OpId,
        index: usize,
        fill: impl FnOnce(&mut Self) -> Result<(Vec<ValueInfo>, Vec<Output>), Diagnostic>,
    ) -> Result<proto::Graph, Diagnostic> {
        if self.depth == MAX_GRAPH_NESTING {
            return Err(
                self.inexpressible(op, &format!("graphs nest at most {MAX_GRAPH_NESTING} deep"))
            );
        }
        let (outer, stem) = (take(&mut self.out.graph), self.out.stem.clone());
        let placement = take(&mut self.out.placement);
        self.depth += 1;
        let (input, outputs) = fill(self)?;
        self.depth -= 1;
        self.out.stem = stem;
        // Each output must be made by a node of this graph, and be no other output.
        let made_here = self.out.graph.node.iter().flat_map(|node| node.output.iter().cloned());
        let mut unclaimed: FxHashSet<String> = made_here.collect();
        let mut output = Vec::new();
        for (wire, ty) in outputs {
            let mut name = wire.name.to_string();
            if !unclaimed.remove(&name) {
                name = self.out.names.fresh(&format!("{}/Identity", self.out.stem));
                self.copy(&wire, name.clone());
            }
            output.push(self.record(&name, &ty));
        }
        let name = self.out.names.fresh(&format!("{}/graph", self.out.stem));
        let mut graph = proto::Graph { name, input, output, ..self.finish_graph() };
        self.metadata.graph(self.module.attrs(op), &nth(metadata::GRAPH, index), &mut graph);
        merge_records(&mut graph);
        (self.out.graph, self.out.placement) = (outer, placement);
        Ok(graph)
    }

    /// Names some of the values that a branch or a loop defines.
    fn declare_all(&mut self, op: OpId, values: impl IntoIterator<Item = ValueId>) -> Vec<String> {
        let indices: FxHashMap<ValueId, usize> =
            described_values(self.module, op).zip(0..).collect();
        values.into_iter().map(|value| self.declare(op, indices[&value], value)).collect()
    }

    /// `true`. It also stands in where a node must have an output and the op has no result.
    fn truth(&mut self) -> Output {
        (self.out.scalar(ElemType::I1, 1), Type::scalar(ElemType::I1))
    }

    pub(super) fn branch(&mut self, op: OpId, condition: &Wire) -> Result<(), Diagnostic> {
        let (module, results) = (self.module, self.module.results(op));
        let mut branches = Vec::new();
        for (index, name) in ["then_branch", "else_branch"].into_iter().enumerate() {
            let region = module.regions(op)[index];
            let graph = self.subgraph(op, index, |this| {
                let types = results.iter().map(|&result| module.ty(result).clone());
                let outputs: Vec<Output> = this.region(region)?.into_iter().zip(types).collect();
                Ok((Vec::new(), if outputs.is_empty() { vec![this.truth()] } else { outputs }))
            });
            branches.push(Attribute::graph(name, graph?));
        }
        let mut names = self.declare_all(op, results.iter().copied());
        names.extend(results.is_empty().then(|| self.out.names.fresh("unused")));
        self.out.push(Emitter::node_of("If", &[condition], names, branches));
        self.describe_node(op);
        Ok(())
    }

    /// ONNX gives a scan a row for each iteration that runs. So unless all are certain to, each
    /// scan is a carried buffer of zeros instead.
    pub(super) fn loop_(&mut self, parts: &Loop) -> Result<(), Diagnostic> {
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
        // A node needs an output, and before opset 11 a loop must carry a value.
        let carries_dummy = inputs.len() == 2 && (native.is_empty() || self.out.opset < 11);
        inputs.extend(carries_dummy.then(|| self.truth().0));
        let body = self.loop_body(parts, buffered, native, carries_dummy)?;

        let results = parts.carried.iter().map(|c| c.result).chain(scans.iter().map(|s| s.result));
        let mut names = Vec::from_iter(carries_dummy.then(|| self.out.names.fresh("unused")));
        names.extend(self.declare_all(parts.op, results));
        let inputs: Vec<&Wire> = inputs.iter().collect();
        self.out.push(Emitter::node_of("Loop", &inputs, names, [Attribute::graph("body", body)]));
        self.describe_node(parts.op);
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
        carries_dummy: bool,
    ) -> Result<proto::Graph, Diagnostic> {
        let (module, boolean) = (self.module, Type::scalar(ElemType::I1));
        if let Some(test) = parts.condition {
            self.wires.insert(test.argument, self.out.filled(module.ty(test.argument), 1));
        }
        for capture in &parts.captures {
            self.wires.insert(capture.argument, self.wires[&capture.outer].clone());
        }
        self.subgraph(parts.op, 0, |this| {
            let arguments =
                || once(parts.index).chain(parts.carried.iter().map(|each| each.argument));
            let names = this.declare_all(parts.op, arguments());
            let mut input: Vec<_> = names
                .iter()
                .zip(arguments())
                .map(|(name, x)| this.record(name, module.ty(x)))
                .collect();
            input.insert(1, ValueInfo::new(&this.out.names.fresh("go"), &boolean));
            let buffers: Vec<String> =
                buffered.iter().map(|_| this.out.names.fresh("rows")).collect();
            input.extend(
                buffers
                    .iter()
                    .zip(buffered)
                    .map(|(name, scan)| ValueInfo::new(name, module.ty(scan.result))),
            );
            input.extend(
                carries_dummy.then(|| ValueInfo::new(&this.out.names.fresh("unused"), &boolean)),
            );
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
            outputs.extend(carries_dummy.then(|| this.truth()));
            outputs.extend(native.iter().map(|scan| output(this, scan.yielded)));
            Ok((input, outputs))
        })
    }

    fn write_row(&mut self, buffer: &str, scan: &Scan, parts: &Loop) -> Result<Output, String> {
        let (rows, one_row) =
            (self.module.ty(scan.result), self.module.ty(scan.yielded).stacked(1)?);
        let row = self.out.reshape(&self.wires[&scan.yielded], one_row.shape());
        let (buffer, index) = (Wire::new(buffer, rows.elem()), &self.wires[&parts.index]);
        Ok((overwrite(&mut self.out, (&buffer, rows), (&row, &one_row), index, 0)?, rows.clone()))
    }
}

/// Moves what `value_info` says of a graph's inputs and outputs to their own records.
fn merge_records(graph: &mut proto::Graph) {
    let own = graph.input.iter_mut().chain(&mut graph.output);
    let mut own: FxHashMap<String, _> = own.map(|record| (record.name.clone(), record)).collect();
    graph
        .value_info
        .retain_mut(|record| own.remove(&record.name).map(|own| *own = take(record)).is_none());
}
