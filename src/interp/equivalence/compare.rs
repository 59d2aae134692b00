//! Compares what two runs left for the host to see.
//!
//! Elements must have the same bits, except that any NaN equals any other. Only a pass that
//! declares that it rounds is given a tolerance.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::{Diagnostic, count};
use crate::interp::feed::Feed;
use crate::interp::outputs::{Event, Outputs, Variable};
use crate::ir::{Attr, Def, FuncId, Module, Tensor, Type, ValueId};
use crate::tensor::{Tolerance, write_element};

/// What two versions of a program differ in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aspect {
    /// Which entries, arguments, results, variables or replicas there are.
    Interface,
    /// The later one stops with an error.
    Running,
    Result,
    Variable,
    SideEffects,
    /// Anything about the overlapped run.
    Overlap,
    /// None is known: the system has no memory for the check.
    Unchecked,
}

pub(super) type Difference = (Aspect, Diagnostic);

/// One replica's [`Outputs`], without the contents of the variables that it did not write. Those
/// are most of a model, and the feed can make them again.
#[derive(Clone)]
pub(super) struct Observed {
    pub results: Vec<Rc<Tensor>>,
    pub variables: Vec<ObservedVariable>,
    pub events: Vec<Event>,
}

#[derive(Clone)]
pub(super) struct ObservedVariable {
    pub argument: ValueId,
    ty: Type,
    pub written: Option<Rc<Tensor>>,
}

pub(super) fn observe(replicas: Vec<Outputs>) -> Vec<Observed> {
    let variable = |Variable { argument, contents, was_written }| ObservedVariable {
        argument,
        ty: contents.ty().clone(),
        written: was_written.then_some(contents),
    };
    let replica = |Outputs { results, variables, events }| Observed {
        results,
        variables: variables.into_iter().map(variable).collect(),
        events,
    };
    replicas.into_iter().map(replica).collect()
}

/// Which side effects must keep their order.
#[derive(Clone, Copy)]
pub(super) enum EventOrder {
    All,
    /// Those of each stream. Opaque ones count as one stream.
    WithinStreams,
}

/// An entry of the later version, which differences are located in, and what it was run on.
pub(super) struct Comparison<'a> {
    pub module: &'a Module,
    pub entry: FuncId,
    pub feed: &'a Feed,
    pub tolerance: Tolerance,
}

impl Comparison<'_> {
    pub fn runs(
        &self,
        before: &[Observed],
        after: &[Observed],
        order: EventOrder,
    ) -> Result<(), Difference> {
        if before.len() != after.len() {
            return Err((Aspect::Interface, Diagnostic::error("the number of replicas differs")));
        }
        for (replica, (before, after)) in before.iter().zip(after).enumerate() {
            let outcome = self
                .values(before, after, replica)
                .and_then(|()| self.events(&before.events, &after.events, order));
            if let Err((aspect, mut error)) = outcome {
                if self.module.replicas() > 1 {
                    error.message += &format!(" (on replica {replica})");
                }
                return Err((aspect, error));
            }
        }
        Ok(())
    }

    fn at_return(&self, message: String) -> Diagnostic {
        self.module.error(self.module.terminator(self.module.body(self.entry)), message)
    }

    fn values(
        &self,
        before: &Observed,
        after: &Observed,
        replica: usize,
    ) -> Result<(), Difference> {
        let (module, symbol) = (self.module, self.module.symbol(self.entry));
        let counts = |outputs: &Observed| (outputs.results.len(), outputs.variables.len());
        if counts(before) != counts(after) {
            let message = format!("`{symbol}` has a different number of results or variables");
            return Err((Aspect::Interface, self.at_return(message)));
        }
        for (index, (old, new)) in before.results.iter().zip(&after.results).enumerate() {
            compare_tensors(old, new, self.tolerance).map_err(|how| {
                (Aspect::Result, self.at_return(format!("result {index} of `{symbol}` {how}")))
            })?;
        }
        for (old, new) in before.variables.iter().zip(&after.variables) {
            if old.written.is_none() && new.written.is_none() && old.ty == new.ty {
                continue;
            }
            let [old_contents, new_contents] = [old, new].map(|each| {
                let initial = || self.initial(new.argument, replica, &each.ty);
                each.written.clone().unwrap_or_else(initial)
            });
            compare_tensors(&old_contents, &new_contents, self.tolerance).map_err(|how| {
                let message = format!("the variable `%{}` {how}", module.name(new.argument));
                (Aspect::Variable, Diagnostic::error(message).at(module.value_span(new.argument)))
            })?;
        }
        Ok(())
    }

    /// What an argument holds when a run starts.
    pub fn initial(&self, argument: ValueId, replica: usize, ty: &Type) -> Rc<Tensor> {
        if let Some(given) = self.feed.given(argument, replica, ty) {
            return given;
        }
        let (Def::Argument(_, index) | Def::Result(_, index)) = self.module.def(argument);
        let replica = if self.module.starts_equal(argument) { 0 } else { replica };
        self.feed.argument(index, replica, ty)
    }

    fn events(
        &self,
        before: &[Event],
        after: &[Event],
        order: EventOrder,
    ) -> Result<(), Difference> {
        fn queue_of(event: &Event, order: EventOrder) -> Option<&Attr> {
            (matches!(order, EventOrder::WithinStreams) && event.is_on_stream)
                .then_some(&event.channel)
        }
        let mut queues = FxHashMap::<_, Vec<&Event>>::default();
        for old in before.iter().rev() {
            queues.entry(queue_of(old, order)).or_default().push(old);
        }
        for (index, new) in after.iter().enumerate() {
            let outcome = match queues.get_mut(&queue_of(new, order)).and_then(Vec::pop) {
                Some(old) => compare_events(old, new, self.tolerance),
                None if before.len() == after.len() => Err("is one too many there".to_owned()),
                None => break,
            };
            outcome.map_err(|how| {
                let message = format!("side effect {index}, on {}, {how}", new.channel);
                (Aspect::SideEffects, self.module.error(new.op, message))
            })?;
        }
        if before.len() != after.len() {
            let (symbol, had) =
                (self.module.symbol(self.entry), count(before.len(), "side effect"));
            let message = format!("`{symbol}` had {had}, and now has {}", after.len());
            return Err((Aspect::SideEffects, self.at_return(message)));
        }
        Ok(())
    }
}

fn compare_events(old: &Event, new: &Event, tolerance: Tolerance) -> Result<(), String> {
    if (&old.channel, old.is_on_stream, old.operands.len())
        != (&new.channel, new.is_on_stream, new.operands.len())
    {
        return Err(format!("takes the place of another, on {}", old.channel));
    }
    old.operands
        .iter()
        .zip(&new.operands)
        .try_for_each(|(old, new)| compare_tensors(old, new, tolerance))
}

fn compare_tensors(old: &Tensor, new: &Tensor, tolerance: Tolerance) -> Result<(), String> {
    if old.ty() != new.ty() {
        return Err(format!("was {}, and is now {}", old.ty(), new.ty()));
    }
    let Some(index) = tolerance.first_difference(old, new) else { return Ok(()) };
    let mut position = vec![0; old.shape().len()];
    let mut rest = index;
    for (coordinate, size) in position.iter_mut().zip(old.shape()).rev() {
        (*coordinate, rest) = (rest % size, rest / size);
    }
    let [old, new] = [old, new].map(|tensor| {
        let mut text = String::new();
        write_element(&mut text, tensor.elem(), tensor.bits(index));
        text
    });
    let beyond = match tolerance {
        Tolerance::Exact => String::new(),
        Tolerance::Within(fraction) => {
            format!(", beyond the tolerance of {fraction:e} for rounding")
        }
    };
    Err(format!("differs at element {position:?}: it was {old}, and is now {new}{beyond}"))
}
