//! Command lines as LLVM's users type them, and the flags that every tool has.

use std::ffi::OsString;
use std::io::Write;

use clap::{Arg, ColorChoice, Command, Parser, ValueEnum, value_parser};
use clap_complete::Shell;

use crate::base::Diagnostic;
use crate::passes::{Pass, Pipeline};

/// Parses the process's arguments. Exits on `--help`, `--version`, `--completions` and mistakes.
pub(super) fn parse<Flags: Parser>() -> Flags {
    let completions = Arg::new("completions")
        .long("completions")
        .value_name("SHELL")
        .value_parser(value_parser!(Shell))
        .hide_possible_values(true)
        .exclusive(true)
        .help("Print a completion script for bash, zsh, fish, elvish or powershell");
    let mut command = Flags::command().arg(completions).args_override_self(true);
    command.build();
    let arguments = with_color_settled(with_double_dashes(&command, std::env::args_os()));
    let matches = command.clone().get_matches_from(arguments);
    if let Some(&shell) = matches.get_one::<Shell>("completions") {
        let name = command.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, name, &mut script);
        std::process::exit(i32::from(std::io::stdout().write_all(&script).is_err()));
    }
    Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// The passes of every `-p`. A list may be inside `builtin.module(...)`, as mlir-opt wants it.
pub(super) fn pipeline(lists: &[String], known: &[&'static Pass]) -> Result<Pipeline, Diagnostic> {
    let unwrapped = lists.iter().map(|list| {
        let inside = list.trim().strip_prefix("builtin.module(");
        inside.and_then(|rest| rest.strip_suffix(')')).unwrap_or(list)
    });
    Pipeline::parse(&unwrapped.collect::<Vec<_>>().join(","), known)
}

/// Makes a bare `--color` mean `always`, so that it does not take the file after it for its value.
fn with_color_settled(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let flag_count = arguments.iter().take_while(|argument| *argument != "--").count();
    for at in 0..flag_count {
        let next = arguments.get(at + 1).and_then(|next| next.to_str()).unwrap_or_default();
        if arguments[at] == "--color" && ColorChoice::from_str(next, false).is_err() {
            arguments[at] = "--color=always".into();
        }
    }
    arguments
}

/// Rewrites `-split-input-file` as `--split-input-file`, since LLVM's tools take either.
pub(super) fn with_double_dashes(
    command: &Command,
    arguments: impl Iterator<Item = OsString>,
) -> Vec<OsString> {
    let long_names: Vec<&str> = command
        .get_arguments()
        .flat_map(|flag| flag.get_all_aliases().into_iter().flatten().chain(flag.get_long()))
        .collect();
    let is_short_flag =
        |letter| command.get_arguments().any(|flag| flag.get_short() == Some(letter));
    // A misspelt long flag is rewritten too, so that clap suggests the right one.
    let is_long_flag = |word: &str| {
        let name = word.split('=').next().unwrap_or(word);
        let looks_long = name.len() > 2
            && name.starts_with(|first: char| first.is_ascii_lowercase() && !is_short_flag(first));
        looks_long
            || long_names.contains(&name)
            || name.starts_with("print-")
                && crate::base::closest(name, long_names.clone()).is_some()
    };
    let mut flags_ended = false;
    let rewrite = |argument: OsString| {
        flags_ended |= argument == "--";
        match argument.to_str().and_then(|text| text.strip_prefix('-')) {
            Some(word) if !flags_ended && is_long_flag(word) => format!("--{word}").into(),
            _ => argument,
        }
    };
    arguments.map(rewrite).collect()
}
