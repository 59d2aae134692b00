//! Runs the passes, with all that the flags ask for around each.

use std::ops::Range;

use super::Job;
use crate::base::{Diagnostic, Severity, unified_diff};
use crate::check::{Expectations, quoted};
use crate::cli::{Failure, progress};
use crate::interp::{Aspect, Baseline, Limits};
use crate::ir::Module;
use crate::passes::{PassManager, Step, check_relation};
use crate::text::to_text;

impl Job<'_> {
    /// Gives the reports of the passes, as comments. `part` is where the module came from.
    pub(super) fn run_passes(
        &mut self,
        module: &mut Module,
        part: Range<usize>,
    ) -> Result<String, Failure> {
        let flags = self.flags;
        let mut baseline = flags.verify_equivalence.then(|| self.record(module)).transpose()?;
        let wants_remarks =
            flags.remarks || self.expectations.as_ref().is_some_and(Expectations::expects_remarks);
        let (mut manager, mut comments) = (PassManager::new(wants_remarks), String::new());
        for (index, step) in self.pipeline.steps().iter().enumerate() {
            let name = step.pass().name;
            if flags.prints_before(step) {
                self.dump(&format!("Before {name}"), &self.text(module));
            }
            let before = (flags.print_ir_diff || baseline.is_some()).then(|| module.clone());
            let ops_before = flags.statistics.then(|| module.op_count());
            let position =
                format!("`{name}`, pass {} of {}", index + 1, self.pipeline.steps().len());
            let run = || manager.run_guarded(step, module);
            let outcome = self.figures.time(name, || progress::during(&position, run));
            let report = outcome.map_err(|crash| self.report_crash(crash, index, part.clone()))?;
            let has_failed = report.has_failed();
            self.emit(report.diagnostics);
            if has_failed {
                if flags.print_ir_after_failure {
                    self.dump_failure(name, module);
                }
                return Err(Failure::Input);
            }
            comments += &report.comments;
            if let Some(ops_before) = ops_before {
                let sizes = [("ops before", ops_before), ("ops after", module.op_count())];
                let sizes = sizes.map(|(what, ops)| (what.to_owned(), ops));
                self.figures.count(index, name, sizes.into_iter().chain(report.statistics));
            }
            if let Some(before) = before.as_ref().filter(|_| flags.print_ir_diff) {
                self.show_diff(step, before, module);
            }
            if flags.prints_after(step, report.changed) {
                self.dump(&format!("After {name}"), &self.text(module));
            }
            if let (Some(baseline), Some(before), true) = (&mut baseline, &before, report.changed) {
                let follow = || check_relation(baseline, before, module, report.relation);
                let check = || progress::during(format_args!("checking {position}"), follow);
                match self.figures.time("run", check) {
                    Ok(()) => {}
                    Err((Aspect::Unchecked, error)) => {
                        return Err(
                            self.fail([error.prefixed(&format!("cannot check `{name}`: "))])
                        );
                    }
                    Err((_, difference)) => {
                        return Err(self.report_difference(difference, step, before, module));
                    }
                }
            }
        }
        Ok(comments)
    }

    /// Finds the inputs to check the passes on, and says what they leave unchecked.
    fn record(&mut self, module: &Module) -> Result<Baseline, Failure> {
        let (seed, most) = (self.flags.seed, self.flags.error_limit());
        let record = || Baseline::record(module, seed, Limits::default());
        let recorded = self.figures.time("run", || progress::during("running the input", record));
        let (baseline, mut gaps) = recorded.map_err(|error| self.fail([error]))?;
        let has_error = gaps.iter().any(|gap| gap.severity == Severity::Error);
        if gaps.len() > most {
            let message = format!("{} more parts are unchecked", gaps.len() - most);
            gaps.truncate(most);
            gaps.push(
                Diagnostic::new(Severity::Warning, message).with_help("`--error-limit` shows more"),
            );
        }
        // A test of a pass may well have a dead branch, and should not have to expect this.
        if has_error || self.expectations.as_ref().is_some_and(Expectations::expects_warnings) {
            self.emit(gaps);
        } else {
            gaps.iter().for_each(|gap| self.terminal.show(self.input.source(), gap));
        }
        if has_error { Err(Failure::Input) } else { Ok(baseline) }
    }

    fn report_difference(
        &mut self,
        difference: Diagnostic,
        step: &Step,
        before: &Module,
        after: &Module,
    ) -> Failure {
        let message =
            format!("`{}` changed the program's results: {}", step.pass().name, difference.message);
        let [file, passes] = [self.flags.file.display().to_string(), self.pipeline.to_string()]
            .map(|word| quoted(&word));
        let seed = match self.flags.seed {
            0 => String::new(),
            seed => format!(" --seed={seed}"),
        };
        let help = format!(
            "`graph-reduce {file} -p {passes} --miscompile{seed}` makes a small test of this"
        );
        self.emit([Diagnostic { message, ..difference }.with_help(help)]);
        if !self.flags.print_ir_diff && self.expectations.is_none() {
            self.show_diff(step, before, after);
        }
        Failure::Input
    }

    fn text(&self, module: &Module) -> String {
        to_text(module, self.flags.locations())
    }

    fn dump(&self, title: &str, program: &str) {
        self.terminal.print(&format!("// -----// IR Dump {title} //----- //\n{program}\n"));
    }

    /// A pass that fails may stop halfway through an edit, and only a valid module can be printed.
    fn dump_failure(&self, name: &str, module: &mut Module) {
        let title = format!("After {name} Failed");
        match module.verify() {
            Ok(()) => self.dump(&title, &self.text(module)),
            Err(_) => self.dump(&title, "// It left invalid IR.\n"),
        }
    }

    fn show_diff(&self, step: &Step, before: &Module, after: &Module) {
        let name = step.pass().name;
        let diff = unified_diff(
            &self.text(before),
            &self.text(after),
            &format!("before {name}"),
            &format!("after {name}"),
        );
        if diff.is_empty() {
            self.terminal.print(&format!("// {name} changed nothing\n"));
        } else {
            self.terminal.show_diff(&diff);
        }
    }
}
