//! What `--input` gives a run.

use std::cell::LazyCell;
use std::path::Path;
use std::rc::Rc;

use super::npy;
use super::targets::{Target, Targets};
use crate::base::Diagnostic;
use crate::cli::files;
use crate::interp::Feed;
use crate::ir::{Attr, FuncId, Module, Tensor, Type, ValueId};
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
        tensor.map(Rc::new).map_err(|why| self.error(&why))
    }

    fn error(&self, why: &str) -> Diagnostic {
        Diagnostic::error(format!("`--input {}`: {why}", self.name))
    }
}

/// Says why one replica cannot have a value of its own for an argument, if it cannot.
fn check_replica(module: &Module, argument: ValueId, replica: usize) -> Result<(), String> {
    if replica >= module.replicas() {
        return Err(format!("replicas are numbered from 0 to {}", module.replicas() - 1));
    }
    if module.replicas() > 1 && module.starts_equal(argument) {
        let name = module.name(argument);
        return Err(format!(
            "`%{name}` starts the same on every replica, so leave out `#{replica}`"
        ));
    }
    Ok(())
}

/// The inputs of a run: those that are given, and seeded ones for the rest.
pub(super) fn feed(
    module: &Module,
    entry: FuncId,
    given: &[Given],
    seed: u64,
    max_memory: usize,
) -> Result<Feed, Diagnostic> {
    let mut feed = Feed::seeded(seed);
    let targets = LazyCell::new(|| Targets::new(module, entry));
    for input in given {
        match targets.find(&input.name)? {
            Target::Argument(argument, replica) => {
                let located = |error: Diagnostic| error.at(module.value_span(argument));
                if let Some(replica) = replica {
                    check_replica(module, argument, replica)
                        .map_err(|why| located(input.error(&why)))?;
                }
                let tensor = input.tensor(module.ty(argument), max_memory).map_err(located)?;
                if feed.arguments.insert((argument, replica), tensor).is_some() {
                    let message = format!("`--input {}` is given twice", input.name);
                    return Err(Diagnostic::error(message));
                }
            }
            Target::Stream(stream, load) => {
                let item = input.tensor(module.ty(module.result(load)), max_memory);
                let item = item.map_err(|error| error.at(module.span(load)))?;
                feed.streams.entry(Attr::string(stream)).or_default().push(item);
            }
        }
    }
    Ok(feed)
}
