//! `graph-reduce`: shrink a program for as long as it fails in the same way.

mod builtin;
mod flags;
mod script;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use self::builtin::Builtin;
use self::flags::Flags;
use self::script::ScriptTest;
use super::document::{Document, Format};
use super::input::Input;
use super::output::write_documents;
use super::reproducer;
use super::terminal::Terminal;
use super::watch::{self, Unfinished};
use super::weights::{checksums, set_checksums};
use super::{Failure, arguments, exit_code, files};
use crate::base::{Diagnostic, Severity, Span, count};
use crate::ir::Module;
use crate::passes::{ALL, Pass};
use crate::reduce::{Case, Judge, Reducer, Stop};

/// Without `--timeout`, the original may take this long.
const ORIGINAL_LIMIT: Duration = Duration::from_secs(300);
/// And a candidate may take ten times as long as the original did, or else this long.
const LEAST_LIMIT: Duration = Duration::from_secs(5);

/// Runs `graph-reduce` on the process's arguments.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Runs `graph-reduce` with more passes than its own, to go with
/// [`opt::main_with`](super::opt::main_with).
pub fn main_with(extra_passes: &[&'static Pass]) -> ExitCode {
    let known = [ALL, extra_passes].concat();
    arguments::with_flags(&known, |flags| exit_code(run(flags, &known)))
}

/// What makes a case interesting.
trait Test {
    /// Learns how the original fails, or says why it is not interesting.
    fn study(&mut self, original: &Case, limit: Duration) -> Result<(), Unfinished>;

    fn is_interesting(&mut self, candidate: &Case, limit: Duration) -> Result<bool, Unfinished>;

    /// Where the original's error is, if it must stay there.
    fn blamed(&self) -> Option<Span> {
        None
    }

    /// The comments that go ahead of the result, which is the last case that was interesting.
    fn header(&self, result: &Case) -> String;
}

fn not_interesting(why: &str) -> Diagnostic {
    Diagnostic::error(format!("the original is not interesting: {why}"))
}

fn run(flags: &Flags, known: &[&'static Pass]) -> Result<(), Failure> {
    let terminal = Terminal::new(flags.color);
    let pipeline = flags.check_goal().and_then(|()| arguments::pipeline(&flags.pass, known));
    let pipeline = pipeline.and_then(|pipeline| Ok(pipeline.for_target(flags.target.parse()?)));
    let pipeline = pipeline.map_err(|error| terminal.refuse(&error))?;
    let input = Input::open(&flags.file, &flags.input, terminal)?;
    let module = input.load().map_err(|errors| terminal.fail_in(input.source(), &errors))?;
    // The reducer works on printed text, which has no rules.
    let pipeline = pipeline.with_rules(module.rules());
    let pipeline = flags.rules.add_to(pipeline, &flags.output, terminal)?;
    let mut reducer = Reducer::new(&module, pipeline, input.weight_reader(&module))
        .map_err(|errors| terminal.fail(&errors[0].clone().at(None)))?;
    let original = reducer.best().clone();
    let report = |ending| match ending {
        Unfinished::Interrupted => Failure::Interrupted,
        Unfinished::Failed(error) => terminal.fail_in(reducer.best().module.source(), &[error]),
        Unfinished::TimedOut => terminal
            .fail(&not_interesting("the test timed out").with_help("`--timeout` allows longer")),
    };
    let _catching = watch::catch_interrupts();
    let mut session = Session::start(flags, &input, reducer.best()).map_err(report)?;
    session.test.blamed().into_iter().for_each(|span| reducer.follow_blame(span));
    let _ = reducer.run(&mut session);
    session.progress.finish_and_clear();

    let (best, ending) = (reducer.best(), session.ending.take());
    let header = session.test.header(best) + &reproducer::rules(best.pipeline.steps(), &[]);
    let written = write(best, &module, header, &input, &flags.output)
        .map_err(|error| terminal.fail(&error.at(None)));
    if !flags.quiet {
        terminal.print(&session.summary(&original, best, ending.is_some()));
    }
    if best.module.functions().next().is_none() {
        let message = "even an empty program is interesting, so the test is too lenient";
        terminal.show(input.source(), &Diagnostic::new(Severity::Warning, message));
    }
    match ending {
        None => written,
        Some(Unfinished::Failed(error)) => Err(terminal.fail(&error)),
        Some(_) => written.and(Err(Failure::Interrupted)),
    }
}

/// The result may have taken hours, so if its file cannot be written it is printed.
fn write(
    result: &Case,
    original: &Module,
    header: String,
    input: &Input,
    path: &Path,
) -> Result<(), Diagnostic> {
    // The reducer drops every attribute that it can, but the weights still need their checksums.
    let mut module = result.module.clone();
    set_checksums(&mut module, &checksums(original));
    let write = |format, path: &Path| {
        let (part, module) = (0..input.source().text().len(), Some(module.clone()));
        let document = Document {
            part,
            header: header.clone(),
            is_test: !header.is_empty(),
            module,
            ..Document::default()
        };
        write_documents(&mut [document], input, format, path)
    };
    if result.module.functions().next().is_none() && input.is_replaced_by(path) {
        let message = format!("will not replace the input `{}` with nothing", path.display());
        return Err(Diagnostic::error(message));
    }
    write(Format::for_output(path, input), path).inspect_err(|_| {
        if !files::is_standard_stream(path) {
            let _ = write(Format::Gir, Path::new("-"));
        }
    })
}

/// A reduction under way.
struct Session<'a> {
    test: Box<dyn Test + 'a>,
    limit: Duration,
    progress: ProgressBar,
    timeouts: usize,
    /// Why it stopped early.
    ending: Option<Unfinished>,
}

impl<'a> Session<'a> {
    fn start(flags: &'a Flags, input: &'a Input, original: &Case) -> Result<Self, Unfinished> {
        let mut test: Box<dyn Test> = match &flags.test {
            Some(script) => {
                Box::new(ScriptTest::new(script, &flags.test_arg, input.folders().clone())?)
            }
            None => Box::new(Builtin::new(flags, input)),
        };
        let progress = match flags.quiet {
            true => ProgressBar::hidden(),
            false => {
                super::progress::spinner("{spinner} {elapsed} {prefix}, {pos} tests: {wide_msg}")
            }
        };
        progress.set_prefix(describe(original));
        progress.set_message("testing the original");
        let start = Instant::now();
        test.study(original, flags.timeout.unwrap_or(ORIGINAL_LIMIT))?;
        let limit = flags.timeout.unwrap_or(LEAST_LIMIT.max(10 * start.elapsed()));
        progress.inc(1);
        Ok(Self { test, limit, progress, timeouts: 0, ending: None })
    }

    fn summary(&self, original: &Case, best: &Case, ended_early: bool) -> String {
        let (from, to) = (describe(original), describe(best));
        let tests = count(self.progress.position() as usize, "test");
        let timeouts = match self.timeouts {
            0 => String::new(),
            timeouts => format!(", of which {timeouts} timed out"),
        };
        let opening = if ended_early { "stopped early; reduced" } else { "reduced" };
        format!("{opening} {from} to {to} in {tests}{timeouts}\n")
    }
}

impl Judge for Session<'_> {
    fn is_interesting(&mut self, candidate: &Case, strategy: &'static str) -> Result<bool, Stop> {
        self.progress.set_message(strategy);
        self.progress.inc(1);
        match self.test.is_interesting(candidate, self.limit) {
            Ok(false) => Ok(false),
            Ok(true) => {
                self.progress.set_prefix(describe(candidate));
                Ok(true)
            }
            Err(Unfinished::TimedOut) => {
                self.timeouts += 1;
                Ok(false)
            }
            Err(ending) => {
                self.ending = Some(ending);
                Err(Stop)
            }
        }
    }
}

/// `40 ops`, or `40 ops and 3 passes`.
fn describe(case: &Case) -> String {
    let ops = count(case.module.op_count(), "op");
    match case.pipeline.steps().len() {
        0 => ops,
        passes => format!("{ops} and {}", count(passes, "pass")),
    }
}
