//! Runs a plain pipeline, such as `graph-opt %s -p dce | FileCheck %s`, without a shell.
//!
//! A small test spends most of its time starting processes. This saves two of three: the shell, and
//! a checker that passes, whose work is done here. One that fails is then started, to say why.

use std::io::{self, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::flags::{Flags, with_environment};
use super::log::Log;
use crate::base::Source;
use crate::check::{self, Options, PlainStage};
use crate::cli::files;
use crate::cli::watch::{ProcessGroup, Unfinished};

/// Besides checkers. None is built into bash, or leaves anything for a later RUN line but files.
const PROGRAMS: [&str; 5] = ["graph-opt", "graph-run", "cmp", "diff", "grep"];

pub(super) struct Pipeline {
    stages: Vec<PlainStage>,
}

/// Where and how a pipeline runs.
pub(super) struct Setting<'a> {
    pub command: &'a dyn Fn(&str) -> Command,
    pub folder: &'a Path,
    pub log: &'a Log,
    /// When the test began, and how long it may take.
    pub start: Instant,
    pub limit: Duration,
}

impl Pipeline {
    /// `None` if the line needs a shell.
    pub fn parse(line: &str) -> Option<Self> {
        let stages = check::plain_pipeline(line)?;
        let is_known = |name: &str| PROGRAMS.contains(&name) || is_this_program(name);
        stages.iter().all(|stage| is_known(&stage.words[0])).then_some(Self { stages })
    }

    /// How the last stage that failed did so, if one did.
    pub fn run(&self, setting: &Setting) -> Result<Option<String>, Unfinished> {
        let (last, earlier) = self.stages.split_last().expect("a pipeline has a stage");
        let check = Check::of(last, setting.folder).filter(|_| !earlier.is_empty());
        let started = if check.is_some() { earlier } else { &self.stages };

        let (mut group, mut children, mut pipe) = (ProcessGroup::default(), Vec::new(), None);
        for (index, stage) in started.iter().enumerate() {
            let input = pipe.take().map_or(Stdio::null(), Stdio::from);
            let (mut command, output) = setting.prepare(stage, index < earlier.len())?;
            children.push(group.spawn(command.stdin(input))?);
            pipe = output;
        }
        let (rejected, mut statuses) = setting.wait(group, move || {
            let rejected = check.zip(pipe).map(|(check, pipe)| check.rejected_input(pipe));
            let statuses = children.iter_mut().map(Child::wait).collect::<io::Result<Vec<_>>>();
            Ok((rejected.transpose()?.flatten(), statuses?))
        })?;
        if let Some(input) = rejected {
            statuses.push(setting.feed(last, input)?);
        }
        Ok(self.stages.iter().zip(statuses).filter_map(failure).next_back())
    }
}

fn is_this_program(name: &str) -> bool {
    name == "FileCheck" || name == "graph-check"
}

/// Follows the rules of the script `not`.
fn failure((stage, status): (&PlainStage, ExitStatus)) -> Option<String> {
    match (stage.is_negated, status.code()) {
        (false, Some(0)) | (true, Some(1..=100 | 102..=125)) => None,
        (false, _) => Some(status.to_string()),
        (true, Some(0)) => Some(format!("`{}` succeeded, despite `not`", stage.words[0])),
        (true, _) => Some(format!("`{}` crashed, with {status}", stage.words[0])),
    }
}

impl Setting<'_> {
    /// The command for a stage, and if it `is_piped`, where to read its output.
    fn prepare(
        &self,
        stage: &PlainStage,
        is_piped: bool,
    ) -> Result<(Command, Option<PipeReader>), Unfinished> {
        let connect = || {
            let (reader, writer) = is_piped.then(io::pipe).transpose()?.unzip();
            let output = || match &writer {
                Some(writer) => writer.try_clone().map(Stdio::from),
                None => self.log.stdout(),
            };
            let errors = if stage.merges_errors { output()? } else { self.log.stderr()? };
            let mut command = (self.command)(&stage.words[0]);
            command.args(&stage.words[1..]).stdout(output()?).stderr(errors);
            Ok((command, reader))
        };
        connect().map_err(|error| Unfinished::cannot("connect a command", &error))
    }

    fn feed(&self, stage: &PlainStage, input: Vec<u8>) -> Result<ExitStatus, Unfinished> {
        let mut group = ProcessGroup::default();
        let mut child = group.spawn(self.prepare(stage, false)?.0.stdin(Stdio::piped()))?;
        self.wait(group, move || {
            // It may refuse its flags or its directives without reading, and then says so itself.
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(&input));
            child.wait()
        })
    }

    fn wait<T: Send + 'static>(
        &self,
        group: ProcessGroup,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Unfinished> {
        let left = self.limit.saturating_sub(self.start.elapsed());
        group.wait(left, work)?.map_err(|error| Unfinished::cannot("wait for a command", &error))
    }
}

/// A call of this program that reads standard input, and prints nothing if it passes.
struct Check {
    file: PathBuf,
    options: Options,
}

impl Check {
    fn of(stage: &PlainStage, folder: &Path) -> Option<Self> {
        if !is_this_program(&stage.words[0]) || stage.is_negated {
            return None;
        }
        let words = with_environment(stage.words.iter().map(Into::into));
        let flags = words.and_then(Flags::of_command).ok()?;
        let file = folder.join(flags.check_file().ok()?);
        flags.is_plain_check().then_some(Self { file, options: flags.options().ok()? })
    }

    /// Reads the input, and gives it back unless it passes.
    fn rejected_input(&self, pipe: PipeReader) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        pipe.take(Source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
        let passes = |checks| {
            let input = Source::from_bytes("<stdin>", bytes.clone());
            check::check(&checks, &input, &self.options).is_ok()
        };
        let fits = bytes.len() as u64 <= Source::MAX_BYTES;
        Ok((!fits || !files::read_source(&self.file).is_ok_and(passes)).then_some(bytes))
    }
}
