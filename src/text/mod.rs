//! `.gir` text: parsing it, with errors that teach, and printing it.

mod anchors;
mod build;
mod characters;
mod comments;
mod detect;
mod driver;
mod keep_comments;
mod lexer;
mod literal;
mod locate;
mod op_names;
#[allow(dead_code, reason = "the formatter and the language server will use it")]
mod parse;
mod print;
mod print_attr;
mod print_generic;
mod print_locations;
mod resources;
mod round_trip;
#[allow(dead_code, reason = "the formatter and the language server will use it")]
mod source_map;
mod syntax_error;
mod token;
mod writer;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports, reason = "generated code")]
    gir
);

pub(crate) use comments::{Comment, comments};
pub(crate) use detect::{has_custom_form, has_function};
pub(crate) use keep_comments::keep_comments;
pub(crate) use literal::{parse_dense_literal, parse_type};
pub(crate) use parse::{DEFAULT_ERROR_LIMIT, parse_range};
pub(crate) use print::{entries_text, in_memory, print, to_text};
pub(crate) use print_generic::print_generic;
pub(crate) use print_locations::ShownLocations;
pub(crate) use round_trip::check_round_trip;
#[expect(unused_imports, reason = "the formatter and the language server will use these")]
pub(crate) use {
    lexer::Tokens,
    op_names::op_named,
    parse::{Parse, map_syntax, parse_tolerantly},
    source_map::{Block, Definition, SourceMap, Statement, StatementKind},
    token::{Lexeme, Token},
};
