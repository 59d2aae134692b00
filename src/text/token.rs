//! The tokens of a `.gir` file. A type or a `dense<...>` is one token, which saves the parser most
//! of its steps.

use std::ops::Range;

use logos::{Lexer, Logos};

use crate::base::{Id, Span};
use crate::ir::NameId;

#[derive(Logos, Clone, Copy, PartialEq, Eq, Debug)]
#[logos(utf8 = false)]
pub(crate) enum Token {
    #[regex(r"%[A-Za-z0-9_.$-]+")]
    Value,
    /// The `#1` of `%0#1`.
    #[regex(r"#[0-9]+")]
    Index,
    #[regex(r"@[A-Za-z0-9_.$-]+")]
    #[token("@\"", finish_string)]
    Symbol,
    #[regex(r"\^[A-Za-z0-9_.$-]+")]
    Label,
    #[regex(r"[A-Za-z_][A-Za-z0-9_.$]*")]
    Word,
    #[regex(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")]
    #[regex(r"0x[0-9A-Fa-f]+|[-+]inf|-nan")]
    Number,
    #[token("\"", finish_string)]
    String,
    #[regex(br"tensor<[^<>(){}%\r\n]*>")]
    Type,
    #[token("dense<", finish_dense)]
    Dense,
    #[regex(r"array<[A-Za-z0-9:, -]*>")]
    Array,

    #[token("after")]
    After,
    #[token("attributes")]
    Attributes,
    #[regex(r"(graph\.|func\.)?call", priority = 20)]
    Call,
    #[token("capture")]
    Capture,
    #[token("carry")]
    Carry,
    #[regex(r"(graph\.)?constant", priority = 20)]
    Constant,
    #[token("else")]
    Else,
    #[token("file<")]
    File,
    #[regex(r"(func\.)?func", priority = 20)]
    Func,
    #[regex(r"(graph\.)?if", priority = 20)]
    If,
    #[regex(r"(graph\.)?loop", priority = 20)]
    Loop,
    #[regex(r"(builtin\.)?module", priority = 20)]
    Module,
    #[token("private")]
    Private,
    #[token("public")]
    Public,
    #[regex(r"(graph\.|func\.)?return", priority = 20)]
    Return,
    #[token("scan")]
    Scan,
    #[token("tied")]
    Tied,
    #[token("to")]
    To,
    #[token("while")]
    While,
    #[regex(r"(graph\.)?yield", priority = 20)]
    Yield,

    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(">")]
    CloseAngle,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token("=")]
    Equals,
    #[token("->")]
    Arrow,

    /// A whole `{...}` whose text has been seen before.
    RepeatedAttrs,
    /// Text that is no token. No rule takes it.
    Invalid,
    /// Stands for text that error recovery gave up on.
    Broken,
}

impl Token {
    /// The token that closes this one, if it is an opening bracket.
    pub fn closer(self) -> Option<Self> {
        match self {
            Self::OpenParen => Some(Self::CloseParen),
            Self::OpenBracket => Some(Self::CloseBracket),
            Self::OpenBrace => Some(Self::CloseBrace),
            Self::File => Some(Self::CloseAngle),
            _ => None,
        }
    }

    pub fn is_closer(self) -> bool {
        matches!(self, Self::CloseParen | Self::CloseBracket | Self::CloseBrace | Self::CloseAngle)
    }
}

/// Takes the rest of a string. One that its line does not close is invalid.
fn finish_string(lexer: &mut Lexer<'_, Token>) -> bool {
    let rest = lexer.remainder();
    let mut length = 0;
    let is_closed = loop {
        match rest[length..] {
            [b'"', ..] => break true,
            [] | [b'\n' | b'\r', ..] => break false,
            [b'\\', b'"' | b'\\', ..] => length += 2,
            _ => length += 1,
        }
    };
    lexer.bump(length + usize::from(is_closed));
    is_closed
}

/// Takes the rest of a `dense<...>`, which may span lines and hold comments.
fn finish_dense(lexer: &mut Lexer<'_, Token>) -> bool {
    let rest = lexer.remainder();
    let mut length = 0;
    loop {
        match rest[length..] {
            [b'>', ..] => break,
            [] | [b'<' | b':' | b'%' | b'{' | b'}', ..] => return false,
            [b'/', b'/', ..] => length += line_length(&rest[length..]),
            _ => length += 1,
        }
    }
    lexer.bump(length + 1);
    true
}

pub(super) fn line_length(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

/// A token and where it is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub span: Span,
    /// For a value, the index of its interned name. For `{` or repeated attributes, the number
    /// that the lexer gave their text, from 1. Otherwise 0.
    pub key: u32,
}

impl Lexeme {
    pub fn range(self) -> Range<usize> {
        self.span.range()
    }

    /// The interned name of a value.
    #[inline]
    pub fn name(self) -> NameId {
        NameId::from_index(self.key as usize)
    }

    #[inline]
    pub fn text(self, source: &str) -> &str {
        &source[self.range()]
    }
}
