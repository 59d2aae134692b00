//! How an `opaque` op holds a node that we have no op for, in both directions.
//!
//! An attribute keeps its name and becomes one of our values where it can. If its name means
//! something to us, it gets the prefix `onnx.attr.`. If its name or its value has no spelling in
//! our text, its encoded message goes into the list `onnx.encoded`.

use prost::Message;

use super::proto::{self, Attribute};
use super::tensors::{data_type, shortest_f64};
use super::{IPU_ATTRIBUTE, STAGE_ATTRIBUTE, canonical_domain};
use crate::ir::{Attr, Attrs, Dense, OpKind, Tensor};

pub(super) const DOMAIN: &str = "onnx.domain";
pub(super) const OPSET: &str = "onnx.opset";
const ABSENT_INPUTS: &str = "onnx.absent_inputs";
const ABSENT_OUTPUTS: &str = "onnx.absent_outputs";
const ENCODED: &str = "onnx.encoded";
const ESCAPE: &str = "onnx.attr.";

/// Marks a side effect that the node's type does not imply. ONNX ignores names that start so.
const SIDE_EFFECT_ATTRIBUTE: &str = "__side_effect";

/// The most that an attribute may grow to when its one stored element is repeated.
const MAX_TENSOR_BYTES: usize = 1 << 30;

fn is_ours(name: &str) -> bool {
    ["ipu", "stage", "view", "inplace"].contains(&name)
        || OpKind::Opaque.def().declared_attrs().any(|attr| attr.name == name)
}

/// Whether it draws random numbers, or else can have no purpose but a side effect.
fn implies_side_effect(node: &proto::Node) -> bool {
    let is_random = node.op_type.starts_with("Random")
        || ["Bernoulli", "Multinomial", "Dropout"].contains(&node.op_type.as_str());
    is_random && canonical_domain(&node.domain).is_empty()
        || node.output.iter().all(String::is_empty)
}

/// The attributes of the op that stands for `node`. `read` gives the elements of a tensor.
pub(super) fn attrs_of(
    node: &proto::Node,
    opset: i64,
    read: impl Fn(&proto::Tensor) -> Result<Tensor, String>,
) -> Result<Attrs, String> {
    let mut attrs = vec![("op".to_owned(), Attr::string(&node.op_type))];
    let mut add = |name: &str, value| attrs.push((name.to_owned(), value));
    add(OPSET, Attr::Int(opset));
    if !canonical_domain(&node.domain).is_empty() {
        add(DOMAIN, Attr::string(&node.domain));
    }
    for (name, list) in [(ABSENT_INPUTS, &node.input), (ABSENT_OUTPUTS, &node.output)] {
        let absent: Vec<usize> = (0..list.len()).filter(|&at| list[at].is_empty()).collect();
        if !absent.is_empty() {
            add(name, Attr::sizes(&absent));
        }
    }
    if implies_side_effect(node) {
        add("side_effect", Attr::Flag);
    }
    let mut encoded = Vec::new();
    for attribute in &node.attribute {
        let name = attribute.name.as_str();
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match value_of(attribute, &read)?.filter(|_| is_word) {
            _ if [IPU_ATTRIBUTE, STAGE_ATTRIBUTE].contains(&name) => {}
            _ if name == SIDE_EFFECT_ATTRIBUTE => add("side_effect", Attr::Flag),
            Some(value) if is_ours(name) => add(&format!("{ESCAPE}{name}"), value),
            Some(value) => add(name, value),
            None if stands_alone(attribute) => {
                encoded.push(Attr::Str(attribute.encode_to_vec().into()));
            }
            None => return Err(format!("its attribute `{name}` holds a graph or names a file")),
        }
    }
    if !encoded.is_empty() {
        add(ENCODED, Attr::List(encoded.into()));
    }
    Ok(attrs.into_iter().collect())
}

/// A graph may use values by name, which passes would rename or erase. A file would be left behind.
fn stands_alone(attribute: &Attribute) -> bool {
    let mut tensors = attribute.t.as_deref().into_iter().chain(&attribute.tensors);
    attribute.g.is_none()
        && attribute.graphs.is_empty()
        && tensors.all(|tensor| tensor.data_location != proto::Tensor::EXTERNAL)
}

/// Gives `None` for a value that would not read back as it is, such as an empty list of floats.
fn value_of(
    attribute: &Attribute,
    read: impl Fn(&proto::Tensor) -> Result<Tensor, String>,
) -> Result<Option<Attr>, String> {
    let float = |&value: &f32| Attr::Float(shortest_f64(value));
    let string = |bytes: &[u8]| Attr::Str(bytes.into());
    let list = |entries: Vec<Attr>| (!entries.is_empty()).then(|| Attr::List(entries.into()));
    Ok(match (attribute.kind, &attribute.t) {
        (Attribute::INT, _) => Some(Attr::Int(attribute.i())),
        (Attribute::FLOAT, _) => Some(float(&attribute.f())),
        (Attribute::STRING, _) => Some(string(attribute.s())),
        (Attribute::INTS, _) => Some(Attr::ints(attribute.ints.iter().copied())),
        (Attribute::FLOATS, _) => list(attribute.floats.iter().map(float).collect()),
        (Attribute::STRINGS, _) => list(attribute.strings.iter().map(|s| string(s)).collect()),
        (Attribute::TENSOR, Some(tensor)) if tensor.ty().is_ok() => {
            Some(Attr::Dense(Dense::new(read(tensor)?)))
        }
        _ => None,
    })
}

/// The node that an op stands for, given the names of its operands and results.
pub(super) fn node_of(
    attrs: &Attrs,
    operands: Vec<String>,
    results: Vec<String>,
) -> Result<proto::Node, String> {
    let mut node = proto::Node {
        op_type: attrs.text("op").ok_or("its name is not UTF-8")?.to_owned(),
        domain: attrs.text(DOMAIN).map_or("", canonical_domain).to_owned(),
        input: with_gaps(operands, attrs, ABSENT_INPUTS)?,
        output: with_gaps(results, attrs, ABSENT_OUTPUTS)?,
        ..proto::Node::default()
    };
    for (name, value) in attrs.iter() {
        match name.strip_prefix(ESCAPE) {
            Some(name) => node.attribute.push(attribute_of(name, value)?),
            None if name == ENCODED => node.attribute.extend(decoded(value)?),
            None if is_ours(name) || name.contains('.') => {}
            None => node.attribute.push(attribute_of(name, value)?),
        }
    }
    if attrs.has("side_effect") && !implies_side_effect(&node) {
        node.attribute.push(Attribute::int(SIDE_EFFECT_ATTRIBUTE, 1));
    }
    Ok(node)
}

/// Puts an empty name at each position that the attribute `gaps` lists.
fn with_gaps(names: Vec<String>, attrs: &Attrs, gaps: &str) -> Result<Vec<String>, String> {
    let wrong = || format!("`{gaps}` must list positions in rising order");
    let positions = if attrs.has(gaps) { attrs.ints(gaps).ok_or_else(wrong)? } else { Vec::new() };
    let length = (names.len() + positions.len()) as i64;
    let (mut names, mut positions) = (names.into_iter(), positions.into_iter().peekable());
    let name_at = |at| positions.next_if_eq(&at).map(|_| String::new()).or_else(|| names.next());
    (0..length).map(name_at).collect::<Option<_>>().ok_or_else(wrong)
}

fn decoded(list: &Attr) -> Result<Vec<Attribute>, String> {
    let decode = |entry: &Attr| match entry {
        Attr::Str(bytes) => Attribute::decode(&**bytes).ok().filter(stands_alone),
        _ => None,
    };
    let attributes = list.as_list().and_then(|entries| entries.iter().map(decode).collect());
    attributes.ok_or_else(|| format!("`{ENCODED}` must be a list of encoded attributes"))
}

fn attribute_of(name: &str, value: &Attr) -> Result<Attribute, String> {
    fn all<T>(value: &Attr, convert: impl Fn(&Attr) -> Option<T>) -> Option<Vec<T>> {
        value.as_list()?.iter().map(convert).collect()
    }
    let int = |value: &Attr| match *value {
        Attr::Flag => Some(1),
        Attr::Bool(truth) => Some(truth.into()),
        Attr::Elem(elem) => Some(data_type(elem).into()),
        _ => value.as_int(),
    };
    let float = |value: &Attr| match *value {
        Attr::Float(float) => Some(float as f32),
        _ => value.as_int().map(|whole| whole as f32),
    };
    let string = |value: &Attr| if let Attr::Str(s) = value { Some(s.to_vec()) } else { None };
    let tensor = |value: &Attr| match value {
        Attr::Dense(dense) if dense.ty().byte_count() <= MAX_TENSOR_BYTES => {
            Some(proto::Tensor::holding("", &dense.to_tensor()))
        }
        _ => None,
    };
    let of_kind = |kind| Attribute::new(name, kind);
    int(value)
        .map(|value| Attribute::int(name, value))
        .or_else(|| Some(Attribute::float(name, float(value)?)))
        .or_else(|| Some(Attribute { s: Some(string(value)?), ..of_kind(Attribute::STRING) }))
        .or_else(|| Some(Attribute::tensor(name, tensor(value)?)))
        .or_else(|| Some(Attribute::ints(name, all(value, int)?)))
        .or_else(|| Some(Attribute { floats: all(value, float)?, ..of_kind(Attribute::FLOATS) }))
        .or_else(|| Some(Attribute { strings: all(value, string)?, ..of_kind(Attribute::STRINGS) }))
        .or_else(|| Some(Attribute { tensors: all(value, tensor)?, ..of_kind(Attribute::TENSORS) }))
        .ok_or_else(|| format!("ONNX has no attribute that can hold `{name}`"))
}
