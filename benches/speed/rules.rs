//! What it costs to test rules, and to apply them.

use std::io::{self, Write};

use crate::Outcome;
use crate::measure::{Bench, GRAPH_OPT, print_header};
use crate::programs::{self, Dialect};

const SIMPLIFY: &str = include_str!("../../src/passes/cleanup/simplify/rules.gir");

pub fn testing_and_applying(bench: &Bench) -> Outcome {
    bench.write("empty.gir", |_| Ok(()))?;
    let mut times = Vec::new();
    for rule in SIMPLIFY.split("\nrule ").skip(1) {
        bench.write("one.gir", |out| write!(out, "rule {rule}"))?;
        let [cost] = bench.compare(5, [&[GRAPH_OPT, "one.gir", "-p", "rewrite"]])?;
        times.push(1000.0 * cost.seconds);
    }
    times.sort_by(f64::total_cmp);
    print_header(&["Work", "Median", "Slowest"]);
    let (rules, median, slowest) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    println!("| Start, and test one of {rules} rules | {median:.1} ms | {slowest:.1} ms |");

    bench.write("mixed.gir", |out| programs::mixed(out, Dialect::Graph, 1_000_000))?;
    bench.write("hundred.gir", hundred_rules)?;
    let rewrite = |input| [GRAPH_OPT, input, "--rules", "hundred.gir", "-p", "rewrite"];
    let [plain, whole, testing] = bench
        .compare(5, [&[GRAPH_OPT, "mixed.gir"], &rewrite("mixed.gir"), &rewrite("empty.gir")])?;
    print_header(&[
        "Work",
        "Parse and print",
        "With rules",
        "Of which testing",
        "Ratio",
        "Without testing",
    ]);
    let (ratio, applying) =
        (whole.seconds / plain.seconds, (whole.seconds - testing.seconds) / plain.seconds);
    println!(
        "| 100 rules, a million ops | {plain} | {whole} | {testing} | {ratio:.2} | {applying:.2} |"
    );
    Ok(())
}

/// Every one has a root that is common in the program. The first four apply often, and the others
/// fit in part.
fn hundred_rules(out: &mut dyn Write) -> io::Result<()> {
    let mut rule = |name: &str, arguments: &str, pattern: &str, replacement: &str| {
        writeln!(
            out,
            "rule @{name}({arguments}) {{ {pattern} return %r }} => {{ {replacement} return %r }}"
        )
    };
    rule("odd", "%x", "%n = neg(%x) %m = neg(%n) %r = tanh(%m)", "%r = tanh(%x)")?;
    rule("plus", "%x, %y", "%n = neg(%y) %r = sub(%x, %n)", "%r = add(%x, %y)")?;
    rule("minus", "%x, %y", "%n = neg(%x) %r = add(%n, %y)", "%r = sub(%y, %x)")?;
    rule("signs", "%x, %y", "%n = neg(%x) %m = neg(%y) %r = mul(%n, %m)", "%r = mul(%x, %y)")?;
    let unary = ["exp", "tanh", "sqrt", "log", "sin", "cos", "erf", "abs"];
    for binary in ["add", "sub", "mul", "div"] {
        for (outer, idempotent) in
            unary.iter().flat_map(|it| ["relu", "floor", "ceil"].map(|inner| (it, inner)))
        {
            let rest = format!("%c = {outer}(%b) %r = {binary}(%c, %y)");
            let pattern = format!("%a = {idempotent}(%x) %b = {idempotent}(%a) {rest}");
            let replacement = format!("%b = {idempotent}(%x) {rest}");
            rule(&format!("{binary}_{outer}_{idempotent}"), "%x, %y", &pattern, &replacement)?;
        }
    }
    Ok(())
}
