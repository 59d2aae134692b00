//! Runs passes, and verifies what they leave.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::definition::Body;
use super::write_order::keeping_writes_ordered;
use super::{Context, Pass};
use crate::base::{Diagnostic, Severity};
use crate::ir::Module;
use crate::rewrite::Rewriter;

/// Passes to run in order, each with its options. It displays as `-p` would spell it, with named
/// sequences written out.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub(crate) steps: Vec<Step>,
}

/// One pass with its options.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(super) pass: &'static Pass,
    pub(super) options: Vec<(&'static str, String)>,
    /// The named sequences that it is the first of, and the last of.
    pub(super) starts: Vec<&'static str>,
    pub(super) ends: Vec<&'static str>,
}

/// A bug in a pass.
pub(crate) enum Crash {
    Panicked(String),
    BrokeTheIr(Vec<Diagnostic>),
}

impl Crash {
    pub fn headline(&self, pass: &str) -> String {
        match self {
            Self::Panicked(message) => format!("the pass `{pass}` panicked: {message}"),
            Self::BrokeTheIr(_) => format!("the pass `{pass}` left invalid IR"),
        }
    }
}

/// What passes have to say, besides their edits.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Whether they edited the module.
    pub changed: bool,
    /// Their warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// What passes such as `print-alias` write, as comment lines.
    pub comments: String,
    pub(crate) statistics: Vec<(&'static str, usize)>,
}

impl Report {
    /// Whether there is an error. The module may then be half rewritten.
    pub(crate) fn has_failed(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

impl Pipeline {
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Runs each pass, and verifies what it leaves. Gives the diagnostics of the first that fails,
    /// which may leave the module half rewritten.
    pub fn run(&self, module: &mut Module) -> Result<Report, Vec<Diagnostic>> {
        let mut all = Report::default();
        for step in &self.steps {
            let report = step.run(module, false);
            if report.has_failed() {
                return Err(report.diagnostics);
            }
            if report.changed {
                module.verify()?;
            }
            all.changed |= report.changed;
            all.diagnostics.extend(report.diagnostics);
            all.comments += &report.comments;
        }
        Ok(all)
    }
}

impl Step {
    pub fn pass(&self) -> &'static Pass {
        self.pass
    }

    /// Whether one of `names` is this pass, or a sequence that starts with it.
    pub fn starts_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.starts.contains(&name.as_str()))
    }

    /// Whether one of `names` is this pass, or a sequence that ends with it.
    pub fn ends_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.ends.contains(&name.as_str()))
    }

    /// Runs the pass and verifies what it changed. After a crash the module is of no use.
    pub fn run_guarded(&self, module: &mut Module, wants_remarks: bool) -> Result<Report, Crash> {
        let run_and_verify = AssertUnwindSafe(|| {
            let report = self.run(module, wants_remarks);
            if report.changed && !report.has_failed() {
                module.verify().map_err(Crash::BrokeTheIr)?;
            }
            Ok(report)
        });
        catch_unwind(run_and_verify).unwrap_or_else(|payload| {
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(payload.downcast_ref::<&str>().copied());
            Err(Crash::Panicked(message.unwrap_or("no message").to_owned()))
        })
    }

    /// Runs the pass. Verifying what it leaves is up to the caller.
    pub fn run(&self, module: &mut Module, wants_remarks: bool) -> Report {
        let Body::Run(run) = self.pass.body else { unreachable!("sequences are written out") };
        let mut context =
            Context { options: &self.options, wants_remarks, report: Report::default() };
        let changed = module.rewrite(|rewriter| {
            let mut edit = |rewriter: &mut Rewriter<'_>| {
                run(rewriter, &mut context).unwrap_or_else(|error| context.emit(error))
            };
            if self.pass.keeps_writes_ordered {
                keeping_writes_ordered(rewriter, edit);
            } else {
                edit(rewriter);
            }
            rewriter.has_changed()
        });
        Report { changed, ..context.report }
    }
}
