//! A baseline on a few fixed inputs, for tests that check thousands of small random programs.

use std::ops::RangeInclusive;

use super::attempt::Finished;
use super::compare::observe;
use super::trial::Overlapped;
use super::{Baseline, Relation};
use crate::base::Diagnostic;
use crate::interp::feed::Feed;
use crate::interp::run::{Limits, Order};
use crate::ir::Module;

/// The ranges of integer inputs to try, in order. Each is small enough to index something, and the
/// last are for programs that divide by an input or index an axis of size 1.
const INTEGER_RANGES: [RangeInclusive<i8>; 8] =
    [0..=1, 0..=3, 1..=2, -2..=5, 0..=1, 2..=3, 1..=1, 0..=0];

impl Baseline {
    /// As [`Self::record`], on up to four inputs and with no search.
    pub fn record_within(module: &Module, seed: u64, limits: Limits) -> Result<Self, Diagnostic> {
        const ENOUGH_RUNS: usize = 4;
        Self::record_with(module, limits, |interpreter, entry| {
            let (mut found, mut first_error) = (Vec::new(), None);
            for (attempt, integers) in INTEGER_RANGES.into_iter().enumerate() {
                // Pairs of attempts share a seed, and differ in their integers and in every boolean.
                let seed = seed.wrapping_mul(8).wrapping_add(attempt as u64 / 2);
                let inverts_booleans = attempt % 2 == 1;
                let feed = Feed {
                    integers,
                    inverts_booleans,
                    runs_opaque_ops: true,
                    ..Feed::seeded(seed)
                };
                // A program that failed may well loop for ever, so later attempts are shorter.
                let steps = if first_error.is_some() { limits.steps / 8 } else { limits.steps };
                match interpreter.run(entry, &feed, Limits { steps, ..limits }, Order::Sequential) {
                    Ok(run) => found.push(Finished {
                        feed: feed.into(),
                        steps: run.usage.steps,
                        outputs: observe(run.outputs),
                    }),
                    Err(stop) => first_error = first_error.or(Some(stop.error)),
                }
                if found.len() == ENOUGH_RUNS {
                    break;
                }
            }
            first_error.filter(|_| found.is_empty()).map_or(Ok(found), Err)
        })
    }

    /// Checks that another version means the same as the one that this describes.
    pub fn compare(&self, module: &Module) -> Result<(), Diagnostic> {
        let mut sequential = self.clone();
        sequential.trials.iter_mut().for_each(|trial| trial.overlapped = Overlapped::NoStages);
        sequential.follow(module, module, Relation::Same).map_err(|(_, difference)| difference)
    }

    /// Whether each overlapped run of `module`, which this describes, finishes. If so, whether each
    /// gave what the sequential one did.
    #[cfg(test)]
    pub fn runs_agree(&self, module: &Module) -> Option<bool> {
        use super::compare::{Comparison, EventOrder};
        self.trials.iter().try_fold(true, |agree, trial| match &trial.overlapped {
            Overlapped::NoStages => Some(agree),
            Overlapped::Failed(_) => None,
            Overlapped::Finished(overlapped) => {
                let (entry, feed) = (module.function_named(&trial.entry)?, &trial.feed);
                let comparison =
                    Comparison { module, entry, feed, tolerance: crate::tensor::Tolerance::Exact };
                Some(
                    agree
                        && comparison
                            .runs(&trial.sequential, overlapped, EventOrder::WithinStreams)
                            .is_ok(),
                )
            }
        })
    }
}
