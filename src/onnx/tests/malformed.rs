//! No rule panics on a node with odd attributes or operands, and each error names its node.

use fastrand::Rng;

use super::*;
use crate::ir::Tensor;
use crate::onnx::tensors::vector;
use crate::random::seeds;

/// Valid nodes to start from, each as an `opaque` op.
const PROGRAMS: &[&str] = &[
    include_str!("../../../test-files/onnx/nodes-activations.gir"),
    include_str!("../../../test-files/onnx/nodes-layout.gir"),
    include_str!("../../../test-files/onnx/nodes-sequences.gir"),
    include_str!("../../../test-files/onnx/nodes-signals.gir"),
    include_str!("../../../test-files/onnx/nodes-statistics.gir"),
    include_str!("../../../test-files/onnx/newest-nodes.gir"),
    include_str!("../../../test-files/onnx/export-ordering.gir"),
    include_str!("../../../test-files/onnx/export-quantizing.gir"),
    include_str!("../../../test-files/onnx/export-resampling.gir"),
    include_str!("../../../test-files/onnx/export-scattering.gir"),
];

const INTEGERS: &[i64] = &[-3, -1, 0, 0, 1, 2, 3, 7, 1 << 40, i64::MAX, i64::MIN];
const SIZES: &[usize] = &[0, 1, 1, 2, 2, 3, 4, 1 << 30];

/// Each node of the programs, as a model of its own. Its operands are the initializers.
fn samples() -> Vec<proto::Model> {
    let mut samples = Vec::new();
    for text in PROGRAMS {
        let bytes = export_bytes(&text.parse().unwrap()).unwrap();
        let mut whole = proto::Model::decode(&*bytes).unwrap();
        let all = whole.graph.take().unwrap();
        for node in &all.node {
            let find =
                |name: &String| all.initializer.iter().find(|tensor| tensor.name == *name).cloned();
            let mut inputs = node.input.iter().filter(|name| !name.is_empty()).collect::<Vec<_>>();
            inputs.sort_unstable();
            inputs.dedup();
            if let Some(initializer) = inputs.into_iter().map(find).collect() {
                let output = node.output.iter().find(|name| !name.is_empty()).unwrap();
                let graph = proto::Graph { initializer, ..graph("", output, vec![node.clone()]) };
                samples.push(proto::Model { graph: Some(graph), ..whole.clone() });
            }
        }
    }
    samples
}

fn damage(model: &mut proto::Model, random: &mut Rng) {
    let integer = |random: &mut Rng| *random.choice(INTEGERS).unwrap();
    if random.u32(..8) == 0 {
        model.opset_import[0].version = random.i64(1..=29);
    }
    let graph = main_graph(model);
    let node = &mut graph.node[0];
    let attribute = random.choice(0..node.attribute.len());
    match (random.u32(..8), attribute, random.choice(0..graph.initializer.len())) {
        (0, ..) => drop(node.input.pop()),
        (1, Some(at), _) => drop(node.attribute.remove(at)),
        (2 | 3, Some(at), _) => {
            let Attribute { i, f, ints, .. } = &mut node.attribute[at];
            (*i, *f) = (Some(integer(random)), Some(integer(random) as f32));
            ints.iter_mut().for_each(|entry| *entry = integer(random));
        }
        (4, _, Some(at)) => {
            let tensor = &mut graph.initializer[at];
            let entries = (0..tensor.ty().unwrap().element_count()).map(|_| integer(random));
            let entries = vector(&entries.collect::<Vec<_>>());
            let mut contents = Tensor::zeros(tensor.ty().unwrap());
            contents.fill(entries.numbers::<i128>());
            *tensor = proto::Tensor::holding(&tensor.name, &contents);
        }
        (_, _, Some(at)) => {
            // It becomes an input, of a type near its own.
            let tensor = graph.initializer.remove(at);
            let (old, size) = (tensor.ty().unwrap(), *random.choice(SIZES).unwrap());
            let (mut elem, mut shape) = (old.elem(), old.shape().to_vec());
            match (random.u32(..6), random.choice(0..shape.len())) {
                (0, _) => elem = random.choice(ElemType::ALL).unwrap(),
                (1, Some(axis)) => drop(shape.remove(axis)),
                (2..5, Some(axis)) => shape[axis] = size,
                _ => shape.insert(0, size),
            }
            graph.input.push(ValueInfo::new(&tensor.name, &ty(elem, &shape)));
        }
        _ => {}
    }
}

#[test]
fn a_damaged_node_imports_or_is_named_in_an_error() {
    let (samples, mut refused) = (samples(), 0);
    for seed in seeds(5000) {
        let mut random = Rng::with_seed(seed);
        let mut model = random.choice(&samples).unwrap().clone();
        (0..random.u32(1..4)).for_each(|_| damage(&mut model, &mut random));
        let op_type = main_graph(&mut model).node[0].op_type.clone();
        let outcome = std::panic::catch_unwind(|| import_bytes(model.encode_to_vec()).err());
        if let Some(error) = outcome.unwrap_or_else(|_| panic!("seed {seed}: {op_type} panicked")) {
            assert!(error.message.contains(&format!("the {op_type} node")), "seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}
