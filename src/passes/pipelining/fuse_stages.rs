//! Joins neighbouring stages on one IPU, and numbers the stages from 0 without gaps.

use std::collections::BTreeMap;

use crate::analysis::{Numbering, Placements, Replacer};
use crate::base::Diagnostic;
use crate::ir::{Module, OpId, OpKind, Placement, Point};
use crate::passes::{Context, Pass};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass = Pass::new(
    "fuse-stages",
    "Join neighbouring stages on one IPU, and close gaps in the numbering",
    run,
)
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Stages are neighbours when no stage with an op lies between them. A copy that now starts and ends
in one stage is erased; it becomes an `identity` if it or its operand is overwritten later. A
stage on two IPUs is an error.";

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
    for numbering in placements.numberings() {
        let renumbering = Renumbering::new(module, numbering)?;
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
    for (op, stage) in restaged {
        module.set_placement(op, Placement { stage: Some(stage), ..module.placement(op) });
    }
    if !needless.is_empty() {
        let mut replacer = Replacer::new(context.analysis(module));
        needless
            .iter()
            .for_each(|(copy, stays)| bypass(module, &mut replacer, *copy, stays, context));
    }
    Ok(())
}

/// From old stage numbers to new.
struct Renumbering(BTreeMap<u16, u16>);

impl Renumbering {
    fn new(module: &Module, numbering: &Numbering) -> Result<Self, Diagnostic> {
        let mut numbers = BTreeMap::new();
        let mut previous: Option<(u16, Option<u16>)> = None;
        for (&old, stage) in &numbering.stages {
            stage.check_one_ipu(module, old)?;
            let is_apart = |ipu: Option<u16>| ipu.is_none() || ipu != stage.ipu();
            let new = previous.map_or(0, |(number, ipu)| number + u16::from(is_apart(ipu)));
            numbers.insert(old, new);
            previous = Some((new, stage.ipu()));
        }
        Ok(Self(numbers))
    }

    /// A number that no stage has, as on a constant, goes with the stage before it.
    fn of(&self, old: u16) -> u16 {
        self.0.range(..=old).next_back().map_or(0, |(_, &new)| new)
    }

    fn joined(&self) -> usize {
        self.0.values().next_back().map_or(0, |&last| self.0.len() - usize::from(last) - 1)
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
