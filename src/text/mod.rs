//! `.gir` text: parsing it, with errors that teach, and printing it.

mod anchors;
mod build;
mod characters;
mod comments;
mod detect;
mod driver;
mod feed;
mod keep_comments;
mod lexer;
mod literal;
mod locate;
mod op_names;
mod parse;
mod print;
mod print_attr;
mod print_generic;
mod print_locations;
mod resources;
mod round_trip;
mod rule_tokens;
mod source_map;
mod syntax_error;
mod token;
mod writer;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports, reason = "generated code")]
    gir
);

pub(crate) use comments::{Comment, bare_text, comments, with_rules};
pub(crate) use detect::{has_custom_form, has_function};
pub(crate) use keep_comments::keep_comments;
pub(crate) use lexer::Tokens;
pub(crate) use literal::{parse_dense_literal, parse_type};
pub(crate) use op_names::op_named;
pub(crate) use parse::{
    DEFAULT_ERROR_LIMIT, LazyMap, Parse, map_syntax, parse_range, parse_tolerantly,
};
pub(crate) use print::{entries_text, in_memory, print, to_text};
pub(crate) use print_generic::print_generic;
pub(crate) use print_locations::ShownLocations;
pub(crate) use round_trip::check_round_trip;
pub(crate) use source_map::{Definition, SourceMap, Statement, StatementKind};
pub(crate) use token::{Lexeme, Token};
