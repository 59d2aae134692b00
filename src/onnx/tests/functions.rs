//! Calls of a model's own functions.

use super::*;
use crate::onnx::IPU_ATTRIBUTE;

fn function(name: &str, inputs: &str, outputs: &str, node: Vec<proto::Node>) -> proto::Function {
    let (name, input, output) = (name.to_owned(), names(inputs), names(outputs));
    proto::Function { name, input, output, node, ..proto::Function::default() }
}

fn calling(call: proto::Node, functions: Vec<proto::Function>) -> proto::Model {
    proto::Model { functions, ..model(vec![call]) }
}

#[test]
fn an_output_may_be_an_input_or_be_left_out() {
    let body = vec![node("Neg", "a", "b", vec![]), node("Abs", "b", "c", vec![])];
    let with = |outputs| {
        calling(node("F", "x", outputs, vec![]), vec![function("F", "a", "a,b,c", body.clone())])
    };
    assert_prints(&with("y"), "%y = identity(%x)");
    assert_prints(&with(",,y"), "%y = abs(%F.b)");
}

#[test]
fn a_call_chooses_its_overload() {
    let overload = |op_type: &str| proto::Function {
        overload: op_type.to_owned(),
        ..function("F", "a", "b", vec![node(op_type, "a", "b", vec![])])
    };
    let call = proto::Node { overload: "Exp".to_owned(), ..node("F", "x", "y", vec![]) };
    assert_prints(&calling(call, ["Neg", "Exp", "Abs"].map(overload).into()), "%y = exp(%x)");
}

#[test]
fn a_node_has_its_own_placement_or_else_that_of_the_call() {
    let on = |ipu| vec![Attribute::int(IPU_ATTRIBUTE, ipu)];
    let body = vec![node("Neg", "a", "b", on(2)), node("Abs", "b", "c", vec![])];
    let model = calling(node("F", "x", "y", on(1)), vec![function("F", "a", "c", body)]);
    assert_prints(&model, "neg(%x) {ipu = 2}");
    assert_prints(&model, "abs(%F.b) {ipu = 1}");
}

#[test]
fn a_function_may_declare_the_types_and_the_domain_of_its_opaque_ops() {
    let custom = proto::Node { domain: "custom".to_owned(), ..node("Op", "a", "b", vec![]) };
    let function = proto::Function {
        opset_import: vec![proto::Opset { domain: "custom".to_owned(), version: 3 }],
        value_info: vec![ValueInfo::new("b", &ty(ElemType::I8, &[7]))],
        ..function("F", "a", "c", vec![custom, node("Neg", "b", "c", vec![])])
    };
    let model = calling(node("F", "x", "y", vec![]), vec![function]);
    assert_prints(&model, "onnx.opset = 3} : tensor<7xi8>");
}

#[test]
fn wrong_calls_are_refused() {
    let with = |call, inner| calling(call, vec![function("F", "a", "b", vec![inner])]);
    let (call, neg) = (node("F", "x", "y", vec![]), node("Neg", "a", "b", vec![]));
    assert_refused(&with(node("F", "x,x", "y", vec![]), neg.clone()), "has only 1 input");
    assert_refused(&with(node("F", "x", "y,z", vec![]), neg), "has only 1 output");
    assert_refused(&with(call.clone(), node("F", "a", "b", vec![])), "a function calls itself");
    assert_refused(&with(call, node("Neg", "x", "b", vec![])), "nothing defines its input `F/x`");

    let passing = node("F", "x", "y", vec![Attribute::graph("g", graph("", "x", vec![]))]);
    let reference = Attribute { ref_attr_name: "g".into(), ..Attribute::new("body", 0) };
    assert_refused(&with(passing, node("Loop", "a", "b", vec![reference])), "cannot take a graph");
}

#[test]
fn expansion_is_bounded() {
    let doubling = |level: usize| {
        let next = format!("F{}", level + 1);
        let body = vec![node(&next, "a", "b", vec![]), node(&next, "b", "c", vec![])];
        function(&format!("F{level}"), "a", "c", body)
    };
    let weights = proto::Tensor { raw_data: Some(vec![0; 1 << 20].into()), ..Default::default() };
    let leaf = node("Constant", "", "c", vec![Attribute::tensor("value", weights)]);
    let functions = (0..40).map(doubling).chain([function("F40", "a", "c", vec![leaf])]);
    assert_refused(&calling(node("F0", "x", "y", vec![]), functions.collect()), "more than 1 GiB");
}
