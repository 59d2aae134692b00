//! `graph-check --run` beside lit with FileCheck, on the same small tests.

use std::io::{self, Write};
use std::path::Path;

use crate::Outcome;
use crate::measure::{Bench, GRAPH_OPT, print_header};

const TESTS: usize = 300;

/// The RUN lines that the tests take in turn.
const PLAIN: [&str; 3] = [
    "graph-opt %s -p dce | FileCheck %s",
    "graph-opt %s -split-input-file -p 'cse,dce' 2>&1 | FileCheck %s --implicit-check-not=exp",
    "graph-opt %s -p canonicalize,dce | graph-opt - | FileCheck %s",
];
const WITH_SHELL: [&str; 1] = ["graph-opt %s -p dce > %t && FileCheck %s < %t"];

pub fn against_lit(bench: &Bench) -> Outcome {
    let llvm = std::env::var("LLVM_BIN").unwrap_or_else(|_| "/usr/lib/llvm-22/bin".to_owned());
    print_header(&["300 tests", "graph-check", "lit and FileCheck", "Speed"]);
    for (folder, work, commands) in
        [("plain", "Plain pipelines", &PLAIN[..]), ("shell", "With `>` and `&&`", &WITH_SHELL)]
    {
        std::fs::create_dir(bench.path(folder))?;
        bench.write(&format!("{folder}/lit.cfg"), |out| config(out, &llvm))?;
        for (size, command) in (1..=TESTS).zip(commands.iter().cycle()) {
            bench.write(&format!("{folder}/{size}.gir"), |out| test(out, command, size))?;
        }
        let ours = [env!("CARGO_BIN_EXE_graph-check"), "--run", folder];
        let [ours, theirs] = bench.compare(5, [&ours, &[&format!("{llvm}/lit"), folder]])?;
        let (ours, theirs) = (ours.seconds, theirs.seconds);
        println!("| {work} | {ours:.2} s | {theirs:.2} s | {:.1}x |", theirs / ours);
    }
    Ok(())
}

/// lit at its fastest: its own shell, and none of the lints and wrappers of our `lit.cfg`.
fn config(out: &mut dyn Write, llvm: &str) -> io::Result<()> {
    let programs = Path::new(GRAPH_OPT).parent().expect("a program is in a folder");
    writeln!(
        out,
        "import lit.formats
config.name = 'bench'
config.suffixes = ['.gir']
config.test_format = lit.formats.ShTest()
config.environment['PATH'] = ':'.join([{programs:?}, {llvm:?}, config.environment['PATH']])"
    )
}

fn test(out: &mut dyn Write, command: &str, size: usize) -> io::Result<()> {
    writeln!(
        out,
        "// RUN: {command}

// CHECK-LABEL: func @main
// CHECK-NOT:   exp
// CHECK:       [[KEPT:%[a-z]+]] = relu(%x) : tensor<{size}xf32>
// CHECK-NEXT:  return [[KEPT]]
func @main(%x: tensor<{size}xf32>) {{
  %dead = exp(%x)
  %kept = relu(%x)
  return %kept
}}"
    )
}
