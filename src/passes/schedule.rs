//! Reads a list of passes, as `-p` gives it, and runs them.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::definition::{Body, OptionKind};
use super::write_order::keeping_writes_ordered;
use super::{Context, Pass, PassOption};
use crate::base::{Diagnostic, did_you_mean};
use crate::ir::Module;
use crate::rewrite::Rewriter;

/// Passes to run in order, each with its options. Named sequences are written out.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub(crate) steps: Vec<Step>,
}

/// One pass with its options. It displays as `-p` would spell it.
#[derive(Clone, Debug)]
pub struct Step {
    pass: &'static Pass,
    options: Vec<(&'static str, String)>,
    /// The named sequences that it is the first of, and the last of.
    starts: Vec<&'static str>,
    ends: Vec<&'static str>,
}

/// A bug in a pass.
pub(crate) enum Crash {
    Panicked(String),
    BrokeTheIr(Vec<Diagnostic>),
}

impl Crash {
    pub fn headline(&self, pass: &str) -> String {
        match self {
            Self::Panicked(message) => format!("the pass `{pass}` panicked: {message}"),
            Self::BrokeTheIr(_) => format!("the pass `{pass}` left invalid IR"),
        }
    }
}

/// What came of running one pass.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// Whether it edited the module.
    pub changed: bool,
    /// Whether it gave an error. The module may then be half rewritten.
    pub failed: bool,
    /// Its errors, warnings and remarks.
    pub diagnostics: Vec<Diagnostic>,
    /// What it counted.
    pub statistics: Vec<(&'static str, usize)>,
    /// Its report, as comment lines.
    pub comments: String,
}

impl Pipeline {
    /// Reads `name,name{key=value other=value}`, with names from `known`, such as [`ALL`](super::ALL).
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

    fn push(&mut self, pass: &'static Pass, options: &str) -> Result<(), Diagnostic> {
        let options = parse_options(pass, options).map_err(Diagnostic::error)?;
        match pass.body {
            Body::Run(_) => {
                self.steps.push(Step { pass, options, starts: Vec::new(), ends: Vec::new() })
            }
            Body::Sequence(passes) => {
                let first = self.steps.len();
                passes.iter().try_for_each(|pass| self.push(pass, ""))?;
                self.steps.get_mut(first).into_iter().for_each(|step| step.starts.push(pass.name));
                self.steps[first..]
                    .last_mut()
                    .into_iter()
                    .for_each(|step| step.ends.push(pass.name));
            }
        }
        Ok(())
    }

    /// Its passes, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Runs each pass and verifies what it leaves. Gives the errors of the first that fails.
    pub fn run(&self, module: &mut Module) -> Result<(), Vec<Diagnostic>> {
        for step in &self.steps {
            let report = step.run(module, false);
            if report.failed {
                return Err(report.diagnostics);
            }
            if report.changed {
                module.verify()?;
            }
        }
        Ok(())
    }
}

impl Step {
    /// The pass.
    pub fn pass(&self) -> &'static Pass {
        self.pass
    }

    /// Whether one of `names` is this pass, or a sequence that starts with it.
    pub(crate) fn starts_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.starts.contains(&name.as_str()))
    }

    /// Whether one of `names` is this pass, or a sequence that ends with it.
    pub(crate) fn ends_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.pass.name || self.ends.contains(&name.as_str()))
    }

    /// Runs the pass and verifies what it changed. After a crash the module is of no use.
    pub(crate) fn run_guarded(
        &self,
        module: &mut Module,
        wants_remarks: bool,
    ) -> Result<Report, Crash> {
        let run_and_verify = AssertUnwindSafe(|| {
            let report = self.run(module, wants_remarks);
            if report.changed && !report.failed {
                module.verify().map_err(Crash::BrokeTheIr)?;
            }
            Ok(report)
        });
        catch_unwind(run_and_verify).unwrap_or_else(|payload| {
            let message = payload
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(payload.downcast_ref::<&str>().copied());
            Err(Crash::Panicked(message.unwrap_or("no message").to_owned()))
        })
    }

    /// Runs the pass. Verifying what it leaves is up to the caller.
    pub fn run(&self, module: &mut Module, wants_remarks: bool) -> Report {
        let (diagnostics, statistics, comments) = Default::default();
        let mut context =
            Context { options: &self.options, wants_remarks, diagnostics, statistics, comments };
        let changed = module.rewrite(|rewriter| {
            let Body::Run(run) = self.pass.body else { return false };
            let mut edit = |rewriter: &mut Rewriter<'_>| {
                run(rewriter, &mut context).unwrap_or_else(|error| context.emit(error))
            };
            if self.pass.keeps_writes_ordered {
                keeping_writes_ordered(rewriter, edit);
            } else {
                edit(rewriter);
            }
            rewriter.has_changed()
        });
        let failed = context.has_errors();
        let Context { diagnostics, statistics, comments, .. } = context;
        Report { changed, failed, diagnostics, statistics, comments }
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

    /// The pass as `-p` would spell it, with an example value for each required option.
    pub(crate) fn example_spelling(&self) -> String {
        let required = self.options.iter().filter(|option| option.is_required);
        spell(self.name, required.map(|option| (option.name, option.example)))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.options.iter().zip(self.pass.options);
        let given =
            options.filter(|((_, value), option)| option.is_required || value != option.example);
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
    let mut given = vec![None; pass.options.len()];
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    for setting in text.split(is_separator).filter(|setting| !setting.is_empty()) {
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
        if given[index].replace(value).is_some() {
            return Err(format!("the option `{key}` of `{}` is given twice", pass.name));
        }
    }
    let complete = |(option, value): (&PassOption, Option<&str>)| match value {
        None if option.is_required => Err(format!(
            "`{}` needs the option `{}`, as in `{}`",
            pass.name,
            option.name,
            pass.example_spelling()
        )),
        _ => Ok((option.name, value.unwrap_or(option.example).to_owned())),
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
        _ => Ok(()),
    }
}
