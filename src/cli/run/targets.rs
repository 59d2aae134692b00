//! Which argument or stream the name of an `--input` stands for.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::base::{Diagnostic, did_you_mean};
use crate::ir::{FuncId, Module, OpId, OpKind, ValueId};

/// Names a stream even if an argument has the same name, as `%` does the reverse.
const STREAM_PREFIX: &str = "stream:";

/// What an `--input` is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target<'a> {
    /// With a replica, if only that one gets it.
    Argument(ValueId, Option<usize>),
    /// Its name, and a `host_load` of it.
    Stream(&'a str, OpId),
}

/// All that an entry takes in, under each name that it answers to.
pub(super) struct Targets<'a> {
    module: &'a Module,
    entry: FuncId,
    by_name: BTreeMap<String, Vec<Target<'a>>>,
}

impl<'a> Targets<'a> {
    pub fn new(module: &'a Module, entry: FuncId) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        let mut add = |name: String, target| {
            let targets = by_name.entry(name).or_default();
            targets.extend((targets.last() != Some(&target)).then_some(target));
        };
        for &argument in module.arguments(module.body(entry)) {
            let (own, outside) =
                (module.name(argument), module.argument_attrs(argument).text("name"));
            for name in [own, &format!("%{own}")].into_iter().chain(outside) {
                add(name.to_owned(), Target::Argument(argument, None));
            }
        }
        for (stream, load) in streams_read_by(module, entry) {
            add(stream.to_owned(), Target::Stream(stream, load));
            add(format!("{STREAM_PREFIX}{stream}"), Target::Stream(stream, load));
        }
        Self { module, entry, by_name }
    }

    pub fn find(&self, name: &str) -> Result<Target<'a>, Diagnostic> {
        let named = |name: &str| self.by_name.get(name).into_iter().flatten().copied();
        let mut found: Vec<Target> = named(name).collect();
        if let Some((stem, number)) = name.rsplit_once('#')
            && let Ok(replica) = number.parse()
        {
            found.extend(named(stem).filter_map(|target| match target {
                Target::Argument(argument, _) => Some(Target::Argument(argument, Some(replica))),
                Target::Stream(..) => None,
            }));
        }
        // An argument's name outside the program wins over the `%` name of another.
        let is_exact = |&target: &Target| match target {
            Target::Argument(argument, replica) => {
                let outside = self.module.argument_attrs(argument).text("name");
                replica.is_none() && outside.unwrap_or(self.module.name(argument)) == name
            }
            Target::Stream(stream, _) => stream == name,
        };
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        }
        let message = match found[..] {
            [target] => return Ok(target),
            [] => {
                let hint = did_you_mean("", name, self.by_name.keys().map(String::as_str));
                let entry = self.module.symbol(self.entry);
                format!("`{entry}` has no argument or stream `{name}`{hint}")
            }
            _ => {
                let choices: Vec<String> = found.iter().map(|&each| self.spell(each)).collect();
                format!("`--input {name}` is ambiguous; write `{}`", choices.join("` or `"))
            }
        };
        Err(Diagnostic::error(message).at(self.module.function_span(self.entry)))
    }

    /// The name that fits only this target.
    fn spell(&self, target: Target) -> String {
        match target {
            Target::Argument(argument, None) => format!("%{}", self.module.name(argument)),
            Target::Argument(argument, Some(replica)) => {
                format!("%{}#{replica}", self.module.name(argument))
            }
            Target::Stream(stream, _) => format!("{STREAM_PREFIX}{stream}"),
        }
    }
}

/// The streams that an entry or anything that it calls loads from, each with one such load.
fn streams_read_by(module: &Module, entry: FuncId) -> BTreeMap<&str, OpId> {
    let (mut streams, mut seen, mut pending) = (BTreeMap::new(), FxHashSet::default(), vec![entry]);
    while let Some(function) = pending.pop() {
        for op in module.walk(module.body(function)) {
            pending.extend(module.callee(op).filter(|&callee| seen.insert(callee)));
            if module.kind(op) == OpKind::HostLoad
                && let Some(stream) = module.attrs(op).text("stream")
            {
                streams.entry(stream).or_insert(op);
            }
        }
    }
    streams
}
