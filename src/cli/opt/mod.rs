//! `graph-opt`: parse, run passes, print.

mod crash;
mod figures;
mod flags;
mod passes;

use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use self::figures::Figures;
use self::flags::Flags;
use super::document::Document;
use super::files::{self, OwnStream};
use super::input::Input;
use super::output::write_documents;
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, progress};
use crate::base::{Diagnostic, Target};
use crate::check::{ExpectationReader, Expectations, split_parts};
use crate::ir::Module;
use crate::passes::{ALL, Pass, Pipeline};
use crate::text::check_round_trip;

/// Runs `graph-opt` on the process's arguments.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Runs `graph-opt` with more passes than its own: all that a tool of your own needs.
pub fn main_with(extra_passes: &[&'static Pass]) -> ExitCode {
    let known = [ALL, extra_passes].concat();
    arguments::with_flags(&known, |flags| exit_code(run(flags, &known)))
}

fn run(flags: &Flags, known: &[&'static Pass]) -> Result<(), Failure> {
    let terminal = Terminal::new(flags.color);
    if flags.list_passes {
        let list = flags::pass_list(known);
        return files::write_output(Path::new("-"), |out| out.write_all(list.as_bytes()))
            .map_err(|error| terminal.fail(&error));
    }
    let target = flags.target.parse().map_err(|error| terminal.refuse(&error))?;
    let pipeline =
        flags.pipeline(known).map_err(|error| terminal.refuse(&error))?.for_target(target);
    let pipeline = flags.rules.add_to(pipeline, &flags.output, terminal)?;
    flags.warn_of_mistakes(&pipeline, terminal);
    let mut figures = Figures::default();
    let input = figures.time("read", || Input::open(&flags.file, &flags.input, terminal))?;
    let mut job = Job {
        flags,
        terminal,
        target,
        pipeline: &pipeline,
        input: &input,
        figures,
        expectations: None,
    };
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
    target: Target,
    pipeline: &'a Pipeline,
    input: &'a Input,
    figures: Figures,
    /// Under `--verify-diagnostics`, those of the current part.
    expectations: Option<Expectations>,
}

impl Job<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        let source = self.input.source();
        let parts = if self.flags.split_input_file {
            split_parts(source.text(), |warning| self.terminal.show(source, &warning))
        } else {
            std::iter::once(0..source.text().len()).collect()
        };
        let reader = self.flags.verify_diagnostics.then(|| ExpectationReader::new(source));
        let (mut outcome, mut documents) = (Ok(()), Vec::new());
        for part in parts {
            self.expectations = reader.as_ref().map(|reader| Expectations::new(reader, &part));
            let document = self.part(part);
            if let Err(failure) = document {
                outcome = outcome.and(Err(failure));
            }
            documents.push(document.unwrap_or_default());
        }
        // A file is replaced only on success, but standard output gets the parts that worked.
        let has_anything = documents.iter().any(|document| document.module.is_some());
        if outcome.is_ok() || has_anything && OwnStream::named_by(&self.flags.output).is_some() {
            let (flags, input) = (self.flags, self.input);
            let mut write =
                || write_documents(&mut documents, input, flags.format(input), &flags.output);
            // A stream may end up on the terminal.
            let written = self.figures.time("print", || match files::is_stream(&flags.output) {
                true => write(),
                false => progress::during("writing", write),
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
        self.check_round_trip(&module)?;
        let revision = module.revision();
        let header = self.run_passes(&mut module, part.clone())?;
        if module.revision() != revision {
            self.check_round_trip(&module)?;
        }
        let locations = self.flags.locations();
        Ok(Document {
            part,
            header,
            is_test: false,
            module: Some(module),
            locations,
            target: self.target,
        })
    }

    fn check_round_trip(&mut self, module: &Module) -> Result<(), Failure> {
        if !self.flags.verify_roundtrip {
            return Ok(());
        }
        let check = || progress::during("checking the round trip", || check_round_trip(module));
        self.figures.time("round trip", check).map_err(|error| self.fail([error]))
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
