//! Some rules, as patterns for the driver.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::index::RuleIndex;
use super::matcher::{Match, match_rule};
use super::misses::NearestMiss;
use super::substitute::Substitution;
use crate::base::{Budget, Diagnostic, Id};
use crate::ir::{Module, OpId};
use crate::passes::cleanup::driver::{Patterns, Rewritten};
use crate::passes::cleanup::sweep::Sweep;
use crate::passes::{Context, Relation};
use crate::rules::Rule;

pub(in crate::passes::cleanup) struct RuleSet<'r> {
    rules: &'r [Arc<Rule>],
    index: RuleIndex<'r>,
    /// How often each rule has matched, and how often it was then applied.
    counts: Vec<(usize, usize)>,
    /// For each rule, if they are wanted.
    misses: Vec<NearestMiss>,
    progress: Progress,
    error: Option<Diagnostic>,
}

/// Notices when rules keep applying to what rules have made.
struct Progress {
    budget: Budget,
    /// Ops with a lower index were there before any rule applied.
    original_ops: usize,
    last_original: Option<OpId>,
    /// The positions of the rules that applied last.
    recent: VecDeque<usize>,
}

impl<'r> RuleSet<'r> {
    pub fn new(rules: &'r [Arc<Rule>], module: &Module) -> Self {
        let (budget, original_ops) = (Budget::REWRITES, module.op_id_count());
        let progress =
            Progress { budget, original_ops, last_original: None, recent: VecDeque::new() };
        let (index, counts) = (RuleIndex::new(rules), vec![(0, 0); rules.len()]);
        Self { rules, index, counts, misses: Vec::new(), progress, error: None }
    }

    pub fn keep_nearest_misses(&mut self) {
        self.misses = vec![NearestMiss::default(); self.rules.len()];
    }

    /// Reports on the rules, and fails if they did not stop.
    pub fn finish(self, context: &mut Context<'_>) -> Result<(), Diagnostic> {
        let mut misses = self.misses.into_iter();
        for (rule, (matched, applied)) in self.rules.iter().zip(self.counts) {
            if applied > 0 {
                context.count_named(rule.name(), applied);
                rule.rounds.then(|| context.declare(Relation::Rounds));
            }
            if let Some(remark) = misses.next().and_then(|it| it.into_remark(rule, matched > 0)) {
                context.remark(|| remark);
            }
        }
        self.error.map_or(Ok(()), Err)
    }

    fn try_rule(
        &mut self,
        sweep: &mut Sweep<'_, '_, '_>,
        position: usize,
        op: OpId,
    ) -> Option<Rewritten> {
        let rule = &*self.rules[position];
        let Match { ops, values, replacement } = match_rule(rule, sweep.module, op)
            .map_err(|miss| {
                self.misses.get_mut(position).map(|it| it.consider(rule, sweep.module, &miss))
            })
            .ok()?;
        self.counts[position].0 += 1;
        let substitution = Substitution {
            old: ops,
            new: replacement,
            values,
            results: &rule.replacement.returned,
        };
        let rewritten = substitution
            .apply(sweep, |value| &rule.value_name(value)[1..])
            .map_err(|refusal| {
                refusal.report(sweep, op, &format!("`{}` is not applied", rule.name()), |remark| {
                    remark.with_note_in(&rule.source, rule.name, "the rule is here")
                })
            })
            .ok()?;
        self.counts[position].1 += 1;
        if !self.progress.allows(position, op) {
            self.error = Some(self.endless(sweep.module));
        }
        Some(rewritten)
    }

    fn endless(&self, module: &Module) -> Diagnostic {
        let positions: BTreeSet<usize> = self.progress.recent.iter().copied().collect();
        let rules: Vec<&Rule> = positions.into_iter().map(|it| &*self.rules[it]).collect();
        let names = rules.iter().map(|rule| format!("`{}`", rule.name())).collect::<Vec<_>>();
        let message = match &names[..] {
            [most @ .., last] if !most.is_empty() => {
                format!(
                    "the rules {} and {last} keep rewriting each other's results",
                    most.join(", ")
                )
            }
            _ => format!("the rule {} keeps rewriting its own result", names[0]),
        };
        let start = self.progress.last_original.and_then(|op| module.span(op));
        let error = Diagnostic::error(message).at(start);
        let error = rules.iter().fold(error, |error, rule| {
            error.with_note_in(&rule.source, rule.name, format!("`{}` is here", rule.name()))
        });
        error.with_help("a `where` condition can make a rule go only one way")
    }
}

impl Patterns for RuleSet<'_> {
    const ENTER_NODES: bool = true;

    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let candidates = match self.misses.is_empty() {
            _ if self.error.is_some() => return None,
            true => self.index.candidates(sweep.module, op),
            false => self.index.with_root(sweep.module.kind(op)),
        };
        candidates.iter().find_map(|&position| self.try_rule(sweep, position, op))
    }
}

impl Progress {
    /// Each original op adds a little to the budget, up to what it started as. So time is linear,
    /// and rules that never stop are found out at once in a program of any size.
    fn allows(&mut self, rule: usize, op: OpId) -> bool {
        const REMEMBERED: usize = 256;
        if op.index() < self.original_ops && self.last_original.replace(op) != Some(op) {
            self.budget.refill(Budget::REWRITES);
        }
        self.recent.truncate(REMEMBERED);
        self.recent.push_front(rule);
        self.budget.spend(1).is_ok()
    }
}
