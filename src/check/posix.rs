//! POSIX extended regular expressions, as FileCheck reads them, compiled to automata over bytes.
//!
//! The `regex` crate's own syntax will not do: there `[\w]`, `a*?` and `{` all mean other things.

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Dot, Hir, Look, Repetition};

const DEEPEST_NESTING: usize = 50;
const MOST_REPEATS: u32 = 255;
const MOST_AUTOMATON_BYTES: usize = 1 << 20;

pub(super) struct Regex {
    pub automaton: NFA,
    /// Whether a match can hold a line break, as with `[[:space:]]`.
    pub spans_lines: bool,
}

impl Regex {
    /// Compiles an expression, or says what is wrong with it. One that `folds_case` is for a text
    /// that has been put in lower case.
    pub fn new(text: &str, folds_case: bool) -> Result<Self, String> {
        let mut parser = Parser { rest: text.as_bytes(), folds_case, spans_lines: false };
        let tree = if text.is_empty() { Hir::empty() } else { parser.alternatives(0)? };
        if !parser.rest.is_empty() {
            return Err("`)` closes nothing; write `\\)` for a parenthesis".into());
        }
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MOST_AUTOMATON_BYTES));
        let automaton = NFA::compiler().configure(config).build_from_hir(&tree);
        let automaton = automaton.map_err(|_| "it is too large")?;
        Ok(Self { automaton, spans_lines: parser.spans_lines })
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    folds_case: bool,
    spans_lines: bool,
}

impl Parser<'_> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn alternatives(&mut self, depth: usize) -> Result<Hir, String> {
        if depth > DEEPEST_NESTING {
            return Err(format!("groups nest more than {DEEPEST_NESTING} deep"));
        }
        let mut alternatives = vec![self.sequence(depth)?];
        while self.eat("|") {
            alternatives.push(self.sequence(depth)?);
        }
        Ok(Hir::alternation(alternatives))
    }

    fn sequence(&mut self, depth: usize) -> Result<Hir, String> {
        let mut items = Vec::new();
        while let [first, rest @ ..] = self.rest
            && !b"|)".contains(first)
        {
            if self.at_repetition() {
                return Err(format!("`{}` has nothing to repeat", char::from(*first)));
            }
            self.rest = rest;
            let atom = self.atom(*first, depth)?;
            let is_repeated = *first != b'^' && self.at_repetition();
            items.push(if is_repeated { self.repetition(atom)? } else { atom });
        }
        if items.is_empty() {
            return Err("an alternative is empty".into());
        }
        Ok(Hir::concat(items))
    }

    fn atom(&mut self, first: u8, depth: usize) -> Result<Hir, String> {
        const UNCLOSED: &str = "`(` is never closed; write `\\(` for a parenthesis";
        match first {
            b'(' if self.eat(")") => Ok(Hir::empty()),
            b'(' if self.rest.is_empty() => Err(UNCLOSED.into()),
            b'(' => {
                let group = self.alternatives(depth + 1)?;
                if self.eat(")") { Ok(group) } else { Err(UNCLOSED.into()) }
            }
            b'[' => self.bracket(),
            b'.' => Ok(Hir::dot(Dot::AnyByteExceptLF)),
            b'^' => Ok(Hir::look(Look::StartLF)),
            b'$' => Ok(Hir::look(Look::EndLF)),
            b'\\' => match self.next() {
                Some(byte) if byte.is_ascii_alphanumeric() => Err(foreign_escape(byte.into())),
                Some(byte) => Ok(Hir::literal([byte])),
                None => Err("it ends in a backslash".into()),
            },
            byte if self.folds_case => Ok(Hir::literal([byte.to_ascii_lowercase()])),
            byte => Ok(Hir::literal([byte])),
        }
    }

    fn at_repetition(&self) -> bool {
        matches!(self.rest, [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn repetition(&mut self, atom: Hir) -> Result<Hir, String> {
        let (min, max) = match self.next() {
            Some(b'*') => (0, None),
            Some(b'+') => (1, None),
            Some(b'?') => (0, Some(1)),
            _ => self.bounds()?,
        };
        Ok(Hir::repetition(Repetition { min, max, greedy: true, sub: Box::new(atom) }))
    }

    fn bounds(&mut self) -> Result<(u32, Option<u32>), String> {
        let min = self.number().unwrap_or(0);
        let max = if self.eat(",") { self.number() } else { Some(min) };
        if !self.eat("}") {
            return Err("`{` is never closed; before `}}`, put it in a group: `(a{2})`".into());
        }
        if !(min..=MOST_REPEATS).contains(&max.unwrap_or(min)) {
            return Err(format!("counts must be in order, and at most {MOST_REPEATS}"));
        }
        Ok((min, max))
    }

    fn number(&mut self) -> Option<u32> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..length)?.iter().map(|digit| u32::from(digit - b'0'));
        digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
    }

    /// What follows `[`. A backslash is an ordinary character here, so `[\d]` is surely a mistake.
    fn bracket(&mut self) -> Result<Hir, String> {
        let single = |byte| ClassBytesRange::new(byte, byte);
        let is_negated = self.eat("^");
        let mut ranges = Vec::new();
        if matches!(self.rest, [b']' | b'-', ..]) {
            ranges.extend(self.next().map(single));
        }
        while !self.eat("]") {
            let (length, range) = match *self.rest {
                [] => return Err("`[` is never closed; write `\\[` for a bracket".into()),
                [b'[', b':', ..] => {
                    let is_member = self.named_class()?;
                    ranges.extend((0..=u8::MAX).filter(is_member).map(single));
                    continue;
                }
                [b'[', b'.' | b'=', ..] | [_, b'-', b'[', b'.', ..] => {
                    return Err("`[.` and `[=` are not supported in brackets".into());
                }
                [b'\\', b'\\', next, ..] if next != b'-' => (2, single(b'\\')),
                [b'\\', letter, ..] if b"dDsSwWnrt".contains(&letter) => {
                    return Err(escape_in_brackets(letter.into()));
                }
                [b'-', b']', ..] => (1, single(b'-')),
                [b'-', ..] => return Err("in brackets, a lone `-` must come first or last".into()),
                [low, b'-', high, ..] if high != b']' && low > high => {
                    return Err("a range runs backwards".into());
                }
                [low, b'-', high, ..] if high != b']' => (3, ClassBytesRange::new(low, high)),
                [byte, ..] => (1, single(byte)),
            };
            self.rest = &self.rest[length..];
            ranges.push(range);
        }
        let mut class = ClassBytes::new(ranges);
        if self.folds_case {
            class.case_fold_simple();
        }
        if is_negated {
            class.push(single(b'\n'));
            class.negate();
        }
        self.spans_lines |=
            class.iter().any(|range| (range.start()..=range.end()).contains(&b'\n'));
        Ok(Hir::class(Class::Bytes(class)))
    }

    fn named_class(&mut self) -> Result<IsMember, String> {
        let class = CLASSES.iter().find(|(name, _)| self.eat(name));
        class.map(|&(_, is_member)| is_member).ok_or_else(|| "`[:` starts no known class".into())
    }
}

type IsMember = fn(&u8) -> bool;

const CLASSES: [(&str, IsMember); 12] = [
    ("[:alnum:]", u8::is_ascii_alphanumeric),
    ("[:alpha:]", u8::is_ascii_alphabetic),
    ("[:blank:]", |byte| b" \t".contains(byte)),
    ("[:cntrl:]", u8::is_ascii_control),
    ("[:digit:]", u8::is_ascii_digit),
    ("[:graph:]", u8::is_ascii_graphic),
    ("[:lower:]", u8::is_ascii_lowercase),
    ("[:print:]", |byte| (b' '..=b'~').contains(byte)),
    ("[:punct:]", u8::is_ascii_punctuation),
    ("[:space:]", |byte| b" \t\n\x0b\x0c\r".contains(byte)),
    ("[:upper:]", u8::is_ascii_uppercase),
    ("[:xdigit:]", u8::is_ascii_hexdigit),
];

/// FileCheck reads `\d` as `d`, so a `CHECK-NOT` that has it passes whatever the input.
fn foreign_escape(letter: char) -> String {
    let instead = match letter {
        'd' => "; write `[0-9]`",
        'w' => "; write `[[:alnum:]_]`",
        's' | 'n' | 't' => "; write `[[:space:]]`",
        'S' => "; write `[^ ]`",
        '1'..='9' => "; to match a text twice, write `[[X:...]]` and then `[[X]]`",
        _ => "",
    };
    format!("`\\{letter}` is not part of POSIX extended syntax{instead}")
}

fn escape_in_brackets(letter: char) -> String {
    let instead = match letter {
        'd' => "write `0-9`",
        'w' => "write `[:alnum:]_`",
        's' | 'n' | 'r' => "write `[:space:]`",
        't' => "write `[:blank:]`",
        _ => "start the brackets with `^` to negate them",
    };
    format!(
        "in brackets, `\\{letter}` is a backslash or the letter `{letter}`; {instead}, or \
         `\\\\{letter}` if that is meant"
    )
}
