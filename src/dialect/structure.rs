//! Constants, control flow and the escape hatch. The verifier knows their rules itself.

use heck::ToSnakeCase;

use super::{AttrDef, AttrKind, AttrSpec, Cost, Effect, OpDef, Results, TypedOp};

pub(crate) const OPAQUE_NAME: AttrDef<String> = AttrDef::string("op");
pub(crate) const SIDE_EFFECT: AttrDef<bool> = AttrDef::flag("side_effect");

/// An op that does nothing itself. What its regions or its callee do is counted apart.
const fn structural(
    name: &'static str,
    operands: &'static [&'static str],
    summary: &'static str,
) -> OpDef {
    OpDef::pure(name, operands, summary).cost(|_| Cost::FREE)
}

/// Holds `value`, or else `file` and `offset`. The text spells either ahead of the attributes.
pub(super) const CONSTANT: OpDef = structural(
    "constant",
    &[],
    "A read-only tensor: `constant dense<...>`, or `constant file<\"name\", offset>`.",
)
.attrs(&[
    AttrSpec::optional("value", AttrKind::Dense),
    AttrSpec::optional("file", AttrKind::Str),
    AttrSpec::optional("offset", AttrKind::Int),
])
.results(Results::Written);

pub(super) const CALL: OpDef = structural(
    "call",
    &["arguments*"],
    "Runs a function: `call @f(...)`. Arguments and results pass by reference.",
)
.attrs(&[AttrSpec::required("callee", AttrKind::Symbol)])
.results(Results::OfBody);

pub(super) const LOOP: OpDef = structural(
    "loop",
    &["operands*"],
    "Repeats its body. The results are the carried values, then the scans.",
)
.results(Results::OfBody);

pub(super) const IF: OpDef =
    structural("if", &["cond"], "Runs one of two regions, and gives what it yields, by reference.")
        .results(Results::OfBody);

pub(super) const YIELD: OpDef =
    structural("yield", &["values*"], "Ends a region of a `loop` or an `if`.");

pub(super) const RETURN: OpDef = structural("return", &["values*"], "Ends a function.");

pub(super) const OPAQUE: OpDef = OpDef::new(
    "opaque",
    &["operands*"],
    "Any other op, named by `op`. It reads its operands, may have a `side_effect`, and takes any \
     other attributes.",
)
.attrs(&[OPAQUE_NAME.spec, SIDE_EFFECT.spec])
.results(Results::AnyWritten)
.effect(Effect::IfFlagged)
.cost(opaque_cost);

/// An `opaque` is heavy if a word of its name says that it is a product, a convolution, a
/// normalisation or a recurrent layer.
fn opaque_cost(op: &TypedOp<'_>) -> Cost {
    const WORDS: &[&str] = &["attention", "einsum", "gemm", "gru", "lrn", "lstm", "rnn"];
    // These also end compounds, such as `deconv` and `layernorm`.
    const ENDINGS: &[&str] = &["conv", "convolution", "matmul", "norm", "normalization"];
    let name = op.get(OPAQUE_NAME).to_snake_case().replace("mat_mul", "matmul");
    let is_heavy = name.split(|c: char| !c.is_alphabetic()).any(|word| {
        WORDS.contains(&word) || word != "denorm" && ENDINGS.iter().any(|end| word.ends_with(end))
    });
    Cost { is_heavy, ..Cost::of_results(op) }
}
