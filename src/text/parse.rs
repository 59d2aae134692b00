//! From text to a verified module, or to every independent mistake in it.

use std::cell::LazyCell;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use super::build::{Built, round_decimals};
use super::characters::stray_character;
use super::driver::{Attempt, Driver, Stop};
use super::lexer::Tokens;
use super::locate::Locator;
use super::source_map::{Marks, SourceMap};
use super::token::Token;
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

/// Made when first used, so that errors need not wait for it.
pub(crate) type LazyMap = LazyCell<SourceMap, Box<dyn FnOnce() -> SourceMap>>;

/// All that could be made of a text, with its mistakes.
pub(crate) struct Parse {
    /// With errors it is not verified: values may lack types, and regions their terminators.
    pub module: Module,
    pub map: LazyMap,
    pub errors: Vec<Diagnostic>,
    /// Whether the parser got to the end of the text.
    pub is_complete: bool,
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
    let driver = Driver { source, range, error_limit, keeps_marks: false };
    let (module, errors) = verify(&driver, driver.run());
    if errors.is_empty() { Ok(module) } else { Err(errors) }
}

/// As [`parse_range`], for an editor. The source must not be over [`Source::MAX_BYTES`].
pub(crate) fn parse_tolerantly(
    source: &Arc<Source>,
    range: Range<usize>,
    error_limit: usize,
) -> Parse {
    let driver = Driver { source, range, error_limit, keeps_marks: true };
    let mut attempt = driver.run();
    let (map, is_complete) = (LazyCell::new(mapper(&driver, &mut attempt)), attempt.stop.is_none());
    let (module, errors) = verify(&driver, attempt);
    Parse { module, map, errors, is_complete }
}

/// Maps a text that the grammar takes, whatever else is wrong with it, or gives its syntax errors.
pub(crate) fn map_syntax(
    source: &Arc<Source>,
    range: Range<usize>,
) -> Result<SourceMap, Vec<Diagnostic>> {
    let driver = Driver { source, range, error_limit: DEFAULT_ERROR_LIMIT, keeps_marks: true };
    let mut attempt = driver.run();
    match attempt.syntax_errors.is_empty() {
        true => Ok(mapper(&driver, &mut attempt)()),
        false => Err(attempt.syntax_errors),
    }
}

fn mapper(driver: &Driver<'_>, attempt: &mut Attempt) -> Box<dyn FnOnce() -> SourceMap> {
    let marks: Marks = attempt.built.marks.take().unwrap_or_default();
    let (source, range) = (driver.source.clone(), driver.range.clone());
    Box::new(move || marks.into_map(source.text(), range))
}

/// Infers what types it can, and gives every error in source order.
fn verify(driver: &Driver<'_>, attempt: Attempt) -> (Module, Vec<Diagnostic>) {
    let Attempt { built, syntax_errors, stop } = attempt;
    let Built { mut module, written, errors: more, needs_names, has_decimals, .. } = built;
    let limit = driver.error_limit;
    let mut errors = undecodable_strings(driver.source, driver.range.clone());
    errors.extend(syntax_errors);
    let outcome = infer_and_verify(&mut module, Some(&written), limit);
    // What seems wrong in half a text may be right in the whole.
    if stop.is_none() {
        errors.extend(more);
        let locator = Locator::new(&module, driver.range.clone());
        for finding in outcome.findings.into_iter().take(limit.saturating_add(1)) {
            let span = locator.span(&finding);
            errors.push(finding.into_diagnostic(&module, span));
        }
    }
    if errors.is_empty() && has_decimals {
        round_decimals(&mut module);
    }
    if errors.is_empty() && (needs_names || outcome.added_results) {
        settle_names(&mut module, &Table::default());
    }
    (module, sort_and_limit(errors, limit, stop))
}

fn sort_and_limit(
    mut errors: Vec<Diagnostic>,
    limit: usize,
    stop: Option<Stop>,
) -> Vec<Diagnostic> {
    errors.sort_by_key(|error| error.span);
    if errors.len() > limit {
        errors.truncate(limit);
        errors.push(
            Diagnostic::error(format!("stopping after {}", count(limit, "error")))
                .with_help("`--error-limit` raises the limit"),
        );
    } else if stop == Some(Stop::OutOfBudget) {
        errors.push(
            Diagnostic::error(format!("stopping after {}", count(errors.len(), "syntax error")))
                .with_help("the rest of the text is unchecked; fix these, and run again"),
        );
    }
    errors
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
