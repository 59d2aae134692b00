//! How a model's names, doc strings and versions are held in attributes, in both directions.
//!
//! An attribute is `onnx.HOLDER` for a name, or `onnx.HOLDER.FIELD`. To passes all are notes. So
//! that the text stays readable, a name is written only if [`NodeNames`] does not give it, and a
//! long text on an op is an index into the entry's `onnx.model.texts`.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::names::node_path;
use super::proto::{self, Property};
use crate::ir::{Attr, Attrs, FuncId, Module, OpId, OpKind, ValueId};

pub(super) const MODEL: &str = "onnx.model";
pub(super) const GRAPH: &str = "onnx.graph";
pub(super) const NODE: &str = "onnx.node";
pub(super) const VALUE: &str = "onnx.value";
pub(super) const INITIALIZER: &str = "onnx.value.tensor";

/// On the entry.
pub(super) const OPSET: &str = "onnx.model.opset";
pub(super) const IR_VERSION: &str = "onnx.model.ir_version";
const OTHER_OPSETS: &str = "onnx.model.imports";
const VERSION: &str = "onnx.model.version";
const DOMAIN: &str = "onnx.model.domain";
const PRODUCER: &str = "onnx.model.producer";
const PRODUCER_VERSION: &str = "onnx.model.producer_version";
const NODE_NAMES: &str = "onnx.model.node_names";
const TEXTS: &str = "onnx.model.texts";
/// A flag on the entry: some type inside it is only assumed.
pub(super) const ASSUMES_TYPES: &str = "onnx.model.assumes_types";

/// A flag on a result whose sizes are only assumed.
pub(super) const ASSUMED: &str = "onnx.value.assumed";
/// On an argument or a result: that of its type, and then that of each axis.
const DENOTATIONS: &str = "onnx.value.denotations";

/// A longer description would bury the op that it is on.
const MAX_INLINE_BYTES: usize = 60;

pub(crate) fn is_imported(module: &Module, function: FuncId) -> bool {
    module.function_attrs(function).iter().any(|(name, _)| name.starts_with(MODEL))
}

/// The holder for an op's second value is `onnx.value1`, and so on.
pub(super) fn nth(holder: &str, index: usize) -> Cow<'_, str> {
    if index == 0 { holder.into() } else { format!("{holder}{index}").into() }
}

/// The values that an op's `onnx.value` attributes describe, in order.
pub(super) fn described_values(module: &Module, op: OpId) -> impl Iterator<Item = ValueId> {
    let arguments = module.regions(op).iter().flat_map(|&region| module.arguments(region));
    module.results(op).iter().chain(arguments).copied()
}

/// How a model names the nodes and values that have no attribute to say otherwise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeNames {
    /// A value has its name in our text, and a node that of its first output.
    Outputs,
    /// A value has its name in our text, and a node has none.
    None,
    /// As PyTorch does: `%a.Add` is the value `/a/Add_output_0` of the node `/a/Add`.
    Paths,
}

impl NodeNames {
    pub const ALL: [Self; 3] = [Self::Outputs, Self::None, Self::Paths];

    fn word(self) -> &'static str {
        match self {
            Self::Outputs => "outputs",
            Self::None => "none",
            Self::Paths => "paths",
        }
    }

    pub fn of(entry: &Attrs) -> Self {
        let word = entry.text(NODE_NAMES);
        Self::ALL.into_iter().find(|names| Some(names.word()) == word).unwrap_or(Self::Outputs)
    }

    /// The name of an op's node, whose first output is `output`. By default a constant is no node.
    pub fn node(self, module: &Module, op: OpId, output: &str) -> String {
        match (module.attrs(op).text(NODE), self, module.results(op).first()) {
            (Some(name), ..) => name.to_owned(),
            _ if module.kind(op) == OpKind::Constant => String::new(),
            (None, Self::Outputs, _) => output.to_owned(),
            (None, Self::Paths, Some(&result)) => node_path(module.name(result)),
            (None, Self::Paths | Self::None, _) => String::new(),
        }
    }

    /// The name of the value at `index` among an op's [`described_values`].
    pub fn value(self, module: &Module, op: OpId, index: usize, value: ValueId) -> String {
        if let Some(name) = module.attrs(op).text(&nth(VALUE, index)).filter(|n| !n.is_empty()) {
            return name.to_owned();
        }
        let has_path = self == Self::Paths && index < module.results(op).len();
        match has_path.then(|| self.node(module, op, "")).filter(|node| !node.is_empty()) {
            Some(node) => format!("{node}_output_{index}"),
            None => module.name(value).to_owned(),
        }
    }
}

/// Attributes in the making.
pub(super) type Notes = Vec<(String, Attr)>;

fn pair(first: Attr, second: Attr) -> Attr {
    Attr::List([first, second].into())
}

fn bytes_of(attr: &Attr) -> Option<Vec<u8>> {
    if let Attr::Str(bytes) = attr { Some(bytes.to_vec()) } else { None }
}

/// Turns metadata into attributes.
#[derive(Default)]
pub(super) struct Writer {
    /// The long texts, each with its index.
    texts: FxHashMap<Attr, usize>,
}

impl Writer {
    pub fn description(&mut self, holder: &str, doc: &[u8], props: &[Property]) -> Notes {
        if doc.is_empty() && props.is_empty() {
            return Notes::new();
        }
        let text = |bytes: &[u8]| Attr::Str(bytes.into());
        let list = props.iter().map(|each| pair(text(&each.key), text(&each.value)));
        let list_bytes = props.iter().map(|each| each.key.len() + each.value.len() + 1).sum();
        let fields =
            [("doc", text(doc), doc.len()), ("props", Attr::List(list.collect()), list_bytes)];
        let mut notes = Notes::new();
        for (field, mut attr, size) in fields.into_iter().filter(|&(.., size)| size > 0) {
            if size > MAX_INLINE_BYTES && holder != MODEL {
                let unused = self.texts.len();
                attr = Attr::Int(*self.texts.entry(attr).or_insert(unused) as i64);
            }
            notes.push((format!("{holder}.{field}"), attr));
        }
        notes
    }

    pub fn graph(&mut self, holder: &str, graph: &proto::Graph) -> Notes {
        let mut notes = self.description(holder, &graph.doc_string, &graph.metadata_props);
        notes.extend(
            (!graph.name.is_empty()).then(|| (holder.to_owned(), Attr::string(&graph.name))),
        );
        notes
    }

    /// For an argument or a result of the entry.
    pub fn interface(&mut self, value: &proto::ValueInfo) -> Notes {
        let mut notes = self.description(VALUE, &value.doc_string, &value.metadata_props);
        let axes = value.dimensions().iter();
        let axes =
            axes.map(|axis| if axis.hidden_size().is_some() { "" } else { &axis.denotation });
        let all: Vec<&str> = value.ty.iter().map(|ty| ty.denotation.as_str()).chain(axes).collect();
        if all.iter().any(|denotation| !denotation.is_empty()) {
            notes.push((
                DENOTATIONS.to_owned(),
                Attr::List(all.into_iter().map(Attr::string).collect()),
            ));
        }
        notes
    }

    /// For the entry. It comes last, since it holds the long texts.
    pub fn model(mut self, model: &proto::Model, graph: &proto::Graph, names: NodeNames) -> Notes {
        let mut notes = self.description(MODEL, &model.doc_string, &model.metadata_props);
        notes.extend(self.graph(GRAPH, graph));
        let (standard, others): (Vec<_>, Vec<_>) = model
            .opset_import
            .iter()
            .partition(|opset| super::canonical_domain(&opset.domain).is_empty());
        let others =
            others.iter().map(|opset| pair(Attr::string(&opset.domain), Attr::Int(opset.version)));
        let mut texts: Vec<(Attr, usize)> = self.texts.into_iter().collect();
        texts.sort_unstable_by_key(|&(_, index)| index);
        let fields = [
            (OPSET, Attr::Int(standard.last().map_or(0, |opset| opset.version))),
            (IR_VERSION, Attr::Int(model.ir_version)),
            (OTHER_OPSETS, Attr::List(others.collect())),
            (VERSION, Attr::Int(model.model_version)),
            (DOMAIN, Attr::string(&model.domain)),
            (PRODUCER, Attr::string(&model.producer_name)),
            (PRODUCER_VERSION, Attr::string(&model.producer_version)),
            (NODE_NAMES, Attr::string(if names == NodeNames::Outputs { "" } else { names.word() })),
            (TEXTS, Attr::List(texts.into_iter().map(|(text, _)| text).collect())),
        ];
        let empty = [Attr::Int(0), Attr::string(""), Attr::List([].into())];
        let set =
            fields.into_iter().filter(|(name, attr)| *name == IR_VERSION || !empty.contains(attr));
        notes.extend(set.map(|(name, attr)| (name.to_owned(), attr)));
        notes
    }
}

/// Turns attributes back into metadata. Any of the wrong form is ignored, as a note is.
#[derive(Clone, Copy)]
pub(super) struct Reader<'m> {
    pub entry: &'m Attrs,
}

impl<'m> Reader<'m> {
    /// Whether the program came from an ONNX model.
    pub fn is_imported(self) -> bool {
        self.entry.has(IR_VERSION)
    }

    pub fn is_simplified(self) -> bool {
        self.entry.has(Attrs::ONNX_SIMPLIFIED)
    }

    fn field(self, attrs: &'m Attrs, holder: &str, field: &str) -> Option<&'m Attr> {
        let is_wanted = |name: &str| {
            name.strip_prefix(holder).and_then(|rest| rest.strip_prefix('.')) == Some(field)
        };
        match attrs.iter().find(|(name, _)| is_wanted(name))?.1 {
            &Attr::Int(index) => {
                self.entry.get(TEXTS)?.as_list()?.get(usize::try_from(index).ok()?)
            }
            attr => Some(attr),
        }
    }

    fn pairs(list: Option<&'m Attr>) -> impl Iterator<Item = &'m [Attr; 2]> {
        let entries = list.and_then(Attr::as_list).unwrap_or_default();
        entries.iter().filter_map(|entry| entry.as_list()?.try_into().ok())
    }

    /// A doc string and `metadata_props`.
    pub fn description(self, attrs: &'m Attrs, holder: &str) -> (Vec<u8>, Vec<Property>) {
        if attrs.is_empty() {
            return Default::default();
        }
        let property = |[key, value]: &[Attr; 2]| {
            Some(Property { key: bytes_of(key)?, value: bytes_of(value)? })
        };
        let props = Self::pairs(self.field(attrs, holder, "props")).filter_map(property);
        (self.field(attrs, holder, "doc").and_then(bytes_of).unwrap_or_default(), props.collect())
    }

    pub fn graph(self, attrs: &'m Attrs, holder: &str, graph: &mut proto::Graph) {
        (graph.doc_string, graph.metadata_props) = self.description(attrs, holder);
        if let Some(name) = attrs.text(holder).filter(|name| !name.is_empty()) {
            name.clone_into(&mut graph.name);
        }
    }

    pub fn interface(self, attrs: &'m Attrs, value: &mut proto::ValueInfo) {
        (value.doc_string, value.metadata_props) = self.description(attrs, VALUE);
        if attrs.has(ASSUMED) {
            value.hide_sizes();
        }
        let list = attrs.get(DENOTATIONS).and_then(Attr::as_list).unwrap_or_default();
        let mut denotations = list.iter().map(|each| String::from_utf8(bytes_of(each)?).ok());
        let mut set = |field: &mut String| {
            if let Some(denotation) = denotations.next().flatten().filter(|text| !text.is_empty()) {
                *field = denotation;
            }
        };
        value.ty.iter_mut().for_each(|ty| set(&mut ty.denotation));
        value.dimensions_mut().iter_mut().for_each(|axis| set(&mut axis.denotation));
    }

    /// The domains but the standard one that the model imported.
    pub fn other_opsets(self) -> impl Iterator<Item = (String, i64)> {
        Self::pairs(self.entry.get(OTHER_OPSETS)).filter_map(|[domain, version]| {
            Some((String::from_utf8(bytes_of(domain)?).ok()?, version.as_int()?))
        })
    }

    /// A model with no graph and no opsets yet.
    pub fn model(self) -> proto::Model {
        let text = |name, ours: &str| {
            self.entry.text(name).unwrap_or(if self.is_imported() { "" } else { ours }).to_owned()
        };
        let (doc_string, metadata_props) = self.description(self.entry, MODEL);
        proto::Model {
            producer_name: text(PRODUCER, env!("CARGO_PKG_NAME")),
            producer_version: text(PRODUCER_VERSION, env!("CARGO_PKG_VERSION")),
            domain: text(DOMAIN, ""),
            model_version: self.entry.int(VERSION).unwrap_or(0),
            doc_string,
            metadata_props,
            ..proto::Model::default()
        }
    }
}
