//! The files that `--rules` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::terminal::Terminal;
use super::{Failure, files};
use crate::base::Diagnostic;
use crate::passes::{Pipeline, Step};
use crate::text::{DEFAULT_ERROR_LIMIT, parse_range};

#[derive(clap::Args)]
pub(super) struct RuleFlags {
    /// Rules for the pass `rewrite`; may repeat
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
}

impl RuleFlags {
    /// Reads the files, and shows whatever is wrong with them. Their functions are ignored.
    pub fn add_to(
        &self,
        mut pipeline: Pipeline,
        output: &Path,
        terminal: Terminal,
    ) -> Result<Pipeline, Failure> {
        if !self.rules.is_empty() && !pipeline.steps().iter().any(Step::applies_rules) {
            terminal.warn("`--rules` has no effect: `rewrite` does not run", "add `-p rewrite`");
        }
        for path in &self.rules {
            if !files::is_stream(output) && files::is_same_file(output, path) {
                let message = format!("will not write `{}`: it holds the rules", output.display());
                return Err(terminal.fail(&Diagnostic::error(message)));
            }
            let source = Arc::new(files::read_source(path).map_err(|error| terminal.fail(&error))?);
            let module = parse_range(&source, 0..source.text().len(), DEFAULT_ERROR_LIMIT)
                .map_err(|errors| terminal.fail_in(&source, &errors))?;
            if module.rules().is_empty() {
                let message = format!("`{}` holds no rule", source.name());
                terminal.warn(&message, "one starts with `rule @name(%x) {`");
            }
            pipeline = pipeline.with_rules(module.rules());
        }
        Ok(pipeline)
    }
}
