//! Turns a module's entry into an ONNX model.
//!
//! ONNX has values and no storage, so `view` and `inplace` are dropped once it is certain that no
//! op can tell. Calls are expanded, and copies between IPUs left out. All checks come before the
//! first byte is written.

mod checks;
mod control;
mod fusion;
mod interface;
mod node_calls;
mod stream;
mod sweep;
mod versions;

use rustc_hash::FxHashMap;

use self::fusion::Fusions;
use self::node_calls::NodeCalls;
use self::stream::Exported;
use self::versions::Opsets;
use super::metadata::{NodeNames, Reader};
use super::ops::{Emitter, Wire, schema_of};
use super::{OVERRIDES_SINCE, proto};
use crate::base::Diagnostic;
use crate::ir::{Module, OpId, ValueId};

pub(crate) fn export(module: &Module) -> Result<Exported<'_>, Diagnostic> {
    let entry = checks::only_entry(module)?;
    let functions = checks::reachable_functions(module, entry)?;
    checks::check_storage(module, entry, &functions)?;
    let metadata = Reader { entry: module.function_attrs(entry) };
    let mut opsets = Opsets::of(module, &functions, metadata)?;
    loop {
        let keeps_nodes = metadata.is_imported() && !metadata.is_simplified();
        let fusions = Fusions::find(module, &functions, opsets.standard, keeps_nodes);
        let mut exporter = Exporter::new(module, metadata, &opsets, &fusions);
        let mut graph = exporter.entry(entry)?;
        if let Some((needed, _)) = exporter.out.shortfall {
            // Nodes differ between opsets, so all are written again.
            opsets.standard = needed;
            continue;
        }
        let (ir_version, initializers) = (opsets.ir_version(metadata), exporter.out.initializers);
        if ir_version < OVERRIDES_SINCE {
            interface::list_as_inputs(&mut graph, &initializers);
        }
        let header = proto::Model {
            ir_version,
            opset_import: opsets.imports(metadata, &graph),
            ..metadata.model()
        };
        return Ok(Exported::new(module, header, graph, initializers));
    }
}

struct Exporter<'m> {
    module: &'m Module,
    metadata: Reader<'m>,
    node_names: NodeNames,
    fusions: &'m Fusions,
    node_calls: NodeCalls,
    out: Emitter,
    /// Inside a callee, as of the call being expanded.
    wires: FxHashMap<ValueId, Wire>,
    /// The names that are kept for the entry's results, until their nodes take them.
    output_names: FxHashMap<ValueId, String>,
    /// The constants that have become initializers, which every expansion of a call shares.
    constants: FxHashMap<OpId, Wire>,
    /// The number of graphs around the one being written.
    depth: usize,
}

impl<'m> Exporter<'m> {
    fn new(
        module: &'m Module,
        metadata: Reader<'m>,
        opsets: &Opsets,
        fusions: &'m Fusions,
    ) -> Self {
        let node_names = NodeNames::of(metadata.entry);
        let mut out = Emitter::new(opsets.standard, schema_of);
        (out.is_imported, out.names_nodes) =
            (metadata.is_imported(), node_names != NodeNames::None);
        out.is_opset_pinned = opsets.is_pinned;
        let (wires, output_names, constants) = Default::default();
        Self {
            module,
            metadata,
            node_names,
            fusions,
            node_calls: NodeCalls::default(),
            out,
            wires,
            output_names,
            constants,
            depth: 0,
        }
    }
}
