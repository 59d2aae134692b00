//! Unusual models, and wrong ones.

use super::*;
use crate::ir::Tensor;
use crate::onnx::tensors::{data_type, vector};
use crate::random::seeds;

const SAMPLES: [&[u8]; 6] = [
    include_bytes!("../../../test-files/onnx/Inputs/loops.onnx"),
    include_bytes!("../../../test-files/onnx/Inputs/opaque.onnx"),
    include_bytes!("../../../test-files/onnx/Inputs/opset9.onnx"),
    include_bytes!("../../../test-files/onnx/Inputs/scan.onnx"),
    include_bytes!("../../../test-files/onnx/Inputs/functions.onnx"),
    include_bytes!("../../../test-files/onnx/Inputs/defaults.onnx"),
];

/// Its body has the inputs `i`, `go` and `a`.
fn looping(inputs: &str, outputs: &str, yields: &str, body: Vec<proto::Node>) -> proto::Node {
    node("Loop", inputs, outputs, vec![Attribute::graph("body", graph("i,go,a", yields, body))])
}

fn constant(name: &str, value: Tensor) -> proto::Node {
    node("Constant", "", name, vec![Attribute::tensor("value", proto::Tensor::holding("", &value))])
}

#[test]
fn every_truncation_is_an_error() {
    for sample in [SAMPLES[0], SAMPLES[1]] {
        for length in 0..sample.len() {
            assert!(import_bytes(sample[..length].to_vec()).is_err(), "{length} bytes");
        }
    }
}

#[test]
fn damage_gives_an_error_or_a_module_that_can_be_printed_and_exported() {
    let mut survivors = 0;
    for seed in seeds(2000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = SAMPLES[random.usize(..SAMPLES.len())].to_vec();
        for _ in 0..random.usize(1..=2) {
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { random.u8(..8) };
        }
        if let Ok(module) = import_bytes(bytes) {
            survivors += 1;
            let text = module.to_string();
            assert!(text.parse::<Module>().is_ok(), "seed {seed}\n{text}");
            let _ = export_bytes(&module);
        }
    }
    assert!(survivors > 0);
}

#[test]
fn names_must_be_defined_once_and_before_their_use() {
    let relu = |input, output| node("Relu", input, output, vec![]);
    assert_refused(&model(vec![relu("z", "y"), relu("y", "z")]), "the graph has a cycle");
    assert_refused(&model(vec![relu("y", "y")]), "the graph has a cycle");
    assert_refused(&model(vec![relu("z", "y")]), "nothing defines its input `z`");
    assert_refused(&model(vec![relu("x", "z")]), "nothing defines the output `y`");
    assert_refused(&model(vec![relu("x", "y"), relu("x", "y")]), "`y` is defined twice");
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth| {
        let wrap = |inner, _| {
            let branches = [
                ("then_branch", graph("", "y", vec![inner])),
                ("else_branch", graph("", "x", vec![])),
            ];
            node(
                "If",
                "flag",
                "y",
                branches.map(|(name, graph)| Attribute::graph(name, graph)).into(),
            )
        };
        model(vec![(0..depth).fold(node("Relu", "x", "y", vec![]), wrap)])
    };
    assert!(import_bytes(export_bytes(&imported(&nested(30))).unwrap()).is_ok());
    assert_refused(&nested(60), "nests too deeply");
}

#[test]
fn external_data_stays_in_the_folder() {
    for (location, wanted) in [
        ("../secret", "outside the model's folder"),
        ("weights/../../secret", "outside the model's folder"),
        ("/secret", "outside the model's folder"),
        ("weights", "the model is in no folder"),
    ] {
        let mut model = model(vec![]);
        main_graph(&mut model).initializer.push(proto::Tensor {
            data_location: proto::Tensor::EXTERNAL,
            external_data: vec![proto::Entry { key: "location".into(), value: location.into() }],
            ..proto::Tensor::header("y", &ty(ElemType::F32, &[1000]))
        });
        assert_refused(&model, wanted);
    }
}

#[test]
fn a_tensor_must_hold_what_its_type_says() {
    let with = |tensor| {
        let mut model = model(vec![]);
        main_graph(&mut model).initializer.push(tensor);
        model
    };
    let header = |elem, shape| proto::Tensor::header("y", &ty(elem, shape));
    assert_refused(&with(header(ElemType::F32, &[1 << 50])), "holds 0 elements");
    let short =
        proto::Tensor { raw_data: Some(vec![0; 7].into()), ..header(ElemType::F32, &[100]) };
    assert_refused(&with(short), "holds 7 bytes");
    let halves = proto::Tensor { int32_data: vec![0x3c00, 0xc000], ..header(ElemType::F16, &[2]) };
    assert_prints(&with(halves), "dense<[1.0, -2.0]> : tensor<2xf16>");
    let bytes = proto::Tensor { int32_data: vec![-1, 2], ..header(ElemType::I8, &[2]) };
    assert_prints(&with(bytes), "dense<[-1, 2]> : tensor<2xi8>");
}

#[test]
fn a_count_has_any_of_four_types() {
    for elem in [ElemType::I32, ElemType::U32, ElemType::I64, ElemType::U64] {
        let cast = node("Cast", "n", "count", vec![Attribute::int("to", data_type(elem).into())]);
        assert_prints(
            &model(vec![cast, looping("count,,x", "y", "go,a", vec![])]),
            "to %count carry",
        );
        let known = constant("count", Tensor::scalar(elem, 3));
        assert_prints(&model(vec![known, looping("count,,x", "y", "go,a", vec![])]), "to 3 carry");
    }
}

#[test]
fn a_body_may_yield_a_name_from_any_enclosing_graph() {
    let inner = looping("n,,a", "b", "go,x", vec![]);
    assert_prints(&model(vec![looping("n,,x", "y", "go,b", vec![inner])]), "      yield %x\n");
}

#[test]
fn loops_with_no_static_meaning_are_refused() {
    let three = || constant("three", Tensor::scalar(ElemType::I64, 3));
    for (inputs, yields) in [("n,,x", "go,a,a"), ("three,flag,x", "go,a,a")] {
        let scan = looping(inputs, "last,y", yields, vec![]);
        assert_refused(&model(vec![three(), scan]), "depends on data");
    }
    let grow = node("Concat", "a,a", "b", vec![Attribute::int("axis", 0)]);
    assert_refused(&model(vec![looping("n,,x", "y", "go,b", vec![grow])]), "`a` changes from");
    assert_refused(&model(vec![looping(",,x", "y", "go,a", vec![])]), "never ends");
}

#[test]
fn an_opaque_op_needs_types_and_holds_no_graph() {
    assert_refused(&model(vec![node("Unique", "x", "y", vec![])]), "`--type y=TYPE`");
    let holder = node("Mystery", "x", "y", vec![Attribute::graph("body", graph("", "x", vec![]))]);
    assert_refused(&model(vec![holder]), "`body` holds a graph");
}

#[test]
fn an_unknown_size_of_an_opaque_result_is_not_guessed() {
    let mut model = model(vec![node("Unique", "x", "y", vec![])]);
    let mut declared = ValueInfo::new("y", &ty(ElemType::I64, &[1, 1]));
    let tensor_type = declared.ty.as_mut().unwrap().tensor_type.as_mut().unwrap();
    tensor_type.shape.as_mut().unwrap().dim[1].dim_value = None;
    main_graph(&mut model).value_info.push(declared);
    assert_refused(&model, "unbound `--dim y:1=SIZE`");
}

#[test]
fn shape_arithmetic_folds() {
    let folded = |op_type| {
        let sizes = [node("Shape", "x", "size", vec![]), constant("a", vector(&[7, -7]))];
        let product = [node("Mul", "size,a", "b", vec![]), node(op_type, "b", "y", vec![])];
        model([sizes, product].concat())
    };
    assert_prints(&folded("ReduceMin"), "%y = constant dense<-14>");
    assert_prints(&folded("ReduceProd"), "%y = constant dense<-196>");
    assert_prints(&folded("NonZero"), "%y = constant dense<[[0, 1]]>");
}

#[test]
fn batch_normalization_of_opset_7_is_read_unless_it_is_per_element() {
    let with = |spatial| {
        let shape = constant("shape", vector(&[1, 2]));
        let spatial = vec![Attribute::int("spatial", spatial)];
        let norm = node("BatchNormalization", "row,x,x,x,x", "y", spatial);
        let mut model = model(vec![shape, node("Reshape", "x,shape", "row", vec![]), norm]);
        model.opset_import[0].version = 7;
        model
    };
    assert_prints(&with(1), "%y = batch_norm(%row, %x, %x, %x, %x)");
    assert_prints(&with(0), r#"{op = "BatchNormalization""#);
}

#[test]
fn an_opaque_op_exports_unchanged_by_way_of_the_text() {
    let names = [
        "op",
        "ipu",
        "stage",
        "view",
        "inplace",
        "side_effect",
        "outline_tag",
        "to",
        "true",
        "inf",
        "dense",
        "f32",
        "a.b",
        "onnx.opset",
        "a b",
        "",
    ];
    let mut attributes: Vec<Attribute> = names.iter().map(|name| Attribute::int(name, 7)).collect();
    attributes.extend([
        Attribute::float("tiny", f32::MIN_POSITIVE),
        Attribute::float("endless", f32::NEG_INFINITY),
        Attribute::ints("no_ints", []),
        Attribute::new("no_floats", Attribute::FLOATS),
        Attribute { floats: vec![1.0, 0.1], ..Attribute::new("floats", Attribute::FLOATS) },
        Attribute { s: Some(vec![0xff, b'"', 0]), ..Attribute::new("bytes", Attribute::STRING) },
        Attribute { strings: vec![vec![]], ..Attribute::new("strings", Attribute::STRINGS) },
        Attribute::tensor("tensor", proto::Tensor::holding("", &Tensor::scalar(ElemType::F16, 2))),
    ]);
    attributes.sort_by_key(|attribute| attribute.name.clone());
    let original =
        proto::Node { name: "y".into(), ..node("RandomThing", ",x", "y,,z", attributes) };
    let mut model = model(vec![original.clone()]);
    let declared = ["y", "z"].map(|name| ValueInfo::new(name, &Type::scalar(ElemType::F32)));
    main_graph(&mut model).value_info.extend(declared);
    assert_prints(&model, "op = \"RandomThing\", side_effect");

    let module: Module = imported(&model).to_string().parse().unwrap();
    let mut exported = proto::Model::decode(&*export_bytes(&module).unwrap()).unwrap();
    let nodes = &mut main_graph(&mut exported).node;
    nodes[0].attribute.sort_by_key(|attribute| attribute.name.clone());
    assert_eq!(*nodes, [original]);
}

#[test]
fn a_pool_whose_size_runtimes_disagree_on_stays_opaque() {
    let pooled = |size| {
        let attributes = vec![
            Attribute::ints("kernel_shape", [2]),
            Attribute::ints("strides", [2]),
            Attribute::int("ceil_mode", 1),
            Attribute {
                s: Some(b"VALID".to_vec()),
                ..Attribute::new("auto_pad", Attribute::STRING)
            },
        ];
        let mut model = model(vec![node("MaxPool", "x", "y", attributes)]);
        main_graph(&mut model).input[0] = ValueInfo::new("x", &ty(ElemType::F32, &[1, 1, size]));
        model
    };
    assert_prints(&pooled(4), "max_pool(%x) {window = [2], strides = [2]} : tensor<1x1x2xf32>");
    assert_prints(&pooled(5), "%y = opaque(%x) {op = \"MaxPool\"");
}
