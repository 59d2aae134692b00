//! Joins neighbouring stages on one IPU, and numbers the stages from 0 without gaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::{Hazards, Numbering, Placements, Replacer};
use crate::base::Diagnostic;
use crate::ir::{FuncId, Module, OpId, OpKind, Placement, Point, WrittenStages};
use crate::passes::{Context, Pass};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass = Pass::new(
    "fuse-stages",
    "Join neighbouring stages on one IPU, and close gaps in the numbering",
    run,
)
.building_pipeline()
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Stages are neighbours when no stage with an op lies between them. A copy that now starts and ends
in one stage is erased; it becomes an `identity` if it or its operand is overwritten later. A
stage on two IPUs is an error.

The stage that reads a `stale` variable and the stage that updates it stay as far apart as they are,
since their distance decides how old the value is. Errors from later passes still use the stage
numbers that you wrote.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0, stage = 1}
  %same = ipu_copy(%a) {src = 0, dst = 0, stage = 1}
  %b = neg(%same) {ipu = 0, stage = 2}
  %c = relu(%b) {ipu = 1, stage = 5}
  return %c
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let (mut restaged, mut needless) = (Vec::new(), Vec::new());
    let mut stale = stale_stages(module, context);
    let mut written = WrittenStages::default();
    for numbering in placements.numberings() {
        let fixed = numbering.functions.iter().filter_map(|function| stale.remove(function));
        let renumbering = Renumbering::new(module, numbering, fixed.flatten().collect(), context)?;
        renumbering.note_written(module, numbering, &mut written);
        context.count("stages joined", renumbering.joined());
        for &function in &numbering.functions {
            let ops = module.walk(module.body(function));
            restaged.extend(
                ops.filter_map(|op| Some((op, renumbering.of(module.placement(op).stage?)))),
            );
            let inner = |copy| (copy, renumbering.operands_that_stay(module, &placements, copy));
            needless.extend(
                module.copies_in(function).map(inner).filter(|(_, stays)| stays.contains(&true)),
            );
        }
    }
    module.set_written_stages(written);
    for (op, stage) in restaged {
        module.set_placement(op, Placement { stage: Some(stage), ..module.placement(op) });
    }
    if !needless.is_empty() {
        let mut replacer = Replacer::new(module, context.analysis(module));
        needless
            .iter()
            .for_each(|(copy, stays)| bypass(module, &mut replacer, *copy, stays, context));
    }
    Ok(())
}

/// For each entry, the stages from each read of a `stale` variable to its update.
fn stale_stages(module: &Module, context: &mut Context<'_>) -> FxHashMap<FuncId, Vec<(u16, u16)>> {
    let mut stages = FxHashMap::<_, Vec<_>>::default();
    let mut arguments =
        module.functions().flat_map(|function| module.arguments(module.body(function)));
    if arguments.any(|&argument| module.argument_attrs(argument).has("stale")) {
        for &(entry, read, update) in &context.analysis::<Hazards>(module).stale {
            stages.entry(entry).or_default().push((read, update));
        }
    }
    stages
}

/// From old stage numbers to new.
struct Renumbering(BTreeMap<u16, u16>);

impl Renumbering {
    /// The stages within each of `fixed` keep their distances.
    fn new(
        module: &Module,
        numbering: &Numbering,
        mut fixed: Vec<(u16, u16)>,
        context: &mut Context<'_>,
    ) -> Result<Self, Diagnostic> {
        fixed.sort_unstable_by(|a, b| b.cmp(a));
        let (mut numbers, mut fixed_until) = (BTreeMap::new(), 0);
        let mut previous: Option<(u16, u16, Option<u16>)> = None;
        for (&old, stage) in &numbering.stages {
            stage.check_one_ipu(module, old)?;
            while let Some((_, last)) = fixed.pop_if(|(first, _)| *first < old) {
                fixed_until = fixed_until.max(last);
            }
            let new = previous.map_or(0, |(old_before, new_before, ipu)| {
                let step = u16::from(ipu.is_none() || ipu != stage.ipu());
                if old > fixed_until || step == old - old_before {
                    return new_before + step;
                }
                let why = "this stage stays as far from the one before, since that decides how stale a variable is";
                context.remark(|| module.remark(stage.witness, why));
                new_before + (old - old_before)
            });
            numbers.insert(old, new);
            previous = Some((old, new, stage.ipu()));
        }
        Ok(Self(numbers))
    }

    /// A number that no stage has, as on a constant, goes with the stage before it.
    fn of(&self, old: u16) -> u16 {
        self.0.range(..=old).next_back().map_or(0, |(_, &new)| new)
    }

    /// Records the numbers that the source gave to the stages.
    fn note_written(&self, module: &Module, numbering: &Numbering, written: &mut WrittenStages) {
        let mut numbers: Vec<u16> = Vec::new();
        for (&old, stage) in &numbering.stages {
            let (new, own) = (self.of(old), module.stage_as_written(stage.witness, old));
            numbers.extend(
                (numbers.len() as u32..=new.into())
                    .map(|each| own.saturating_sub(new - each as u16)),
            );
        }
        let numbers: Arc<[u16]> = numbers.into();
        for &function in numbering.functions.iter().filter(|_| !numbers.is_empty()) {
            written.of_functions.insert(function, numbers.clone());
        }
        if self.joined() > 0 || module.has_joined_stages() {
            for op in
                numbering.functions.iter().flat_map(|&function| module.walk(module.body(function)))
            {
                let own = module
                    .placement(op)
                    .stage
                    .map(|old| (module.stage_as_written(op, old), self.of(old)));
                let differs =
                    |&(own, new): &(u16, u16)| numbers.get(usize::from(new)) != Some(&own);
                written.of_ops.extend(own.filter(differs).map(|(own, _)| (op, own)));
            }
        }
    }

    fn joined(&self) -> usize {
        self.0.values().zip(self.0.values().skip(1)).filter(|(one, next)| one == next).count()
    }

    /// For each operand of a copy, whether it would now change neither its IPU nor its stage.
    fn operands_that_stay(
        &self,
        module: &Module,
        placements: &Placements,
        copy: OpId,
    ) -> Vec<bool> {
        let sent = placements.of(copy).stage;
        let stays = |(index, &result)| {
            let arrival = placements.arrival(result).map(|(stage, _)| stage);
            module.copy_source(copy, index) == module.copy_destination(copy)
                && sent.is_some_and(|sent| self.of(sent) == self.of(arrival.unwrap_or(sent)))
        };
        module.results(copy).iter().enumerate().map(stays).collect()
    }
}

/// Takes the operands that stay out of a copy.
fn bypass(
    module: &mut Rewriter<'_>,
    replacer: &mut Replacer,
    copy: OpId,
    stays: &[bool],
    context: &mut Context<'_>,
) {
    let (staying, leaving): (Vec<usize>, Vec<usize>) =
        (0..stays.len()).partition(|&index| stays[index]);
    let (mut new_ops, mut values) = (Vec::new(), module.operands(copy).to_vec());
    for index in staying {
        let Err(conflict) = replacer.allow(module, module.results(copy)[index], values[index])
        else {
            context.count("copies erased", 1);
            continue;
        };
        context.remark(|| conflict.remark(module, copy, "kept as an `identity`"));
        let placement =
            Placement { ipu: Some(module.copy_destination(copy)), ..module.placement(copy) };
        let identity =
            NewOp::new(OpKind::Identity, &[values[index]]).like(copy).placement(placement);
        let identity = module.insert(Point::Before(copy), identity);
        values[index] = module.result(identity);
        new_ops.push(identity);
    }
    if !leaving.is_empty() {
        let rest = module.insert_part_of_copy(copy, &leaving);
        leaving
            .iter()
            .zip(module.results(rest))
            .for_each(|(&index, &result)| values[index] = result);
        new_ops.push(rest);
    }
    module.replace(copy, &new_ops, &values);
}
