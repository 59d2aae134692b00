//! Reads the insides of single tokens: types, strings and `dense<...>`.

use std::ops::Range;
use std::str::FromStr;

use super::characters::stray_character;
use super::lexer::Tokens;
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Span, count, did_you_mean};
use crate::ir::{Dense, ElemType, Tensor, Type};
use crate::tensor::{Shape, check_digit_count, parse_element};

fn error(range: Range<usize>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).at(Span::new(range))
}

/// A decimal count, size or offset. `complaint` says what it should be, when it is no `T`.
#[inline]
pub(super) fn integer<T: FromStr>(
    source: &str,
    range: Range<usize>,
    complaint: &str,
) -> Result<T, Diagnostic> {
    let text = &source[range.clone()];
    let value =
        check_digit_count(text).and_then(|()| text.parse().map_err(|_| complaint.to_owned()));
    value.map_err(|why| error(range, why))
}

/// The bits of a number. As in MLIR, `i8` and its like are signless, so `255` and `-1` are the same.
pub(super) fn element(elem: ElemType, text: &str) -> Result<u64, String> {
    parse_element(elem, text).or_else(|why| match ElemType::named(&format!("u{elem}")) {
        Some(unsigned) => parse_element(unsigned, text).map_err(|_| why),
        None if elem == ElemType::I1 && text == "-1" => Ok(1),
        None => Err(why),
    })
}

pub(super) fn elem_type(source: &str, range: Range<usize>) -> Result<ElemType, Diagnostic> {
    let name = &source[range.clone()];
    ElemType::named(name).ok_or_else(|| {
        let names = ElemType::ALL.map(ElemType::name);
        // The spellings of NumPy, PyTorch and Rust, which are too far off for edit distance.
        let respellings = [
            ("bfloat", "bf"),
            ("float", "f"),
            ("fp", "f"),
            ("uint", "ui"),
            ("int", "i"),
            ("si", "i"),
            ("bool", "i1"),
            ("u", "ui"),
        ];
        let respelt = respellings
            .iter()
            .find_map(|(other, ours)| Some(format!("{ours}{}", name.strip_prefix(other)?)));
        let guess = respelt.as_deref().filter(|guess| names.contains(guess)).unwrap_or(name);
        error(range, format!("unknown element type `{name}`{}", did_you_mean("", guess, names)))
            .with_help(format!("the element types are {}", names.join(", ")))
    })
}

/// Reads `tensor<2x3xf32>`, or just `2x3xf32`, which needs no quotes in a shell.
pub(crate) fn parse_type(text: &str) -> Result<Type, Diagnostic> {
    let inside = text.trim().strip_prefix("tensor<").and_then(|rest| rest.strip_suffix('>'));
    let text = format!("tensor<{}>", inside.unwrap_or(text));
    tensor_type(&text, Lexeme { token: Token::Type, span: Span::new(0..text.len()), key: 0 }, None)
}

/// Reads `tensor<2x3xf32>`. `aliased` is what a `!name` in it stands for.
pub(super) fn tensor_type(
    source: &str,
    lexeme: Lexeme,
    aliased: Option<ElemType>,
) -> Result<Type, Diagnostic> {
    let (mut at, end) = (lexeme.range().start + "tensor<".len(), lexeme.range().end - 1);
    let after_blanks = |at: usize| end - source[at..end].trim_start_matches([' ', '\t']).len();
    let mut shape = Shape::new();
    loop {
        at = after_blanks(at);
        let digits = source[at..end].bytes().take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            break;
        }
        let too_large = "this tensor is too large: no size may pass 2^63 - 1";
        shape.push(integer::<isize>(source, at..at + digits, too_large)?.unsigned_abs());
        let separator = after_blanks(at + digits);
        if !source[separator..end].starts_with('x') {
            return Err(error(
                at..at + digits,
                "a size is followed by `x`, and a type ends in its element type, as in \
                 `tensor<2x3xf32>`",
            ));
        }
        at = separator + 1;
    }
    let elem = match source[at..end].trim_end_matches([' ', '\t']) {
        "" => {
            return Err(error(
                lexeme.range(),
                "this type has no element type, as in `tensor<2x3xf32>`",
            ));
        }
        rest if rest.starts_with(['?', '*']) => {
            return Err(error(at..at + 1, "shapes are static: every size must be a number"));
        }
        rest if let (true, Some(elem)) = (rest.starts_with('!'), aliased) => elem,
        rest if rest.starts_with('-') => {
            return Err(error(at..at + 1, "a size cannot be negative"));
        }
        rest => match rest.char_indices().find(|(_, c)| !c.is_ascii_graphic() && *c != ' ') {
            Some((offset, c)) => return Err(stray_character(c, at + offset)),
            None => elem_type(source, at..at + rest.len())?,
        },
    };
    Type::new(elem, &shape).map_err(|why| error(lexeme.range(), why))
}

/// The bytes of a quoted string, which `range` covers with its quotes.
pub(super) fn string(source: &str, range: Range<usize>) -> Result<Vec<u8>, Diagnostic> {
    let inside = &source.as_bytes()[..range.end - 1];
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let (mut bytes, mut at) = (Vec::new(), range.start + 1);
    loop {
        let (byte, length) = match inside[at..] {
            [] => return Ok(bytes),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', escaped @ (b'"' | b'\\'), ..] => (escaped, 2),
            [b'\\', ref rest @ ..] => {
                match rest.get(..2).and_then(|pair| Some(hex(pair[0])? * 16 + hex(pair[1])?)) {
                    Some(byte) => (byte as u8, 3),
                    None => {
                        return Err(error(at..at + 1, "unknown escape").with_help(
                            r#"the escapes are \", \\, \n, \t and two hex digits, as in \0A"#,
                        ));
                    }
                }
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
}

/// A name that is bare, or quoted and then must be UTF-8.
pub(super) fn name(source: &str, range: Range<usize>) -> Result<String, Diagnostic> {
    if !source[range.clone()].starts_with('"') {
        return Ok(source[range].to_owned());
    }
    let name =
        String::from_utf8(string(source, range.clone())?).ok().filter(|name| !name.is_empty());
    name.ok_or_else(|| error(range, "a quoted name must be UTF-8, and not empty"))
}

/// Reads `dense<...>`, with or without `: type` after it, as a value of type `ty`.
pub(crate) fn parse_dense_literal(text: &str, ty: &Type) -> Result<Dense, Diagnostic> {
    let lexemes: Vec<Lexeme> = Tokens::new(text, 0..text.len()).collect();
    let is_plain = !lexemes
        .iter()
        .any(|it| it.text(text).starts_with("dense_") || it.text(text).starts_with('!'));
    match lexemes.iter().map(|lexeme| lexeme.token).collect::<Vec<_>>()[..] {
        [Token::Dense] if is_plain => {}
        [Token::Dense, Token::Colon, Token::Type] if is_plain => {
            let written = tensor_type(text, lexemes[2], None)?;
            if written != *ty {
                return Err(error(
                    lexemes[2].range(),
                    format!("this is {written}, but {ty} is expected"),
                ));
            }
        }
        _ => {
            return Err(error(
                0..text.len(),
                "expected `dense<...>`, such as `dense<[1, 2]>` or `dense<0>`",
            ));
        }
    }
    dense(text, lexemes[0], ty)
}

/// Reads `dense<...>`: one element for all, nested lists, or a string of hex bytes.
pub(super) fn dense(source: &str, lexeme: Lexeme, ty: &Type) -> Result<Dense, Diagnostic> {
    let inside = lexeme.range().start + "dense<".len()..lexeme.range().end - 1;
    let end =
        Lexeme { token: Token::CloseAngle, span: Span::new(inside.end..inside.end + 1), key: 0 };
    let mut reader = DenseReader {
        source,
        tokens: Tokens::new(source, inside),
        next: end,
        end,
        ty,
        bytes: Vec::new(),
    };
    reader.advance();
    let value = match reader.next.token {
        Token::CloseAngle if ty.element_count() == 0 => Dense::splat(ty.clone(), 0),
        Token::String => hex_dense(source, reader.advance(), ty)?,
        Token::OpenBracket => {
            reader.list(0)?;
            Dense::new(
                Tensor::from_bytes(ty.clone(), &reader.bytes)
                    .expect("each list was as long as its axis"),
            )
        }
        _ => Dense::splat(ty.clone(), reader.element()?),
    };
    if reader.next != end {
        return Err(reader
            .unexpected("`>`")
            .with_help("several elements go in brackets, as in `dense<[1, 2]>`"));
    }
    Ok(value)
}

struct DenseReader<'a> {
    source: &'a str,
    tokens: Tokens<'a>,
    next: Lexeme,
    end: Lexeme,
    ty: &'a Type,
    /// Grows with the text, so a huge type with a short list allocates nothing.
    bytes: Vec<u8>,
}

impl DenseReader<'_> {
    fn advance(&mut self) -> Lexeme {
        std::mem::replace(&mut self.next, self.tokens.next().unwrap_or(self.end))
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let text = self.next.text(self.source);
        match text.chars().find(|c| !c.is_ascii_graphic()) {
            Some(c) if text.starts_with(c) => stray_character(c, self.next.range().start),
            _ => error(self.next.range(), format!("expected {wanted}, found `{text}`")),
        }
    }

    fn element(&mut self) -> Result<u64, Diagnostic> {
        let text = self.next.text(self.source);
        if self.next.token != Token::Number && !matches!(text, "true" | "false" | "inf" | "nan") {
            return Err(self.unexpected("a number"));
        }
        let range = self.advance().range();
        element(self.ty.elem(), text).map_err(|why| error(range, why))
    }

    /// Reads the list for an axis. It recurses no deeper than the rank.
    fn list(&mut self, axis: usize) -> Result<(), Diagnostic> {
        let (ty, opener) = (self.ty, self.advance());
        let Some(&size) = ty.shape().get(axis) else {
            return Err(error(
                opener.range(),
                format!("this list is nested too deeply for {ty}, which has rank {}", ty.rank()),
            ));
        };
        let mut entries = 0;
        while self.next.token != Token::CloseBracket {
            if self.next == self.end {
                return Err(error(opener.range(), "this `[` is never closed"));
            } else if self.next.token == Token::OpenBracket {
                self.list(axis + 1)?;
            } else if axis + 1 < ty.rank() {
                return Err(self.unexpected(&format!("a list for axis {} of {ty}", axis + 1)));
            } else {
                let bits = self.element()?;
                self.bytes.extend_from_slice(&bits.to_le_bytes()[..ty.elem().size()]);
            }
            entries += 1;
            match self.next.token {
                Token::Comma => drop(self.advance()),
                Token::CloseBracket | Token::CloseAngle => {}
                Token::Number | Token::OpenBracket => {
                    return Err(error(self.next.range(), "missing `,` before this"));
                }
                _ => return Err(self.unexpected("`,` or `]`")),
            }
        }
        self.advance();
        if entries != size {
            let has = count(entries, "entry");
            return Err(error(
                opener.range(),
                format!("this list has {has}, but axis {axis} of {ty} has size {size}"),
            ));
        }
        Ok(())
    }
}

/// The bytes of a string such as `"0x01FF"`.
pub(super) fn hex_bytes(source: &str, lexeme: Lexeme) -> Result<Vec<u8>, Diagnostic> {
    let digits = lexeme
        .text(source)
        .trim_matches('"')
        .strip_prefix("0x")
        .filter(|digits| digits.len() % 2 == 0);
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(pair[1])?) as u8);
    let bytes: Option<Vec<u8>> =
        digits.and_then(|digits| digits.as_bytes().chunks(2).map(byte).collect());
    bytes.ok_or_else(|| error(lexeme.range(), "expected `0x` and pairs of hex digits"))
}

/// MLIR's `dense<"0x...">`: every element or just one, little-endian. It packs `i1` eight to a
/// byte.
fn hex_dense(source: &str, lexeme: Lexeme, ty: &Type) -> Result<Dense, Diagnostic> {
    let bytes = hex_bytes(source, lexeme)?;
    if ty.elem() == ElemType::I1 && bytes.len() == ty.element_count().div_ceil(8) {
        let bits = bytes.iter().flat_map(|&byte| (0..8).map(move |bit| u64::from(byte >> bit & 1)));
        return Ok(Dense::new(Tensor::from_bits(ty.clone(), bits)));
    }
    let whole = Tensor::from_bytes(ty.clone(), &bytes).map(Dense::new);
    let splat = || {
        Tensor::from_bytes(Type::scalar(ty.elem()), &bytes)
            .map(|one| Dense::splat(ty.clone(), one.bits(0)))
    };
    whole.or_else(splat).ok_or_else(|| {
        error(
            lexeme.range(),
            format!("this is {}, but {ty} takes {}", count(bytes.len(), "byte"), ty.byte_count()),
        )
    })
}
