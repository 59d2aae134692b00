//! Runs the commands of one test as `lit.cfg` has lit run them: in one shell, in an empty folder.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{self, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use tempfile::TempDir;

use super::direct::{Pipeline, Setting};
use super::discovery::Test;
use super::log::Log;
use super::paths::{Paths, word};
use super::toolbox::Toolbox;
use crate::base::{Diagnostic, cannot};
use crate::check::{Command, TestPaths, quoted};
use crate::cli::files;
use crate::cli::watch::{self, Unfinished};

/// Why a test's commands did not all succeed. Each error points at a RUN line, if one is to blame.
pub(super) enum Stop {
    /// The only kind that an `XFAIL` excuses.
    Failed(Diagnostic),
    TimedOut(Diagnostic),
    Interrupted(Diagnostic),
    CannotRun(Diagnostic),
}

impl From<Stop> for Diagnostic {
    fn from(stop: Stop) -> Self {
        let (Stop::Failed(error)
        | Stop::TimedOut(error)
        | Stop::Interrupted(error)
        | Stop::CannotRun(error)) = stop;
        error
    }
}

/// The index of the last command that was started, and how it failed, if it did.
type Ending = (Option<usize>, Result<Option<String>, Unfinished>);

/// A scratch folder for one test, removed when this is dropped.
pub(super) struct Sandbox<'a> {
    toolbox: &'a Toolbox,
    test: &'a Test,
    folder: TempDir,
    paths: Paths,
    /// How long the commands may take together.
    limit: Duration,
}

impl<'a> Sandbox<'a> {
    pub fn new(toolbox: &'a Toolbox, test: &'a Test, limit: Duration) -> Result<Self, Diagnostic> {
        let failed = |error| cannot("set up a folder for the test", &error);
        let folder = TempDir::with_prefix_in("test-", &toolbox.folder).map_err(failed)?;
        let name = test.path.file_name().unwrap_or_default();
        let paths = Paths {
            checker: toolbox.checker.clone(),
            test: files::folder_of(&test.path).canonicalize().map_err(failed)?.join(name),
            scratch: folder.path().join(name).with_added_extension("tmp"),
        };
        Ok(Self { toolbox, test, folder, paths, limit })
    }

    pub fn paths_in_output(&self) -> TestPaths {
        let test = &self.paths.test;
        let folders = [self.folder.path(), files::folder_of(test)];
        TestPaths {
            name: test.file_name().unwrap_or_default().display().to_string(),
            folders: folders.map(|folder| folder.display().to_string()).into(),
        }
    }

    /// A path of its own that the test does not know of.
    pub fn private(&self, name: &str) -> PathBuf {
        let mut path = self.folder.path().as_os_str().to_owned();
        path.push(format!("-{name}"));
        path.into()
    }

    /// Runs commands until one fails.
    pub fn run(&self, commands: &[Command], log: &Log) -> Result<(), Stop> {
        let lines = commands.iter().map(|command| command.expand(|text| self.paths.look_up(text)));
        let lines: Vec<String> = lines.collect::<Result<_, _>>().map_err(Stop::CannotRun)?;
        let pipelines: Option<Vec<_>> = lines.iter().map(|line| Pipeline::parse(line)).collect();
        let (last, outcome) = match pipelines {
            Some(pipelines) => self.run_directly(&pipelines, &lines, log),
            None => self.run_in_bash(&lines, log),
        };
        let span = last.and_then(|index| commands.get(index)).map(|command| command.span);
        let at_last = |message: &str| Diagnostic::error(message).at(span);
        Err(match outcome {
            Ok(None) => return Ok(()),
            Ok(Some(how)) => Stop::Failed(at_last(&format!("this RUN line failed ({how})"))),
            Err(Unfinished::TimedOut) => Stop::TimedOut(
                at_last(&format!("the test timed out after {:?}", self.limit))
                    .with_help("`--timeout SECONDS` allows longer"),
            ),
            Err(Unfinished::Interrupted) => Stop::Interrupted(at_last("the test was interrupted")),
            Err(Unfinished::Failed(error)) => Stop::CannotRun(error),
        })
    }

    fn command(&self, program: &str) -> process::Command {
        let mut command = self.toolbox.command(program);
        command.current_dir(&self.folder).env("LIT_CURRENT_TESTCASE", &self.test.name);
        command
    }

    fn run_directly(&self, pipelines: &[Pipeline], lines: &[String], log: &Log) -> Ending {
        let (command, start) = (&|program: &str| self.command(program), Instant::now());
        for (index, (pipeline, line)) in pipelines.iter().zip(lines).enumerate() {
            log.announce(line);
            let setting =
                Setting { command, folder: self.folder.path(), log, start, limit: self.limit };
            match pipeline.run(&setting) {
                Ok(None) => {}
                outcome => return (Some(index), outcome),
            }
        }
        (None, Ok(None))
    }

    fn run_in_bash(&self, lines: &[String], log: &Log) -> Ending {
        let (file, progress) = (self.private("script"), self.private("progress"));
        let mut script = String::from("set -o pipefail\n");
        for (index, line) in lines.iter().enumerate() {
            let _ = writeln!(script, "echo {index} >{}", word(&progress));
            if log.shows_commands() {
                let _ = writeln!(script, "printf '$ %s\\n' {} >&2", quoted(line));
            }
            let _ = writeln!(script, "{{ :; {line}\n}} || exit");
        }
        let mut shell = self.command("bash");
        let mut prepare = || -> io::Result<()> {
            shell.arg(&file).stdin(Stdio::null()).stdout(log.stdout()?).stderr(log.stderr()?);
            fs::write(&file, &script)
        };
        let status = prepare()
            .map_err(|error| Unfinished::cannot("write the script", &error))
            .and_then(|()| watch::run_shell(&mut shell, self.limit));
        let last = fs::read_to_string(progress).ok().and_then(|text| text.trim().parse().ok());
        (last, status.map(|status| (!status.success()).then(|| status.to_string())))
    }
}
