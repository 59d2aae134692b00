//! The pass manager: runs passes, keeps their analyses between them, and verifies what they leave.
//!
//! It also keeps the `invariants`, for passes from outside the crate too.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::definition::{Body, Transform};
use super::invariants::{Staged, are_writes_ordered, order_writes};
use super::{ALL, Context, Pipeline, Relation, Report, Step};
use crate::analysis::Analyses;
use crate::base::{Diagnostic, Severity};
use crate::ir::Module;
use crate::tensor::allocation::catch_out_of_memory;

/// Runs passes on one module.
pub(crate) struct PassManager {
    analyses: Analyses,
    wants_remarks: bool,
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

impl Pipeline {
    /// Runs each pass, and verifies what it leaves. Gives the diagnostics of the first that fails,
    /// which may leave the module half rewritten.
    pub fn run(&self, module: &mut Module) -> Result<Report, Vec<Diagnostic>> {
        let (mut manager, mut all) = (PassManager::new(false), Report::default());
        for step in self.steps() {
            let report = manager.run(step, module)?;
            if report.has_failed() {
                return Err(report.diagnostics);
            }
            all.changed |= report.changed;
            all.diagnostics.extend(report.diagnostics);
            all.comments += &report.comments;
        }
        Ok(all)
    }
}

impl PassManager {
    pub fn new(wants_remarks: bool) -> Self {
        Self { analyses: Analyses::default(), wants_remarks }
    }

    /// As [`Self::run`], but a panic is caught. After a crash the module is of no use.
    pub fn run_guarded(&mut self, step: &Step, module: &mut Module) -> Result<Report, Crash> {
        let run = AssertUnwindSafe(|| self.run(step, module).map_err(Crash::BrokeTheIr));
        catch_unwind(run).unwrap_or_else(|payload| {
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(payload.downcast_ref::<&str>().copied());
            Err(Crash::Panicked(message.unwrap_or("no message").to_owned()))
        })
    }

    /// Runs a pass. Its own errors are in the report; this fails if it leaves invalid IR.
    pub fn run(&mut self, step: &Step, module: &mut Module) -> Result<Report, Vec<Diagnostic>> {
        let mut context = Context {
            options: &step.options,
            target: step.target,
            rules: &step.rules,
            wants_remarks: self.wants_remarks,
            analyses: &mut self.analyses,
            report: Report::default(),
        };
        match step.pass.body {
            Body::Inspect(run) => {
                run(module, &mut context).unwrap_or_else(|error| context.emit(error))
            }
            Body::Transform(run) => transform(step, run, module, &mut context)?,
            Body::Sequence(_) => unreachable!("sequences are written out"),
        }
        let mut remarks = std::mem::take(&mut context.analyses.remarks);
        remarks.dedup();
        remarks.into_iter().for_each(|remark| context.remark(|| remark));
        Ok(context.report)
    }
}

fn transform(
    step: &Step,
    run: Transform,
    module: &mut Module,
    context: &mut Context<'_>,
) -> Result<(), Vec<Diagnostic>> {
    let pass = step.pass;
    let keeps_order = !pass.orders_own_writes && are_writes_ordered(module, context.analyses);
    // Within `pipeline`, the later steps finish what an earlier one leaves, or reject it.
    let staged = if step.is_in_sequence { None } else { Staged::of(module, context.analyses) };
    if pass.builds_pipeline {
        context.declare(Relation::MayRemoveHazards);
    }
    let revision = module.revision();
    let outcome = module.rewrite(|module| {
        catch_out_of_memory(|| run(module, context)).unwrap_or_else(|failure| {
            let span = module.functions().next().and_then(|first| module.function_span(first));
            Err(Diagnostic::error(format!("`{}` ran {failure}", pass.name)).at(span))
        })
    });
    outcome.unwrap_or_else(|error| context.emit(error));
    context.report.changed = module.revision() != revision;
    context.analyses.drop_spoiled(module);
    if !context.report.changed || context.report.has_failed() {
        return Ok(());
    }
    module.verify()?;
    if keeps_order {
        order_writes(module, context.analyses);
    }
    let relation = context.report.relation;
    let Some(staged) =
        staged.filter(|_| !matches!(relation, Relation::Piece | Relation::OverlapMadeExplicit))
    else {
        return Ok(());
    };
    let mut fault = staged.unfinished(module, context.analyses);
    if fault.is_some() {
        let refusal = finish_again(module, context.analyses)?;
        fault = refusal.or_else(|| staged.unfinished(module, context.analyses));
    }
    if let Relation::MicroBatches(_) = relation {
        let why = "the pipeline was finished, but its stages now overlap across micro-batches";
        fault.into_iter().for_each(|fault| context.emit(fault.with_note(None, why)));
    } else if let Some(fault) =
        fault.or_else(|| staged.changed_run(module, context.analyses, pass.builds_pipeline))
    {
        (*module, *context.analyses, context.report) =
            (staged.original, Analyses::default(), Report::default());
        let message = format!(
            "`{}` was undone, as it would break the pipeline: {}",
            pass.name, fault.message
        );
        context.emit(Diagnostic { severity: Severity::Warning, message, help: None, ..fault });
    }
    Ok(())
}

/// Closes the gaps in the stages that a pass has left, and adds the copies that it has come to need.
/// Gives the error of a step that refuses, after which the module is of no use.
fn finish_again(
    module: &mut Module,
    analyses: &mut Analyses,
) -> Result<Option<Diagnostic>, Vec<Diagnostic>> {
    let mut manager = PassManager { analyses: std::mem::take(analyses), wants_remarks: false };
    for step in Pipeline::parse("pipeline", ALL).expect("it is built in").steps() {
        let mut diagnostics = manager.run(step, module)?.diagnostics.into_iter();
        if let error @ Some(_) = diagnostics.find(|each| each.severity == Severity::Error) {
            return Ok(error);
        }
    }
    *analyses = manager.analyses;
    Ok(None)
}
