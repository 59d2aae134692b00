//! `.gir` text: parsing it, with errors that teach, and printing it.

mod anchors;
mod build;
mod characters;
mod comments;
mod dot;
mod keep_comments;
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

pub(crate) use comments::{Comment, comments};
pub(crate) use dot::print_dot;
pub(crate) use keep_comments::keep_comments;
pub(crate) use literal::parse_dense_literal;
pub(crate) use parse::{DEFAULT_ERROR_LIMIT, has_custom_form, has_function, parse_range};
pub(crate) use print::print;
pub(crate) use print_generic::print_generic;
