//! Constants, control flow and the escape hatch. The verifier knows their rules itself.

use super::{AttrDef, AttrKind, MayFail, OpDef, Results};

/// Holds `value`, or else `file` and `offset`. The text spells either ahead of the attributes.
pub(super) const CONSTANT: OpDef = OpDef::new(
    "constant",
    &[],
    "A read-only tensor: `constant dense<...>`, or `constant file<\"name\", offset>`.",
)
.attrs(&[
    AttrDef::optional("value", AttrKind::Dense),
    AttrDef::optional("file", AttrKind::Str),
    AttrDef::optional("offset", AttrKind::Int),
])
.results(Results::Written);

pub(super) const CALL: OpDef = OpDef::new(
    "call",
    &["arguments*"],
    "Runs a function: `call @f(...)`. Arguments and results pass by reference.",
)
.attrs(&[AttrDef::required("callee", AttrKind::Symbol)])
.results(Results::OfBody);

pub(super) const LOOP: OpDef = OpDef::new(
    "loop",
    &["operands*"],
    "Repeats its body. The results are the carried values, then the scans.",
)
.results(Results::OfBody);

pub(super) const IF: OpDef =
    OpDef::new("if", &["cond"], "Runs one of two regions, and gives what it yields, by reference.")
        .results(Results::OfBody);

pub(super) const YIELD: OpDef =
    OpDef::new("yield", &["values*"], "Ends a region of a `loop` or an `if`.");

pub(super) const RETURN: OpDef = OpDef::new("return", &["values*"], "Ends a function.");

pub(super) const OPAQUE: OpDef = OpDef::new(
    "opaque",
    &["operands*"],
    "Any other op, named by `op`. It reads its operands, may have a `side_effect`, and takes any \
     other attributes.",
)
.attrs(&[AttrDef::required("op", AttrKind::Str), AttrDef::flag("side_effect")])
.results(Results::AnyWritten)
.failing(MayFail::Always);
