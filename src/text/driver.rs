//! Runs the parser over a text: once if its syntax is right, and otherwise once for each repair.

use std::ops::Range;
use std::sync::{Arc, mpsc};

use lalrpop_util::ParseError;

use super::build::{Builder, Built};
use super::feed::Feed;
use super::gir::FileParser;
use super::syntax_error::{Recovery, SyntaxError};
use super::token::Lexeme;
use crate::base::{Diagnostic, Source};

/// Why a text with syntax errors was not parsed to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// There are enough errors, or one that no repair gets past.
    Errors,
    OutOfBudget,
}

/// What the grammar made of a text.
pub(super) struct Attempt {
    pub built: Built,
    pub syntax_errors: Vec<Diagnostic>,
    pub stop: Option<Stop>,
}

pub(super) struct Driver<'s> {
    pub source: &'s Arc<Source>,
    pub range: Range<usize>,
    pub error_limit: usize,
    /// Whether to note what a source map needs.
    pub keeps_marks: bool,
}

impl<'s> Driver<'s> {
    pub fn run(&self) -> Attempt {
        match self.build() {
            Ok(built) => Attempt { built, syntax_errors: Vec::new(), stop: None },
            Err(first) => self.build_with_repairs(first),
        }
    }

    fn builder(&self) -> Builder<'s> {
        Builder::new(self.source, self.range.clone(), self.error_limit, self.keeps_marks)
    }

    /// Parses a text that is probably right. A large one is lexed on a second thread.
    fn build(&self) -> Result<Built, SyntaxError> {
        const WORTH_A_THREAD: usize = 1 << 18;
        let mut builder = self.builder();
        let mut feed = Feed::new(self.source.text(), self.range.clone(), true);
        let threaded = (self.range.len() >= WORTH_A_THREAD)
            .then(|| parse_beside_lexer(&mut builder, &mut feed));
        threaded
            .flatten()
            .unwrap_or_else(|| Batches::new(&mut || feed.batch()).parse(&mut builder))?;
        Ok(builder.finish(feed.names))
    }

    /// Reports each syntax error, repairs the tokens, and parses again, until they parse.
    ///
    /// Recovery inside the parser would slow down every correct file. This way costs one parse an
    /// error, so a budget on the tokens read keeps it quick on huge files.
    fn build_with_repairs(&self, first: SyntaxError) -> Attempt {
        const TOKEN_BUDGET: usize = 60_000_000;
        let mut feed = Feed::new(self.source.text(), self.range.clone(), false);
        let lexemes = std::iter::from_fn(|| feed.batch()).flatten().collect();
        let mut recovery = Recovery::new(self.source, lexemes, feed.names, self.range.end);
        let (mut syntax_errors, mut tokens_read) = (Vec::new(), 0);
        // The first error is already known, which saves an editor one parse of three.
        if let ParseError::UnrecognizedToken { token: (_, found, _), .. } = &first
            && let Ok(index) = recovery.lexemes().binary_search_by_key(&found.span, |it| it.span)
            && recovery.lexemes()[index].token == found.token
        {
            recovery.repair(first, index + 1, &mut syntax_errors);
        }
        let (mut builder, stop) = loop {
            let mut builder = self.builder();
            let (mut chunks, mut handed_out) = (recovery.lexemes().chunks(4096), 0);
            let next_batch =
                &mut || chunks.next().inspect(|chunk| handed_out += chunk.len()).map(<[_]>::to_vec);
            let mut batches = Batches::new(next_batch);
            let Err(error) = batches.parse(&mut builder) else { break (builder, None) };
            let unread = batches.current.len();
            let read = handed_out - unread;
            tokens_read += recovery.lexemes().len();
            let is_repaired = recovery.repair(error, read, &mut syntax_errors);
            if !is_repaired || syntax_errors.len() > self.error_limit {
                break (builder, Some(Stop::Errors));
            } else if tokens_read > TOKEN_BUDGET {
                break (builder, Some(Stop::OutOfBudget));
            }
        };
        debug_assert!(!syntax_errors.is_empty(), "joining tokens caused the error");
        builder.abandon(self.range.end);
        Attempt { built: builder.finish(recovery.into_names()), syntax_errors, stop }
    }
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

/// Gives `None` if no thread can be started.
fn parse_beside_lexer(
    builder: &mut Builder<'_>,
    feed: &mut Feed<'_>,
) -> Option<Result<(), SyntaxError>> {
    const BATCHES_AHEAD: usize = 32;
    let (sender, receiver) = mpsc::sync_channel::<Vec<Lexeme>>(BATCHES_AHEAD);
    std::thread::scope(move |scope| {
        let lex = move || while feed.batch().is_some_and(|batch| sender.send(batch).is_ok()) {};
        std::thread::Builder::new().spawn_scoped(scope, lex).ok()?;
        Some(Batches::new(&mut move || receiver.recv().ok()).parse(builder))
    })
}
