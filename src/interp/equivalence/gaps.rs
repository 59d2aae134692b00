//! Says what the trials leave unchecked.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::{Attempt, Finished};
use super::flow::Flow;
use super::trace::{Target, Trace, count_non_finite, sides};
use crate::base::{Diagnostic, Severity};
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, Tensor, ValueId};

/// What the attempts at one entry came to.
#[derive(Default)]
pub(super) struct Coverage {
    /// By a trial.
    pub reached: FxHashSet<Target>,
    /// The origins of NaN or infinity in the trials.
    culprits: FxHashSet<OpId>,
    /// For each region, the last error that a run ended in after entering it.
    failures: FxHashMap<RegionId, Diagnostic>,
}

impl Coverage {
    pub fn note_trial(&mut self, attempt: &Attempt) {
        self.reached.extend(&attempt.trace.reached);
        self.culprits.extend(&attempt.culprits);
    }

    pub fn note_failure(&mut self, trace: &Trace, error: &Diagnostic) {
        for target in &trace.reached {
            if let &Target::Region(region) = target {
                self.failures.insert(region, error.clone());
            }
        }
    }
}

/// Where the host sees a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Result(usize),
    Variable(ValueId),
    /// An operand of a side effect.
    Operand(OpId, usize),
}

/// All that the trials gave at one place.
pub(super) struct Output {
    pub place: Place,
    pub value: ValueId,
    tensors: Vec<Rc<Tensor>>,
}

fn outputs_of(run: &Finished) -> impl Iterator<Item = (Place, &Rc<Tensor>)> {
    run.outputs.iter().flat_map(|outputs| {
        let results =
            outputs.results.iter().enumerate().map(|(at, each)| (Place::Result(at), each));
        let variables = (outputs.variables.iter())
            .filter_map(|each| Some((Place::Variable(each.argument), each.written.as_ref()?)));
        let operands = outputs.events.iter().flat_map(|event| {
            event.operands.iter().enumerate().map(|(at, each)| (Place::Operand(event.op, at), each))
        });
        results.chain(variables).chain(operands)
    })
}

impl Output {
    /// Those with any elements, in the order in which they first appear.
    pub fn all(module: &Module, entry: FuncId, trials: &[Finished]) -> Vec<Self> {
        let (mut outputs, mut positions) = (Vec::new(), FxHashMap::default());
        for (place, tensor) in trials.iter().flat_map(outputs_of).filter(|(_, each)| each.len() > 0)
        {
            let position = *positions.entry(place).or_insert_with(|| {
                let value = match place {
                    Place::Result(index) => module.yielded(module.body(entry))[index],
                    Place::Variable(argument) => argument,
                    Place::Operand(op, index) => module.operands(op)[index],
                };
                outputs.push(Self { place, value, tensors: Vec::new() });
                outputs.len() - 1
            });
            outputs[position].tensors.push(tensor.clone());
        }
        outputs
    }

    pub fn is_constant(&self) -> bool {
        self.tensors.iter().all(|tensor| *tensor == self.tensors[0])
    }

    /// The places of those `outputs` that have other contents in another run.
    pub fn changed_in(outputs: &[Self], run: &Finished) -> Vec<Place> {
        let first: FxHashMap<_, _> =
            outputs.iter().map(|each| (each.place, &each.tensors[0])).collect();
        let changed =
            outputs_of(run).filter(|(place, new)| first.get(place).is_some_and(|old| old != new));
        changed.map(|(place, _)| place).collect()
    }

    /// How many elements were never finite, and whether any of those was ever NaN.
    fn never_finite(&self) -> (usize, bool) {
        if self.tensors.iter().any(|tensor| count_non_finite(tensor) == (0, 0)) {
            return (0, false);
        }
        let elements = |at| self.tensors.iter().map(move |tensor| tensor.get::<f64>(at));
        let never = (0..self.tensors[0].len()).filter(|&at| !elements(at).any(f64::is_finite));
        never.fold((0, false), |(count, has_nan), at| {
            (count + 1, has_nan || elements(at).any(f64::is_nan))
        })
    }

    /// A warning at it. `message` is given its name.
    fn warn(
        &self,
        module: &Module,
        entry: FuncId,
        message: impl FnOnce(String) -> String,
    ) -> Diagnostic {
        match self.place {
            Place::Result(index) => {
                let name = format!("result {index} of `{}`", module.symbol(entry));
                module.warning(module.terminator(module.body(entry)), message(name))
            }
            Place::Variable(argument) => {
                let name = format!("the variable `%{}`", module.name(argument));
                Diagnostic::new(Severity::Warning, message(name)).at(module.value_span(argument))
            }
            Place::Operand(op, _) => {
                module.warning(op, message(format!("`%{}`", module.name(self.value))))
            }
        }
    }
}

/// What the trials of all entries leave unchecked.
#[derive(Default)]
pub(super) struct Gaps {
    /// Those with a target are void if another entry reaches it.
    found: Vec<(Option<Target>, Diagnostic)>,
    reached: FxHashSet<Target>,
}

impl Gaps {
    /// Whether a trial of an earlier entry has run a region.
    pub fn has_run(&self, region: RegionId) -> bool {
        self.reached.contains(&Target::Region(region))
    }

    pub fn add(
        &mut self,
        module: &Module,
        entry: FuncId,
        flow: &Flow,
        coverage: &Coverage,
        trials: &[Finished],
    ) {
        self.reached.extend(&coverage.reached);
        let has_run =
            |op: &&OpId| coverage.reached.contains(&Target::Region(module.region_of(**op)));
        let ops: Vec<OpId> = flow.ops.iter().filter(has_run).copied().collect();
        for &op in &ops {
            self.add_regions(module, op, coverage);
        }
        let results_of = |ops: Vec<OpId>| ops.into_iter().map(|op| module.result(op));
        let culprits: Vec<_> =
            ops.iter().copied().filter(|op| coverage.culprits.contains(op)).collect();
        let is_stuck = |&op: &OpId| {
            let is_missed =
                |&side| !coverage.reached.contains(&Target::Side(module.result(op), side));
            sides(module, op).iter().any(is_missed) && flow.varies(module.result(op))
        };
        let saturated = flow.downstream(results_of(ops.iter().copied().filter(is_stuck).collect()));
        let spoiled = flow.downstream(results_of(culprits.clone()));
        let mut is_explained = false;
        for output in
            Output::all(module, entry, trials).iter().filter(|each| flow.varies(each.value))
        {
            let (all, (never_finite, has_nan)) = (output.tensors[0].len(), output.never_finite());
            let what = if has_nan { "NaN" } else { "infinite" };
            let mut gap = if never_finite == all {
                let warning = output.warn(module, entry, |name| {
                    format!(
                        "cannot check equivalence, since {name} was {what} on every input tried"
                    )
                });
                Diagnostic { severity: Severity::Error, ..warning }
            } else if never_finite > 0 && (has_nan || spoiled.contains(&output.value)) {
                output.warn(module, entry, |name| {
                    format!("{name} is partly unchecked: {never_finite} of its {all} elements were {what} on every input tried")
                })
            } else if saturated.contains(&output.value) && output.is_constant() {
                output.warn(module, entry, |name| {
                    format!("{name} is hardly checked: it was the same on every input tried")
                })
            } else {
                continue;
            };
            if let (true, &[only]) =
                (never_finite > 0 && spoiled.contains(&output.value), &culprits[..])
            {
                gap = gap.with_note(module.span(only), "the finite numbers end here");
            }
            is_explained |= never_finite > 0;
            self.found.push((None, gap));
        }
        for op in culprits.into_iter().filter(|_| !is_explained) {
            let message = format!(
                "this `{}` gave only NaN on every input tried, so what it leads to is unchecked",
                module.kind(op)
            );
            self.found.push((Some(Target::Number(module.result(op))), module.warning(op, message)));
        }
    }

    fn add_regions(&mut self, module: &Module, op: OpId, coverage: &Coverage) {
        for (index, &region) in module.regions(op).iter().enumerate() {
            let is_empty = module.ops(region).count() == 1 && module.yielded(region).is_empty();
            if is_empty || self.has_run(region) {
                continue;
            }
            let part = match (module.kind(op), index) {
                (OpKind::Loop, _) => "the body of this loop",
                (_, 0) => "the first branch of this `if`",
                _ => "the `else` branch of this `if`",
            };
            let gap = match coverage.failures.get(&region) {
                None => module
                    .warning(op, format!("{part} is unchecked: it never ran on the inputs tried")),
                Some(error) => module
                    .warning(op, format!("{part} is unchecked: no run that reached it finished"))
                    .with_note(error.span, &error.message),
            };
            self.found.push((Some(Target::Region(region)), gap));
        }
    }

    /// Errors first, and otherwise in the order of the text.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        let mut closed = self.reached;
        let is_open =
            |(target, _): &(Option<Target>, _)| target.is_none_or(|target| closed.insert(target));
        let mut gaps: Vec<_> = self.found.into_iter().filter(is_open).map(|(_, gap)| gap).collect();
        gaps.sort_by_key(|gap| (gap.severity != Severity::Error, gap.span));
        gaps
    }
}
