//! `.gir` text: parsing it, with errors that teach, and printing it.

mod build;
mod dot;
mod lexer;
mod literal;
mod locate;
mod op_names;
mod output;
mod parse;
mod print;
mod print_generic;
mod syntax_error;
mod token;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports, reason = "generated code")]
    gir
);

pub(crate) use dot::print_dot;
pub(crate) use literal::parse_dense_literal;
pub(crate) use parse::{DEFAULT_ERROR_LIMIT, parse_range};
pub(crate) use print::print;
pub(crate) use print_generic::print_generic;
