//! Names and descriptions, through the text and through passes.

use rustc_hash::FxHashSet;

use super::*;
use crate::ir::Tensor;
use crate::passes::{ALL, Pipeline};

fn description(what: &str) -> (Vec<u8>, Vec<proto::Property>) {
    let long = format!("a long story of \"{what}\"\n").repeat(5);
    (vec![0xff, what.as_bytes()[0]], vec![proto::Property { key: what.into(), value: long.into() }])
}

fn named(name: &str, node: proto::Node) -> proto::Node {
    let (doc_string, metadata_props) = description(name);
    proto::Node { name: name.to_owned(), doc_string, metadata_props, ..node }
}

fn described(name: &str, elem: ElemType, shape: &[usize]) -> ValueInfo {
    let (doc_string, metadata_props) = description(name);
    ValueInfo { doc_string, metadata_props, ..ValueInfo::new(name, &ty(elem, shape)) }
}

fn through_text(module: &Module) -> proto::Model {
    let module: Module = module.to_string().parse().unwrap();
    proto::Model::decode(&*export_bytes(&module).unwrap()).unwrap()
}

#[test]
fn a_model_that_needs_no_translation_comes_back_equal() {
    let vector = |name| described(name, ElemType::F32, &[2]);
    let branch = |name: &str, output, op_type| {
        let (doc_string, metadata_props) = description(name);
        let node = vec![named(op_type, node(op_type, "sum:0", output, vec![]))];
        let (output, name) = (vec![vector(output)], name.to_owned());
        proto::Graph { name, node, output, doc_string, metadata_props, ..proto::Graph::default() }
    };
    let branches = vec![
        Attribute::graph("then_branch", branch("yes", "a/1", "Neg")),
        Attribute::graph("else_branch", branch("no", "a.1", "Abs")),
    ];
    let mut model = model(vec![
        named("the sum", node("Add", "x,onnx::w", "sum:0", vec![])),
        node("Exp", "sum:0", "unnamed", vec![]),
        named("choice", node("If", "flag", "y", branches)),
    ]);
    (model.doc_string, model.metadata_props) = description("model");
    (model.domain, model.producer_name, model.model_version) = ("org".into(), "maker".into(), 3);
    model.opset_import.push(proto::Opset { domain: "unused".into(), version: 2 });
    let graph = main_graph(&mut model);
    (graph.doc_string, graph.metadata_props) = description("graph");
    (graph.name, graph.input[0]) = ("the net".into(), vector("x"));
    graph.input[0].dimensions_mut()[0].denotation = "DATA_BATCH".into();
    (graph.output, graph.value_info) = (vec![vector("y")], vec![vector("sum:0")]);
    let (doc_string, metadata_props) = description("weight");
    let weight = proto::Tensor::holding("onnx::w", &Tensor::scalar(ElemType::F32, 2));
    graph.initializer.push(proto::Tensor { doc_string, metadata_props, ..weight });

    let module = imported(&model);
    assert!(module.to_string().lines().skip(1).all(|line| !line.contains("a long story")));
    assert_eq!(through_text(&module), model);
}

#[test]
fn cloned_ops_get_node_names_of_their_own() {
    let mut module: Module = "func @main(%x: tensor<f32>) {
        %y = loop %i to 3 carry(%a = %x) {
          %b = exp(%a) {onnx.node = \"step\", onnx.value = \"state\"}
          yield %b
        }
        return %y
    }"
    .parse()
    .unwrap();
    Pipeline::parse("unroll-loops", ALL).unwrap().run(&mut module).unwrap();
    let nodes = through_text(&module).graph.unwrap().node;
    let steps = nodes.iter().filter(|node| node.op_type == "Exp");
    assert_eq!(steps.map(|node| &*node.name).collect::<Vec<_>>(), ["step", "step_1", "step_2"]);
    assert_eq!(nodes.iter().map(|node| &node.output).collect::<FxHashSet<_>>().len(), nodes.len());
}
