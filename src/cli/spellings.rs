//! Turns a command line as LLVM's users type it into one that clap reads.

use std::ffi::OsString;

use clap::{Arg, ColorChoice, Command, ValueEnum};

use crate::base::{Diagnostic, closest};
use crate::passes::Pass;

/// Gives each long flag two dashes and a bare `--color` its value, resolves `--flag=false`, and turns
/// a pass that is given as a flag into a `--pass`. The error is for an unknown flag that clap has no
/// good advice on. `known` holds the passes that `-p` takes.
pub(super) fn standardize(
    command: &Command,
    known: &[&'static Pass],
    arguments: impl Iterator<Item = OsString>,
) -> Result<Vec<OsString>, Diagnostic> {
    let tool = Tool { command, known };
    let mut arguments = arguments.peekable();
    let mut standard = Vec::from_iter(arguments.next());
    while let Some(argument) = arguments.next_if(|argument| argument != "--") {
        if let Some((switch, is_on)) = argument.to_str().and_then(|text| tool.as_switch(text)) {
            standard.retain(|earlier| !earlier.to_str().is_some_and(|it| tool.names(it, switch)));
            standard.extend(switch.get_long().filter(|_| is_on).map(|it| format!("--{it}").into()));
            continue;
        }
        let Some(long) = argument.to_str().and_then(|text| tool.as_long_flag(text)) else {
            standard.push(argument);
            continue;
        };
        let name = long.split('=').next().unwrap_or(long);
        let flag = tool.long_flag(name);
        if flag.is_none() {
            if let Some(pass) = tool.as_pass(long) {
                standard.push(format!("--pass={pass}").into());
                continue;
            }
            tool.advise(&argument.to_string_lossy(), name)?;
        }
        let is_color =
            |next: &OsString| ColorChoice::from_str(&next.to_string_lossy(), false).is_ok();
        // Left bare, it would take the file after it for its value.
        let is_bare_color = long == "color" && !arguments.peek().is_some_and(is_color);
        standard.push(format!("--{long}{}", if is_bare_color { "=always" } else { "" }).into());
        if long == name && flag.is_some_and(Arg::is_allow_hyphen_values_set) {
            standard.extend(arguments.next());
        }
    }
    standard.extend(arguments);
    Ok(standard)
}

struct Tool<'a> {
    command: &'a Command,
    known: &'a [&'static Pass],
}

/// A boolean, in LLVM's spellings.
pub(super) fn truth(text: &str) -> Option<bool> {
    match text {
        "" | "1" | "true" | "True" | "TRUE" => Some(true),
        "0" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn long_names(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().into_iter().flatten())
}

impl Tool<'_> {
    fn long_flag(&self, name: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|flag| long_names(flag).any(|own| own == name))
    }

    fn short_flag(&self, letter: char) -> Option<&Arg> {
        self.command.get_arguments().find(|flag| flag.get_short() == Some(letter))
    }

    /// The flag that `-v`, `-name` or `--name` stands for.
    fn flag(&self, argument: &str) -> Option<&Arg> {
        let name = argument.strip_prefix('-')?.trim_start_matches('-');
        self.long_flag(name).or_else(|| self.short_flag(name.parse().ok()?))
    }

    fn names(&self, argument: &str, flag: &Arg) -> bool {
        self.flag(argument).is_some_and(|named| named.get_id() == flag.get_id())
    }

    /// A flag that takes no value but has been given one, as in `--ignore-case=false`, and that value.
    fn as_switch(&self, argument: &str) -> Option<(&Arg, bool)> {
        let (name, value) = argument.split_once('=')?;
        let flag = self.flag(name).filter(|flag| !flag.get_action().takes_values())?;
        Some((flag, truth(value)?))
    }

    /// An argument without its dashes, if it is meant as a long flag, rightly spelt or not.
    fn as_long_flag<'a>(&self, argument: &'a str) -> Option<&'a str> {
        let word = argument.strip_prefix('-')?;
        let name = word.split('=').next()?;
        let looks_long =
            name.len() > 1 && name.starts_with(|first: char| first.is_ascii_lowercase());
        let is_long = || self.long_flag(name).is_some() || !self.are_short_flags(word);
        word.strip_prefix('-').or_else(|| (looks_long && is_long()).then_some(word))
    }

    /// Whether a word is short flags, as in `-qp`. A value may be attached only where it cannot be
    /// the rest of a mistyped long flag: `-outlin` must not write the file `utlin`.
    fn are_short_flags(&self, word: &str) -> bool {
        for (at, letter) in word.char_indices() {
            let Some(flag) = self.short_flag(letter) else { return false };
            if flag.get_action().takes_values() {
                let value = &word[at + letter.len_utf8()..];
                let first_pass = value.split([',', '{', ' ']).next().unwrap_or(value);
                return matches!(value, "" | "-")
                    || value.starts_with(['=', '/', '.'])
                    || value.bytes().all(|byte| byte.is_ascii_digit())
                    || letter == 'p' && Pass::find(first_pass, self.known).is_ok();
            }
        }
        true
    }

    /// `name`, `name=key=value ...` or `name={key=value ...}`, as `-p` spells it.
    fn as_pass(&self, flag: &str) -> Option<String> {
        let (name, options) = flag.split_at(flag.find(['=', '{']).unwrap_or(flag.len()));
        let options = options.strip_prefix('=').unwrap_or(options).trim();
        let braced = options.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let pass = Pass::find(name, self.known).ok()?;
        Some(format!("{}{{{}}}", pass.name, braced.unwrap_or(options)))
    }

    /// Refuses an unknown flag that is like a pass, or like a short flag and its value. clap
    /// suggests a flag for any other.
    fn advise(&self, argument: &str, name: &str) -> Result<(), Diagnostic> {
        let flags = || self.command.get_arguments().flat_map(long_names);
        let passes = || self.known.iter().map(|pass| pass.name);
        let unknown = |hint: String| Diagnostic::error(format!("unknown flag `{argument}`{hint}"));
        match closest(name, flags().chain(passes())) {
            Some(near) if self.long_flag(near).is_some() => Ok(()),
            Some(pass) => Err(unknown(format!("; did you mean `--{pass}`?"))),
            None => {
                let mut rest = argument[1..].chars();
                let takes_value = |letter: &char| {
                    self.short_flag(*letter).is_some_and(|flag| flag.get_action().takes_values())
                };
                let Some(letter) = rest.next().filter(takes_value) else { return Ok(()) };
                let value = rest.as_str();
                Err(unknown(String::new()).with_help(format!(
                    "if `{value}` is the value of `-{letter}`, write `-{letter} {value}`"
                )))
            }
        }
    }
}
