//! The model's inputs and outputs, which become the arguments and results of `@main`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Importer;
use crate::base::Diagnostic;
use crate::ir::{Attr, Attrs, FuncId, Module, ValueId};
use crate::onnx::names::readable_name;
use crate::onnx::ops::Site;
use crate::onnx::proto::{self, ValueInfo};
use crate::onnx::{OVERRIDES_SINCE, metadata};

fn outside_name(name: &str) -> (String, Attr) {
    ("name".to_owned(), Attr::string(name))
}

/// The names that give the number of rows of a loop's scan outputs, which must be constant.
fn row_counts(graph: &proto::Graph) -> FxHashSet<&str> {
    let nodes = graph.with_subgraphs().into_iter().flat_map(|graph| &graph.node);
    let scanning =
        nodes.filter(|node| node.op_type == "Loop" && node.output.len() + 2 > node.input.len());
    scanning.flat_map(|node| node.input.iter().take(2)).map(String::as_str).collect()
}

impl<'a> Importer<'a, '_, '_> {
    pub(super) fn entry(
        &mut self,
        main: FuncId,
        graph: &'a proto::Graph,
        ir_version: i64,
    ) -> Result<(), Diagnostic> {
        let initializers: FxHashMap<&str, _> =
            graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
        let row_counts = row_counts(graph);
        let is_input = |input: &&ValueInfo| {
            let name = input.name.as_str();
            !initializers.contains_key(name)
                || ir_version >= OVERRIDES_SINCE && !row_counts.contains(name)
        };
        let inputs = graph.input.iter().filter(is_input);
        let inputs: Vec<_> =
            inputs.map(|input| (input, initializers.get(&*input.name).copied())).collect();
        let arguments = self.arguments(main, &inputs)?;
        self.sizes.check_names(graph)?;
        let defaults = inputs.iter().zip(&arguments);
        self.defaults(
            defaults
                .filter_map(|(&(_, default), &(_, argument))| Some((argument, default?)))
                .collect(),
        )?;

        let results = self.graph(graph, &arguments)?;
        self.build.ir.set_operands(self.build.site.end, &results);
        self.results(main, graph, &results)?;
        if self.assumes_types {
            self.build
                .ir
                .set_function_attrs(main, Attrs::new().with(metadata::ASSUMES_TYPES, Attr::Flag));
        }
        self.build.erase_unused_constants();
        Ok(())
    }

    /// An input that has a default has the type of that.
    fn arguments(
        &mut self,
        main: FuncId,
        inputs: &[(&'a ValueInfo, Option<&proto::Tensor>)],
    ) -> Result<Vec<(&'a str, ValueId)>, Diagnostic> {
        let typed = inputs.iter().map(|&(input, default)| match default.map(proto::Tensor::ty) {
            Some(Ok(ty)) => ValueInfo::new(&input.name, &ty),
            _ => input.clone(),
        });
        let typed: Vec<ValueInfo> = typed.collect();
        let types = self.sizes.types(&typed.iter().collect::<Vec<_>>())?;
        let (mut arguments, mut taken) = (Vec::new(), FxHashSet::default());
        for (&(input, _), ty) in inputs.iter().zip(types) {
            let name = readable_name(&input.name);
            let argument = self.build.ir.add_argument(main, &name, ty);
            let mut notes = self.sources.writer.interface(input);
            if !taken.insert(self.build.ir.name(argument).to_owned())
                || self.build.ir.name(argument) != input.name
            {
                notes.push(outside_name(&input.name));
            }
            self.build.ir.set_argument_attrs(argument, notes.into_iter().collect());
            arguments.push((input.name.as_str(), argument));
        }
        Ok(arguments)
    }

    fn defaults(&mut self, defaults: Vec<(ValueId, &'a proto::Tensor)>) -> Result<(), Diagnostic> {
        if defaults.is_empty() {
            return Ok(());
        }
        let function = self.build.ir.add_function("defaults", false);
        let site = Site::at_end(self.build.ir, self.build.ir.body(function));
        let outer = std::mem::replace(&mut self.build.site, site);
        let (mut constants, mut attrs) = (Vec::new(), Vec::new());
        for (argument, tensor) in defaults {
            let constant = self.initializer(tensor)?;
            self.build.ir.set_name(constant, &readable_name(&tensor.name));
            self.build.assume_contents(argument, constant);
            attrs.push(Attrs::from_iter([outside_name(&tensor.name)]));
            constants.push(constant);
        }
        self.build.ir.set_operands(self.build.site.end, &constants);
        self.build.ir.set_result_attrs(function, attrs);
        self.build.ir.set_function_attrs(function, Attrs::new().with(Module::DEFAULTS, Attr::Flag));
        self.build.site = outer;
        Ok(())
    }

    fn results(
        &mut self,
        main: FuncId,
        graph: &proto::Graph,
        results: &[ValueId],
    ) -> Result<(), Diagnostic> {
        let outputs = || graph.output.iter().zip(results.iter().copied());
        let certain = outputs().filter(|&(_, result)| !self.build.has_assumed_type(result));
        self.sizes.check_outputs(
            graph,
            certain.map(|(output, result)| (output, self.build.ty(result))),
        )?;
        let has_fixed_inputs = graph
            .input
            .iter()
            .flat_map(ValueInfo::dimensions)
            .all(|axis| axis.fixed_size().is_some());
        let mut attrs = Vec::new();
        for (output, result) in outputs() {
            let mut notes = self.sources.writer.interface(output);
            notes.push(outside_name(&output.name));
            // Export may repeat what the model claimed, but claims nothing new.
            let (claimed, ty) = (
                output.dimensions().iter().map(proto::Dimension::fixed_size),
                self.build.ty(result),
            );
            let is_claimed = has_fixed_inputs && claimed.eq(ty.shape().iter().copied().map(Some));
            if self.build.has_assumed_type(result) && !is_claimed {
                notes.push((metadata::ASSUMED.to_owned(), Attr::Flag));
            }
            attrs.push(notes.into_iter().collect());
        }
        self.build.ir.set_result_attrs(main, attrs);
        Ok(())
    }
}
