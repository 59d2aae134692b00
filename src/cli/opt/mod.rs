//! `graph-opt`: parse, run passes, print.

mod crash;
mod expected;
mod figures;
mod flags;
mod passes;

use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use self::expected::Expectations;
use self::figures::Figures;
use self::flags::Flags;
use super::input::Input;
use super::output::{Document, write_documents};
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, files};
use crate::base::Diagnostic;
use crate::passes::{ALL, Pass, Pipeline};

/// Runs `graph-opt` on the process's arguments.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Runs `graph-opt` with more passes than its own: all that a tool of your own needs.
pub fn main_with(extra_passes: &[&'static Pass]) -> ExitCode {
    let known = [ALL, extra_passes].concat();
    if let Some(error) = pass_written_as_flag(&known) {
        Terminal::new(clap::ColorChoice::Auto).fail(&error);
        return exit_code(Err(Failure::Usage));
    }
    exit_code(run(&arguments::parse(), &known))
}

/// mlir-opt's users are used to `--cse`.
fn pass_written_as_flag(known: &[&'static Pass]) -> Option<Diagnostic> {
    std::env::args_os().skip(1).take_while(|argument| argument != "--").find_map(|argument| {
        let flag = argument.to_str().filter(|text| text.starts_with('-'))?;
        let name = Pass::find(flag.trim_start_matches('-').split('=').next()?, known).ok()?.name;
        Some(Diagnostic::error(format!(
            "`{name}` is a pass, not a flag; did you mean `-p {name}`?"
        )))
    })
}

fn run(flags: &Flags, known: &[&'static Pass]) -> Result<(), Failure> {
    let terminal = Terminal::new(flags.color);
    if flags.list_passes {
        let list = flags::pass_list(known);
        return files::write_output(Path::new("-"), |out| out.write_all(list.as_bytes()))
            .map_err(|error| terminal.fail(&error));
    }
    let pipeline = flags.pipeline(known).map_err(|error| {
        terminal.fail(&error);
        Failure::Usage
    })?;
    let mut figures = Figures::default();
    let input = figures
        .time("read", || Input::read(&flags.file, &flags.input))
        .map_err(|error| terminal.fail(&error))?;
    let mut job =
        Job { flags, terminal, pipeline: &pipeline, input: &input, figures, expectations: None };
    let outcome = job.run();
    if flags.statistics {
        terminal.print(&job.figures.statistics());
    }
    if flags.timing {
        terminal.print(&job.figures.timing());
    }
    outcome
}

struct Job<'a> {
    flags: &'a Flags,
    terminal: Terminal,
    pipeline: &'a Pipeline,
    input: &'a Input,
    figures: Figures,
    /// Under `--verify-diagnostics`, those of the part in hand.
    expectations: Option<Expectations>,
}

impl Job<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        let text = self.input.source().text();
        let parts = if self.flags.split_input_file {
            split(text)
        } else {
            std::iter::once(0..text.len()).collect()
        };
        let (mut outcome, mut documents) = (Ok(()), Vec::new());
        for part in parts {
            let document = self.part(part);
            outcome = outcome.and(document.as_ref().map(drop).map_err(|failure| *failure));
            documents.push(document.unwrap_or_default());
        }
        // A file is replaced only on success, but a terminal or a pipe gets the parts that worked.
        let has_anything = documents.iter().any(|document| document.module.is_some());
        if outcome.is_ok() || has_anything && files::is_standard_stream(&self.flags.output) {
            let (flags, input) = (self.flags, self.input);
            let written = self.figures.time("print", || {
                write_documents(&mut documents, input, flags.format(), &flags.output)
            });
            if let Err(error) = written {
                self.terminal.show(input.source(), &error);
                outcome = outcome.and(Err(Failure::Input));
            }
        }
        // The process is about to end, and freeing a large module takes time.
        std::mem::forget(documents);
        outcome
    }

    /// The document has no module when its errors were expected.
    fn part(&mut self, part: Range<usize>) -> Result<Document, Failure> {
        self.expectations = self
            .flags
            .verify_diagnostics
            .then(|| Expectations::read(self.input.source(), part.clone()));
        let outcome = self.parse_and_run_passes(part);
        let Some(expectations) = self.expectations.take() else { return outcome };
        let complaints = expectations.finish();
        complaints.iter().for_each(|complaint| self.terminal.show(self.input.source(), complaint));
        match outcome {
            Err(Failure::Crash) => outcome,
            _ if !complaints.is_empty() => Err(Failure::Input),
            _ => Ok(outcome.unwrap_or_default()),
        }
    }

    fn parse_and_run_passes(&mut self, part: Range<usize>) -> Result<Document, Failure> {
        let (input, error_limit) = (self.input, self.flags.error_limit());
        let parsed =
            self.figures.time("parse and verify", || input.load_part(part.clone(), error_limit));
        let mut module = parsed.map_err(|errors| self.fail(errors))?;
        let comments = self.run_passes(&mut module, part)?;
        Ok(Document { comments, module: Some(module) })
    }

    fn emit(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            match &mut self.expectations {
                Some(expectations) => expectations.record(self.input.source(), diagnostic),
                None => self.terminal.show(self.input.source(), &diagnostic),
            }
        }
    }

    fn fail(&mut self, errors: impl IntoIterator<Item = Diagnostic>) -> Failure {
        self.emit(errors);
        Failure::Input
    }
}

/// The parts of a text between lines that are `// -----`.
fn split(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive(['\n', '\r']) {
        if line.trim_start_matches('\u{feff}').trim() == "// -----" {
            parts.push(start..offset);
            start = offset + line.len();
        }
        offset += line.len();
    }
    parts.push(start..text.len());
    parts
}
