//! What `--input` gives a run.

use std::cell::LazyCell;
use std::rc::Rc;

use super::targets::{Target, Targets};
use crate::base::Diagnostic;
use crate::cli::given::Given;
use crate::interp::Feed;
use crate::ir::{Attr, FuncId, Module, Tensor, Type, ValueId};

const FLAG: &str = "--input";

fn tensor(given: &Given, ty: &Type, max_memory: usize) -> Result<Rc<Tensor>, Diagnostic> {
    if ty.byte_count() > max_memory {
        return Err(given.error(FLAG, &format!("{ty} is more than `--max-memory` allows")));
    }
    given.tensor(FLAG, ty).map(Rc::new)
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
                        .map_err(|why| located(input.error(FLAG, &why)))?;
                }
                let tensor = tensor(input, module.ty(argument), max_memory).map_err(located)?;
                if feed.arguments.insert((argument, replica), tensor).is_some() {
                    let message = format!("`--input {}` is given twice", input.name);
                    return Err(Diagnostic::error(message));
                }
            }
            Target::Stream(stream, load) => {
                let item = tensor(input, module.ty(module.result(load)), max_memory);
                let item = item.map_err(|error| error.at(module.span(load)))?;
                feed.streams.entry(Attr::string(stream)).or_default().push(item);
            }
        }
    }
    Ok(feed)
}
