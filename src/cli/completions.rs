//! `--completions`, which every tool has.

use std::path::Path;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgGroup, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use super::files;
use crate::base::Diagnostic;
use crate::passes::Pass;

const NAME: &str = "completions";

/// The flags whose values are passes.
const TAKE_PASSES: [&str; 3] = ["pass", "print-ir-before", "print-ir-after"];

pub(super) fn flag() -> Arg {
    Arg::new(NAME)
        .long(NAME)
        .value_name("SHELL")
        .value_parser(value_parser!(Shell))
        .hide_possible_values(true)
        .exclusive(true)
        .help("Print a completion script for bash, zsh, fish, elvish or powershell")
}

/// The shell that a script is asked for, if one is.
pub(super) fn shell(matches: &ArgMatches) -> Option<Shell> {
    matches.get_one(NAME).copied()
}

/// clap's scripts offer hidden flags too, so this one is made from a copy of `tool` without them.
pub(super) fn print(shell: Shell, tool: &Command, known: &[&Pass]) -> Result<(), Diagnostic> {
    let shown = || tool.get_arguments().filter(|flag| !flag.is_hide_set());
    let is_shown =
        |group: &&ArgGroup| group.get_args().all(|id| shown().any(|flag| flag.get_id() == id));
    let with_passes = |flag: &Arg| match flag.get_long() {
        Some(name) if TAKE_PASSES.contains(&name) => {
            flag.clone().value_parser(PossibleValuesParser::new(known.iter().map(|pass| pass.name)))
        }
        _ => flag.clone(),
    };
    let mut copy = Command::new(&*tool.get_name().to_owned().leak())
        .version(env!("CARGO_PKG_VERSION"))
        .args(shown().map(with_passes))
        .groups(tool.get_groups().filter(is_shown));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut copy, tool.get_name(), &mut script);
    files::write_output(Path::new("-"), |out| out.write_all(&script))
}
