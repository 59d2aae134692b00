//! Runs the passes, with all that the flags ask for around each.

use std::fmt::Display;
use std::ops::Range;

use super::Job;
use crate::base::{Diagnostic, unified_diff};
use crate::check::{Expectations, quoted};
use crate::cli::Failure;
use crate::interp::Baseline;
use crate::ir::Module;
use crate::passes::{PassManager, Step};

impl Job<'_> {
    /// Gives the reports of the passes, as comments. `part` is where the module came from.
    pub(super) fn run_passes(
        &mut self,
        module: &mut Module,
        part: Range<usize>,
    ) -> Result<String, Failure> {
        let flags = self.flags;
        let baseline = flags
            .verify_equivalence
            .then(|| self.figures.time("run", || Baseline::record(module, flags.seed)));
        let baseline = baseline.transpose().map_err(|error| self.fail([error]))?;
        let wants_remarks =
            flags.remarks || self.expectations.as_ref().is_some_and(Expectations::expects_remarks);
        let (mut manager, mut comments) = (PassManager::new(wants_remarks), String::new());
        for (index, step) in self.pipeline.steps().iter().enumerate() {
            let name = step.pass().name;
            if flags.prints_before(step) {
                self.dump(&format!("Before {name}"), module);
            }
            let before = (flags.print_ir_diff || baseline.is_some()).then(|| module.clone());
            let ops_before = flags.statistics.then(|| module.op_count());
            let outcome = self.figures.time(name, || manager.run_guarded(step, module));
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
                self.figures.count(index, name, sizes.into_iter().chain(report.statistics));
            }
            if let Some(before) = before.as_ref().filter(|_| flags.print_ir_diff) {
                self.show_diff(step, before, module);
            }
            if flags.prints_after(step, report.changed) {
                self.dump(&format!("After {name}"), module);
            }
            if let (Some(baseline), Some(before), true) = (&baseline, &before, report.changed) {
                self.check_equivalence(baseline, step, before, module)?;
            }
        }
        Ok(comments)
    }

    fn check_equivalence(
        &mut self,
        baseline: &Baseline,
        step: &Step,
        before: &Module,
        after: &Module,
    ) -> Result<(), Failure> {
        let Err(difference) = self.figures.time("run", || baseline.compare(after)) else {
            return Ok(());
        };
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
        Err(Failure::Input)
    }

    fn dump(&self, title: &str, program: &dyn Display) {
        self.terminal.print(&format!("// -----// IR Dump {title} //----- //\n{program}\n"));
    }

    /// A pass that fails may stop halfway through an edit, and only a valid module can be printed.
    fn dump_failure(&self, name: &str, module: &mut Module) {
        let title = format!("After {name} Failed");
        match module.verify() {
            Ok(()) => self.dump(&title, module),
            Err(_) => self.dump(&title, &"// It left invalid IR.\n"),
        }
    }

    fn show_diff(&self, step: &Step, before: &Module, after: &Module) {
        let name = step.pass().name;
        let diff = unified_diff(
            &before.to_string(),
            &after.to_string(),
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
