//! What each pass costs, and how that grows with the program.

use crate::Outcome;
use crate::measure::{Bench, GRAPH_OPT, print_header};
use crate::programs::{self, Dialect, Shape};

const MILLION: usize = 1_000_000;
const AUTO_SHARD: &str = "auto-shard{ipus=8}";

/// Whether `PASSES` names a pass, or is not set.
fn is_wanted(pass: &&str) -> bool {
    let name = pass.split('{').next();
    std::env::var("PASSES").map_or(true, |only| only.split(',').any(|wanted| Some(wanted) == name))
}

/// The passes that search, on the programs that are hardest for them, against no pass at all.
/// `PASSES` chooses among them.
pub fn costly_passes(bench: &Bench) -> Outcome {
    let random_ops: programs::Generate = |out, ops| programs::mixed(out, Dialect::Graph, ops);
    let cases: [(&str, &str, programs::Generate); 13] = [
        (AUTO_SHARD, "Repeated layers", programs::layers),
        (AUTO_SHARD, "Random ops", random_ops),
        (AUTO_SHARD, "A training step", programs::training_step),
        ("inplace", "A long chain", programs::one_op),
        ("inplace", "A wide fan from one value", programs::plain_fan),
        ("inplace", "Many slices of one buffer", programs::slices),
        ("inplace", "Random ops", random_ops),
        ("outline", "Repeated layers", programs::layers),
        ("outline", "One op repeated", programs::one_op),
        ("outline", "Random ops", random_ops),
        ("schedule", "Repeated layers", programs::layers),
        ("schedule", "Random ops", random_ops),
        ("schedule", "A training step", programs::training_step),
    ];
    print_header(&["Pass", "A million ops", "With the pass", "Parse and print", "Time"]);
    for (pass, what, generate) in cases.into_iter().filter(|(pass, ..)| is_wanted(pass)) {
        bench.write("in.gir", |out| generate(out, MILLION))?;
        let [with, without] =
            bench.compare(5, [&[GRAPH_OPT, "in.gir", "-p", pass], &[GRAPH_OPT, "in.gir"]])?;
        println!(
            "| `{pass}` | {what} | {with} | {without} | {:.1}x |",
            with.seconds / without.seconds
        );
    }
    Ok(())
}

/// The passes that must run first for one to have its usual work; `None` for an unplaced program.
fn preparation(pass: &str) -> Option<&'static str> {
    match pass {
        "auto-shard" => None,
        "chain-ipucopy" | "contiguate-ipucopy" => Some("insert-ipucopy"),
        "merge-ipucopy" => Some("insert-ipucopy,chain-ipucopy,contiguate-ipucopy"),
        "verify-pipeline" | "print-stages" | "overlap-stages" => Some("pipeline"),
        "verify-alias" | "print-memory" => Some("inplace"),
        "infer-stages" | "fuse-stages" | "insert-ipucopy" | "pipeline" => Some(""),
        _ => None,
    }
}

/// Each cell is the time for a million ops, then how many times the time and the memory for
/// 100,000.
pub fn every_pass(bench: &Bench) -> Outcome {
    let sizes = [("small", MILLION / 10), ("large", MILLION)];
    for (shape, (size, ops), is_placed) in Shape::ALL
        .into_iter()
        .flat_map(|shape| sizes.map(|size| [(shape, size, false), (shape, size, true)]))
        .flatten()
    {
        bench.write(&format!("{shape:?}-{size}-{is_placed}.gir"), |out| {
            programs::shaped(out, shape, ops, is_placed)
        })?;
    }
    print_header(&["Pass", "Chain", "Wide fan", "Small functions", "Nested loops"]);
    for name in std::iter::once("none")
        .chain(graph_opt::passes::ALL.iter().map(|pass| pass.name()))
        .filter(is_wanted)
    {
        let pass = match name {
            "none" => "",
            "auto-shard" => AUTO_SHARD,
            "extract" => "extract{from=v1 function=main}",
            "micro-batch" => "micro-batch{count=8}",
            _ => name,
        };
        let mut cells = Vec::new();
        for shape in Shape::ALL {
            let [mut small, mut large] = sizes
                .map(|(size, _)| format!("{shape:?}-{size}-{}.gir", preparation(name).is_some()));
            if let Some(earlier) = preparation(name).filter(|earlier| !earlier.is_empty()) {
                for (file, prepared) in [(&mut small, "small.gir"), (&mut large, "large.gir")] {
                    bench.run(&[GRAPH_OPT, file, "-p", earlier, "-o", prepared])?;
                    *file = prepared.to_owned();
                }
            }
            cells.push(growth(bench, pass, [&small, &large])?);
        }
        println!("| `{name}` | {} |", cells.join(" | "));
    }
    if is_wanted(&"verify-alias") {
        for (size, ops) in sizes {
            bench.write(size, |out| programs::unordered_writes(out, ops))?;
        }
        let fails = r#""$0" "$1" -p verify-alias 2> /dev/null; [ $? = 1 ]"#;
        let commands = sizes.map(|(size, _)| ["sh", "-c", fails, GRAPH_OPT, size]);
        let cell = growth_of(bench, [&commands[0], &commands[1]])?;
        println!("\n`verify-alias` with an error for every four ops: {cell}");
    }
    Ok(())
}

fn growth(bench: &Bench, pass: &str, [small, large]: [&str; 2]) -> Outcome<String> {
    const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/random/rules.gir");
    let rules: &[&str] = if pass == "rewrite" { &["--rules", RULES] } else { &[] };
    let command = |file| [&[GRAPH_OPT, file, "-p", pass], rules].concat();
    growth_of(bench, [&command(small), &command(large)])
}

fn growth_of(bench: &Bench, commands: [&[&str]; 2]) -> Outcome<String> {
    let [small, large] = bench.compare(3, commands)?;
    let (time, memory) = (large.seconds / small.seconds, large.mebibytes / small.mebibytes);
    Ok(format!("{:.2} s, {time:.1}x, {memory:.1}x", large.seconds))
}

/// As [`every_pass`], on one finished pipeline with writes, whose hazards must be looked for.
pub fn pipelined_loops(bench: &Bench) -> Outcome {
    const STAGES: [usize; 2] = [7, 1000];
    let file = |stages: usize, ops: usize| format!("loop-{stages}-{ops}.gir");
    for (stages, ops) in STAGES.into_iter().flat_map(|it| [(it, MILLION / 10), (it, MILLION)]) {
        bench.write("in.gir", |out| programs::pipelined_loop(out, ops, stages))?;
        bench.run(&[GRAPH_OPT, "in.gir", "-p", "pipeline", "-o", &file(stages, ops)])?;
    }
    print_header(&["Pass", "7 stages", "1,000 stages"]);
    for pass in ["verify-pipeline", "canonicalize", "schedule", "print-stages", "overlap-stages"]
        .into_iter()
        .filter(is_wanted)
    {
        let cell =
            |stages| growth(bench, pass, [&file(stages, MILLION / 10), &file(stages, MILLION)]);
        println!("| `{pass}` | {} | {} |", cell(STAGES[0])?, cell(STAGES[1])?);
    }
    Ok(())
}

pub fn ten_million(bench: &Bench) -> Outcome {
    bench.write("in.gir", |out| programs::mixed(out, Dialect::Graph, 10 * MILLION))?;
    print_header(&["Ten million ops", "graph-opt"]);
    println!("| Parse, verify and print | {} |", bench.run(&[GRAPH_OPT, "in.gir"])?);
    let passes = "canonicalize,cse,inplace";
    println!("| `{passes}` | {} |", bench.run(&[GRAPH_OPT, "in.gir", "-p", passes])?);
    Ok(())
}
