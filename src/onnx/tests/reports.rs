//! What import tells the user, and that what it advises works.

use super::*;
use crate::ir::Tensor;
use crate::onnx::{Binding, Imported};

fn import_with(model: &proto::Model, options: &ImportOptions<'_>) -> Result<Imported, Diagnostic> {
    import(model.encode_to_vec().into(), options)
}

fn refusal(model: &proto::Model) -> Diagnostic {
    import_with(model, &ImportOptions::default()).unwrap_err()
}

/// Imports with just the flags that the error's help names, for a value of each.
fn follow_advice(model: &proto::Model, flag: &str) -> Imported {
    let help = refusal(model).help.unwrap();
    let words: Vec<&str> = help.split([' ', '`']).collect();
    let advised = words.windows(2).filter(|pair| pair[0] == flag);
    let names: Vec<&str> = advised.map(|pair| pair[1].split_once('=').unwrap().0).collect();
    assert!(!names.is_empty(), "{help}");
    let names = |wanted| names.iter().copied().filter(move |_| flag == wanted);
    let dims: Vec<_> = names("--dim").map(|name| (name.to_owned(), 2)).collect();
    let types: Vec<_> =
        names("--type").map(|name| (name.to_owned(), ty(ElemType::F32, &[2]))).collect();
    let twos = |ty: &Type| {
        let element = if ty.elem() == ElemType::I1 { 1 } else { 2 };
        Ok(Tensor::from_bits(ty.clone(), std::iter::repeat(element)))
    };
    let bindings: Vec<_> =
        names("--bind").map(|name| Binding { name, value: Box::new(twos) }).collect();
    let options =
        ImportOptions { dims: &dims, types: &types, bindings: &bindings, ..Default::default() };
    import_with(model, &options).unwrap()
}

fn plain(op_type: &str, inputs: &str, outputs: &str) -> proto::Node {
    node(op_type, inputs, outputs, vec![])
}

/// `then` and `otherwise` make `t` and `e`.
fn branching(condition: &str, then: proto::Node, otherwise: proto::Node) -> proto::Node {
    let graphs = vec![
        Attribute::graph("then_branch", graph("", "t", vec![then])),
        Attribute::graph("else_branch", graph("", "e", vec![otherwise])),
    ];
    node("If", condition, "y", graphs)
}

#[test]
fn one_error_counts_every_op_that_blocks_a_model() {
    let model = model(vec![
        plain("Foo", "x", "a"),
        plain("Relu", "a", "b"),
        plain("Foo", "b", "c"),
        plain("Bar", "x", "d"),
        branching("flag", plain("Foo", "c", "t"), plain("Baz", "d", "e")),
    ]);
    let error = refusal(&model);
    assert_eq!(error.message, "cannot import 5 nodes: Foo (3), Bar (1), Baz (1)");
    let notes: Vec<&str> = error.notes.iter().map(|note| note.message.as_str()).collect();
    assert!(notes[2].starts_with("cannot import the Baz node that makes `e`: we have no such op"));
    assert_eq!(notes[3..], ["inside the If node that makes `y`", "left unchecked: 1 later node"]);

    let warning = follow_advice(&model, "--type").warning.unwrap();
    assert_eq!(warning.message, "5 nodes stay opaque: Foo (3), Bar (1), Baz (1)");
}

#[test]
fn a_model_with_no_opaque_op_gets_no_warning() {
    let model = model(vec![plain("Relu", "x", "y")]);
    assert_eq!(import_with(&model, &ImportOptions::default()).unwrap().warning, None);
}

#[test]
fn binding_a_condition_drops_the_branch_that_blocks() {
    let test = plain("Equal", "n,n", "same");
    let longer = node("Concat", "x,x", "e", vec![Attribute::int("axis", 0)]);
    for otherwise in [plain("Foo", "x", "e"), longer] {
        let model =
            model(vec![test.clone(), branching("same", plain("Relu", "x", "t"), otherwise)]);
        let text = follow_advice(&model, "--bind").module.to_string();
        assert!(
            text.contains("relu(%x)") && !text.contains("%n") && !text.contains("if"),
            "{text}"
        );
    }
    let hopeless = branching("same", plain("Foo", "x", "t"), plain("Foo", "x", "e"));
    assert!(!refusal(&model(vec![test, hopeless])).help.unwrap().contains("--bind"));
}

#[test]
fn binding_gives_a_shape_or_a_number_of_rows() {
    let mut expanding = model(vec![plain("Expand", "x,n", "y")]);
    main_graph(&mut expanding).input[2] = ValueInfo::new("n", &ty(ElemType::I64, &[2]));
    let Imported { module, warning } = follow_advice(&expanding, "--bind");
    assert!(warning.is_none() && module.to_string().contains("-> (tensor<2x2xf32>"));

    let body = vec![Attribute::graph("body", graph("i,go,a", "go,a,a", vec![]))];
    let scanning = model(vec![node("Loop", "n,flag,x", "last,y", body)]);
    assert!(follow_advice(&scanning, "--bind").module.to_string().contains("loop %i to 2"));
}

#[test]
fn sizes_and_types_that_the_file_lacks_can_be_given() {
    let mut record = ValueInfo::new("y", &ty(ElemType::F32, &[1]));
    let tensor_type = record.ty.as_mut().unwrap().tensor_type.as_mut().unwrap();
    tensor_type.shape.as_mut().unwrap().dim[0].dim_value = None;
    let mut sized = model(vec![plain("Foo", "x", "y")]);
    main_graph(&mut sized).value_info.push(record);
    assert!(follow_advice(&sized, "--dim").module.to_string().contains("-> (tensor<2xf32>"));

    let mut shapeless = model(vec![plain("Relu", "x", "y")]);
    let input = &mut main_graph(&mut shapeless).input[0];
    input.ty.as_mut().unwrap().tensor_type.as_mut().unwrap().shape = None;
    assert!(follow_advice(&shapeless, "--type").module.to_string().contains("%x: tensor<2xf32>"));
}

#[test]
fn the_example_for_unbound_sizes_is_one_that_imports() {
    let window = vec![Attribute::ints("kernel_shape", [5])];
    let mut model = model(vec![node("MaxPool", "x", "y", window)]);
    let mut input = ValueInfo::new("x", &ty(ElemType::F32, &[1, 1, 1]));
    let shape = input.ty.as_mut().unwrap().tensor_type.as_mut().unwrap().shape.as_mut().unwrap();
    (shape.dim[0].dim_value, shape.dim[2].dim_value) = (None, None);
    main_graph(&mut model).input[0] = input;
    assert_refused(&model, "`--dim x:0=1 --dim x:2=32`");
}
