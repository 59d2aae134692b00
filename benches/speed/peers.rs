//! graph-opt beside other tools, on the same work.

use crate::Outcome;
use crate::measure::{Bench, GRAPH_OPT, print_header};
use crate::programs::{self, Dialect};

const MILLION: usize = 1_000_000;

fn row(bench: &Bench, work: &str, rounds: usize, ours: &[&str], theirs: &[&str]) -> Outcome {
    let [ours, theirs] = bench.compare(rounds, [&[&[GRAPH_OPT], ours].concat(), theirs])?;
    let (speed, memory) = (theirs.seconds / ours.seconds, ours.mebibytes / theirs.mebibytes);
    println!("| {work} | {ours} | {theirs} | {speed:.1}x | {memory:.2} |");
    Ok(())
}

pub fn against_mlir_opt(bench: &Bench) -> Outcome {
    let program = std::env::var("MLIR_OPT").unwrap_or_else(|_| "mlir-opt-22".to_owned());
    let mlir_opt = |arguments: &[&'static str]| {
        [&[program.as_str(), "--mlir-disable-threading"], arguments].concat()
    };
    for (extension, dialect) in [("gir", Dialect::Graph), ("mlir", Dialect::Mlir)] {
        bench.write(&format!("mixed.{extension}"), |out| programs::mixed(out, dialect, MILLION))?;
        bench.write(&format!("small.{extension}"), |out| programs::mixed(out, dialect, 7))?;
        bench.write(&format!("transposes.{extension}"), |out| {
            programs::transposes(out, dialect, MILLION)
        })?;
    }
    bench.run(&[GRAPH_OPT, "mixed.gir", "--emit=generic", "-o", "generic.mlir"])?;

    print_header(&["Work", "graph-opt", "mlir-opt", "Speed", "Memory"]);
    row(bench, "Parse, verify and print", 5, &["mixed.gir"], &mlir_opt(&["mixed.mlir"]))?;
    let unregistered = mlir_opt(&["--allow-unregistered-dialect", "generic.mlir"]);
    row(
        bench,
        "The same generic-form file",
        5,
        &["generic.mlir", "--emit=generic"],
        &unregistered,
    )?;
    let canonicalize = mlir_opt(&["--canonicalize", "transposes.mlir"]);
    row(bench, "Cancel transposes", 5, &["transposes.gir", "-p", "canonicalize"], &canonicalize)?;
    row(bench, "A ten-line file", 101, &["small.gir"], &mlir_opt(&["small.mlir"]))
}

pub fn against_onnxslim(bench: &Bench) -> Outcome {
    let model = std::env::var("MINILM")
        .map_err(|_| "set MINILM to the path of all-MiniLM-L6-v2's model.onnx")?;
    let passes = "canonicalize,simplify,cse,dce";
    let ours = [
        &model,
        "--dim",
        "batch_size=1",
        "--dim",
        "sequence_length=16",
        "-p",
        passes,
        "-o",
        "ours.onnx",
    ];
    let shapes = ["input_ids:1,16", "attention_mask:1,16", "token_type_ids:1,16"];
    let theirs = [&["onnxslim", &model, "theirs.onnx", "--input-shapes"], &shapes[..]].concat();
    print_header(&["Work", "graph-opt", "onnxslim", "Speed", "Memory"]);
    row(bench, "MiniLM in, cleaned up and out", 5, &ours, &theirs)
}
