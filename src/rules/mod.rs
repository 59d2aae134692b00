//! Rewrite rules: what one says, when an op fits it, and whether it is right. Knows no IR.
//!
//! | Question | File |
//! |---|---|
//! | What does a rule consist of? | `rule`, `expression`, `functions` |
//! | Do these attributes and types fit its pattern? | `bindings`, `canonical` |
//! | Which ops replace a match? | `replacement` |
//! | Do its two sides give the same? | `testing` |
//!
//! The passes and the tests of a rule share `bindings` and `replacement`, so what is tested is what
//! is applied.

mod bindings;
mod canonical;
mod expression;
mod functions;
mod replacement;
mod rule;
mod testing;

pub(crate) use bindings::{Bindings, Mismatch};
pub(crate) use expression::{Expression, Term};
pub(crate) use functions::{FUNCTIONS, Facts, Function};
pub(crate) use replacement::ConcreteOp;
pub(crate) use rule::{Rule, RuleOp, RuleValue, Side, TypePattern, VALUE};
pub(crate) use testing::{Instances, test_all};
