//! Checks by running that two versions of a program do the same.
//!
//! Elements must have the same bits, except that any NaN equals any other. No pass reorders
//! arithmetic, so there is no tolerance to hide a fault in.

use std::ops::RangeInclusive;

use super::{Event, Feed, Limits, Outputs, Run, run};
use crate::base::{Diagnostic, count};
use crate::ir::{FuncId, Module, Tensor};
use crate::tensor::write_element;

/// The ranges of integer inputs to try, in order. Each is small enough to index something, and the
/// last are for programs that divide by an input or index an axis of size 1.
const INTEGER_RANGES: [RangeInclusive<i8>; 8] =
    [0..=1, 0..=3, 1..=2, -2..=5, 0..=1, 2..=3, 1..=1, 0..=0];

/// What the entries of a program did, on each input that they could run on.
pub(crate) struct Baseline {
    trials: Vec<Trial>,
    limits: Limits,
}

/// What two versions of a program differ in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aspect {
    /// Which entries, results, variables or replicas there are.
    Interface,
    /// The later one stops with an error.
    Running,
    Result,
    Variable,
    SideEffects,
}

type Difference = (Aspect, Diagnostic);

struct Trial {
    entry: String,
    feed: Feed,
    run: Run,
}

impl Baseline {
    pub fn record(module: &Module, seed: u64) -> Result<Self, Diagnostic> {
        Self::record_within(module, seed, Limits::default())
    }

    /// Fails unless every entry runs on some input: to compare nothing would prove nothing.
    pub fn record_within(module: &Module, seed: u64, limits: Limits) -> Result<Self, Diagnostic> {
        let mut trials = Vec::new();
        for entry in module.functions().filter(|&function| !module.is_private(function)) {
            trials.extend(try_inputs(module, entry, seed, limits).map_err(|error| Diagnostic {
                message: format!(
                    "cannot check equivalence, since `{}` runs on none of the inputs tried: {}",
                    module.symbol(entry),
                    error.message
                ),
                ..error
            })?);
        }
        if trials.is_empty() {
            let first =
                module.functions().next().and_then(|function| module.function_span(function));
            return Err(Diagnostic::error(
                "cannot check equivalence, since there is no entry to run",
            )
            .at(first));
        }
        Ok(Self { trials, limits })
    }

    /// The most ops that one of its runs took.
    pub fn most_steps(&self) -> u64 {
        self.trials.iter().map(|trial| trial.run.steps).max().unwrap_or(0)
    }

    /// Runs a later version on the same inputs, and describes the first difference.
    pub fn compare(&self, module: &Module) -> Result<(), Diagnostic> {
        self.find_difference(module).map_err(|(_, difference)| difference)
    }

    /// As [`Self::compare`], but also says what the difference is in.
    pub fn find_difference(&self, module: &Module) -> Result<(), Difference> {
        self.trials.iter().try_for_each(|trial| self.repeat(trial, module))
    }

    fn repeat(&self, trial: &Trial, module: &Module) -> Result<(), Difference> {
        let Trial { entry, feed, run: before } = trial;
        let in_interface = |message: String| (Aspect::Interface, Diagnostic::error(message));
        let entry = module
            .function_named(entry)
            .filter(|&entry| !module.is_private(entry))
            .ok_or_else(|| in_interface(format!("the entry `@{entry}` is gone")))?;
        if before.outputs.len() != module.replicas() {
            return Err(in_interface("the number of replicas differs".to_owned()));
        }
        // A pass may fairly add work, as when it lowers a scan, but not without end.
        let limits = Limits {
            steps: before.steps.saturating_mul(16).max(self.limits.steps),
            memory: self.limits.memory.saturating_mul(2),
        };
        let after = run(module, entry, feed, limits).map_err(|error| {
            let message = format!("it now fails: {}", error.message);
            (Aspect::Running, Diagnostic { message, ..error })
        })?;
        for (replica, (before, after)) in before.outputs.iter().zip(&after.outputs).enumerate() {
            if let Err((aspect, mut error)) = compare_outputs(module, entry, before, after) {
                if module.replicas() > 1 {
                    error.message += &format!(" (on replica {replica})");
                }
                return Err((aspect, error));
            }
        }
        Ok(())
    }
}

fn try_inputs(
    module: &Module,
    entry: FuncId,
    seed: u64,
    limits: Limits,
) -> Result<Vec<Trial>, Diagnostic> {
    const ENOUGH_RUNS: usize = 4;
    const ENOUGH_BYTES: usize = 64 << 20;
    let (mut trials, mut first_error, mut bytes) = (Vec::new(), None, 0);
    for (attempt, integers) in INTEGER_RANGES.into_iter().enumerate() {
        // Pairs of attempts share a seed, and differ in their integers and in every boolean.
        let seed = seed.wrapping_mul(INTEGER_RANGES.len() as u64).wrapping_add(attempt as u64 / 2);
        let feed = Feed {
            integers,
            inverts_booleans: attempt % 2 == 1,
            runs_opaque_ops: true,
            ..Feed::seeded(seed)
        };
        // A program that failed may well loop for ever, so later attempts are shorter.
        let steps = if first_error.is_some() { limits.steps / 8 } else { limits.steps };
        match run(module, entry, &feed, Limits { steps, ..limits }) {
            Ok(run) => {
                bytes += run.bytes_made;
                trials.push(Trial { entry: module.function_name(entry).to_owned(), feed, run });
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
        if trials.len() >= ENOUGH_RUNS || bytes >= ENOUGH_BYTES {
            break;
        }
    }
    first_error.filter(|_| trials.is_empty()).map_or(Ok(trials), Err)
}

fn compare_outputs(
    module: &Module,
    entry: FuncId,
    before: &Outputs,
    after: &Outputs,
) -> Result<(), Difference> {
    let (end, symbol) = (module.terminator(module.body(entry)), module.symbol(entry));
    let counts = |outputs: &Outputs| (outputs.results.len(), outputs.variables.len());
    if counts(before) != counts(after) {
        let message = format!("`{symbol}` has a different number of results or variables");
        return Err((Aspect::Interface, module.error(end, message)));
    }
    for (index, (old, new)) in before.results.iter().zip(&after.results).enumerate() {
        compare_tensors(old, new).map_err(|how| {
            (Aspect::Result, module.error(end, format!("result {index} of `{symbol}` {how}")))
        })?;
    }
    for (old, new) in before.variables.iter().zip(&after.variables) {
        compare_tensors(&old.contents, &new.contents).map_err(|how| {
            let message = format!("the variable `%{}` {how}", module.name(new.argument));
            (Aspect::Variable, Diagnostic::error(message).at(module.value_span(new.argument)))
        })?;
    }
    for (index, (old, new)) in before.events.iter().zip(&after.events).enumerate() {
        compare_events(old, new).map_err(|how| {
            let message = format!("side effect {index}, on {}, {how}", new.channel);
            (Aspect::SideEffects, module.error(new.op, message))
        })?;
    }
    if before.events.len() != after.events.len() {
        let (had, has) = (count(before.events.len(), "side effect"), after.events.len());
        let message = format!("`{symbol}` had {had}, and now has {has}");
        return Err((Aspect::SideEffects, module.error(end, message)));
    }
    Ok(())
}

fn compare_events(old: &Event, new: &Event) -> Result<(), String> {
    if old.channel != new.channel || old.operands.len() != new.operands.len() {
        return Err(format!("takes the place of another, on {}", old.channel));
    }
    old.operands.iter().zip(&new.operands).try_for_each(|(old, new)| compare_tensors(old, new))
}

fn compare_tensors(old: &Tensor, new: &Tensor) -> Result<(), String> {
    if old.ty() != new.ty() {
        return Err(format!("was {}, and is now {}", old.ty(), new.ty()));
    } else if old == new {
        return Ok(());
    }
    let is_nan = |tensor: &Tensor, index| tensor.get::<f64>(index).is_nan();
    let differs = |&index: &usize| {
        old.bits(index) != new.bits(index) && !(is_nan(old, index) && is_nan(new, index))
    };
    let Some(index) = (0..old.len()).find(differs) else { return Ok(()) };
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
    Err(format!("differs at element {position:?}: it was {old}, and is now {new}"))
}
