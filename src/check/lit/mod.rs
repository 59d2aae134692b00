//! The part of a test that lit reads: its commands, their substitutions, and its conditions.

mod checker;
mod condition;
mod script;
pub(super) mod shell;
mod substitution;

pub(crate) use condition::Features;
pub(super) use script::KEYWORDS;
pub(crate) use script::{Command, Script, mentions_lit_keyword};
pub(crate) use shell::{PlainStage, plain_pipeline, quoted};
