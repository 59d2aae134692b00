//! Draws diagnostics and diffs on standard error.

use std::io::{IsTerminal, Write};
use std::ops::Range;

use clap::ColorChoice;
use codespan_reporting::diagnostic::{self as codespan, Label};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::{Buffer, Color, ColorSpec, WriteColor};
use codespan_reporting::term::{self, Config};

use super::Failure;
use crate::base::{Diagnostic, Note, Severity, Source, Span};

/// Standard error. A failure to write to it is ignored: there is nowhere left to report it.
#[derive(Clone, Copy)]
pub(super) struct Terminal {
    in_color: bool,
}

impl Terminal {
    pub fn new(choice: ColorChoice) -> Self {
        let wants_color = || {
            std::io::stderr().is_terminal()
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
        };
        let in_color = match choice {
            ColorChoice::Auto => wants_color(),
            ColorChoice::Always => true,
            ColorChoice::Never => false,
        };
        Self { in_color }
    }

    pub fn print(self, text: &str) {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }

    /// Shows an error that points into no source, and gives the failure to end with.
    pub fn fail(self, error: &Diagnostic) -> Failure {
        self.show(&Source::default(), error);
        Failure::Input
    }

    /// Shows a mistake in the command line, and gives the failure to end with.
    pub fn refuse(self, error: &Diagnostic) -> Failure {
        self.fail(error);
        Failure::Usage
    }

    /// Shows a warning that points into no source.
    pub fn warn(self, message: &str, help: &str) {
        self.show(&Source::default(), &Diagnostic::new(Severity::Warning, message).with_help(help));
    }

    /// Shows errors that point into `source`, and gives the failure to end with.
    pub fn fail_in(self, source: &Source, errors: &[Diagnostic]) -> Failure {
        errors.iter().for_each(|error| self.show(source, error));
        Failure::Input
    }

    /// Shows a diagnostic and then its notes, each with an excerpt of `source`.
    pub fn show(self, source: &Source, diagnostic: &Diagnostic) {
        let mut buffer = self.buffer();
        let severity = match diagnostic.severity {
            Severity::Error => Some(codespan::Severity::Error),
            Severity::Warning => Some(codespan::Severity::Warning),
            Severity::Remark => None,
        };
        let help = diagnostic.help.as_deref();
        draw(
            &mut buffer,
            diagnostic.origin.or(source),
            severity,
            &diagnostic.message,
            diagnostic.span,
            help,
        );
        for note in &diagnostic.notes {
            let severity = Some(codespan::Severity::Note);
            draw(&mut buffer, note.origin.or(source), severity, &note.message, note.span, None);
        }
        let _ = std::io::stderr().write_all(buffer.as_slice());
    }

    /// Shows a note by itself, as when it points into another source than its diagnostic.
    pub fn show_note(self, source: &Source, note: &Note) {
        let mut buffer = self.buffer();
        draw(&mut buffer, source, Some(codespan::Severity::Note), &note.message, note.span, None);
        let _ = std::io::stderr().write_all(buffer.as_slice());
    }

    /// Shows a unified diff, with removed lines in red and added ones in green.
    pub fn show_diff(self, diff: &str) {
        let color = |line: &str| match line.as_bytes().first() {
            Some(b'-') => Some(Color::Red),
            Some(b'+') => Some(Color::Green),
            Some(b'@') => Some(Color::Cyan),
            _ => None,
        };
        self.show_colored(diff.lines().map(|line| (color(line), line)));
    }

    pub fn show_colored<'a>(self, lines: impl Iterator<Item = (Option<Color>, &'a str)>) {
        let mut buffer = self.buffer();
        for (color, line) in lines {
            let _ = buffer.set_color(ColorSpec::new().set_fg(color));
            let _ = writeln!(buffer, "{}", printable(line));
        }
        let _ = buffer.reset();
        let _ = std::io::stderr().write_all(buffer.as_slice());
    }

    fn buffer(self) -> Buffer {
        if self.in_color { Buffer::ansi() } else { Buffer::no_color() }
    }
}

/// Draws one message. A `severity` of `None` is a remark, which codespan has no word for.
fn draw(
    buffer: &mut Buffer,
    source: &Source,
    severity: Option<codespan::Severity>,
    message: &str,
    span: Option<Span>,
    help: Option<&str>,
) {
    let excerpt = span.map(|span| Excerpt::new(source, span));
    let label = excerpt.as_ref().map(|excerpt| Label::primary((), excerpt.marked.clone()));
    let drawing = codespan::Diagnostic::new(severity.unwrap_or(codespan::Severity::Help))
        .with_message(printable(&shortened(message)))
        .with_labels_iter(label)
        .with_notes_iter(help.map(|help| format!("help: {}", printable(help))));
    let start = buffer.len();
    let excerpt = excerpt.unwrap_or_default();
    let _ = term::emit_to_write_style(buffer, &Config::default(), &excerpt, &drawing);
    if severity.is_none() {
        let drawn = String::from_utf8_lossy(buffer.as_slice()).into_owned();
        buffer.clear();
        let _ =
            write!(buffer, "{}{}", &drawn[..start], drawn[start..].replacen("help", "remark", 1));
    }
}

/// Cuts the middle out of a message that quotes a huge name or literal.
fn shortened(message: &str) -> String {
    const KEPT: usize = 1000;
    let head = message.char_indices().nth(KEPT).map(|(at, _)| at);
    let tail = message.char_indices().nth_back(KEPT).map(|(at, _)| at);
    match head.zip(tail) {
        Some((head, tail)) if head < tail => format!("{}…{}", &message[..head], &message[tail..]),
        _ => message.to_owned(),
    }
}

/// Keeps the input's control characters from acting on the terminal.
fn printable(text: &str) -> String {
    let acts = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || c.is_control() && c != '\t' && c != '\n'
    };
    text.chars().map(|c| if acts(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// The one line that a message points at, cut to a window when it is long.
#[derive(Default)]
struct Excerpt {
    name: String,
    text: String,
    marked: Range<usize>,
    line: usize,
    column: usize,
}

impl Excerpt {
    /// Characters kept on each side of the span, and of the span itself.
    const WINDOW: usize = 100;

    fn new(source: &Source, span: Span) -> Self {
        let whole = source.text();
        let (line, column) = source.line_and_column(span.range().start.min(whole.len()));
        let line_range = source.line_range(line - 1);
        let start = span.range().start.clamp(line_range.start, line_range.end);
        let end = span.range().end.clamp(start, line_range.end);
        let part = |range| whole.get(range).unwrap_or_default();

        let before: &str = part(line_range.start..start);
        let mut text = match before.char_indices().nth_back(Self::WINDOW) {
            Some((cut, _)) => format!("…{}", printable(&before[cut..])),
            None => printable(before),
        };
        let mark_start = text.len();
        text += &Self::head(part(start..end));
        let marked = mark_start..text.len();
        text += &Self::head(part(end..line_range.end));
        Self { name: printable(source.name()), text, marked, line, column }
    }

    fn head(text: &str) -> String {
        match text.char_indices().nth(Self::WINDOW) {
            Some((cut, _)) => printable(&text[..cut]) + "…",
            None => printable(text),
        }
    }
}

impl<'a> Files<'a> for Excerpt {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, Error> {
        Ok(&self.name)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, (): (), _offset: usize) -> Result<usize, Error> {
        Ok(0)
    }

    fn line_number(&'a self, (): (), _line: usize) -> Result<usize, Error> {
        Ok(self.line)
    }

    fn column_number(&'a self, (): (), _line: usize, _offset: usize) -> Result<usize, Error> {
        Ok(self.column)
    }

    fn line_range(&'a self, (): (), line: usize) -> Result<Range<usize>, Error> {
        match line {
            0 => Ok(0..self.text.len()),
            given => Err(Error::LineTooLarge { given, max: 0 }),
        }
    }
}
