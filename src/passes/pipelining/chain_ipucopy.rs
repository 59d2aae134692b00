//! Makes the copies of a value read one another, so that no hop is made twice.
//!
//! A **family** is the copies, in one region, that are certain to hold the same contents: those of
//! one value with no write between, and copies of these. Each family is sorted and planned once,
//! and then all edits are made, so copies of copies need no second round.

use rustc_hash::FxHashMap;

use crate::analysis::{During, Numbering, Placements, Replacer};
use crate::base::{Diagnostic, Table};
use crate::ir::{After, FuncId, Hop, Module, OpId, Point, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new(
    "chain-ipucopy",
    "Make each copy of a value read the one before, so no hop is made twice",
    run,
)
.building_pipeline()
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A value's copies in one region are sorted by the stage of their first user. Each copy then reads
the previous copy, and is sent from the IPU and the stage where the previous copy is first used.
Copies with the same `dst` and first stage of use become one. A copy moves earlier in the text if
the next copy needs it there, unless an `after` prevents that.

It never chains across a write, whether to the value or to a copy of it. Copies that do not go to
a later stage are left alone.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0, stage = 0}
  %a.on1 = ipu_copy(%a) {src = 0, dst = 1, stage = 0}
  %b = neg(%a.on1) {ipu = 1, stage = 1}
  %a.on2 = ipu_copy(%a) {src = 0, dst = 2, stage = 0}
  %c = relu(%a.on2) {ipu = 2, stage = 2}
  return %b, %c
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let mut ranks = Table::default();
    (0..).zip(module.walk_all()).for_each(|(rank, op)| ranks[op] = rank);
    let replacer = Replacer::new(module, context.analysis(module));
    let mut planner =
        Planner { module, placements: &placements, replacer, ranks, plan: Plan::default() };
    for function in module.functions() {
        for family in planner.families(function) {
            let links = planner.without_twins(family, context);
            planner.chain(&links, placements.numbering(function), context);
        }
    }
    let plan = planner.plan;
    context.count("copies chained", plan.chained.len());
    context.count("copies erased", plan.twins.len());
    plan.apply(module);
    Ok(())
}

/// One result of a copy.
#[derive(Clone, Copy)]
struct Link {
    copy: OpId,
    result: ValueId,
    operand: ValueId,
    src: u16,
    dst: u16,
    sent: Option<u16>,
    arrival: u16,
    /// Of the copy in the text, and of the result in the copy.
    rank: (u32, usize),
    /// Whether its operand is another link of its family.
    is_relayed: bool,
}

#[derive(Default)]
struct Plan {
    /// Links that move to just before another.
    moved: Vec<(Link, Link)>,
    /// Links, with the one that each is to read.
    chained: Vec<(Link, Link)>,
    /// Links that another replaces.
    twins: Vec<(Link, Link)>,
    /// Writes that must wait for a link, as it now reads what they overwrite.
    waiting: Vec<(OpId, Link)>,
}

struct Planner<'a> {
    module: &'a Module,
    placements: &'a Placements,
    replacer: Replacer,
    ranks: Table<OpId, u32>,
    plan: Plan,
}

impl Planner<'_> {
    fn families(&self, function: FuncId) -> Vec<Vec<Link>> {
        let module = self.module;
        let mut families: Vec<Vec<Link>> = Vec::new();
        let mut by_contents = FxHashMap::default();
        for copy in module.copies_in(function) {
            let region = module.region_of(copy);
            for mut link in self.links(copy) {
                let version =
                    self.replacer.writes().last_writers(link.operand, copy).first().copied();
                let (family, is_relayed) = *by_contents
                    .entry((link.operand, region, version))
                    .or_insert((families.len(), false));
                if self.replacer.check(module, link.result, During::After(copy)).is_ok() {
                    by_contents.insert((link.result, region, None), (family, true));
                }
                link.is_relayed = is_relayed;
                families.resize_with(families.len().max(family + 1), Vec::new);
                families[family].push(link);
            }
        }
        families
    }

    /// The results of a copy that go to a later stage.
    fn links(&self, copy: OpId) -> impl Iterator<Item = Link> {
        let (module, sent) = (self.module, self.placements.of(copy).stage);
        let pairs = module.operands(copy).iter().zip(module.results(copy)).enumerate();
        pairs.filter_map(move |(index, (&operand, &result))| {
            let (arrival, _) = self.placements.arrival(result)?;
            let (src, dst) = (module.copy_source(copy, index), module.copy_destination(copy));
            let rank = (self.ranks[copy], index);
            let link =
                Link { copy, result, operand, src, dst, sent, arrival, rank, is_relayed: false };
            (sent < Some(arrival)).then_some(link)
        })
    }

    /// Sorts a family, and lets the first in the text serve for all that arrive with it.
    fn without_twins(&mut self, mut links: Vec<Link>, context: &mut Context<'_>) -> Vec<Link> {
        let module = self.module;
        links.sort_by_key(|link| (link.arrival, link.dst));
        links.dedup_by(|twin, first| {
            if (twin.arrival, twin.dst) != (first.arrival, first.dst) {
                return false;
            }
            let until_twin = During::Between(first.copy, twin.copy);
            let outcome = self.replacer.check(module, first.result, until_twin);
            let outcome =
                outcome.and_then(|()| self.replacer.allow(module, twin.result, first.result));
            match outcome {
                Ok(()) => self.plan.twins.push((*twin, *first)),
                Err(conflict) => {
                    context.remark(|| conflict.remark(module, twin.copy, "not joined"))
                }
            }
            outcome.is_ok()
        });
        links
    }

    fn chain(&mut self, links: &[Link], numbering: &Numbering, context: &mut Context<'_>) {
        // For each link, the first in the text of it and those that may come to read it.
        let mut leaders = links.to_vec();
        for index in (1..leaders.len()).rev() {
            leaders[index - 1] =
                std::cmp::min_by_key(leaders[index - 1], leaders[index], |link| link.rank);
        }
        let mut sources: Vec<Link> = Vec::new();
        let mut arriving: Vec<Link> = Vec::new();
        for (&link, leader) in links.iter().zip(leaders) {
            if arriving.first().is_some_and(|other| other.arrival < link.arrival) {
                sources.append(&mut arriving);
            }
            let is_chained = self.read_previous(link, &mut sources, context);
            if numbering.ipu(link.arrival).is_some_and(|ipu| ipu != link.dst) {
                continue;
            }
            if leader.rank == link.rank {
                arriving.push(link);
            } else if (is_chained || !link.is_relayed) && self.may_precede(link, leader) {
                self.plan.moved.push((link, leader));
                arriving.push(link);
            } else {
                let why = "not chained: it cannot move ahead of the copy that would read it";
                context.remark(|| self.module.remark(link.copy, why));
            }
        }
    }

    fn may_precede(&self, link: Link, leader: Link) -> bool {
        let followed = self.module.after(link.copy).iter();
        let mut followed = followed.filter_map(|each| self.module.producer(each.value));
        followed.all(|op| self.ranks[op] < self.ranks[leader.copy])
    }

    /// Has `link` read the last of `sources` that is still intact, and says whether there is one.
    fn read_previous(
        &mut self,
        link: Link,
        sources: &mut Vec<Link>,
        context: &mut Context<'_>,
    ) -> bool {
        let module = self.module;
        while let Some(&source) = sources.last() {
            let reader = std::cmp::max_by_key(source, link, |link| link.rank).copy;
            if let Err(conflict) =
                self.replacer.check(module, source.result, During::Between(source.copy, reader))
            {
                context.remark(|| conflict.remark(module, link.copy, "not chained"));
                sources.pop();
                continue;
            }
            if link.is_relayed && Some(source.arrival) < link.sent {
                return false;
            }
            if (link.operand, link.src, link.sent)
                != (source.result, source.dst, Some(source.arrival))
            {
                self.plan.chained.push((link, source));
                let writers =
                    self.replacer.writes().next_writers(module, source.result, reader).into_iter();
                let beside =
                    writers.filter_map(|op| module.ancestor_in(op, module.region_of(reader)));
                self.plan.waiting.extend(beside.map(|writer| (writer, link)));
            }
            return true;
        }
        false
    }
}

impl Plan {
    fn apply(&self, module: &mut Rewriter<'_>) {
        let edited = self.moved.iter().chain(&self.chained).chain(&self.twins);
        let heirs = split_copies(module, edited.map(|(link, _)| link.copy));
        let result =
            |link: Link| heirs.get(&link.result).map_or(link.result, |&(_, result)| result);
        let copy = |link: Link| heirs.get(&link.result).map_or(link.copy, |&(copy, _)| copy);
        for &(link, leader) in &self.moved {
            module.move_op(copy(link), Point::Before(copy(leader)));
        }
        for &(link, source) in &self.chained {
            let op = copy(link);
            module.set_operand(op, 0, result(source));
            module.set_hop(op, Hop { src: source.dst, dst: link.dst, stage: Some(source.arrival) });
        }
        for &(writer, link) in &self.waiting {
            module.add_after(writer, After { value: result(link), tied: false });
        }
        for &(twin, first) in &self.twins {
            module.replace(copy(twin), &[], &[result(first)]);
        }
    }
}

/// Gives each operand of these copies a copy of its own. Maps old results to their new op and
/// value.
fn split_copies(
    module: &mut Rewriter<'_>,
    copies: impl Iterator<Item = OpId>,
) -> FxHashMap<ValueId, (OpId, ValueId)> {
    let mut heirs = FxHashMap::default();
    for copy in copies {
        if module.is_erased(copy) || module.results(copy).len() == 1 {
            continue;
        }
        let parts: Vec<OpId> = (0..module.results(copy).len())
            .map(|index| module.insert_part_of_copy(copy, &[index]))
            .collect();
        let values: Vec<ValueId> = parts.iter().map(|&part| module.result(part)).collect();
        let new = parts.iter().copied().zip(values.iter().copied());
        heirs.extend(module.results(copy).iter().copied().zip(new));
        module.replace(copy, &parts, &values);
    }
    heirs
}
