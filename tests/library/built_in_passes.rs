//! Compiles two of graph-opt's own passes outside it, to show that the public API is enough.

#[path = "../../src/passes/pipelining/contiguate_ipucopy.rs"]
mod contiguate_ipucopy;
#[path = "../../src/passes/cleanup/transpose_to_identity.rs"]
mod transpose_to_identity;

use graph_opt::Module;
use graph_opt::passes::{ALL, Pass, Pipeline};

#[test]
fn they_do_the_same_from_outside() {
    let run = |passes: &str, known: &[&'static Pass]| {
        let mut module: Module = include_str!("../../examples/minilm-4ipu.gir").parse().unwrap();
        assert!(Pipeline::parse(passes, known).unwrap().run(&mut module).unwrap().changed);
        module.to_string()
    };
    let passes = "contiguate-ipucopy,transpose-to-identity";
    let outside = [&contiguate_ipucopy::PASS, &transpose_to_identity::PASS];
    assert_eq!(run(passes, &outside), run(passes, ALL));

    let mut module: Module =
        "func @f(%x: tensor<2x3xf32>) { %t = transpose(%x) %y = transpose(%t) return %y }"
            .parse()
            .unwrap();
    Pipeline::parse("transpose-to-identity", &outside).unwrap().run(&mut module).unwrap();
    assert!(module.to_string().contains("%y = identity(%x)"));
}
