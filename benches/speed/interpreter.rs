//! The whole of `graph-run` beside one inference of onnxruntime, and the time of a check.

use std::process::Command;

use crate::Outcome;
use crate::measure::{Bench, GRAPH_OPT, print_header};

const GRAPH_RUN: &str = env!("CARGO_BIN_EXE_graph-run");
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");
const ROUNDS: usize = 7;
const PASSES: &str = "canonicalize,simplify,cse,dce";

pub fn against_onnxruntime(bench: &Bench) -> Outcome {
    let minilm = std::env::var("MINILM")
        .map_err(|_| "set MINILM to the path of all-MiniLM-L6-v2's model.onnx")?;
    bench.run(&["python", &format!("{SCRIPTS}/make_conv_nets.py"), "."])?;
    let models: [(&str, _, &[&str]); 3] = [
        ("MiniLM, 128 tokens", minilm.into(), &["batch_size=1", "sequence_length=128"]),
        ("ResNet-18", bench.path("resnet18.onnx"), &[]),
        ("MobileNetV2", bench.path("mobilenet_v2.onnx"), &[]),
    ];
    print_header(&["Model", "graph-run", "onnxruntime", "Time", "`--verify-equivalence`"]);
    for (name, path, sizes) in models {
        let path = path.to_str().ok_or("a model's path is not UTF-8")?;
        let model: Vec<_> = sizes.iter().flat_map(|size| ["--dim", size]).chain([path]).collect();
        // The load on the machine varies, so each run is paired with one of onnxruntime.
        let mut pairs = Vec::new();
        for _ in 0..ROUNDS {
            let theirs = inference_seconds(path, sizes)?;
            let [ours] = bench.compare(3, [&[&[GRAPH_RUN], &model[..]].concat()])?;
            pairs.push((ours.seconds / theirs, ours, 1000.0 * theirs));
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, ours, theirs) = pairs[ROUNDS / 2];
        let check = [GRAPH_OPT, "-p", PASSES, "--verify-equivalence", "-o", "checked.onnx"];
        let [check] = bench.compare(3, [&[&check, &model[..]].concat()])?;
        println!("| {name} | {ours} | {theirs:.1} ms | {ratio:.1}x | {check} |");
    }
    Ok(())
}

fn inference_seconds(model: &str, sizes: &[&str]) -> Outcome<f64> {
    let script = format!("{SCRIPTS}/time_onnxruntime.py");
    let output = Command::new("python").args([&script, model]).args(sizes).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(str::from_utf8(&output.stdout)?.trim().parse()?)
}
