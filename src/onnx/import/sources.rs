//! Remembers what each op and value came from, and writes that down once their names are settled.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attr, Attrs, FuncId, OpId, OpKind, ValueId};
use crate::onnx::metadata::{self, NodeNames, Notes, Writer, described_values, nth};
use crate::onnx::proto;
use crate::rewrite::Rewriter;

/// About how many ops decide which rule for names fits a model best.
const NAME_SAMPLE: usize = 50;

pub(super) struct ValueSource<'a> {
    pub name: &'a str,
    pub record: Option<&'a proto::ValueInfo>,
}

#[derive(Default)]
pub(super) struct Sources<'a> {
    /// Of a node that became several ops, the one that gives its first output.
    pub nodes: FxHashMap<OpId, &'a proto::Node>,
    pub initializers: FxHashMap<ValueId, &'a proto::Tensor>,
    pub values: FxHashMap<ValueId, ValueSource<'a>>,
    pub writer: Writer,
}

impl Sources<'_> {
    /// Adds the metadata of the model to `main` and to all ops. `made_up_names` are not the model's own.
    pub fn annotate(
        mut self,
        ir: &mut Rewriter<'_>,
        main: FuncId,
        model: &proto::Model,
        graph: &proto::Graph,
        made_up_names: &FxHashSet<String>,
    ) {
        let ops: Vec<OpId> = ir.walk_all().collect();
        let misfits = |names: &NodeNames| {
            ops.iter()
                .step_by(ops.len() / NAME_SAMPLE + 1)
                .filter(|&&op| self.odd_node_name(ir, op, *names).is_some())
                .count()
        };
        let names = NodeNames::ALL.into_iter().min_by_key(misfits).unwrap_or(NodeNames::Outputs);
        let outputs: FxHashSet<&str> =
            graph.output.iter().map(|output| output.name.as_str()).collect();
        for op in ops {
            // The names of its values may follow from that of the node.
            let notes = self.node_notes(ir, op, names);
            add_notes(ir, op, notes);
            let notes = self.value_notes(ir, op, names, &outputs, made_up_names);
            add_notes(ir, op, notes);
        }
        let notes = self.writer.model(model, graph, names);
        ir.set_function_attrs(main, with_notes(ir.function_attrs(main), notes));
    }

    /// The name of an op's node, unless `names` gives it.
    fn odd_node_name(&self, ir: &Rewriter<'_>, op: OpId, names: NodeNames) -> Option<&str> {
        let node = self.nodes.get(&op)?;
        let expected = names.node(ir, op, node.output.first().map_or("", String::as_str));
        (node.name != expected).then_some(&node.name)
    }

    fn node_notes(&mut self, ir: &Rewriter<'_>, op: OpId, names: NodeNames) -> Notes {
        let Some(&node) = self.nodes.get(&op) else { return Notes::new() };
        let mut notes =
            self.writer.description(metadata::NODE, &node.doc_string, &node.metadata_props);
        let name = self.odd_node_name(ir, op, names);
        notes.extend(name.map(|name| (metadata::NODE.to_owned(), Attr::string(name))));
        for attribute in node.attribute.iter().filter(|_| ir.kind(op) != OpKind::Opaque) {
            let holder = nth(metadata::GRAPH, usize::from(attribute.name == "else_branch"));
            notes.extend(attribute.g.iter().flat_map(|graph| self.writer.graph(&holder, graph)));
        }
        notes
    }

    /// The entry's results describe the outputs.
    fn value_notes(
        &mut self,
        ir: &Rewriter<'_>,
        op: OpId,
        names: NodeNames,
        outputs: &FxHashSet<&str>,
        made_up_names: &FxHashSet<String>,
    ) -> Notes {
        let mut notes = Notes::new();
        for (index, value) in described_values(ir, op).enumerate() {
            if let Some(tensor) = self.initializers.get(&value) {
                notes.extend(self.writer.description(
                    metadata::INITIALIZER,
                    &tensor.doc_string,
                    &tensor.metadata_props,
                ));
            }
            let source = self.values.get(&value).filter(|source| !outputs.contains(source.name));
            let Some(&ValueSource { name, record }) = source else { continue };
            let holder = nth(metadata::VALUE, index);
            if let Some(record) = record {
                notes.extend(self.writer.description(
                    &holder,
                    &record.doc_string,
                    &record.metadata_props,
                ));
            }
            if names.value(ir, op, index, value) != name && !made_up_names.contains(name) {
                notes.push((holder.into_owned(), Attr::string(name)));
            }
        }
        notes
    }
}

fn with_notes(attrs: &Attrs, notes: Notes) -> Attrs {
    attrs.iter().map(|(name, attr)| (name.to_owned(), attr.clone())).chain(notes).collect()
}

fn add_notes(ir: &mut Rewriter<'_>, op: OpId, notes: Notes) {
    if !notes.is_empty() {
        ir.set_attrs(op, with_notes(ir.attrs(op), notes));
    }
}
