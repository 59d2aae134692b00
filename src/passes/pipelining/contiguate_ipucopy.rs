//! Turns each copy that skips stages into a chain of hops, one stage each.
//!
//! Every copy is judged against one map of the stages before any is rewritten. Time is near-linear
//! in the number of ops and of the hops that are made.

use std::collections::BTreeMap;

use crate::analysis::{Numbering, Placements};
use crate::ir::{Hop, Module, OpId, Point, ValueId};
use crate::passes::{Context, Pass};
use crate::{Budget, Diagnostic, Rewriter};

pub(crate) const PASS: Pass = Pass::new(
    "contiguate-ipucopy",
    "Turn copies that skip stages into hops of one stage each",
    run,
)
.building_pipeline()
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A pipeline moves data one stage a cycle, so a copy from stage 0 to stage 2 must become two hops.
Let `first` be a copy's stage, and `last` the lowest stage that uses one of its results.

- Another copy counts as a user.
- A loop or a call uses the result in its own stage, if that is a later stage on the copy's `dst`.
  Otherwise the lowest stage that uses the result inside the loop or the callee counts.
- If the result is only yielded or returned, the op that uses it outside counts, unless the next
  stage is on the copy's `dst`.

A copy's results are grouped by `last`. The first row that fits a group decides what happens to it.

| Copy | Outcome |
|---|---|
| Only of `optimizer` arguments, or copies of them | Left alone |
| From several IPUs | Left alone |
| No user has a stage | Left alone |
| It has no stage | Error |
| `last` is `first + 1` | Left alone |
| `last` is `first - 1` | Left alone, with a warning |
| `last` is `first + 2` or later | A hop for each stage, to the IPU of the next |
| Any other | Error |

The last hop keeps the results' names, and every hop gets the `after` constraints. It is an error
if a crossed stage has no IPU or two, or if `dst` is not the IPU of stage `last`.

PopART looks only at a copy's first result, and throws when no user has a stage.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0, stage = 0}
  %b = neg(%a) {ipu = 1, stage = 1}
  %far = ipu_copy(%a) {src = 0, dst = 2, stage = 0}
  %c = relu(%far) {ipu = 2, stage = 2}
  return %b, %c
}";

/// The operands of a copy that arrive in one stage.
struct Part {
    indices: Vec<usize>,
    /// Empty if it stays as it is.
    hops: Vec<Hop>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let mut plans = Vec::new();
    // Each of many values may cross each of many stages, so a small file can ask for any number.
    let mut budget = Budget::HOPS;
    for function in module.functions() {
        let numbering = placements.numbering(function);
        for copy in module.copies_in(function) {
            let parts = Router { module, placements: &placements, numbering, copy }
                .parts(&mut budget, context)?;
            if parts.iter().any(|part| !part.hops.is_empty()) {
                plans.push((copy, parts));
            }
        }
    }
    for (copy, parts) in plans {
        rewrite(module, copy, &parts);
        context.count("copies rewritten", 1);
        context.count("hops made", parts.iter().map(|part| part.hops.len()).sum());
    }
    Ok(())
}

/// Decides what becomes of one copy.
struct Router<'a> {
    module: &'a Module,
    placements: &'a Placements,
    numbering: &'a Numbering,
    copy: OpId,
}

impl Router<'_> {
    /// In the order of their first operands.
    fn parts(
        &self,
        budget: &mut Budget,
        context: &mut Context<'_>,
    ) -> Result<Vec<Part>, Diagnostic> {
        let mut groups = BTreeMap::new();
        for (index, &result) in self.module.results(self.copy).iter().enumerate() {
            let arrival = self.placements.arrival(result);
            let group = groups.entry(arrival.map(|(stage, _)| stage));
            group.or_insert((arrival, Vec::new())).1.push(index);
        }
        let mut parts = Vec::new();
        for (arrival, indices) in groups.into_values() {
            let hops = self.route(&indices, arrival, context)?;
            budget.spend(hops.len() * indices.len()).map_err(|_| self.too_many_hops())?;
            parts.push(Part { indices, hops });
        }
        parts.sort_by_key(|part| part.indices[0]);
        Ok(parts)
    }

    fn too_many_hops(&self) -> Diagnostic {
        let message =
            format!("the copies up to this one need more than {} hops", Budget::HOPS.left());
        let help = "run `chain-ipucopy` first, so that the copies of a value share their hops";
        self.module.error(self.copy, message).with_help(help)
    }

    fn route(
        &self,
        indices: &[usize],
        arrival: Option<(u16, OpId)>,
        context: &mut Context<'_>,
    ) -> Result<Vec<Hop>, Diagnostic> {
        let Self { module, placements, copy, .. } = *self;
        let mut decline = |why: &str| {
            context.remark(|| module.remark(copy, format!("not split into hops: {why}")));
            Ok(Vec::new())
        };
        if indices.iter().all(|&index| placements.is_optimizer(module.operands(copy)[index])) {
            return decline("`optimizer` arguments are delivered outside the pipeline");
        }
        let Some(src) = module.common_source(copy, indices.iter().copied()) else {
            return decline("it copies from several IPUs");
        };
        let Some((last, user)) = arrival else { return decline("no user has a stage") };
        let to = module.stage_as_written(user, last);
        let with_user = |diagnostic: Diagnostic| {
            diagnostic.with_note(module.span(user), format!("first used here, in stage {to}"))
        };
        let Some(first) = placements.of(copy).stage else {
            let error = module.error(copy, "this copy has no stage, though its users have one");
            return Err(with_user(error).with_help("give it the `stage` that sends it"));
        };
        let journey = || {
            format!(
                "this copy goes from stage {} to stage {to}",
                module.stage_as_written(copy, first)
            )
        };
        match i32::from(last) - i32::from(first) {
            1 => {}
            -1 => context.emit(module.warning(copy, format!("{}, which is backwards", journey()))),
            2.. => return self.hops(src, first, last).map_err(with_user),
            _ => {
                let message = format!("{}, but must go to a later stage", journey());
                return Err(with_user(module.error(copy, message)));
            }
        }
        Ok(Vec::new())
    }

    fn hops(&self, mut src: u16, first: u16, last: u16) -> Result<Vec<Hop>, Diagnostic> {
        let goal = self.module.copy_destination(self.copy);
        let mut hops = Vec::new();
        for stage in first..last {
            let (next, written) =
                (stage + 1, || self.module.stage_as_written(self.copy, stage + 1));
            let dst = match self.ipu_of(next)? {
                Some(ipu) if next == last && ipu != goal => Err(format!(
                    "this copy goes to IPU {goal}, but stage {} is on IPU {ipu}",
                    written()
                )),
                _ if next == last => Ok(goal),
                Some(ipu) => Ok(ipu),
                None => Err(format!("this copy crosses stage {}, which has no IPU", written())),
            };
            let dst = dst.map_err(|message| self.module.error(self.copy, message))?;
            hops.push(Hop { src, dst, stage: Some(stage) });
            src = dst;
        }
        Ok(hops)
    }

    /// The `ipu` of a stage's ops, which must not differ.
    fn ipu_of(&self, number: u16) -> Result<Option<u16>, Diagnostic> {
        let Some(stage) = self.numbering.stages.get(&number) else { return Ok(None) };
        if stage.ipus.iter().count() < 2 {
            return Ok(stage.ipus.only());
        }
        let number = self.module.stage_as_written(self.copy, number);
        let message = format!("this copy must reach stage {number}, which is on two IPUs");
        Err(stage.ipus.iter().fold(self.module.error(self.copy, message), |error, (ipu, op)| {
            error.with_note(
                self.module.span(op),
                format!("{} is on IPU {ipu}", self.module.describe(op)),
            )
        }))
    }
}

fn rewrite(module: &mut Rewriter<'_>, copy: OpId, parts: &[Part]) {
    let mut new_ops = Vec::new();
    let mut arrived = module.results(copy).to_vec();
    for Part { indices, hops } in parts {
        if hops.is_empty() {
            new_ops.push(module.insert_part_of_copy(copy, indices));
        }
        let mut values: Vec<ValueId> =
            indices.iter().map(|&index| module.operands(copy)[index]).collect();
        for &hop in hops {
            let new = module.insert_copy(
                Point::Before(copy),
                hop,
                &values,
                copy,
                module.attrs(copy).clone(),
            );
            values = module.results(new).to_vec();
            new_ops.push(new);
        }
        let results = new_ops.last().map_or(&[][..], |&last| module.results(last));
        indices.iter().zip(results).for_each(|(&index, &result)| arrived[index] = result);
    }
    module.replace(copy, &new_ops, &arrived);
}
