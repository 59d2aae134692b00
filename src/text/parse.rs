//! From text to a verified module, or to every independent mistake in it.

use std::ops::Range;
use std::str::FromStr;
use std::sync::{Arc, mpsc};

use lalrpop_util::ParseError;

use super::build::{Builder, Built, Fatal};
use super::gir::FileParser;
use super::lexer::Lexer;
use super::locate::finding_span;
use super::syntax_error::Mender;
use super::token::Lexeme;
use crate::base::{Diagnostic, Source, Table};
use crate::ir::{Module, NameTable};
use crate::rewrite::settle_names;
use crate::verify::infer_and_verify;

pub(crate) const DEFAULT_ERROR_LIMIT: usize = 20;

pub(super) type SyntaxError = ParseError<(), Lexeme, Fatal>;

impl Module {
    /// Parses and verifies a program in either form. The errors are in source order.
    pub fn parse(source: impl Into<Arc<Source>>) -> Result<Self, Vec<Diagnostic>> {
        let source = source.into();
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
    let mut errors = Vec::new();
    let built = match build(source, range.clone(), error_limit) {
        Ok(built) => Some(built),
        Err(ParseError::User { error }) => return Err(vec![*error]),
        Err(_) => build_with_repairs(source, range.clone(), error_limit, &mut errors),
    };
    if let Some(Built { mut module, written, errors: more, needs_names }) = built {
        let outcome = infer_and_verify(&mut module, Some(&written), error_limit);
        errors.extend(more);
        for finding in outcome.findings.into_iter().take(error_limit.saturating_add(1)) {
            let span = finding_span(&module, &finding, range.clone());
            errors.push(finding.into_diagnostic(&module, span));
        }
        if errors.is_empty() {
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
            Diagnostic::error(format!("stopping after {error_limit} errors"))
                .with_help("`--error-limit` raises the limit"),
        );
    }
    Err(errors)
}

fn run_parser(
    builder: &mut Builder<'_>,
    lexemes: &mut dyn Iterator<Item = Lexeme>,
) -> Result<(), SyntaxError> {
    FileParser::new().parse(builder, lexemes.map(|lexeme| ((), lexeme, ())))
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
    threaded.flatten().unwrap_or_else(|| run_parser(&mut builder, &mut lexer))?;
    Ok(builder.finish(lexer.names))
}

/// Gives `None` if no thread can be started.
fn parse_beside_lexer(
    builder: &mut Builder<'_>,
    lexer: &mut Lexer<'_>,
) -> Option<Result<(), SyntaxError>> {
    const BATCH: usize = 4096;
    const BATCHES_AHEAD: usize = 16;
    let (sender, receiver) = mpsc::sync_channel::<Vec<Lexeme>>(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        let lex = move || {
            loop {
                let mut batch = Vec::with_capacity(BATCH);
                batch.extend(lexer.by_ref().take(BATCH));
                if batch.is_empty() || sender.send(batch).is_err() {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn_scoped(scope, lex).ok()?;
        Some(run_parser(builder, &mut receiver.into_iter().flatten()))
    })
}

/// Reports each syntax error, mends the tokens, and parses again, until they parse.
///
/// Recovery inside the parser would slow down every correct file. This way costs one parse an
/// error, so a budget on the tokens read keeps it quick on huge files.
fn build_with_repairs(
    source: &Arc<Source>,
    range: Range<usize>,
    error_limit: usize,
    errors: &mut Vec<Diagnostic>,
) -> Option<Built> {
    const TOKEN_BUDGET: usize = 60_000_000;
    let mut lexer = Lexer::new(source.text(), range.clone(), false);
    let mut mender = Mender::new(source, lexer.by_ref().collect(), range.end);
    let names: NameTable = lexer.names;
    let mut tokens_read = 0;
    loop {
        let mut builder = Builder::new(source, error_limit);
        let mut unread = mender.lexemes().iter();
        let Err(error) = run_parser(&mut builder, &mut unread.by_ref().copied()) else {
            return Some(builder.finish(names));
        };
        let read = mender.lexemes().len() - unread.len();
        tokens_read += mender.lexemes().len();
        let is_mended = mender.mend(error, read, errors);
        if !is_mended || errors.len() > error_limit || tokens_read > TOKEN_BUDGET {
            return None;
        }
    }
}
