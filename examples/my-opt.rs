//! graph-opt with an op and a pass of your own: `cube(x)`, and `pow-to-mul`, which turns small
//! whole powers into products.
//!
//! ```sh
//! cargo run --example my-opt -- model.gir -p 'pow-to-mul{max-exponent=3},dce' --remarks
//! ```
//!
//! Every flag of graph-opt works, so `--verify-equivalence` checks this pass too. The standard
//! passes fold `cube`, merge it and put it in place, from its definition alone. With `--stdio` it is a
//! language server that knows both.

use std::process::ExitCode;

use graph_opt::dialect::{Cost, Elems, OpDef};
use graph_opt::ir::{ConstantValue, OpId, OpKind, Point, Storage};
use graph_opt::passes::{Context, Pass, PassOption};
use graph_opt::{Diagnostic, Module, NewOp, Rewriter};

static CUBE: OpDef = OpDef::pure("cube", &["x"], "`x * x * x`.")
    .infer(|op| op.operand(0, Elems::Numbers).cloned())
    .evaluate(|op, out| {
        let x = op.operands[0];
        if x.ty().elem().is_float() {
            out.fill(x.numbers().map(|x: f64| x * x * x));
        } else {
            out.fill(x.numbers().map(|x: i128| x.wrapping_pow(3)));
        }
    })
    .in_place()
    .cost(|op| Cost::per_element(op.result(), 2));

const POW_TO_MUL: Pass =
    Pass::new("pow-to-mul", "Turn small powers of integers into products", run).with_options(&[
        PassOption::integer("max-exponent", "4", [2, 100], "The highest to expand"),
    ]);

pub(crate) fn main() -> ExitCode {
    CUBE.register();
    // Editors start a language server with this flag.
    if std::env::args_os().any(|argument| argument == "--stdio") {
        return graph_opt::cli::lsp::main_with(&[&POW_TO_MUL]);
    }
    graph_opt::cli::opt::main_with(&[&POW_TO_MUL])
}

fn run(ir: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let highest = context.option("max-exponent");
    let powers: Vec<OpId> = ir.walk_all().filter(|&op| ir.kind(op) == OpKind::Pow).collect();
    for op in powers {
        match exponent_to_expand(ir, op, highest) {
            Ok(exponent) => {
                expand(ir, op, exponent);
                context.count("powers expanded", 1);
            }
            Err(why) => context.remark(|| ir.remark(op, format!("not expanded: {why}"))),
        }
    }
    Ok(())
}

/// The exponent of a `pow` that products can replace exactly, or why they cannot.
fn exponent_to_expand(ir: &Module, op: OpId, highest: u8) -> Result<u8, &'static str> {
    let (base, exponent) = (ir.operands(op)[0], ir.operands(op)[1]);
    if ir.ty(base).elem().is_float() {
        return Err("products of floats round differently");
    }
    if ir.storage(op) != Storage::Fresh || ir.ty(base) != ir.ty(ir.result(op)) {
        return Err("it works in place or broadcasts its base");
    }
    let exponent = match ir.producer(exponent).and_then(|maker| ir.constant(maker)) {
        Some(ConstantValue::Dense(dense)) => dense.uniform_integer(),
        _ => None,
    };
    u8::try_from(exponent.ok_or("the exponent is not one constant")?)
        .ok()
        .filter(|exponent| (2..=highest).contains(exponent))
        .ok_or("the exponent is not from 2 to `max-exponent`")
}

fn expand(ir: &mut Rewriter<'_>, op: OpId, exponent: u8) {
    let base = ir.operands(op)[0];
    let (mut product, mut steps) = (base, Vec::new());
    for _ in 1..exponent {
        // `like` gives the new op the placement and the source location of the old one.
        let step = ir.insert(Point::Before(op), NewOp::new(OpKind::Mul, &[product, base]).like(op));
        product = ir.result(step);
        steps.push(step);
    }
    // This hands on the old op's uses, its name and its order constraints.
    ir.replace(op, &steps, &[product]);
}
