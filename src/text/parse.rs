//! From text to a verified module, or to every independent mistake in it.

use std::ops::Range;
use std::str::FromStr;
use std::sync::{Arc, mpsc};

use lalrpop_util::ParseError;

use super::build::{Builder, Built, round_decimals};
use super::characters::stray_character;
use super::gir::FileParser;
use super::lexer::{Lexer, Tokens};
use super::locate::Locator;
use super::syntax_error::{Recovery, SyntaxError};
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Source, Table, count};
use crate::ir::Module;
use crate::rewrite::settle_names;
use crate::verify::infer_and_verify;

pub(crate) const DEFAULT_ERROR_LIMIT: usize = 20;

impl Module {
    /// Parses and verifies a program in either form. The errors are in source order.
    pub fn parse(source: Source) -> Result<Self, Vec<Diagnostic>> {
        let source = Arc::new(source);
        parse_range(&source, 0..source.text().len(), DEFAULT_ERROR_LIMIT)
    }
}

/// As [`Module::parse`], giving only the first error.
impl FromStr for Module {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::parse(Source::new("<string>", text)).map_err(|mut errors| errors.swap_remove(0))
    }
}

/// Parses part of a source. Past `error_limit` errors, one more says that the rest are left out.
pub(crate) fn parse_range(
    source: &Arc<Source>,
    range: Range<usize>,
    error_limit: usize,
) -> Result<Module, Vec<Diagnostic>> {
    if source.text().len() as u64 > Source::MAX_BYTES {
        return Err(vec![Source::too_large(source.name())]);
    }
    let mut errors = undecodable_strings(source, range.clone());
    let built = match build(source, range.clone(), error_limit) {
        Ok(built) => Ok(built),
        Err(ParseError::User { error }) => return Err(vec![*error]),
        Err(_) => build_with_repairs(source, range.clone(), error_limit, &mut errors),
    };
    let is_out_of_budget = matches!(built, Err(Stop::OutOfBudget));
    if let Ok(Built { mut module, written, errors: more, needs_names, has_decimals }) = built {
        errors.extend(more);
        let outcome = infer_and_verify(&mut module, Some(&written), error_limit);
        let locator = Locator::new(&module, range);
        for finding in outcome.findings.into_iter().take(error_limit.saturating_add(1)) {
            let span = locator.span(&finding);
            errors.push(finding.into_diagnostic(&module, span));
        }
        if errors.is_empty() {
            if has_decimals {
                round_decimals(&mut module);
            }
            if needs_names || outcome.added_results {
                settle_names(&mut module, &Table::default());
            }
            return Ok(module);
        }
    }
    errors.sort_by_key(|error| error.span);
    if errors.len() > error_limit {
        errors.truncate(error_limit);
        errors.push(
            Diagnostic::error(format!("stopping after {}", count(error_limit, "error")))
                .with_help("`--error-limit` raises the limit"),
        );
    } else if is_out_of_budget {
        errors.push(
            Diagnostic::error(format!("stopping after {}", count(errors.len(), "syntax error")))
                .with_help("the rest of the text is unchecked; fix these, and run again"),
        );
    }
    Err(errors)
}

/// A comment may hold any bytes, but in a string they would change what the program means.
fn undecodable_strings(source: &Source, range: Range<usize>) -> Vec<Diagnostic> {
    if source.first_undecodable(range.clone()).is_none() {
        return Vec::new();
    }
    Tokens::new(source.text(), range)
        .filter(|lexeme| matches!(lexeme.token, Token::String | Token::Symbol))
        .filter_map(|lexeme| source.first_undecodable(lexeme.range()))
        .map(|offset| stray_character(char::REPLACEMENT_CHARACTER, offset))
        .collect()
}

/// Batches of lexemes, as the parser takes them.
struct Batches<'a> {
    current: std::vec::IntoIter<Lexeme>,
    next_batch: &'a mut dyn FnMut() -> Option<Vec<Lexeme>>,
}

impl<'a> Batches<'a> {
    fn new(next_batch: &'a mut dyn FnMut() -> Option<Vec<Lexeme>>) -> Self {
        Self { current: Vec::new().into_iter(), next_batch }
    }

    fn parse(&mut self, builder: &mut Builder<'_>) -> Result<(), SyntaxError> {
        FileParser::new().parse(builder, self)
    }
}

impl Iterator for Batches<'_> {
    /// A lexeme knows where it is, so the parser need not track locations.
    type Item = ((), Lexeme, ());

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.current.len() == 0 {
            self.current = (self.next_batch)()?.into_iter();
        }
        Some(((), self.current.next()?, ()))
    }
}

/// Parses a text that is probably right. A large one is lexed on a second thread.
fn build(
    source: &Arc<Source>,
    range: Range<usize>,
    error_limit: usize,
) -> Result<Built, SyntaxError> {
    const WORTH_A_THREAD: usize = 1 << 18;
    let mut builder = Builder::new(source, error_limit);
    let mut lexer = Lexer::new(source.text(), range.clone(), true);
    let threaded =
        (range.len() >= WORTH_A_THREAD).then(|| parse_beside_lexer(&mut builder, &mut lexer));
    threaded
        .flatten()
        .unwrap_or_else(|| Batches::new(&mut || lexer.batch()).parse(&mut builder))?;
    Ok(builder.finish(lexer.names))
}

/// Gives `None` if no thread can be started.
fn parse_beside_lexer(
    builder: &mut Builder<'_>,
    lexer: &mut Lexer<'_>,
) -> Option<Result<(), SyntaxError>> {
    const BATCHES_AHEAD: usize = 32;
    let (sender, receiver) = mpsc::sync_channel::<Vec<Lexeme>>(BATCHES_AHEAD);
    std::thread::scope(move |scope| {
        let lex = move || while lexer.batch().is_some_and(|batch| sender.send(batch).is_ok()) {};
        std::thread::Builder::new().spawn_scoped(scope, lex).ok()?;
        Some(Batches::new(&mut move || receiver.recv().ok()).parse(builder))
    })
}

/// Why a text with syntax errors was not parsed to its end.
enum Stop {
    /// There are enough errors, or one that no repair gets past.
    Errors,
    OutOfBudget,
}

/// Reports each syntax error, repairs the tokens, and parses again, until they parse.
///
/// Recovery inside the parser would slow down every correct file. This way costs one parse an
/// error, so a budget on the tokens read keeps it quick on huge files.
fn build_with_repairs(
    source: &Arc<Source>,
    range: Range<usize>,
    error_limit: usize,
    errors: &mut Vec<Diagnostic>,
) -> Result<Built, Stop> {
    const TOKEN_BUDGET: usize = 60_000_000;
    let mut lexer = Lexer::new(source.text(), range.clone(), false);
    let lexemes = std::iter::from_fn(|| lexer.batch()).flatten().collect();
    let mut recovery = Recovery::new(source, lexemes, lexer.names, range.end);
    let mut tokens_read = 0;
    loop {
        let mut builder = Builder::new(source, error_limit);
        let (mut chunks, mut handed_out) = (recovery.lexemes().chunks(4096), 0);
        let next_batch =
            &mut || chunks.next().inspect(|chunk| handed_out += chunk.len()).map(<[_]>::to_vec);
        let mut batches = Batches::new(next_batch);
        let Err(error) = batches.parse(&mut builder) else {
            return Ok(builder.finish(recovery.into_names()));
        };
        let unread = batches.current.len();
        let read = handed_out - unread;
        tokens_read += recovery.lexemes().len();
        let is_repaired = recovery.repair(error, read, errors);
        if !is_repaired || errors.len() > error_limit {
            return Err(Stop::Errors);
        } else if tokens_read > TOKEN_BUDGET {
            return Err(Stop::OutOfBudget);
        }
    }
}
