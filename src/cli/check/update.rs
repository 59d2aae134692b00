//! `--update`: reruns a test with each `graph-check` in it recording its input, and rewrites it.
//!
//! The file is replaced only once every RUN line has succeeded and the new text has passed its
//! own checks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use clap::{CommandFactory, Parser};

use super::flags::Flags;
use super::sandbox::{Echo, Sandbox, has_feature, word};
use super::{Verdict, show_rejection};
use crate::base::{Diagnostic, Source, Span, unified_diff};
use crate::check::{self, Capture, Command, Script};
use crate::cli::terminal::Terminal;
use crate::cli::{files, spellings};

pub(super) fn update(
    path: &Path,
    flags: &Flags,
    terminal: Terminal,
) -> Result<Verdict, Diagnostic> {
    let bytes = files::read_bytes(path)?;
    let test = Source::from_bytes(&files::display_name(path), bytes.clone());
    let (name, old) = (test.name().to_owned(), test.text().to_owned());
    let mut updater = Updater { path, limit: flags.timeout, bytes, test, terminal };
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
    path: &'a Path,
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
        let expects_failure = script.is_expected_to_fail(has_feature).then(|| "XFAIL".to_owned());
        if let Some(error) =
            script.needs_lit.clone().or(check::missing_run_line(&self.test, &script))
        {
            return Err(error);
        }
        if let Some(reason) = script.reason_to_skip(has_feature).or(expects_failure) {
            self.terminal.print(&format!("skipped {name}: {reason}\n"));
            return Ok(Verdict::Skipped);
        }
        if script.commands.iter().all(|command| command.checkers().is_empty()) {
            self.add_checkers(&script.commands)?;
        }
        let sandbox = Sandbox::new(self.path, self.limit)?;
        let captures = capture(&sandbox, &Script::parse(self.test.text())?.commands)?;
        let edits = check::regenerate(&self.test, &captures, &sandbox.paths, overwrite)?;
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
        let sandbox = Sandbox::new(self.path, self.limit)?;
        let output = |index: usize| sandbox.private(&format!("output-{index}"));
        let redirect = |(index, command): (usize, &Command)| {
            let text = format!("{{ :; {}\n}} >{}", command.text, in_command(&output(index)));
            Command { text, span: command.span }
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
    sandbox.run(commands, Echo::Nothing)?.map_or(Ok(()), Err)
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
pub(super) fn record(stem: &Path, input: &Path) -> Result<Verdict, Diagnostic> {
    let arguments = env::args_os().filter(|argument| !argument.is_empty());
    let mut bytes: Vec<u8> = arguments.flat_map(|argument| nul_terminated(&argument)).collect();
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
    let words = spellings::standardize(&Flags::command(), &[], words.split('\0').map(Into::into))?;
    let flags =
        Flags::try_parse_from(words).map_err(|error| Diagnostic::error(error.to_string()))?;
    let output = bytes.get(end + 2..).unwrap_or_default().to_vec();
    Ok(Capture { options: flags.options()?, output: Source::from_bytes("<output>", output), span })
}
