//! The model's inputs and outputs, which become the arguments and results of `@main`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Binding, Importer};
use crate::base::{Diagnostic, did_you_mean};
use crate::ir::{Attr, Attrs, FuncId, Located, Location, Module, Type, ValueId};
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

pub(super) struct Input<'g, 'b> {
    declared: &'g ValueInfo,
    /// An input that has a default has the type of that.
    pub typed: ValueInfo,
    default: Option<&'g proto::Tensor>,
    binding: Option<&'b Binding<'b>>,
}

/// The inputs that are not simply initializers.
pub(super) fn inputs<'g, 'b>(
    graph: &'g proto::Graph,
    ir_version: i64,
    bindings: &'b [Binding<'b>],
) -> Vec<Input<'g, 'b>> {
    let initializers: FxHashMap<&str, _> =
        graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    let bindings: FxHashMap<&str, _> = bindings.iter().map(|it| (it.name, it)).collect();
    let row_counts = row_counts(graph);
    let inputs = graph.input.iter().filter_map(|declared| {
        let name = declared.name.as_str();
        let (default, binding) = (initializers.get(name).copied(), bindings.get(name).copied());
        let may_override = ir_version >= OVERRIDES_SINCE && !row_counts.contains(name);
        let typed = match default.map(proto::Tensor::ty) {
            Some(Ok(ty)) => ValueInfo::new(name, &ty),
            _ => declared.clone(),
        };
        (default.is_none() || binding.is_some() || may_override).then_some(Input {
            declared,
            typed,
            default,
            binding,
        })
    });
    inputs.collect()
}

/// Refuses a `--bind` that names no input.
fn check_bindings(bindings: &[Binding<'_>], graph: &proto::Graph) -> Result<(), Diagnostic> {
    let inputs = || graph.input.iter().map(|input| input.name.as_str());
    match bindings.iter().find(|binding| inputs().all(|name| name != binding.name)) {
        None => Ok(()),
        Some(Binding { name, .. }) => Err(Diagnostic::error(format!(
            "`--bind {name}` names no input of the model{}",
            did_you_mean("", name, inputs())
        ))),
    }
}

impl<'a> Importer<'a, '_, '_> {
    pub(super) fn entry(
        &mut self,
        main: FuncId,
        graph: &'a proto::Graph,
        ir_version: i64,
        bindings: &[Binding<'_>],
    ) -> Result<(), Diagnostic> {
        check_bindings(bindings, graph)?;
        self.sizes.check_value_names(graph)?;
        let inputs = inputs(graph, ir_version, bindings);
        let types = inputs.iter().map(|input| self.sizes.input_type(&input.typed, &mut Vec::new()));
        let types: Vec<Type> = types.collect::<Result<_, _>>()?;
        self.sizes.check_names(graph)?;
        let (mut values, mut defaults, mut taken) = (Vec::new(), Vec::new(), FxHashSet::default());
        for (Input { declared, default, binding, .. }, ty) in inputs.into_iter().zip(types) {
            let value = match binding {
                Some(binding) => self.bound_input(binding, &ty)?,
                None => {
                    let argument = self.argument(main, declared, ty, &mut taken);
                    defaults.extend(default.map(|default| (argument, default)));
                    argument
                }
            };
            values.push((declared.name.as_str(), value));
        }
        self.defaults(defaults)?;

        let Some(results) = self.graph(graph, &values)? else {
            return Err(std::mem::take(&mut self.blockers).into_error());
        };
        self.locate_function(main, &graph.name);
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

    /// `taken` holds the names of the arguments so far.
    fn argument(
        &mut self,
        main: FuncId,
        input: &ValueInfo,
        ty: Type,
        taken: &mut FxHashSet<String>,
    ) -> ValueId {
        let ir = &mut *self.build.ir;
        let argument = ir.add_argument(main, &readable_name(&input.name), ty);
        let mut notes = self.sources.writer.interface(input);
        if !taken.insert(ir.name(argument).to_owned()) || ir.name(argument) != input.name {
            notes.push(outside_name(&input.name));
        }
        ir.set_argument_attrs(argument, notes.into_iter().collect());
        ir.set_location(Located::Argument(argument), Location::named(&input.name));
        argument
    }

    fn bound_input(&mut self, binding: &Binding<'_>, ty: &Type) -> Result<ValueId, Diagnostic> {
        let constant = self.build.constant((binding.value)(ty)?);
        let constant = constant.map_err(|why| why.about(format!("`{}`", binding.name)))?;
        self.locate(self.build.ir.producer(constant).as_slice(), binding.name);
        Ok(constant)
    }

    /// Comes last, since new ops would inherit the location of its `return`.
    fn locate_function(&mut self, function: FuncId, name: &str) {
        self.locate(&[self.build.site.end], name);
        self.build.ir.set_location(Located::Function(function), Location::named(name));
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
        self.locate_function(function, "defaults");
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
