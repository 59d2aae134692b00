//! The names of ops, as they are written.

use logos::Logos;

use super::token::Token;
use crate::base::did_you_mean;
use crate::dialect::{OpDef, OpKind};

impl OpDef {
    /// Adds the op to the language, for the rest of the process, and gives its kind. Call it before
    /// parsing, or before [`main_with`](crate::cli::opt::main_with). Calling it again on the same
    /// `static` only gives the kind.
    ///
    /// A name with a dot, such as `my.cube`, will never clash with a built-in op.
    ///
    /// # Panics
    /// If the name is taken, is a keyword or is no identifier; if parts of the definition
    /// contradict each other; or if there are 256 ops already.
    pub fn register(&'static self) -> OpKind {
        let mut lexer = Token::lexer(self.name.as_bytes());
        let is_identifier =
            lexer.next() == Some(Ok(Token::Word)) && lexer.span().len() == self.name.len();
        let kind = match is_identifier && !self.name.starts_with("graph.") {
            true => OpKind::add(self),
            false => Err("its name is reserved, or is no identifier"),
        };
        kind.unwrap_or_else(|why| panic!("cannot register the op `{}`: {why}", self.name))
    }
}

/// The op that a name stands for, with or without its `graph.`.
pub(crate) fn op_named(text: &str) -> Option<OpKind> {
    let bare = text.strip_prefix("graph.").unwrap_or(text);
    OpKind::known().find(|kind| kind.name() == bare)
}

/// The message for a name that no op has. Another dialect's prefix does not hide a near name.
pub(super) fn unknown_op(text: &str) -> String {
    let last_part = text.rsplit('.').next().unwrap_or(text);
    let mut hint = did_you_mean("", last_part, OpKind::known().map(OpKind::name));
    if hint.is_empty() {
        hint = format!("; any other op is written `opaque(...) {{op = \"{text}\"}}`");
    }
    format!("unknown op `{text}`{hint}")
}
