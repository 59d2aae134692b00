//! Saves the input of a pass that panicked or broke the IR, as a test that repeats the failure.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Job;
use crate::base::{Diagnostic, reason};
use crate::cli::document::{Document, Format};
use crate::cli::output::write_documents;
use crate::cli::{Failure, files, reproducer};
use crate::passes::{Crash, PassManager};

impl Job<'_> {
    pub(super) fn report_crash(&self, crash: Crash, step: usize, part: Range<usize>) -> Failure {
        let headline = crash.headline(self.pipeline.steps()[step].pass().name);
        if let Crash::BrokeTheIr(errors) = &crash {
            self.terminal.fail_in(self.input.source(), errors);
        }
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
        let mut manager = PassManager::new(false);
        steps[..step].iter().for_each(|earlier| drop(manager.run(earlier, &mut module)));
        let command = reproducer::command(&program_name(), &steps[step..=step], &[]);
        let text = module.to_string();
        let header = reproducer::header(&command, "", &text)
            + &reproducer::rules(&steps[step..=step], module.rules());
        // The reproducer holds one part of the input at most, so it must not take its place.
        let chosen = self.flags.crash_file.clone().filter(|path| !self.input.is_replaced_by(path));
        let path = chosen.map_or_else(fresh_path, Ok)?;
        let documents = &mut [Document { header, module: Some(module), ..Document::default() }];
        // If the weights cannot be read, then the pass crashed without them.
        write_documents(documents, self.input, Format::Gir, &path).or_else(|error| {
            if error.span.is_none() {
                return Err(error);
            }
            files::write_output(&path, |out| write!(out, "{}{text}", documents[0].header))
        })?;
        Ok(path)
    }
}

/// This may be a user's own tool, with passes that graph-opt lacks.
fn program_name() -> String {
    let path = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    path.file_name().map_or("graph-opt".into(), |name| name.to_string_lossy().into_owned())
}

fn fresh_path() -> Result<PathBuf, Diagnostic> {
    let file = tempfile::Builder::new()
        .prefix("graph-opt-crash-")
        .suffix(".gir")
        .disable_cleanup(true)
        .tempfile();
    file.map(|file| Path::to_owned(file.path())).map_err(|error| Diagnostic::error(reason(&error)))
}
