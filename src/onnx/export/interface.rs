//! The entry's arguments and results, which become the model's inputs and outputs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Exporter;
use crate::base::Diagnostic;
use crate::ir::{FuncId, ValueId};
use crate::onnx::defaults::defaults;
use crate::onnx::metadata;
use crate::onnx::names::input_name;
use crate::onnx::ops::{Initializer, Wire};
use crate::onnx::proto::{self, ValueInfo};

impl Exporter<'_> {
    pub(super) fn entry(&mut self, entry: FuncId) -> Result<proto::Graph, Diagnostic> {
        let (module, body) = (self.module, self.module.body(entry));
        let (arguments, results) = (module.arguments(body), module.yielded(body));
        let names = self.interface_names(entry)?;
        let (input_names, output_names) = names.split_at(arguments.len());
        for (&argument, name) in arguments.iter().zip(input_names) {
            self.wires.insert(argument, Wire::new(name, module.ty(argument).elem()));
        }
        for (argument, constant) in defaults(module, entry)? {
            self.initializer(constant, input_name(module, argument))?;
        }
        self.output_names =
            results.iter().copied().zip(output_names.iter().cloned()).rev().collect();
        let wires = self.region(body)?;
        let mut copied = FxHashSet::default();
        for ((wire, name), &result) in wires.iter().zip(output_names).zip(results) {
            if *wire.name != **name && copied.insert(name) {
                self.out.placement =
                    module.producer(result).map(|op| module.placement(op)).unwrap_or_default();
                self.copy(wire, name.clone());
            }
        }
        let record = |name: &String, value, attrs| {
            let mut record = ValueInfo::new(name, module.ty(value));
            self.metadata.interface(attrs, &mut record);
            record
        };
        let input = input_names
            .iter()
            .zip(arguments)
            .map(|(name, &x)| record(name, x, module.argument_attrs(x)))
            .collect();
        let outputs = output_names.iter().zip(results).enumerate();
        let output = outputs
            .map(|(index, (name, &x))| record(name, x, module.result_attrs(entry, index)))
            .collect();
        let name = module.function_name(entry).to_owned();
        let mut graph = proto::Graph { name, input, output, ..self.finish_graph() };
        self.metadata.graph(self.metadata.entry, metadata::GRAPH, &mut graph);
        Ok(graph)
    }

    /// The names of the inputs and then of the outputs: each its `name`, or else that of its value.
    fn interface_names(&mut self, entry: FuncId) -> Result<Vec<String>, Diagnostic> {
        let (module, body) = (self.module, self.module.body(entry));
        let inputs = module.arguments(body).iter().map(|&x| (x, Some(input_name(module, x))));
        let outputs = module.yielded(body).iter().enumerate();
        let outputs = outputs.map(|(index, &x)| {
            (x, module.result_attrs(entry, index).text("name").filter(|name| !name.is_empty()))
        });
        let all: Vec<(ValueId, Option<&str>)> = inputs.chain(outputs).collect();
        let mut holders = FxHashMap::default();
        for (value, name) in all.iter().filter_map(|&(value, name)| Some((value, name?))) {
            if *holders.entry(name).or_insert(value) != value {
                let message = format!("two different inputs or outputs are named `{name}`");
                return Err(Diagnostic::error(message).at(module.value_span(value)));
            }
            self.out.names.reserve(name);
        }
        let name_of = |(value, name): (ValueId, Option<&str>)| {
            name.map_or_else(|| self.out.names.fresh(module.name(value)), str::to_owned)
        };
        Ok(all.into_iter().map(name_of).collect())
    }
}

/// Makes every initializer an input, as old IR versions demand.
pub(super) fn list_as_inputs(graph: &mut proto::Graph, initializers: &[Initializer]) {
    let listed: FxHashSet<String> = graph.input.iter().map(|input| input.name.clone()).collect();
    let headers = initializers.iter().map(|each| &each.header);
    let unlisted = headers.filter(|header| !listed.contains(&header.name));
    graph.input.extend(
        unlisted.filter_map(|header| Some(ValueInfo::new(&header.name, &header.ty().ok()?))),
    );
}
