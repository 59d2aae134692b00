//! What an entry should do once it takes several micro-batches at a time.

use std::rc::Rc;

use super::compare::{Aspect, Comparison, Difference, Observed, observe};
use crate::base::Diagnostic;
use crate::interp::outputs::Outputs;
use crate::interp::run::{Interpreter, Limits, Order};
use crate::ir::{OpKind, Tensor, Type, ValueId};

/// Runs the original on each of `count` slices of the inputs of `batched`, and joins the outputs.
/// Also gives the steps that it took. `None` if one of the runs fails.
pub(super) fn run_one_by_one(
    original: &Interpreter<'_>,
    batched: &Comparison<'_>,
    count: usize,
    limits: Limits,
) -> Result<Option<(u64, Vec<Observed>)>, Difference> {
    let module = original.module;
    let name = batched.module.function_name(batched.entry);
    let entry = module.function_named(name).expect("the trial is of this version");
    let inputs = stacked_inputs(original, module.arguments(module.body(entry)), batched, count)?;
    let (mut feed, mut steps) = (batched.feed.clone(), 0);
    let mut runs: Vec<Vec<Outputs>> = vec![Vec::new(); module.replicas()];
    for batch in 0..count {
        for &(argument, replica, ref stacked) in &inputs {
            let mut slice = Tensor::zeros(module.ty(argument).clone());
            slice.copy_run(0, stacked, batch * slice.len(), slice.len());
            feed.arguments.insert((argument, Some(replica)), slice.into());
        }
        let Ok(run) = original.run(entry, &feed, limits, Order::Sequential) else {
            return Ok(None);
        };
        steps += run.usage.steps;
        for (replica, mut outputs) in run.outputs.into_iter().enumerate() {
            for variable in &outputs.variables {
                feed.arguments
                    .insert((variable.argument, Some(replica)), variable.contents.clone());
            }
            for load in
                outputs.events.iter().filter(|event| module.kind(event.op) == OpKind::HostLoad)
            {
                *feed.items_taken.entry((load.channel.clone(), replica)).or_default() += 1;
            }
            // Only the last run's variables count.
            let earlier = runs[replica].last_mut().map(|last| std::mem::take(&mut last.variables));
            for (variable, earlier) in outputs.variables.iter_mut().zip(earlier.unwrap_or_default())
            {
                variable.was_written |= earlier.was_written;
            }
            runs[replica].push(outputs);
        }
    }
    Ok(runs.into_iter().map(join).collect::<Option<_>>().map(|outputs| (steps, observe(outputs))))
}

/// For each argument that has gained an axis, and each replica: what the batched entry is given.
fn stacked_inputs(
    original: &Interpreter<'_>,
    arguments: &[ValueId],
    batched: &Comparison<'_>,
    count: usize,
) -> Result<Vec<(ValueId, usize, Rc<Tensor>)>, Difference> {
    let module = batched.module;
    let new_arguments = module.arguments(module.body(batched.entry));
    let mismatch = |span, message| Err((Aspect::Interface, Diagnostic::error(message).at(span)));
    if new_arguments.len() != arguments.len() {
        return mismatch(
            module.function_span(batched.entry),
            "the number of arguments differs".to_owned(),
        );
    }
    let mut inputs = Vec::new();
    for (&old, &new) in arguments.iter().zip(new_arguments) {
        let (was, is) = (original.module.ty(old), module.ty(new));
        if was.stacked(count).as_ref() == Ok(is) {
            let replicas = 0..original.module.replicas();
            inputs
                .extend(replicas.map(|replica| (old, replica, batched.initial(new, replica, is))));
        } else if was != is {
            let message = format!("`%{}` was {was}, and is now {is}", module.name(new));
            return mismatch(module.value_span(new), message);
        }
    }
    Ok(inputs)
}

/// One replica's outputs of several runs, as those of one.
fn join(mut runs: Vec<Outputs>) -> Option<Outputs> {
    let stack = |index: usize| {
        let row: &Type = runs[0].results[index].ty();
        let mut stacked = Tensor::zeros(row.stacked(runs.len()).ok()?);
        for (batch, run) in runs.iter().enumerate() {
            stacked.copy_run(
                batch * row.element_count(),
                &run.results[index],
                0,
                row.element_count(),
            );
        }
        Some(Rc::new(stacked))
    };
    let results = (0..runs.first()?.results.len()).map(stack).collect::<Option<_>>()?;
    let variables = std::mem::take(&mut runs.last_mut()?.variables);
    Some(Outputs {
        results,
        variables,
        events: runs.into_iter().flat_map(|run| run.events).collect(),
    })
}
