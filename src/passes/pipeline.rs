//! Lists of passes with their options, and how `-p` spells them.

use std::fmt;
use std::sync::Arc;

use super::definition::{Body, OptionKind, Presence};
use super::{Pass, PassOption};
use crate::base::{Diagnostic, Target, did_you_mean};
use crate::rules::Rule;

/// Passes to run in order, each with its options. It displays as `-p` would spell it, with named
/// sequences written out.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub(crate) steps: Vec<Step>,
}

/// One pass with its options.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(super) pass: &'static Pass,
    pub(super) options: Vec<(&'static str, String)>,
    pub target: Target,
    /// For `rewrite`, those from outside the input.
    pub rules: Vec<Arc<Rule>>,
    pub is_in_sequence: bool,
    /// The named sequences that it is the first of, and the last of.
    starts: Vec<&'static str>,
    ends: Vec<&'static str>,
}

impl Step {
    pub fn pass(&self) -> &'static Pass {
        self.pass
    }

    pub fn applies_rules(&self) -> bool {
        self.pass.name == super::cleanup::rewrite::PASS.name
    }

    /// Whether one of `names` is this pass, or a sequence that starts with it.
    pub fn starts_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.starts.contains(&name.as_str()))
    }

    /// Whether one of `names` is this pass, or a sequence that ends with it.
    pub fn ends_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.ends.contains(&name.as_str()))
    }
}

impl Pipeline {
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Reads `name,name{key=value other=value}`. The names are those of `known`, which is usually
    /// [`ALL`](super::ALL).
    pub fn parse(text: &str, known: &[&'static Pass]) -> Result<Self, Diagnostic> {
        let mut pipeline = Self::default();
        let mut rest = text.trim_start_matches(is_separator);
        while !rest.is_empty() {
            let (name, tail) =
                rest.split_at(rest.find(|c| c == '{' || is_separator(c)).unwrap_or(rest.len()));
            let pass = Pass::find(name, known)?;
            let (options, tail) = match tail.trim_start().strip_prefix('{') {
                Some(inside) => inside.split_once('}').ok_or_else(|| {
                    Diagnostic::error(format!("the `{{` after `{name}` is never closed"))
                })?,
                None => ("", tail),
            };
            pipeline.push(pass, options)?;
            rest = tail.trim_start_matches(is_separator);
        }
        Ok(pipeline)
    }

    /// The same passes, for another machine than the default.
    #[must_use]
    pub fn for_target(mut self, target: Target) -> Self {
        self.steps.iter_mut().for_each(|step| step.target = target);
        self
    }

    /// The same passes, with more rules for `rewrite`.
    #[must_use]
    pub(crate) fn with_rules(mut self, rules: &[Arc<Rule>]) -> Self {
        let steps = self.steps.iter_mut().filter(|step| step.applies_rules());
        steps.for_each(|step| step.rules.extend_from_slice(rules));
        self
    }

    fn push(&mut self, pass: &'static Pass, options: &str) -> Result<(), Diagnostic> {
        let options = parse_options(pass, options).map_err(Diagnostic::error)?;
        match pass.body {
            Body::Transform(_) | Body::Inspect(_) => {
                let (target, rules, starts, ends) = Default::default();
                self.steps.push(Step {
                    pass,
                    options,
                    target,
                    rules,
                    is_in_sequence: false,
                    starts,
                    ends,
                })
            }
            Body::Sequence(passes) => {
                let first = self.steps.len();
                passes.iter().try_for_each(|pass| self.push(pass, ""))?;
                self.steps[first..].iter_mut().for_each(|step| step.is_in_sequence = true);
                self.steps.get_mut(first).into_iter().for_each(|step| step.starts.push(pass.name));
                self.steps[first..]
                    .last_mut()
                    .into_iter()
                    .for_each(|step| step.ends.push(pass.name));
            }
        }
        Ok(())
    }
}

impl Pass {
    /// The last of that name wins, so a tool's own pass survives a later release adding its name.
    pub(crate) fn find(name: &str, known: &[&'static Pass]) -> Result<&'static Pass, Diagnostic> {
        known.iter().rfind(|pass| pass.name == name).copied().ok_or_else(|| {
            let hint = did_you_mean("", name, known.iter().map(|pass| pass.name));
            Diagnostic::error(format!("unknown pass `{name}`{hint}"))
                .with_help("`--list-passes` shows them all")
        })
    }

    /// The pass as `-p` would spell it, with an example value for each option that has no default.
    pub(crate) fn example_spelling(&self) -> String {
        let shown = self.options.iter().filter(|option| option.example != option.unsaid());
        spell(self.name, shown.map(|option| (option.name, option.example)))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.options.iter().zip(self.pass.options);
        let given = options.filter(|((_, value), option)| {
            option.presence == Presence::Required || value != option.unsaid()
        });
        f.write_str(&spell(self.pass.name, given.map(|((name, value), _)| (*name, value.as_str()))))
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.iter().map(Step::to_string).collect::<Vec<_>>().join(","))
    }
}

fn spell<'a>(name: &str, options: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let options: Vec<String> = options.map(|(key, value)| format!("{key}={value}")).collect();
    if options.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", options.join(" ")) }
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// A value for each of the pass's options, in their declared order.
fn parse_options(pass: &Pass, text: &str) -> Result<Vec<(&'static str, String)>, String> {
    let mut given: Vec<Option<String>> = vec![None; pass.options.len()];
    // The option that a word with no `=` adds to.
    let mut list: Option<usize> = None;
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    for setting in text.split(is_separator).filter(|setting| !setting.is_empty()) {
        if let Some(names) =
            list.filter(|_| !setting.contains('=')).and_then(|at| given[at].as_mut())
        {
            names.extend([",", setting]);
            continue;
        }
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let Some(index) = pass.options.iter().position(|option| option.name == key) else {
            let names: Vec<&str> = pass.options.iter().map(|option| option.name).collect();
            let hint = match did_you_mean("", key, names.iter().copied()) {
                _ if names.is_empty() => "; it takes none".to_owned(),
                hint if hint.is_empty() => format!("; it takes `{}`", names.join("`, `")),
                hint => hint,
            };
            return Err(format!("`{}` has no option `{key}`{hint}", pass.name));
        };
        check_value(&pass.options[index], value).map_err(|wanted| {
            format!("the option `{key}` of `{}` must be {wanted}, but is `{value}`", pass.name)
        })?;
        list = matches!(pass.options[index].kind, OptionKind::Names).then_some(index);
        if given[index].replace(value.to_owned()).is_some() {
            return Err(format!("the option `{key}` of `{}` is given twice", pass.name));
        }
    }
    let complete = |(option, value): (&PassOption, Option<String>)| match value {
        None if option.presence == Presence::Required => Err(format!(
            "`{}` needs the option `{}`, as in `{}`",
            pass.name,
            option.name,
            pass.example_spelling()
        )),
        _ => Ok((option.name, value.unwrap_or_else(|| option.unsaid().to_owned()))),
    };
    pass.options.iter().zip(given).map(complete).collect()
}

/// Says what the value should be, if it is not that.
fn check_value(option: &PassOption, value: &str) -> Result<(), String> {
    match option.kind {
        OptionKind::Integer { lowest, highest }
            if !value.parse().is_ok_and(|n: u64| (lowest..=highest).contains(&n)) =>
        {
            Err(format!("an integer from {lowest} to {highest}"))
        }
        OptionKind::Number if !value.parse().is_ok_and(|n: f64| !n.is_nan()) => {
            Err("a number".to_owned())
        }
        OptionKind::Names if value.is_empty() || value.contains('=') => {
            Err("names with commas between".to_owned())
        }
        _ => Ok(()),
    }
}
