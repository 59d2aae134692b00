//! Checks that a program is a finished pipeline, and reports every way in which it is not.

use super::infer_stages::check_order;
use crate::analysis::{Analyses, Hazards, Need, Numbering, Passing, Placements};
use crate::base::Diagnostic;
use crate::ir::{FuncId, Module, OpId, OpKind};
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass =
    Pass::inspecting("verify-pipeline", "Check that the program is a finished pipeline", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
It changes nothing, and gives an error unless all of this holds in every entry and all that it
calls:

- Every op has an `ipu` and a `stage`, if only from a loop, a branch or a call around it.
  Constants and terminators need none, and nor do loops, branches and calls themselves.
- Each stage is on one IPU, which its copies leave from, and the stages run from 0 without gaps.
- No operand crosses IPUs without a copy, or is used in an earlier stage than it is made. Each op
  of a loop or a branch uses its count and its first condition.
- Each copy advances exactly one stage, unless it is of `optimizer` arguments.
- No carried value is yielded in a later stage than it is first used, as the next iteration would
  need it before it is made.
- There is no [hazard](pipelining.md#hazards), so the overlapped run gives the results of the
  sequential one, apart from what a `stale` variable asks for.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0, stage = 0}
  %b = relu(%a) {ipu = 1, stage = 1}
  return %b
}";

/// An unplaced model has one fault a million times over.
const MOST_ERRORS: usize = 20;

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut errors = errors(module, context.analyses, MOST_ERRORS + 1).into_iter();
    errors.by_ref().take(MOST_ERRORS).for_each(|error| context.emit(error));
    match errors.next() {
        Some(error) => Err(error.with_help("there may be more errors, which are not shown")),
        None => Ok(()),
    }
}

/// Up to `most` of the ways in which a module is not a finished pipeline. Hazards count only once
/// all else holds, since placing an op or adding a copy may remove one.
pub(in crate::passes) fn errors(
    module: &Module,
    analyses: &mut Analyses,
    most: usize,
) -> Vec<Diagnostic> {
    let placements = &*analyses.get::<Placements>(module);
    let is_reached = |function: &FuncId| placements.is_reached(*function);
    let numberings =
        placements.numberings().iter().filter(|each| each.functions.iter().any(is_reached));
    let of_stages = numberings.flat_map(|numbering| stage_errors(module, numbering));
    let of_ops = module.functions().filter(is_reached).flat_map(|function| {
        let checker = Checker { module, placements, function };
        module.walk(module.body(function)).filter_map(move |op| checker.check(op).err())
    });
    let errors: Vec<Diagnostic> = of_stages.chain(of_ops).take(most).collect();
    if !errors.is_empty() {
        return errors;
    }
    analyses.get::<Hazards>(module).errors.iter().take(most).cloned().collect()
}

fn stage_errors(module: &Module, numbering: &Numbering) -> Vec<Diagnostic> {
    let (mut errors, mut expected) = (Vec::new(), 0);
    for (&number, stage) in &numbering.stages {
        if number != expected {
            let [number, expected] =
                [number, expected].map(|each| module.stage_as_written(stage.witness, each));
            let message = format!(
                "there is a gap in the stages: this is stage {number}, but stage {expected} has \
                 no op"
            );
            let help = "`fuse-stages` closes gaps, but not between a read of a `stale` variable \
                        and its update";
            errors.push(module.error(stage.witness, message).with_help(help));
        }
        errors.extend(stage.check_one_ipu(module, number).err());
        expected = number.saturating_add(1);
    }
    errors
}

struct Checker<'a> {
    module: &'a Module,
    placements: &'a Placements,
    function: FuncId,
}

impl Checker<'_> {
    /// Gives the first thing that is wrong with an op.
    fn check(&self, op: OpId) -> Result<(), Diagnostic> {
        self.check_placed(op)?;
        self.placements
            .needs(self.module, op)
            .iter()
            .try_for_each(|need| self.check_operand(op, need))?;
        self.check_control(op)?;
        if self.module.kind(op) == OpKind::IpuCopy {
            let operands = self.module.operands(op).iter().enumerate();
            let mut piped = operands.filter(|&(_, &value)| !self.placements.is_optimizer(value));
            piped.try_for_each(|(index, _)| self.check_hop(op, index))?;
        }
        Ok(())
    }

    fn check_placed(&self, op: OpId) -> Result<(), Diagnostic> {
        let Self { module, placements, function } = *self;
        let (kind, at) = (module.kind(op), placements.of(op));
        if !kind.needs_placement() || placements.is_optimizer_copy(module, op) {
            return Ok(());
        }
        let has_ipu =
            at.ipu.is_some() || placements.calls_give_ipu(function) || kind == OpKind::IpuCopy;
        let has_stage = at.stage.is_some() || placements.calls_give_stage(function);
        let (missing, help) = match (has_ipu, has_stage) {
            (true, true) => return Ok(()),
            (true, false) => {
                ("`stage`", "write a `stage` on every op, or on none and run `infer-stages`")
            }
            (false, true) => ("`ipu`", "write one, or run `auto-shard{ipus=N}`"),
            (false, false) => {
                ("`ipu` and no `stage`", "write them, or run `auto-shard{ipus=N}` first")
            }
        };
        let message = format!("{} is not placed: it has no {missing}", module.describe(op));
        Err(module.error(op, message).with_help(help))
    }

    fn check_operand(&self, op: OpId, need: &Need) -> Result<(), Diagnostic> {
        let Self { module, placements, function } = *self;
        let name = module.name(need.value);
        if need.passing == Passing::Carried
            && let Some((made, used)) = placements.made_too_late(module, need).zip(need.at.stage)
        {
            let made = module.stage_as_written(module.producer(need.value).unwrap_or(op), made);
            let used = module.stage_as_written(need.user, used);
            let message = format!(
                "this loop cannot be pipelined: the carried value `%{name}` is yielded in stage \
                 {made}, but first used in stage {used}"
            );
            let parts = module.parent(op).and_then(|parent| module.as_loop(parent));
            let argument = parts.and_then(|parts| Some(parts.carried.get(need.index)?.argument));
            let note =
                format!("first used here, as `%{}`", module.name(argument.unwrap_or(need.value)));
            return Err(module.error(op, message).with_note(module.span(need.user), note));
        }
        if placements.crosses_ipus(function, need) {
            let place = |ipu: Option<u16>| {
                ipu.map_or("the IPU of each call".into(), |ipu| format!("IPU {ipu}"))
            };
            let (from, to) =
                (place(placements.home(need.value).and_then(|home| home.ipu)), place(need.at.ipu));
            let message = format!("`%{name}` crosses from {from} to {to} without a copy");
            return Err(module.error(op, message).with_help("`insert-ipucopy` adds the copies"));
        }
        // A copy that goes backwards has an error of its own.
        if module.copy_of(need.value).is_some() {
            Ok(())
        } else {
            check_order(module, placements, need)
        }
    }

    /// Every op of a loop or a branch waits for what decides whether it runs.
    fn check_control(&self, op: OpId) -> Result<(), Diagnostic> {
        let Self { module, placements, .. } = *self;
        for (index, &value) in module.controls(op).iter().enumerate() {
            // An argument is on hand from the start, wherever it is first used.
            let is_made = module.producer(value).is_some();
            for user in module.walk_from(op).filter(|&user| is_made && module.kind(user).is_work())
            {
                let need =
                    Need { index, value, user, at: placements.of(user), passing: Passing::Read };
                check_order(module, placements, &need).map_err(|error| {
                    error.with_note(module.span(op), "it decides here whether that op runs")
                })?;
            }
        }
        Ok(())
    }

    fn check_hop(&self, copy: OpId, index: usize) -> Result<(), Diagnostic> {
        let Self { module, placements, function } = *self;
        let (numbering, src) = (placements.numbering(function), module.copy_source(copy, index));
        let Some(sent) = placements.of(copy).stage else {
            let message =
                "this copy cannot advance one stage, as it has the stage of several calls";
            return Err(module.error(copy, message).with_help("run `inline` first"));
        };
        let (stage, from) = (numbering.stages.get(&sent), module.stage_as_written(copy, sent));
        let ipu = stage.and_then(|stage| stage.ipus.iter().chain(stage.senders.iter()).next());
        if let Some((ipu, _)) = ipu
            && src != ipu
            && stage.is_some_and(|stage| stage.ipus.iter().count() < 2)
        {
            return Err(module.error(
                copy,
                format!("this copy leaves IPU {src}, but its stage {from} is on IPU {ipu}"),
            ));
        }
        let (dst, next) = (module.copy_destination(copy), sent.checked_add(1));
        let fault = match placements.arrival(module.results(copy)[index]) {
            Some((stage, user)) if Some(stage) != next => Some(format!(
                "goes from stage {from} to stage {}",
                module.stage_as_written(user, stage)
            )),
            Some(_) => None,
            None => next
                .and_then(|next| numbering.ipu(next))
                .filter(|&ipu| ipu != dst)
                .map(|ipu| format!("goes to IPU {dst}, and the next stage is on IPU {ipu}")),
        };
        fault.map_or(Ok(()), |fault| {
            Err(module.error(
                copy,
                format!("a copy must advance exactly one stage, but this one {fault}"),
            ))
        })
    }
}
