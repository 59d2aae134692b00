//! `--run`: runs tests in parallel, and reports on them as lit does.
//!
//! Results and the summary go to standard output. What a test printed, and why it failed, go to
//! standard error.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use super::Verdict;
use super::discovery::Test;
use super::flags::Flags;
use super::log::Log;
use super::run::{self, Code, Outcome};
use super::toolbox::Toolbox;
use crate::base::{Diagnostic, cannot};
use crate::cli::terminal::Terminal;
use crate::cli::watch;

const RULE: &str = "********************";

pub(super) fn run(
    (tests, excluded): (&[Test], &[Test]),
    flags: &Flags,
    terminal: Terminal,
) -> Result<Verdict, Diagnostic> {
    let (toolbox, start) = (Toolbox::new()?, Instant::now());
    let workers = flags.suite.workers.or(thread::available_parallelism().ok());
    let workers = workers.map_or(1, NonZero::get).min(tests.len());
    let is_lone_file = matches!(&flags.files[..], [file] if !file.is_dir());
    let report = Report { flags, terminal, is_lone_file, total: tests.len(), results: Vec::new() };
    if !is_lone_file {
        let all = tests.len() + excluded.len();
        let of_all = if excluded.is_empty() { String::new() } else { format!(" of {all}") };
        say(&format!("-- Testing: {}{of_all} tests, {workers} workers --", tests.len()));
    }

    let (next, report) = (AtomicUsize::new(0), Mutex::new(report));
    let work = || {
        while !watch::is_interrupted()
            && let Some(test) = tests.get(next.fetch_add(1, Ordering::Relaxed))
        {
            let (outcome, log) = match if is_lone_file { Ok(Log::Shown) } else { Log::kept() } {
                Ok(log) => (run::run(test, &toolbox, flags.timeout, &log), log),
                Err(error) => (Outcome::unresolved(cannot("make a log", &error)), Log::Shown),
            };
            report.lock().expect("no worker has panicked").add(test, &outcome, log);
        }
    };
    thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));

    let mut report = report.into_inner().expect("no worker has panicked");
    let not_started = tests.iter().skip(next.into_inner());
    report.results.extend(not_started.map(|test| (Code::Skipped, &*test.name)));
    report.results.extend(excluded.iter().map(|test| (Code::Excluded, &*test.name)));
    Ok(report.summarize(start))
}

/// A reader that has gone away, such as `head`, changes no verdict.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

struct Report<'a> {
    flags: &'a Flags,
    terminal: Terminal,
    /// Then all that the test prints is shown as it comes.
    is_lone_file: bool,
    total: usize,
    results: Vec<(Code, &'a str)>,
}

impl<'a> Report<'a> {
    fn add(&mut self, test: &'a Test, outcome: &Outcome, mut log: Log) {
        let (Outcome { code, source, errors, .. }, wanted) = (outcome, &self.flags.suite);
        self.results.push((*code, &test.name));
        let show_errors = || {
            errors.iter().for_each(|error| self.terminal.show(source, error));
            if let Some(reason) = &outcome.reason_to_skip {
                self.terminal.print(&format!("skipped {}: {reason}\n", source.name()));
            }
        };
        if self.is_lone_file {
            show_errors();
        }
        let has_details = !errors.is_empty() || wanted.show_all;
        if has_details || !wanted.succinct && !wanted.quiet {
            let (done, total) = (self.results.len(), self.total);
            say(&format!("{}: {} ({done} of {total})", code.names().0, test.name));
        }
        if has_details && !self.is_lone_file && !wanted.quiet {
            if code.verdict() == Verdict::Failed {
                say(&format!("{RULE} TEST '{}' FAILED {RULE}", test.name));
            }
            log.show();
            show_errors();
            say(RULE);
        }
    }

    fn summarize(mut self, start: Instant) -> Verdict {
        self.results.sort_unstable();
        let mut groups = BTreeMap::<Code, Vec<&str>>::new();
        self.results.iter().for_each(|&(code, name)| groups.entry(code).or_default().push(name));
        let verdict = groups.keys().map(|code| code.verdict()).max().unwrap_or(Verdict::Skipped);
        let is_failure = |code: &Code| code.verdict() == Verdict::Failed;

        for (code, names) in groups.iter().filter(|(code, _)| is_failure(code)) {
            let (label, list) = (code.names().1, names.join("\n  "));
            say(&format!("{RULE}\n{label} Tests ({}):\n  {list}\n", names.len()));
        }
        if self.flags.suite.quiet {
            groups.retain(|code, _| is_failure(code));
        } else {
            say(&format!("\nTesting Time: {:.2}s", start.elapsed().as_secs_f64()));
        }
        let total = self.results.len();
        say(&format!("\nTotal Discovered Tests: {total}"));
        let label_width = groups.keys().map(|code| code.names().1.len()).max().unwrap_or(0);
        let count_width = groups.values().map(Vec::len).max().unwrap_or(0).to_string().len();
        for (code, names) in &groups {
            let (label, count) = (code.names().1, names.len());
            let percent = 100.0 * count as f64 / total as f64;
            say(&format!("  {label:label_width$}: {count:count_width$} ({percent:.2}%)"));
        }
        verdict
    }
}
