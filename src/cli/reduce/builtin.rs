//! `--error` and `--miscompile`: runs the passes in this process, and looks for the same failure.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::flags::Flags;
use super::{Test, not_interesting};
use crate::base::{Diagnostic, Span};
use crate::cli::input::Input;
use crate::cli::reproducer;
use crate::cli::watch::{self, Unfinished};
use crate::cli::weights::file_constants;
use crate::interp::{Baseline, Limits};
use crate::reduce::{Case, Kind, Symptom};

thread_local! {
    /// The line of Rust at which this thread last panicked.
    static PANIC_SITE: Cell<Option<String>> = const { Cell::new(None) };
}

/// What came of running the passes on one case.
struct Observation {
    symptom: Option<Symptom>,
    panic_site: Option<String>,
    /// The most ops that one run of the program took.
    steps: u64,
}

pub(super) struct Builtin<'a> {
    flags: &'a Flags,
    input: &'a Input,
    limits: Limits,
    /// That of the best case so far, which is like that of the original.
    wanted: Option<(Symptom, Option<String>)>,
    /// Each running thread holds a clone. A pass that hangs cannot be stopped, only left behind.
    threads: Arc<()>,
}

impl<'a> Builtin<'a> {
    pub fn new(flags: &'a Flags, input: &'a Input) -> Self {
        // Hundreds of candidates may panic, and each would print its message.
        let usual_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match std::thread::current().name() {
            Some("main") => usual_hook(panic),
            _ => PANIC_SITE.set(panic.location().map(ToString::to_string)),
        }));
        Self { flags, input, limits: Limits::default(), wanted: None, threads: Arc::new(()) }
    }

    /// The inner error is for a program that cannot run, and so has no results to change.
    fn observe(
        &self,
        case: &Case,
        limit: Duration,
    ) -> Result<Result<Observation, Diagnostic>, Unfinished> {
        const MOST_HUNG: usize = 4;
        if Arc::strong_count(&self.threads) > MOST_HUNG {
            let error = Diagnostic::error(format!("the passes hang on {MOST_HUNG} candidates"));
            let help = "a `--test` script that runs graph-opt can be stopped each time";
            return Err(Unfinished::Failed(error.with_help(help)));
        }
        let (case, limits, running) = (case.clone(), self.limits, self.threads.clone());
        let seed = self.flags.miscompile.then_some(self.flags.seed);
        watch::within(limit, move || {
            let _running = running;
            let record = |seed| Baseline::record(&case.module, seed, limits);
            let mut baseline = seed.map(record).transpose()?.map(|(baseline, _gaps)| baseline);
            let symptom = Symptom::of(case, baseline.as_mut());
            let steps = baseline.as_ref().map_or(0, Baseline::most_steps);
            Ok(Observation { symptom, panic_site: PANIC_SITE.take(), steps })
        })
    }

    fn text(&self) -> &str {
        self.flags.error.as_deref().unwrap_or("")
    }

    fn is_asked_for(&self, symptom: &Symptom) -> bool {
        matches!(symptom.kind, Kind::Miscompile(_)) == self.flags.miscompile
            && symptom.error_with(self.text()).is_some()
    }

    fn explain_absence(&self, instead: Option<Symptom>) -> Diagnostic {
        let Some(Symptom { pass, errors, .. }) = instead else {
            return match self.flags.miscompile {
                true => not_interesting("no pass changes its results")
                    .with_help("give the same `--seed` as to `graph-opt --verify-equivalence`"),
                false => not_interesting("every pass succeeds"),
            };
        };
        let (why, help) = match self.flags.miscompile {
            true => {
                ("before any result changes".to_owned(), "`--error TEXT` reduces such a failure")
            }
            false => {
                (format!("without saying `{}`", self.text()), "`--error` takes part of the message")
            }
        };
        not_interesting(&format!("`{pass}` fails {why}"))
            .with_note(None, format!("it says: {}", errors[0].message))
            .with_help(help)
    }

    /// The flags that graph-opt needs to see the failure.
    fn flags_to_repeat(&self, case: &Case) -> Vec<String> {
        let mut flags = Vec::new();
        if self.flags.miscompile {
            flags.push("--verify-equivalence".to_owned());
            flags.extend((self.flags.seed != 0).then(|| format!("--seed={}", self.flags.seed)));
        }
        if file_constants(&case.module).next().is_some() {
            let folders = self.input.folders().still_needed_by(&self.flags.output);
            flags.extend(folders.iter().map(|folder| format!("--data-dir={}", folder.display())));
        }
        flags
    }
}

impl Test for Builtin<'_> {
    fn study(&mut self, original: &Case, limit: Duration) -> Result<(), Unfinished> {
        let seen = self.observe(original, limit)?.map_err(Unfinished::Failed)?;
        match seen.symptom {
            Some(symptom) if self.is_asked_for(&symptom) => {
                // A cut can make a loop endless, and such a candidate should not take long.
                self.limits.steps =
                    self.limits.steps.min(seen.steps.saturating_mul(16).max(10_000));
                self.wanted = Some((symptom, seen.panic_site));
                Ok(())
            }
            other => Err(Unfinished::Failed(self.explain_absence(other))),
        }
    }

    fn is_interesting(&mut self, candidate: &Case, limit: Duration) -> Result<bool, Unfinished> {
        let Ok(Observation { symptom: Some(mut symptom), panic_site, .. }) =
            self.observe(candidate, limit)?
        else {
            return Ok(false);
        };
        symptom.errors.retain(|error| candidate.may_blame(error.span));
        let is_same = self.wanted.as_ref().is_some_and(|(wanted, wanted_site)| {
            (wanted.pass, wanted.kind, wanted_site) == (symptom.pass, symptom.kind, &panic_site)
        });
        let is_interesting = is_same && self.is_asked_for(&symptom);
        if is_interesting {
            self.wanted = Some((symptom, panic_site));
        }
        Ok(is_interesting)
    }

    fn blamed(&self) -> Option<Span> {
        let (symptom, _) = self.wanted.as_ref()?;
        symptom.error_with(self.text()).filter(|_| symptom.kind == Kind::Error)?.span
    }

    /// An error may be right, so its test expects it. The test of a bug fails until that is fixed.
    fn header(&self, case: &Case) -> String {
        let Some((symptom, _)) = &self.wanted else { return String::new() };
        let message = symptom.error_with(self.text()).map_or("", |error| &error.message);
        let message = message.split(char::is_control).next().unwrap_or_default();
        let (steps, flags) = (case.pipeline.steps(), self.flags_to_repeat(case));
        let command = reproducer::command(&self.flags.tool, steps, &flags);
        if symptom.kind == Kind::Error {
            let check = format!("// CHECK{{LITERAL}}: error: {message}\n");
            reproducer::header(&format!("not {command} 2>&1 | graph-check %s"), &check, case.text())
        } else {
            let comment = format!("// This fails until `{}` is fixed: {message}\n", symptom.pass);
            reproducer::header(&command, &comment, case.text())
        }
    }
}
