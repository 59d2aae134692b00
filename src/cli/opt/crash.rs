//! Saves the input of a pass that panicked or broke the IR, as a test that repeats the failure.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Job;
use crate::base::Diagnostic;
use crate::cli::output::{Document, Format, write_documents};
use crate::cli::{Failure, files};
use crate::passes::Crash;

impl Job<'_> {
    pub(super) fn report_crash(&self, crash: Crash, step: usize, part: Range<usize>) -> Failure {
        let name = self.pipeline.steps()[step].pass().name;
        let headline = match crash {
            Crash::Panicked(message) => format!("the pass `{name}` panicked: {message}"),
            Crash::BrokeTheIr(errors) => {
                errors.iter().for_each(|error| self.terminal.show(self.input.source(), error));
                format!("the pass `{name}` left invalid IR")
            }
        };
        let help = match self.save_reproducer(step, part) {
            Ok(path) => format!(
                "this is a bug in the pass; its input and a RUN line that repeats it are in {}",
                path.display()
            ),
            Err(error) => format!(
                "this is a bug in the pass; its input could not be saved: {}",
                error.message
            ),
        };
        self.terminal.fail(&Diagnostic::error(headline).with_help(help));
        Failure::Crash
    }

    /// Passes are deterministic, so the input is made again. Runs that do not crash copy nothing.
    fn save_reproducer(&self, step: usize, part: Range<usize>) -> Result<PathBuf, Diagnostic> {
        let steps = self.pipeline.steps();
        let mut module =
            self.input.load_part(part, 1).map_err(|mut errors| errors.swap_remove(0))?;
        steps[..step].iter().for_each(|earlier| drop(earlier.run(&mut module, false)));
        let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let program = program.file_name().unwrap_or("graph-opt".as_ref()).display();
        let comments = format!("// RUN: {program} %s -p '{}'\n", steps[step]);
        let path = self.flags.crash_file.clone().map_or_else(fresh_path, Ok)?;
        write_documents(
            &mut [Document { comments, module: Some(module) }],
            self.input,
            Format::Gir,
            &path,
        )?;
        Ok(path)
    }
}

fn fresh_path() -> Result<PathBuf, Diagnostic> {
    let file = tempfile::Builder::new()
        .prefix("graph-opt-crash-")
        .suffix(".gir")
        .disable_cleanup(true)
        .tempfile();
    file.map(|file| Path::to_owned(file.path()))
        .map_err(|error| Diagnostic::error(files::reason(&error)))
}
