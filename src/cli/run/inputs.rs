//! What `--input` gives a run.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::npy;
use crate::base::{Diagnostic, did_you_mean};
use crate::cli::files;
use crate::interp::Feed;
use crate::ir::{Attr, FuncId, Module, OpKind, Tensor, Type, ValueId};
use crate::text::parse_dense_literal;

/// One `--input NAME=VALUE`.
#[derive(Clone)]
pub(super) struct Given {
    name: String,
    value: String,
}

impl Given {
    pub fn parse(text: &str) -> Result<Self, String> {
        // A name from an ONNX file may itself hold an `=`.
        let split = text.match_indices('=').find(|&(at, _)| {
            ["dense<", "@"].iter().any(|start| text[at + 1..].trim_start().starts_with(start))
        });
        let (at, _) = split.ok_or("expected NAME='dense<...>' or NAME=@FILE.npy")?;
        Ok(Self { name: text[..at].trim().to_owned(), value: text[at + 1..].trim().to_owned() })
    }

    fn tensor(&self, ty: &Type, max_memory: usize) -> Result<Rc<Tensor>, Diagnostic> {
        let tensor = match self.value.strip_prefix('@') {
            _ if ty.byte_count() > max_memory => {
                Err(format!("{ty} is more than `--max-memory` allows"))
            }
            Some(path) => npy::read(&files::read_bytes(Path::new(path))?, ty)
                .map_err(|why| format!("`{path}` {why}")),
            None => parse_dense_literal(&self.value, ty)
                .map(|dense| dense.to_tensor())
                .map_err(|error| error.message),
        };
        tensor
            .map(Rc::new)
            .map_err(|why| Diagnostic::error(format!("`--input {}`: {why}", self.name)))
    }
}

pub(super) fn feed(
    module: &Module,
    entry: FuncId,
    given: &[Given],
    seed: u64,
    max_memory: usize,
) -> Result<Feed, Diagnostic> {
    let arguments = module.arguments(module.body(entry));
    // An argument's name outside the program goes in last, and so wins over any value's name.
    let outside_names = arguments
        .iter()
        .filter_map(|&value| Some((module.argument_attrs(value).text("name")?, value)));
    let by_name: FxHashMap<&str, ValueId> =
        arguments.iter().map(|&value| (module.name(value), value)).chain(outside_names).collect();
    let find =
        |name: &str| by_name.get(name).or_else(|| by_name.get(name.strip_prefix('%')?)).copied();
    let loads = || module.walk_all().filter(|&op| module.kind(op) == OpKind::HostLoad);

    let mut feed = Feed::seeded(seed);
    for input in given {
        let for_one_replica = || {
            input.name.rsplit_once('#').and_then(|(name, replica)| {
                Some((find(name)?, Some(replica.parse::<usize>().ok()?)))
            })
        };
        if let Some((argument, replica)) =
            find(&input.name).map(|argument| (argument, None)).or_else(for_one_replica)
        {
            let at_argument = |error: Diagnostic| error.at(module.value_span(argument));
            if replica.is_some_and(|replica| replica >= module.replicas()) {
                return Err(Diagnostic::error(format!(
                    "`--input {}`: replicas are numbered from 0 to {}",
                    input.name,
                    module.replicas() - 1
                )));
            }
            if feed
                .arguments
                .insert(
                    (argument, replica),
                    input.tensor(module.ty(argument), max_memory).map_err(at_argument)?,
                )
                .is_some()
            {
                return Err(Diagnostic::error(format!("`--input {}` is given twice", input.name)));
            }
        } else if let Some(load) =
            loads().find(|&op| module.attrs(op).text("stream") == Some(&input.name))
        {
            let item = input
                .tensor(module.ty(module.result(load)), max_memory)
                .map_err(|error| error.at(module.span(load)))?;
            feed.streams.entry(Attr::string(&input.name)).or_default().push(item);
        } else {
            let streams = loads().filter_map(|op| module.attrs(op).text("stream"));
            let hint = did_you_mean(
                "",
                &input.name,
                arguments.iter().map(|&value| module.name(value)).chain(streams),
            );
            let message = format!(
                "`{}` has no argument or stream `{}`{hint}",
                module.symbol(entry),
                input.name
            );
            return Err(Diagnostic::error(message).at(module.function_span(entry)));
        }
    }
    Ok(feed)
}
