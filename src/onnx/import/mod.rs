//! Turns an ONNX model into a module with one entry, `@main`, in one sweep over its nodes.
//!
//! Every value gets a static type as it is made. Each node is read by the rules of the model's
//! opset and becomes a few of our ops, or else one `opaque`.

mod blocked;
mod control;
mod functions;
mod graph;
mod interface;
mod node_calls;
mod order;
mod report;
mod sizes;
mod sources;
mod weights;

use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::weights::is_large;

use self::graph::Scope;
use self::node_calls::NodeCalls;
use self::report::Blockers;
use self::sizes::Sizes;
use self::sources::Sources;
use self::weights::Weights;
use super::ops::{Builder, TensorReader};
use super::{NEWEST_OPSET, canonical_domain, proto};
use crate::base::Diagnostic;
use crate::ir::{Module, OpId, Tensor, Type, WeightFiles};

/// What an import needs besides the model's bytes. The default suits a model that is in no file.
#[derive(Default)]
pub(crate) struct ImportOptions<'a> {
    /// The values of symbolic sizes. The last of one name counts.
    pub dims: &'a [(String, usize)],
    /// The types of values that import cannot work out.
    pub types: &'a [(String, Type)],
    /// The inputs that become constants. The last of one name counts.
    pub bindings: &'a [Binding<'a>],
    /// What `file` constants call the model's own file. With none, they hold their elements.
    pub file_name: Option<&'a str>,
    /// Reads external data.
    pub files: Option<Arc<dyn WeightFiles>>,
}

pub(crate) struct Binding<'a> {
    pub name: &'a str,
    pub value: Box<Elements<'a>>,
}

/// Gives the elements of an input, once its type is known.
type Elements<'a> = dyn Fn(&Type) -> Result<Tensor, Diagnostic> + 'a;

#[derive(Debug)]
pub(crate) struct Imported {
    /// It is verified, and can read its own `file` constants.
    pub module: Module,
    /// Says which nodes stayed opaque, if any did.
    pub warning: Option<Diagnostic>,
}

pub(crate) fn import(bytes: Bytes, options: &ImportOptions<'_>) -> Result<Imported, Diagnostic> {
    let mut model = proto::Model::decode(bytes.clone()).map_err(undecodable)?;
    let graph = model.graph.take();
    let mut graph =
        graph.ok_or_else(|| Diagnostic::error("this is no ONNX model: it has no graph"))?;
    let made_up_names = functions::expand_calls(&mut graph, &model.functions)?;
    let weights = Arc::new(Weights::new(bytes, options));
    let translate_with = |graph: &_, dims: &[_]| {
        let sizes = Sizes::new(dims, options.types);
        translate(&model, graph, &made_up_names, &weights, sizes, options.bindings)
    };
    let inputs = interface::inputs(&graph, model.ir_version, options.bindings);
    Sizes::new(options.dims, options.types)
        .check_inputs(inputs.iter().map(|it| &it.typed), |dims| {
            translate_with(&graph, dims).is_ok()
        })?;
    let translate = |graph: &_| translate_with(graph, options.dims);
    // Nearly all models are sorted, and need not pay for a sort.
    translate(&graph).or_else(|error| match order::sort_nodes(&mut graph) {
        true => translate(&graph),
        false => Err(error),
    })
}

fn translate(
    model: &proto::Model,
    graph: &proto::Graph,
    made_up_names: &FxHashSet<String>,
    weights: &Arc<Weights>,
    sizes: Sizes<'_>,
    bindings: &[Binding<'_>],
) -> Result<Imported, Diagnostic> {
    let opsets = opsets(model)?;
    let read_tensor = |tensor: &proto::Tensor| weights.elements(tensor);
    let mut module = Module::default();
    module.set_weight_files(weights.clone());
    let (main, sources, opaque_nodes) = module.rewrite(|rewriter| {
        let main = rewriter.add_function("main", false);
        let mut importer = Importer {
            build: Builder::new(rewriter, main),
            opsets,
            sizes,
            weights,
            read_tensor: &read_tensor,
            scopes: Vec::new(),
            sources: Sources::default(),
            assumes_types: false,
            resizing_loops: FxHashSet::default(),
            blockers: Blockers::default(),
            opaque_nodes: Vec::new(),
            node_calls: NodeCalls::default(),
        };
        let outcome = importer.entry(main, graph, model.ir_version, bindings);
        outcome.map(|()| (main, importer.sources, importer.opaque_nodes))
    })?;
    module.rewrite(|rewriter| sources.annotate(rewriter, main, model, graph, made_up_names));
    module.verify().map_err(|mut errors| errors.swap_remove(0))?;
    let kept = opaque_nodes.iter().filter(|&&(op, ..)| !module.is_erased(op));
    let warning = report::opaque_warning(kept.map(|(_, node, reason)| (*node, reason.as_str())));
    Ok(Imported { module, warning })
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
        Some(&version) if version > NEWEST_OPSET => Err(Diagnostic::error(format!(
            "the model has opset {version}, and the newest that is supported is {NEWEST_OPSET}"
        ))),
        _ => Ok(opsets),
    }
}

struct Importer<'a, 'r, 'm> {
    build: Builder<'r, 'm>,
    opsets: FxHashMap<&'a str, i64>,
    sizes: Sizes<'a>,
    weights: &'a Weights,
    read_tensor: TensorReader<'a>,
    /// One for each graph that is being read, the outermost first.
    scopes: Vec<Scope<'a>>,
    sources: Sources<'a>,
    /// Whether the type of any value is only assumed.
    assumes_types: bool,
    /// The loops that have been seen to yield an assumed type for a carried value.
    resizing_loops: FxHashSet<*const proto::Node>,
    blockers: Blockers<'a>,
    /// Each with the reason.
    opaque_nodes: Vec<(OpId, &'a proto::Node, String)>,
    node_calls: NodeCalls,
}
