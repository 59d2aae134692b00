//! The tokens of a `.gir` file. A type or a `dense<...>` is one token, which saves the parser most
//! of its steps.

use std::ops::Range;

use logos::{Lexer, Logos};

use crate::base::{Id, Span};
use crate::ir::NameId;

#[derive(Logos, Clone, Copy, PartialEq, Eq, Debug)]
#[logos(utf8 = false)]
#[repr(u32)]
pub(crate) enum Token {
    #[regex(r"%[A-Za-z0-9_.$-]+")]
    Value,
    /// The `#1` of `%0#1`.
    #[regex(r"#[0-9]+")]
    Index,
    /// `#name`, which stands for an attribute or a location.
    #[regex(r"#[A-Za-z_][A-Za-z0-9_.$-]*")]
    Alias,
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
    /// Or the `!name` that stands for one.
    #[regex(br"tensor<[^<>(){}%\r\n]*>")]
    #[regex(r"![A-Za-z_][A-Za-z0-9_.$-]*")]
    Type,
    #[token("dense<", finish_dense)]
    #[token("dense_resource<", finish_resource_name)]
    Dense,
    #[regex(r"array<[A-Za-z0-9:,.+ -]*>")]
    Array,
    /// A whole `{-# ... #-}`.
    #[token("{-#", finish_resources)]
    Resources,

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
    #[token("fused<")]
    Fused,
    #[token("\"func.func\"")]
    GenericFunc,
    #[token("\"builtin.module\"")]
    GenericModule,
    #[regex(r"(graph\.)?if", priority = 20)]
    If,
    #[token("loc")]
    Loc,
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
    /// Only before an `@`. Anywhere else it is a word.
    #[token("rule", |lexer| match lexer.remainder().trim_ascii_start() {
        [b'@', ..] => Token::Rule,
        _ => Token::Word,
    })]
    Rule,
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
    /// Only that of properties, `<{`. Any other is what is left of a malformed token.
    #[token("<", |lexer| lexer.remainder().trim_ascii_start().starts_with(b"{"))]
    OpenAngle,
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

    // Only in a rule, where `InRule` lexes them.
    /// `$p`.
    Variable,
    Where,
    /// `=>`.
    Implies,
    Comparison,
    Additive,
    Multiplicative,
    /// The sign of `-$p`.
    Negative,

    /// A whole `{...}` whose text has been seen before.
    RepeatedAttrs,

    // These take in the punctuation beside them, though their spans leave it out.
    /// `%y = `, at the start of an op.
    JoinedResult,
    /// `add(`, after that.
    JoinedName,
    /// `%a, `, after that or another.
    JoinedOperand,
    /// `%b)`, likewise.
    JoinedLastOperand,
    /// ` : tensor<f32>`, after that.
    JoinedType,

    /// Stands for text that error recovery gave up on.
    Broken,
    /// Text that is no token. No rule takes it.
    Invalid,
}

impl Token {
    /// The token that closes this one, if it is an opening bracket.
    pub fn closer(self) -> Option<Self> {
        match self {
            Self::OpenParen => Some(Self::CloseParen),
            Self::OpenBracket => Some(Self::CloseBracket),
            Self::OpenBrace => Some(Self::CloseBrace),
            Self::File | Self::Fused | Self::OpenAngle => Some(Self::CloseAngle),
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

/// Takes the rest of a `dense_resource<name>`, in which the name may be a string.
fn finish_resource_name(lexer: &mut Lexer<'_, Token>) -> bool {
    let blanks = lexer.remainder().len() - lexer.remainder().trim_ascii_start().len();
    if lexer.remainder()[blanks..].starts_with(b"\"") {
        lexer.bump(blanks + 1);
        if !finish_string(lexer) {
            return false;
        }
    }
    finish_dense(lexer)
}

/// Takes the rest of a `{-# ... #-}`. One that is never closed takes the rest of the text.
fn finish_resources(lexer: &mut Lexer<'_, Token>) -> bool {
    loop {
        let rest = lexer.remainder();
        match rest {
            [] => return false,
            [b'#', b'-', b'}', ..] => break,
            [b'/', b'/', ..] => lexer.bump(line_length(rest)),
            [b'"', ..] => {
                lexer.bump(1);
                finish_string(lexer);
            }
            _ => lexer.bump(1),
        }
    }
    lexer.bump("#-}".len());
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

    /// As [`Self::text`], without the check that it starts and ends between characters.
    #[inline]
    pub fn bytes(self, source: &str) -> &[u8] {
        &source.as_bytes()[self.range()]
    }

    #[inline]
    pub fn text(self, source: &str) -> &str {
        &source[self.range()]
    }
}
