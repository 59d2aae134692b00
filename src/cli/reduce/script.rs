//! `--test`: asks the user's script about each candidate.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::Test;
use crate::cli::watch::{self, Unfinished};
use crate::cli::weights::{DataFolders, file_constants, file_names};
use crate::ir::Attr;
use crate::reduce::Case;

const CANDIDATE: &str = "candidate.gir";
const LOG: &str = "candidate.log";

pub(super) struct ScriptTest {
    /// The arguments of `sh -c`, but for the candidate.
    words: Vec<OsString>,
    scratch: TempDir,
    folders: Arc<DataFolders>,
    /// The files of weights that are in `scratch` by another name than their own.
    renamed: FxHashMap<String, String>,
}

impl ScriptTest {
    /// `script` is a file to run, or else a command for the shell.
    pub fn new(
        script: &OsStr,
        arguments: &[OsString],
        folders: Arc<DataFolders>,
    ) -> Result<Self, Unfinished> {
        let mut words: Vec<OsString> = if Path::new(script).is_file() {
            // Through the shell too, which runs a file that lacks a `#!` line.
            let path = Path::new(".").join(script);
            vec!["exec \"$0\" \"$@\"".into(), path.into()]
        } else {
            let mut command = script.to_owned();
            let places_path =
                ["$1", "${1", "$@"].iter().any(|word| command.to_string_lossy().contains(word));
            command.push(if places_path { "" } else { " \"$@\"" });
            vec![command, "sh".into()]
        };
        words.extend_from_slice(arguments);
        let scratch = tempfile::Builder::new().prefix("graph-reduce-").tempdir();
        let scratch = scratch.map_err(|error| Unfinished::cannot("make a folder", &error))?;
        Ok(Self { words, scratch, folders, renamed: FxHashMap::default() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Puts each file of weights beside the candidates, once. A file that the input may not read
    /// stays out of reach.
    fn link_weights(&mut self, case: &Case) -> io::Result<()> {
        for name in file_names(&case.module) {
            let Ok(source) = self.folders.resolve(name) else { continue };
            let stays_inside =
                Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            let mut link = self.path(name);
            if !stays_inside || [CANDIDATE, LOG].contains(&name) {
                let other = format!("candidate.{}.weights", self.renamed.len());
                link = self.path(&other);
                self.renamed.insert(name.to_owned(), other);
            }
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            // Two spellings may name one link, and to copy a file over itself would empty it.
            if !link.exists() && fs::hard_link(&source, &link).is_err() {
                fs::copy(&source, &link)?;
            }
        }
        Ok(())
    }

    fn write_candidate(&self, case: &Case) -> io::Result<()> {
        if self.renamed.is_empty() {
            return fs::write(self.path(CANDIDATE), case.text());
        }
        let mut module = case.module.clone();
        module.rewrite(|rewriter| {
            for (op, name, _) in file_constants(&case.module) {
                let name = Attr::string(self.renamed.get(name).map_or(name, String::as_str));
                rewriter.set_attrs(op, rewriter.attrs(op).clone().with("file", name));
            }
        });
        fs::write(self.path(CANDIDATE), module.to_string())
    }

    fn command(&self, case: &Case) -> io::Result<Command> {
        self.write_candidate(case)?;
        let log = File::create(self.path(LOG))?;
        let mut command = Command::new("sh");
        command.arg("-c").args(&self.words).arg(self.path(CANDIDATE));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    fn run(&self, case: &Case, limit: Duration) -> Result<ExitStatus, Unfinished> {
        let failed = |error| Unfinished::cannot("write a candidate", &error);
        watch::run_shell(&mut self.command(case).map_err(failed)?, limit)
    }

    /// The end of what the last run printed.
    fn log_tail(&self) -> String {
        const MOST_LINES: usize = 10;
        let log = fs::read(self.path(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.trim_end().lines().collect();
        lines[lines.len().saturating_sub(MOST_LINES)..].join("\n")
    }
}

impl Test for ScriptTest {
    fn study(&mut self, original: &Case, limit: Duration) -> Result<(), Unfinished> {
        self.link_weights(original).map_err(|error| Unfinished::cannot("copy weights", &error))?;
        let status = self.run(original, limit)?;
        if status.success() {
            return Ok(());
        }
        let help = match status.code() {
            Some(126) => "the script must be executable: try `chmod +x`",
            Some(127) => "the script, or a command in it, was not found",
            _ => {
                "the test is given a path, and must exit with 0 if the program there is interesting"
            }
        };
        let mut error = super::not_interesting(&format!("the test ends with {status}"));
        let printed = self.log_tail();
        if !printed.is_empty() {
            error = error.with_note(None, format!("it printed:\n{printed}"));
        }
        Err(Unfinished::Failed(error.with_help(help)))
    }

    fn is_interesting(&mut self, candidate: &Case, limit: Duration) -> Result<bool, Unfinished> {
        Ok(self.run(candidate, limit)?.success())
    }

    fn header(&self, _: &Case) -> String {
        String::new()
    }
}
