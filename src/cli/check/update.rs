//! `--update`: reruns a test with each `graph-check` in it recording its input, and rewrites it.
//!
//! The file is replaced only once every RUN line has succeeded and the new text has passed its
//! own checks.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Verdict;
use super::compare::show_rejection;
use super::discovery::Test;
use super::flags::Flags;
use super::log::Log;
use super::paths::word;
use super::sandbox::Sandbox;
use super::toolbox::Toolbox;
use crate::base::{Diagnostic, Source, Span, unified_diff};
use crate::check::{self, Capture, Command, Script};
use crate::cli::files;
use crate::cli::terminal::Terminal;

pub(super) fn update(
    file: &Test,
    toolbox: &Toolbox,
    flags: &Flags,
    terminal: Terminal,
) -> Result<Verdict, Diagnostic> {
    let path = &file.path;
    let bytes = files::read_bytes(path)?;
    let test = Source::from_bytes(&files::display_name(path), bytes.clone());
    let (name, old) = (test.name().to_owned(), test.text().to_owned());
    let mut updater = Updater { file, toolbox, limit: flags.timeout, bytes, test, terminal };
    let verdict = updater.revise(flags.overwrite).unwrap_or_else(|error| {
        terminal.show(&updater.test, &error);
        Verdict::Failed
    });
    match verdict {
        Verdict::Passed if updater.test.text() == old => {}
        Verdict::Passed => {
            files::write_output(path, |file| file.write_all(&updater.bytes))?;
            terminal.show_diff(&unified_diff(&old, updater.test.text(), &name, &name));
            terminal.print(&format!("updated {name}\n"));
        }
        Verdict::Skipped => {}
        Verdict::Failed | Verdict::Unusable => terminal.print(&format!("left {name} as it was\n")),
    }
    Ok(verdict.clamp(Verdict::Passed, Verdict::Failed))
}

/// A test as it is being revised, in memory.
struct Updater<'a> {
    file: &'a Test,
    toolbox: &'a Toolbox,
    limit: Duration,
    bytes: Vec<u8>,
    /// The same bytes, as text.
    test: Source,
    terminal: Terminal,
}

impl Updater<'_> {
    fn revise(&mut self, overwrite: bool) -> Result<Verdict, Diagnostic> {
        let name = self.test.name().to_owned();
        let script = Script::parse(self.test.text())?;
        let features = &self.toolbox.features;
        let expects_failure = script.is_expected_to_fail(features).then(|| "XFAIL".to_owned());
        if let Some(error) = check::missing_run_line(&self.test, &script) {
            return Err(error);
        }
        if let Some(reason) = script.reason_to_skip(features).or(expects_failure) {
            self.terminal.print(&format!("skipped {name}: {reason}\n"));
            return Ok(Verdict::Skipped);
        }
        let commands = script.commands(features);
        require_every_prefix(&script, &commands)?;
        if script.prefixes().is_empty() {
            self.add_checkers(&commands)?;
        }
        let sandbox = Sandbox::new(self.toolbox, self.file, self.limit)?;
        let captures = capture(&sandbox, &Script::parse(self.test.text())?.commands(features))?;
        let edits =
            check::regenerate(&self.test, &captures, &sandbox.paths_in_output(), overwrite)?;
        let is_hand_written = edits.is_empty();
        let before = self.bytes.clone();
        self.apply(edits);
        let verdict = self.verify(&captures, overwrite)?;
        if verdict == Verdict::Passed && self.bytes == before {
            let state = match is_hand_written {
                _ if captures.is_empty() => "prints nothing to check; for its errors, add `2>&1`",
                true => "passes its hand-written directives; `--overwrite` would replace them",
                false => "is up to date",
            };
            self.terminal.print(&format!("{name} {state}\n"));
        }
        Ok(verdict)
    }

    fn apply(&mut self, edits: Vec<check::Edit>) {
        self.bytes = check::apply(&self.test, edits);
        self.test = Source::from_bytes(self.test.name(), self.bytes.clone());
    }

    /// Gives a checker to each command that prints something.
    fn add_checkers(&mut self, commands: &[Command]) -> Result<(), Diagnostic> {
        let sandbox = Sandbox::new(self.toolbox, self.file, self.limit)?;
        let output = |index: usize| sandbox.private(&format!("output-{index}"));
        let redirect = |(index, command): (usize, &Command)| {
            let text = format!("{{ :; {}\n}} >{}", command.text, in_command(&output(index)));
            Command { text, ..*command }
        };
        run_quietly(&sandbox, &commands.iter().enumerate().map(redirect).collect::<Vec<_>>())?;
        let prints = |&index: &usize| fs::metadata(output(index)).is_ok_and(|file| file.len() > 0);
        let printing: Vec<_> = (0..commands.len()).filter(prints).map(|at| &commands[at]).collect();
        self.apply(check::add_checkers(&printing));
        Ok(())
    }

    /// Checks the revised test as running it would.
    fn verify(&self, captures: &[Capture], overwrite: bool) -> Result<Verdict, Diagnostic> {
        let script = Script::parse(self.test.text())?;
        if let Some(error) = check::audit(&self.test, &script).into_iter().next() {
            return Err(error);
        }
        for Capture { options, output, .. } in captures {
            if let Err(rejection) = check::check(&self.test, output, options) {
                let verdict = show_rejection(self.terminal, &rejection, &self.test, output);
                if verdict == Verdict::Failed && !overwrite {
                    self.terminal
                        .print("hand-written directives are kept, without `--overwrite`\n");
                }
                return Ok(verdict);
            }
        }
        Ok(Verdict::Passed)
    }
}

/// The directives of a prefix that only another branch of an `%if` reads could not be written again.
fn require_every_prefix(script: &Script, commands: &[Command]) -> Result<(), Diagnostic> {
    let mut unread = script.prefixes();
    for checker in commands.iter().flat_map(Command::checkers) {
        let read = checker.prefixes();
        unread.retain(|prefix| !read.contains(prefix));
    }
    unread.first().map_or(Ok(()), |prefix| {
        Err(Diagnostic::error(format!(
            "`{prefix}` is read only in a branch that is not taken here"
        )))
    })
}

/// Runs the commands with `--record` added to each checker.
fn capture(sandbox: &Sandbox, commands: &[Command]) -> Result<Vec<Capture>, Diagnostic> {
    let stem = |index: usize| sandbox.private(&format!("capture-{index}"));
    let recording = |(index, command): (usize, &Command)| {
        let mut command = command.clone();
        for checker in command.checkers().into_iter().rev().filter(|call| !call.is_negated) {
            let recorder = format!("%graph-check --record={}", in_command(&stem(index)));
            command.text.replace_range(checker.program, &recorder);
        }
        command
    };
    run_quietly(sandbox, &commands.iter().enumerate().map(recording).collect::<Vec<_>>())?;
    let mut captures = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        for file in recordings(&stem(index)).take_while(|file| file.exists()) {
            captures.push(read_recording(&file, command.span)?);
        }
    }
    Ok(captures)
}

fn run_quietly(sandbox: &Sandbox, commands: &[Command]) -> Result<(), Diagnostic> {
    Ok(sandbox.run(commands, &Log::ErrorsShown)?)
}

/// A path as a word of a RUN line, safe from substitution.
fn in_command(path: &Path) -> String {
    word(path).replace('%', "%%")
}

/// The files that the checkers of one command record in, in turn.
fn recordings(stem: &Path) -> impl Iterator<Item = PathBuf> {
    (0_usize..).map(move |call| stem.with_extension(call.to_string()))
}

/// `--record`: saves the arguments, each with a NUL after it, then one more NUL, then the input.
pub(super) fn record(
    stem: &Path,
    arguments: &[OsString],
    input: &Path,
) -> Result<Verdict, Diagnostic> {
    let arguments = arguments.iter().filter(|argument| !argument.is_empty());
    let mut bytes: Vec<u8> = arguments.flat_map(nul_terminated).collect();
    bytes.push(0);
    bytes.extend(files::read_bytes(input)?);
    let file = recordings(stem).find(|file| !file.exists()).unwrap_or_default();
    files::write_output(&file, |file| file.write_all(&bytes))?;
    Ok(Verdict::Passed)
}

fn nul_terminated(argument: &OsString) -> Vec<u8> {
    [argument.as_encoded_bytes(), &[0]].concat()
}

fn read_recording(file: &Path, span: Span) -> Result<Capture, Diagnostic> {
    let bytes = files::read_bytes(file)?;
    let end = memchr::memmem::find(&bytes, &[0, 0]).unwrap_or(0);
    let words = String::from_utf8_lossy(&bytes[..end]);
    let flags = Flags::of_command(words.split('\0').map(Into::into).collect())?;
    let output = bytes.get(end + 2..).unwrap_or_default().to_vec();
    Ok(Capture { options: flags.options()?, output: Source::from_bytes("<output>", output), span })
}
