//! How a list of passes fails on a program, in a form that tells one failure from another.

use super::Case;
use crate::base::{Diagnostic, Severity};
use crate::interp::{Aspect, Baseline};
use crate::passes::{Crash, PassManager, check_relation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Error,
    Panic,
    InvalidIr,
    Miscompile(Aspect),
}

/// The first failure of a pipeline.
pub(crate) struct Symptom {
    pub pass: &'static str,
    pub kind: Kind,
    /// As graph-opt words them. There is at least one.
    pub errors: Vec<Diagnostic>,
}

impl Symptom {
    /// Runs the passes, comparing each one's output with `baseline` if there is one.
    pub fn of(
        Case { mut module, pipeline, .. }: Case,
        mut baseline: Option<&mut Baseline>,
    ) -> Option<Self> {
        let errors = |diagnostics: Vec<Diagnostic>| {
            diagnostics.into_iter().filter(|each| each.severity == Severity::Error)
        };
        let mut manager = PassManager::new(false);
        pipeline.steps().iter().find_map(|step| {
            let (pass, before) = (step.pass().name, baseline.is_some().then(|| module.clone()));
            let (kind, errors) = match manager.run_guarded(step, &mut module) {
                Ok(report) if report.has_failed() => {
                    (Kind::Error, errors(report.diagnostics).collect())
                }
                Ok(report) => {
                    let baseline = baseline.as_mut().filter(|_| report.changed)?;
                    let (aspect, difference) =
                        check_relation(baseline, &before?, &module, report.relation).err()?;
                    let is_checked = aspect != Aspect::Unchecked;
                    (
                        if is_checked { Kind::Miscompile(aspect) } else { Kind::Error },
                        vec![difference],
                    )
                }
                Err(crash) => {
                    let headline = Diagnostic::error(crash.headline(pass));
                    match crash {
                        Crash::Panicked(_) => (Kind::Panic, vec![headline]),
                        Crash::BrokeTheIr(found) => {
                            (Kind::InvalidIr, errors(found).chain([headline]).collect())
                        }
                    }
                }
            };
            Some(Self { pass, kind, errors })
        })
    }

    /// The first of its errors that holds some text.
    pub fn error_with(&self, text: &str) -> Option<&Diagnostic> {
        self.errors.iter().find(|error| error.message.contains(text))
    }
}
