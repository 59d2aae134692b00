//! Tests a rule by running both its sides.
//!
//! | Step | File |
//! |---|---|
//! | Draw types and attributes until they fit the pattern | `instances`, `draw` |
//! | Fill the arguments, favouring the elements that break algebra | `elements` |
//! | Run both sides, and write out a case that fails | `case` |
//!
//! The draws are seeded, so a rule passes or fails alike on every run.

mod case;
mod draw;
mod elements;
mod instances;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::case::Case;
use self::elements::Elements;
pub(crate) use self::instances::Instances;
use super::Rule;
use crate::base::{Budget, Diagnostic};

/// Sets of elements that each instance is run on.
const FILLS: usize = 3;

/// Gives the errors of those that fail, in order. The work is shared among the cores.
pub(crate) fn test_all(rules: &[Arc<Rule>]) -> Vec<Diagnostic> {
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(rule) = rules.get(next.fetch_add(1, Ordering::Relaxed)) {
            let _ = rule.test();
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        (1..cores.min(rules.len()))
            .for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    rules.iter().filter_map(|rule| rule.test().err()).collect()
}

impl Rule {
    /// Fails if the sides differ in some case, or if no case could be run.
    pub fn test(&self) -> Result<(), Diagnostic> {
        self.verdict.get_or_init(|| self.run_cases()).clone()
    }

    fn run_cases(&self) -> Result<(), Diagnostic> {
        let (mut instances, mut elements) = (Instances::new(self), Elements::new(self));
        let (mut runs, mut smallest): (usize, Option<Case<'_>>) = (0, None);
        while let Some(instance) = instances.next() {
            if smallest.as_ref().is_some_and(|failed| failed.instance.size() <= instance.size()) {
                continue;
            }
            let mut case = Case { instance, arguments: Vec::new() };
            // A smaller instance has fewer elements to go wrong in, and so takes more tries.
            for _ in 0..if smallest.is_some() { 16 * FILLS } else { FILLS } {
                case.arguments = elements.for_arguments(&case.instance.bindings);
                let outcome = case.run();
                runs += usize::from(outcome.is_some());
                let has_budget = instances.spend(case.instance.work());
                if let Some(Err(_)) = outcome {
                    instances.narrow_to(&case.instance);
                    smallest = Some(case);
                    break;
                } else if !has_budget {
                    break;
                }
            }
        }
        match smallest {
            Some(case) => Err(self.refutation(case)),
            None if runs == 0 => Err(instances.why_none_ran()),
            None => Ok(()),
        }
    }

    fn refutation(&self, mut case: Case<'_>) -> Diagnostic {
        case.simplify_elements(Budget::RULE_TEST);
        let how = case.run().and_then(Result::err).expect("the case still fails");
        let mut help = format!("`graph-run` gives both results of this case:\n{case}");
        if !self.rounds && case.only_rounds() {
            help +=
                "\n// If rounding and the sign of zero do not matter, say `attributes {rounds}`.";
        }
        self.error(self.name, format!("the rule `{}` is wrong: {how}", self.name())).with_help(help)
    }
}
