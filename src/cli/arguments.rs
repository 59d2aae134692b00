//! Reads a tool's command line, and the values that several tools take.

use std::process::ExitCode;
use std::time::Duration;

use clap::{ColorChoice, Parser};

use super::terminal::Terminal;
use super::{completions, exit_code, spellings};
use crate::base::Diagnostic;
use crate::passes::{Pass, Pipeline};

/// Calls `tool` with the process's arguments, unless they are wrong or ask for `--help`,
/// `--version` or `--completions`. `known` holds the passes that its `-p` takes, if it has one.
pub(super) fn with_flags<Flags: Parser>(
    known: &[&'static Pass],
    tool: impl FnOnce(&Flags) -> ExitCode,
) -> ExitCode {
    let describe =
        || Flags::command().arg(completions::flag().help_heading(None)).args_override_self(true);
    let terminal = || Terminal::new(ColorChoice::Auto);
    let mut command = describe();
    command.build();
    let matches = match spellings::standardize(&command, known, std::env::args_os()) {
        Ok(arguments) => command.get_matches_from(arguments),
        Err(error) => return exit_code(Err(terminal().refuse(&error))),
    };
    if let Some(shell) = completions::shell(&matches) {
        let printed = completions::print(shell, &describe(), known);
        return exit_code(printed.map_err(|error| terminal().fail(&error)));
    }
    tool(&Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}

/// The passes of every `-p`.
pub(super) fn pipeline(lists: &[String], known: &[&'static Pass]) -> Result<Pipeline, Diagnostic> {
    let lists = lists.iter().map(|list| without_anchors(list)).collect::<Result<Vec<_>, _>>()?;
    Pipeline::parse(&lists.join(","), known)
}

/// Flattens `builtin.module(func.func(cse),dce)`, as mlir-opt wants a list. Here every pass runs on
/// the whole module.
fn without_anchors(list: &str) -> Result<String, Diagnostic> {
    const ANCHORS: [&str; 3] = ["builtin.module", "func.func", "any"];
    let refuse = |why: &str| Err(Diagnostic::error(format!("in `{list}`, {why}")));
    let (mut flat, mut depth, mut is_in_options) = (String::new(), 0_usize, false);
    for character in list.chars() {
        match character {
            '(' if !is_in_options => {
                let anchor = flat.trim_end().rsplit([',', ' ', '\t', '\n']).next().unwrap_or("");
                if !ANCHORS.contains(&anchor) {
                    return refuse("only `builtin.module`, `func.func` and `any` take a `(`");
                }
                flat.truncate(flat.trim_end().len() - anchor.len());
                depth += 1;
            }
            ')' if !is_in_options && depth == 0 => return refuse("a `)` closes nothing"),
            ')' if !is_in_options => {
                flat.push(',');
                depth -= 1;
            }
            _ => {
                is_in_options = character == '{' || is_in_options && character != '}';
                flat.push(character);
            }
        }
    }
    if depth > 0 && !is_in_options { refuse("a `(` is never closed") } else { Ok(flat) }
}

/// Parses the value of `--timeout`.
pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let positive = duration.filter(|duration| !duration.is_zero());
    positive.ok_or("expected a positive number of seconds, such as 10 or 0.5")
}
