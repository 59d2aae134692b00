//! The programs that are timed. Each has about as many ops as it is asked for.

use std::io::{Result, Write};

pub type Generate = fn(&mut dyn Write, usize) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Graph,
    Mlir,
}

const SQUARE: &str = "tensor<8x8xf32>";

/// Elementwise ops on up to 300 shapes, with long names. One operand is the last value of its
/// shape, and the other any earlier one, so most are far away.
pub fn mixed(out: &mut dyn Write, dialect: Dialect, ops: usize) -> Result<()> {
    const BINARY: [(&str, &str); 4] = [
        ("add", "arith.addf"),
        ("sub", "arith.subf"),
        ("mul", "arith.mulf"),
        ("div", "arith.divf"),
    ];
    const UNARY: [(&str, &str); 4] =
        [("exp", "math.exp"), ("tanh", "math.tanh"), ("sqrt", "math.sqrt"), ("neg", "arith.negf")];
    const PARTS: [&str; 4] = ["attn", "ffn", "norm", "gate"];
    let types: Vec<String> = (0..(ops / 4).min(300))
        .map(|n| {
            format!("tensor<{}x{}x{}xf32>", 1 + n % 4, 16 * (1 + n / 4 % 5), 32 * (1 + n / 20))
        })
        .collect();
    let name = |value: usize| format!("%layer{}.{}_{value}", value / 1000, PARTS[value % 4]);
    let arguments: Vec<String> =
        types.iter().enumerate().map(|(value, ty)| format!("{}: {ty}", name(value))).collect();
    let func = if dialect == Dialect::Mlir { "func.func" } else { "func" };
    writeln!(out, "{func} @main({}) -> ({}) {{", arguments.join(", "), types[0])?;
    let mut by_type: Vec<Vec<u32>> = (0..types.len() as u32).map(|value| vec![value]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for value in types.len()..types.len() + ops {
        let index = random.usize(..types.len());
        let (ty, peers) = (&types[index], &mut by_type[index]);
        let mut operands = name(peers[peers.len() - 1] as usize);
        let (ours, theirs) = if random.u32(..3) == 0 {
            UNARY[random.usize(..4)]
        } else {
            operands += &format!(", {}", name(peers[random.usize(..peers.len())] as usize));
            BINARY[random.usize(..4)]
        };
        match dialect {
            Dialect::Graph => writeln!(out, "  {} = {ours}({operands}) : {ty}", name(value))?,
            Dialect::Mlir => writeln!(out, "  {} = {theirs} {operands} : {ty}", name(value))?,
        }
        peers.push(value as u32);
    }
    let ty = if dialect == Dialect::Mlir { format!(" : {}", types[0]) } else { String::new() };
    writeln!(out, "  return {}{ty}\n}}", name(by_type[0][by_type[0].len() - 1] as usize))
}

/// A chain of two transposes that cancel and a `tanh`, over and over.
pub fn transposes(out: &mut dyn Write, dialect: Dialect, ops: usize) -> Result<()> {
    let (plain, turned) = ("tensor<4x8x16xf32>", "tensor<8x16x4xf32>");
    let func = if dialect == Dialect::Mlir { "func.func" } else { "func" };
    writeln!(out, "{func} @main(%v0: {plain}) -> ({plain}) {{")?;
    for n in 0..ops / 3 {
        if dialect == Dialect::Mlir {
            writeln!(
                out,
                "  %t{n} = tosa.transpose %v{n} {{perms = array<i32: 1, 2, 0>}} : ({plain}) -> \
                 {turned}"
            )?;
            writeln!(
                out,
                "  %u{n} = tosa.transpose %t{n} {{perms = array<i32: 2, 0, 1>}} : ({turned}) -> \
                 {plain}"
            )?;
            writeln!(out, "  %v{} = tosa.tanh %u{n} : ({plain}) -> {plain}", n + 1)?;
        } else {
            writeln!(out, "  %t{n} = transpose(%v{n}) {{perm = [1, 2, 0]}} : {turned}")?;
            writeln!(out, "  %u{n} = transpose(%t{n}) {{perm = [2, 0, 1]}} : {plain}")?;
            writeln!(out, "  %v{} = tanh(%u{n}) : {plain}", n + 1)?;
        }
    }
    let ty = if dialect == Dialect::Mlir { format!(" : {plain}") } else { String::new() };
    writeln!(out, "  return %v{}{ty}\n}}", ops / 3)
}

/// A function of `%v0` and `%x` that returns `%v{steps}`.
fn chain_of(
    out: &mut dyn Write,
    x: &str,
    steps: usize,
    step: impl Fn(&mut dyn Write, usize) -> Result<()>,
) -> Result<()> {
    writeln!(out, "func @main(%v0: {SQUARE}, %x: {x}) {{")?;
    (0..steps).try_for_each(|n| step(out, n))?;
    writeln!(out, "  return %v{steps}\n}}")
}

pub fn one_op(out: &mut dyn Write, ops: usize) -> Result<()> {
    chain_of(out, SQUARE, ops, |out, n| writeln!(out, "  %v{} = relu(%v{n}) : {SQUARE}", n + 1))
}

pub fn plain_fan(out: &mut dyn Write, ops: usize) -> Result<()> {
    chain_of(out, SQUARE, ops / 2, |out, n| {
        writeln!(out, "  %e{n} = exp(%x) : {SQUARE}\n  %v{} = add(%v{n}, %e{n}) : {SQUARE}", n + 1)
    })
}

pub fn slices(out: &mut dyn Write, ops: usize) -> Result<()> {
    chain_of(out, &format!("tensor<{}x8xf32>", ops / 3 * 8), ops / 3, |out, n| {
        writeln!(
            out,
            "  %s{n} = slice(%x) {{starts = [{}, 0], ends = [{}, 8]}} : {SQUARE}",
            8 * n,
            8 * n + 8
        )?;
        writeln!(
            out,
            "  %r{n} = relu(%s{n}) : {SQUARE}\n  %v{} = add(%v{n}, %r{n}) : {SQUARE}",
            n + 1
        )
    })
}

/// Each write is an error, since nothing orders it after a read. Only a search of the whole chain
/// before it shows that.
pub fn unordered_writes(out: &mut dyn Write, ops: usize) -> Result<()> {
    chain_of(out, SQUARE, ops / 4, |out, n| {
        for buffer in (0..ops / 4).take_while(|_| n == 0) {
            writeln!(out, "  %b{buffer} = neg(%x)\n  %r{buffer} = exp(%b{buffer})")?;
        }
        writeln!(out, "  %v{} = tanh(%v{n})\n  %w{n} = add(%b{n}, %v{n}) {{inplace = 0}}", n + 1)
    })
}

pub fn layers(out: &mut dyn Write, ops: usize) -> Result<()> {
    chain_of(out, SQUARE, ops / 5, |out, n| {
        writeln!(out, "  %m{n} = matmul(%v{n}, %x) : {SQUARE}\n  %r{n} = relu(%m{n}) : {SQUARE}")?;
        writeln!(
            out,
            "  %a{n} = add(%r{n}, %v{n}) : {SQUARE}\n  %s{n} = softmax(%a{n}) : {SQUARE}"
        )?;
        writeln!(out, "  %v{} = mul(%s{n}, %a{n}) : {SQUARE}", n + 1)
    })
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Chain,
    Fan,
    Functions,
    Loops,
}

impl Shape {
    pub const ALL: [Self; 4] = [Self::Chain, Self::Fan, Self::Functions, Self::Loops];
}

/// Ten ops from `from` to `to`, with work for most passes: transposes that cancel, a repeat, a dead
/// op, constants to fold, and a use of `side`, which comes from further off.
fn block(out: &mut dyn Write, n: usize, [from, side, to]: [&str; 3], place: &str) -> Result<()> {
    let lines = [
        format!("%t{n} = transpose({from})"),
        format!("%u{n} = transpose(%t{n})"),
        format!("%c{n} = constant dense<2.0>"),
        format!("%k{n} = sqrt(%c{n})"),
        format!("%e{n} = mul(%u{n}, %k{n})"),
        format!("%f{n} = mul(%u{n}, %k{n})"),
        format!("%dead{n} = exp(%e{n})"),
        format!("%m{n} = matmul(%e{n}, %f{n})"),
        format!("%r{n} = relu(%m{n})"),
        format!("{to} = add(%r{n}, {side})"),
    ];
    lines.iter().try_for_each(|line| writeln!(out, "  {line}{place} : {SQUARE}"))
}

/// Blocks arranged in a shape. When placed, they are spread over eight stages.
pub fn shaped(out: &mut dyn Write, shape: Shape, ops: usize, is_placed: bool) -> Result<()> {
    const NESTING: usize = 4;
    let steps = match shape {
        Shape::Chain | Shape::Fan => ops / 10,
        Shape::Functions => ops / 11,
        Shape::Loops => ops / (10 + NESTING),
    };
    let place = |n: usize| {
        if is_placed {
            format!(" {{ipu = {0}, stage = {0}}}", 8 * n / steps)
        } else {
            String::new()
        }
    };
    for n in (0..steps).filter(|_| matches!(shape, Shape::Functions)) {
        writeln!(out, "func private @f{n}(%a: {SQUARE}, %b: {SQUARE}) {{")?;
        block(out, 0, ["%a", "%b", "%y"], "")?;
        writeln!(out, "  return %y\n}}")?;
    }
    chain_of(out, SQUARE, steps, |out, n| {
        let (from, to) = (format!("%v{n}"), format!("%v{}", n + 1));
        match shape {
            Shape::Chain => block(out, n, [&from, &format!("%v{}", n / 2), &to], &place(n)),
            Shape::Fan => block(out, n, ["%x", &from, &to], &place(n)),
            Shape::Functions => {
                writeln!(out, "  {to} = call @f{n}({from}, %x){} : {SQUARE}", place(n))
            }
            Shape::Loops => {
                writeln!(out, "  {to}, %rows{n} = loop %i0 to 2 carry(%a0 = {from}) {{")?;
                for depth in 1..NESTING {
                    writeln!(
                        out,
                        "  %y{depth} = loop %i{depth} to 1 carry(%a{depth} = %a{}) {{",
                        depth - 1
                    )?;
                }
                block(out, n, [&format!("%a{}", NESTING - 1), "%x", &format!("%y{NESTING}")], "")?;
                (2..=NESTING)
                    .rev()
                    .try_for_each(|depth| writeln!(out, "  yield %y{depth}\n  }}"))?;
                writeln!(out, "  yield %y1 scan(%y1)\n  }}{}", place(n))
            }
        }
    })
}

/// One loop whose blocks go out over the IPUs and back, in `stages` stages. Each block updates a
/// variable in place, and on the way back reads what its IPU made on the way out.
pub fn pipelined_loop(out: &mut dyn Write, ops: usize, stages: usize) -> Result<()> {
    let steps = ops / 11 / stages * stages;
    let weights = (0..stages).map(|stage| format!(", %w{stage}: {SQUARE} {{variable}}"));
    writeln!(out, "func @main(%x: {SQUARE}{}) {{", weights.collect::<String>())?;
    writeln!(out, "  %rows = loop %i to 2000 {{")?;
    writeln!(out, "  %v0 = host_load() {{stream = \"x\", ipu = 0, stage = 0}} : {SQUARE}")?;
    for n in 0..steps {
        let (stage, mirror) = (n * stages / steps, steps - 1 - n);
        let place = format!("ipu = {}, stage = {stage}}}", stage.min(stages - 1 - stage));
        let side = format!("%{}{}", if mirror < n { "r" } else { "v" }, mirror.min(n));
        block(out, n, [&format!("%v{n}"), &side, &format!("%v{}", n + 1)], &format!(" {{{place}"))?;
        writeln!(out, "  %n{n} = add(%w{stage}, %v{}) {{inplace = 0, {place}", n + 1)?;
    }
    writeln!(out, "  yield scan(%v{steps})\n  }}\n  return %rows\n}}")
}

/// A perceptron's forward and backward pass in a loop that accumulates, and then its update.
pub fn training_step(out: &mut dyn Write, ops: usize) -> Result<()> {
    let layers = ops / 11;
    let list =
        |each: &dyn Fn(usize) -> String| (0..layers).map(each).collect::<Vec<_>>().join(", ");
    writeln!(out, "func @main({}) {{", list(&|n| format!("%w{n}: {SQUARE} {{variable}}")))?;
    writeln!(out, "  %zero = constant dense<0.0> : {SQUARE}")?;
    let (sums, starts) = (list(&|n| format!("%g{n}")), list(&|n| format!("%sum{n} = %zero")));
    writeln!(out, "  {sums} = loop %i to 8 carry({starts}) {{")?;
    writeln!(out, "  %a0 = host_load() {{stream = \"x\"}} : {SQUARE}")?;
    for n in 0..layers {
        writeln!(out, "  %z{n} = matmul(%a{n}, %w{n})\n  %a{} = exp(%z{n})", n + 1)?;
    }
    writeln!(out, "  %d{layers} = neg(%a{layers})")?;
    for n in (0..layers).rev() {
        writeln!(out, "  %dz{n} = mul(%d{0}, %a{0})\n  %at{n} = transpose(%a{n})", n + 1)?;
        writeln!(out, "  %dw{n} = matmul(%at{n}, %dz{n})\n  %next{n} = add(%sum{n}, %dw{n})")?;
        writeln!(out, "  %wt{n} = transpose(%w{n})\n  %d{n} = matmul(%dz{n}, %wt{n})")?;
    }
    writeln!(out, "  yield {}\n  }}", list(&|n| format!("%next{n}")))?;
    for n in 0..layers {
        writeln!(out, "  %mean{n} = scale(%g{n}) {{factor = 0.125}}\n  %step{n} = tanh(%mean{n})")?;
        writeln!(out, "  %new{n} = sub(%w{n}, %step{n}) {{inplace = 0}}")?;
    }
    writeln!(out, "  return\n}}")
}
