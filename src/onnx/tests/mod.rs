//! Tests on models that are built here. Those of `test-files/onnx` go through the programs.

mod functions;
mod importing;
mod malformed;
mod metadata;
mod reports;
mod round_trip;

use prost::Message;

use super::proto::{self, Attribute, ValueInfo};
use super::{ImportOptions, export, import};
use crate::base::Diagnostic;
use crate::ir::{ElemType, Module, Type};

fn ty(elem: ElemType, shape: &[usize]) -> Type {
    Type::new(elem, shape).unwrap()
}

/// The names in a list with commas between them.
fn names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(str::to_owned).collect()
}

fn node(op_type: &str, inputs: &str, outputs: &str, attribute: Vec<Attribute>) -> proto::Node {
    let (op_type, input, output) = (op_type.to_owned(), names(inputs), names(outputs));
    proto::Node { op_type, input, output, attribute, ..proto::Node::default() }
}

/// With no types.
fn graph(inputs: &str, outputs: &str, node: Vec<proto::Node>) -> proto::Graph {
    let values = |list| {
        names(list).into_iter().map(|name| ValueInfo { name, ..ValueInfo::default() }).collect()
    };
    proto::Graph { input: values(inputs), output: values(outputs), node, ..proto::Graph::default() }
}

/// From two floats `x`, a boolean `flag` and a count `n` to `y`.
fn model(nodes: Vec<proto::Node>) -> proto::Model {
    let input = vec![
        ValueInfo::new("x", &ty(ElemType::F32, &[2])),
        ValueInfo::new("flag", &Type::scalar(ElemType::I1)),
        ValueInfo::new("n", &Type::scalar(ElemType::I64)),
    ];
    proto::Model {
        ir_version: 8,
        graph: Some(proto::Graph { input, ..graph("", "y", nodes) }),
        opset_import: vec![proto::Opset { domain: String::new(), version: 18 }],
        ..proto::Model::default()
    }
}

fn main_graph(model: &mut proto::Model) -> &mut proto::Graph {
    model.graph.as_mut().unwrap()
}

fn import_bytes(bytes: Vec<u8>) -> Result<Module, Diagnostic> {
    let options = ImportOptions { file_name: Some("model.onnx"), ..Default::default() };
    import(bytes.into(), &options).map(|imported| imported.module)
}

fn imported(model: &proto::Model) -> Module {
    import_bytes(model.encode_to_vec()).unwrap()
}

#[track_caller]
fn assert_refused(model: &proto::Model, wanted: &str) {
    let error = import_bytes(model.encode_to_vec()).unwrap_err();
    let text = format!("{} {}", error.message, error.help.unwrap_or_default());
    assert!(text.contains(wanted), "{text}");
}

#[track_caller]
fn assert_prints(model: &proto::Model, wanted: &str) {
    let text = imported(model).to_string();
    assert!(text.contains(wanted), "{text}");
}

fn export_bytes(module: &Module) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    export(module)?.write(&mut bytes).unwrap();
    Ok(bytes)
}
