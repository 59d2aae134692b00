//! Turns an ONNX model into a module with one entry, `@main`, in one sweep over its nodes.
//!
//! Every value gets a static type as it is made. Each node is read by the rules of the model's
//! opset and becomes a few of our ops, or else one `opaque`.

mod builder;
mod constants;
mod control;
mod elementwise;
mod functions;
mod graph;
mod network;
mod node;
mod opaque;
mod rearranging;
mod result_types;
mod sizes;
mod weights;

use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::weights::is_large;

use self::builder::Builder;
use self::graph::{Scope, readable_name};
use self::sizes::Sizes;
use self::weights::Weights;
use super::{NEWEST_OPSET, canonical_domain, proto};
use crate::base::Diagnostic;
use crate::ir::{Attr, Attrs, FuncId, Module, WeightFiles};

/// What an import needs besides the model's bytes. The default suits a model that is in no file.
#[derive(Default)]
pub(crate) struct ImportOptions<'a> {
    /// The values of symbolic sizes. The last of one name counts.
    pub dims: &'a [(String, usize)],
    /// What `file` constants call the model's own file. With none, they hold their elements.
    pub file_name: Option<&'a str>,
    /// Reads external data.
    pub files: Option<Arc<dyn WeightFiles>>,
}

/// Gives a verified module, which can read its own `file` constants.
pub(crate) fn import(bytes: Bytes, options: &ImportOptions<'_>) -> Result<Module, Diagnostic> {
    let mut model = proto::Model::decode(bytes.clone()).map_err(undecodable)?;
    let graph = model.graph.take();
    let mut graph =
        graph.ok_or_else(|| Diagnostic::error("this is no ONNX model: it has no graph"))?;
    let opsets = opsets(&model)?;
    functions::expand_calls(&mut graph, &model.functions)?;
    let weights = Arc::new(Weights::new(bytes, options));
    let mut module = Module::default();
    module.set_weight_files(weights.clone());
    module.rewrite(|rewriter| {
        let main = rewriter.add_function("main", false);
        let mut importer = Importer {
            build: Builder::new(rewriter, main),
            opsets,
            sizes: Sizes::new(options.dims),
            weights: &weights,
            scopes: Vec::new(),
        };
        importer.entry(main, &graph)
    })?;
    module.verify().map_err(|mut errors| errors.swap_remove(0))?;
    Ok(module)
}

fn undecodable(error: prost::DecodeError) -> Diagnostic {
    let text = error.to_string();
    if text.contains("recursion limit") {
        return Diagnostic::error(
            "the model nests too deeply: the limit is 100 levels of messages",
        );
    }
    let cause = text.rsplit(": ").next().unwrap_or(&text);
    Diagnostic::error(format!(
        "this is no ONNX model, or one that is truncated or damaged: {cause}"
    ))
}

/// The version of each domain. A function may name another than the model does only where that
/// makes no difference to its nodes, so the model's counts.
fn opsets(model: &proto::Model) -> Result<FxHashMap<&str, i64>, Diagnostic> {
    let imports = model.functions.iter().flat_map(|function| &function.opset_import);
    let imports = imports.chain(&model.opset_import);
    let opsets: FxHashMap<_, _> =
        imports.map(|opset| (canonical_domain(&opset.domain), opset.version)).collect();
    match opsets.get("") {
        _ if model.opset_import.is_empty() => {
            Err(Diagnostic::error("the model names no opset; it may be truncated"))
        }
        Some(&version) if version > NEWEST_OPSET => Err(unknown_opset(format!(
            "the model has opset {version}, and the newest that is supported is {NEWEST_OPSET}"
        ))),
        _ => Ok(opsets),
    }
}

fn unknown_opset(message: String) -> Diagnostic {
    Diagnostic::error(message)
        .with_help("convert the model with `onnx.version_converter.convert_version(model, 18)`")
}

struct Importer<'a, 'r, 'm> {
    build: Builder<'r, 'm>,
    opsets: FxHashMap<&'a str, i64>,
    sizes: Sizes<'a>,
    weights: &'a Weights,
    /// One for each graph that is being read, the outermost first.
    scopes: Vec<Scope<'a>>,
}

impl<'a> Importer<'a, '_, '_> {
    fn entry(&mut self, main: FuncId, graph: &'a proto::Graph) -> Result<(), Diagnostic> {
        // Old models list their weights among the inputs too.
        let weights: FxHashSet<&str> = graph.initializer.iter().map(|t| t.name.as_str()).collect();
        let inputs: Vec<_> = graph.input.iter().filter(|i| !weights.contains(&*i.name)).collect();
        let outside_name = |name| Attrs::new().with("name", Attr::string(name));
        let (mut arguments, mut taken) = (Vec::new(), FxHashSet::default());
        for (input, ty) in inputs.iter().zip(self.sizes.types(&inputs)?) {
            let name = readable_name(&input.name);
            let argument = self.build.ir.add_argument(main, &name, ty);
            if !taken.insert(name) || self.build.ir.name(argument) != input.name {
                self.build.ir.set_argument_attrs(argument, outside_name(&input.name));
            }
            arguments.push((input.name.as_str(), argument));
        }
        let results = self.graph(graph, &arguments)?;
        let end = self.build.ir.terminator(self.build.ir.body(main));
        self.build.ir.set_operands(end, &results);
        self.build.ir.set_result_attrs(main, graph.output.iter().map(|o| outside_name(&o.name)));
        self.build.erase_unused_constants();
        Ok(())
    }
}
