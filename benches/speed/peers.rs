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
    let write_inputs = |ops: usize| -> Outcome {
        for (extension, dialect) in [("gir", Dialect::Graph), ("mlir", Dialect::Mlir)] {
            bench.write(&format!("mixed.{extension}"), |out| programs::mixed(out, dialect, ops))?;
            bench.write(&format!("small.{extension}"), |out| programs::mixed(out, dialect, 7))?;
            bench.write(&format!("transposes.{extension}"), |out| {
                programs::transposes(out, dialect, ops)
            })?;
        }
        bench.run(&[GRAPH_OPT, "mixed.gir", "--emit=generic", "-o", "generic.mlir"]).map(drop)
    };
    let works: [(&str, &[&str], &[&'static str]); 3] = [
        ("Parse, verify and print", &["mixed.gir"], &["mixed.mlir"]),
        (
            "The same generic-form file",
            &["generic.mlir", "--emit=generic"],
            &["--allow-unregistered-dialect", "generic.mlir"],
        ),
        (
            "Cancel transposes",
            &["transposes.gir", "-p", "canonicalize"],
            &["--canonicalize", "transposes.mlir"],
        ),
    ];

    write_inputs(MILLION)?;
    print_header(&["Work", "graph-opt", "mlir-opt", "Speed", "Memory"]);
    for (work, ours, theirs) in works {
        row(bench, work, 5, ours, &mlir_opt(theirs))?;
    }
    row(bench, "A ten-line file", 101, &["small.gir"], &mlir_opt(&["small.mlir"]))?;
    cores_and_wc(bench)?;

    const COUNTED_OPS: usize = MILLION / 10;
    write_inputs(COUNTED_OPS)?;
    print_header(&["Instructions for each op", "graph-opt", "mlir-opt", "Fewer"]);
    for (work, ours, theirs) in works {
        let for_each_op = |command: &[&str]| -> Outcome<f64> {
            Ok(bench.instructions(command)? as f64 / COUNTED_OPS as f64)
        };
        let ours = for_each_op(&[&[GRAPH_OPT], ours].concat())?;
        let theirs = for_each_op(&mlir_opt(theirs))?;
        println!("| {work} | {ours:.0} | {theirs:.0} | {:.1}x |", theirs / ours);
    }
    Ok(())
}

/// What the second core buys, and how near that comes to a tool that only splits the text.
fn cores_and_wc(bench: &Bench) -> Outcome {
    let both = [GRAPH_OPT, "mixed.gir"];
    let one = [&["taskset", "--cpu-list", "0"], &both[..]].concat();
    let wc = ["env", "LC_ALL=C", "wc", "-w", "mixed.gir"];
    let [both, one, wc] = bench.compare(11, [&both, &one, &wc])?;
    print_header(&["Every core", "One core", "Time saved", "`wc -w`", "Time of `wc -w`"]);
    let (saved, ratio) = (100.0 * (1.0 - both.seconds / one.seconds), both.seconds / wc.seconds);
    println!("| {both} | {one} | {saved:.0}% | {:.2} s | {ratio:.2}x |", wc.seconds);
    Ok(())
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
