//! Numbers the stages of a graph that comes back to an IPU, for `infer-stages`.
//!
//! The first stages follow the IPUs. One walk puts each op in the earliest stage on its IPU that is
//! late enough, and adds a stage at the end when there is none: a training step on IPUs 0 to 2 gets
//! stages on 0, 1, 2, 1 and 0. A second walk over the same stages keeps each op with its neighbours
//! in the text, so that the backward pass of a layer stays together. If that makes a hazard, there are
//! other [`STYLES`] to try.

use std::collections::BTreeSet;
use std::mem::take;

use rustc_hash::FxHashMap;

use crate::analysis::{Access, AliasAnalysis, Placements};
use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, ValueId};
use crate::views::Root;

/// How to choose among the stages that would do for an op.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// The stage of the op before it in the text, in place of the earliest.
    follows_text: bool,
    /// A user of a loop's state, such as a momentum, waits for the stage that updates that.
    waits_for_state: bool,
}

/// In order of preference.
pub(super) const STYLES: [Style; 4] = [
    Style { follows_text: true, waits_for_state: false },
    Style { follows_text: true, waits_for_state: true },
    Style { follows_text: false, waits_for_state: false },
    Style { follows_text: false, waits_for_state: true },
];

/// The stages in which loops update their state.
#[derive(Default)]
struct Updates {
    /// By the argument.
    carried: FxHashMap<ValueId, u16>,
    /// By the loop and the site, which is from outside it and not `stale`.
    written: FxHashMap<(OpId, Root), u16>,
}

/// The stage of each op of some entries that runs on one IPU, or `None` if none of them returns to
/// an IPU. In `placements`, each op's stage must be its IPU.
pub(super) fn number(
    module: &Module,
    placements: &Placements,
    aliases: Option<&AliasAnalysis>,
    entries: &[FuncId],
    style: Style,
) -> Result<Option<FxHashMap<OpId, u16>>, Diagnostic> {
    let last_ipu = module.live_ops().filter_map(|op| module.placement(op).stage).max().unwrap_or(0);
    let new_walk = |added, follows_text, awaited| Walk {
        module,
        placements,
        aliases,
        last_ipu,
        added,
        follows_text,
        awaited,
        updates: Updates::default(),
        open_loop: None,
        previous: 0,
        stages: FxHashMap::default(),
        ready: Table::default(),
        accessed: Table::default(),
        streams: FxHashMap::default(),
    };
    let mut earliest = new_walk(BTreeSet::new(), false, Updates::default()).through(entries)?;
    if earliest.added.is_empty() {
        return Ok(None);
    }
    let awaited =
        if style.waits_for_state { take(&mut earliest.updates) } else { Updates::default() };
    let tidy = new_walk(earliest.added.clone(), style.follows_text, awaited).through(entries).ok();
    Ok(Some(tidy.filter(|tidy| tidy.added == earliest.added).unwrap_or(earliest).stages))
}

struct Walk<'a> {
    module: &'a Module,
    placements: &'a Placements,
    aliases: Option<&'a AliasAnalysis>,
    last_ipu: u16,
    /// The IPU and the number of each stage after that of the last IPU.
    added: BTreeSet<(u16, u16)>,
    follows_text: bool,
    /// What an earlier walk found, and what this one has.
    awaited: Updates,
    updates: Updates,
    /// The loop in hand, if it spans IPUs and holds no other that does.
    open_loop: Option<OpId>,
    /// The stage of the op before in the text.
    previous: u16,
    stages: FxHashMap<OpId, u16>,
    /// The first stage that can use each value.
    ready: Table<ValueId, u16>,
    /// The last stages to read and to write each site.
    accessed: Table<Root, [u16; 2]>,
    streams: FxHashMap<Option<&'a Attr>, u16>,
}

impl Walk<'_> {
    fn through(mut self, entries: &[FuncId]) -> Result<Self, Diagnostic> {
        let module = self.module;
        let mut budget = Budget::GROWTH.for_ops(module.op_id_count());
        // The next op of each open region, the op that holds it, and the first stage that it may use.
        let mut open: Vec<(Option<OpId>, Option<OpId>, u16)> =
            entries.iter().map(|&entry| (module.first_op(module.body(entry)), None, 0)).collect();
        while let Some((next, holder, floor)) = open.pop() {
            let Some(op) = next else { continue };
            budget.spend(1).map_err(|_| module.error(op, "the calls expand too far to number"))?;
            open.push((module.next_op(op), holder, floor));
            let followed = module.after(op).iter().map(|each| self.ready[each.value]);
            let floor = followed.fold(floor, u16::max);
            match self.placements.stages(op) {
                _ if module.kind(op).is_terminator() => self.leave(op, holder, floor),
                Some(ipus) if ipus.first < ipus.last => {
                    let floor = self.enter(op, floor);
                    let callee = module.callee(op).map(|callee| module.body(callee));
                    let regions = module.regions(op).iter().rev().chain(&callee);
                    open.extend(regions.map(|&region| (module.first_op(region), Some(op), floor)));
                }
                ipus => self.place(op, ipus.map(|ipus| ipus.first), floor)?,
            }
        }
        Ok(self)
    }

    /// Gives the first stage that knows whether the op's body runs.
    fn enter(&mut self, op: OpId, floor: u16) -> u16 {
        let module = self.module;
        let bindings: Vec<(ValueId, ValueId)> = match module.callee(op) {
            Some(callee) => {
                let arguments = module.arguments(module.body(callee)).iter().copied();
                module.operands(op).iter().copied().zip(arguments).collect()
            }
            None if module.kind(op) == OpKind::Loop => {
                self.open_loop = Some(op);
                module.loop_bindings(op).collect()
            }
            None => Vec::new(),
        };
        for (operand, argument) in bindings {
            let awaited = self.awaited.carried.get(&argument).copied().unwrap_or(0);
            self.ready[argument] = self.ready[operand].max(awaited);
        }
        module.controls(op).iter().fold(floor, |floor, &value| floor.max(self.ready[value]))
    }

    fn leave(&mut self, terminator: OpId, holder: Option<OpId>, floor: u16) {
        let ended = self.open_loop.take_if(|&mut op| Some(op) == holder);
        for carried in
            ended.and_then(|op| self.module.as_loop(op)).iter().flat_map(|it| &it.carried)
        {
            self.updates.carried.insert(carried.argument, self.ready[carried.yielded]);
        }
        let results = holder.map_or(&[][..], |holder| self.module.results(holder));
        for (&yielded, &result) in self.module.operands(terminator).iter().zip(results) {
            self.ready[result] = self.ready[result].max(self.ready[yielded]).max(floor);
        }
    }

    /// Places an op that runs on one IPU, with all that it holds, or passes over one that has none.
    fn place(&mut self, op: OpId, ipu: Option<u16>, mut floor: u16) -> Result<(), Diagnostic> {
        let module = self.module;
        let (mut accesses, mut streams) = (Vec::new(), Vec::new());
        for inner in module.walk_from(op) {
            floor = module
                .operands(inner)
                .iter()
                .fold(floor, |floor, &value| floor.max(self.ready[value]));
            streams.extend(module.has_side_effect(inner).then(|| module.stream(inner)));
            let Some(aliases) = self.aliases else { continue };
            aliases.for_each_access(module, inner, |access, elements| {
                accesses.extend(aliases.roots().sites(elements).map(|site| (site, access)));
            });
        }
        for &(site, access) in &accesses {
            let [read, written] = self.accessed[site];
            floor = floor.max(written).max(if access == Access::Write { read } else { 0 });
            let awaited =
                self.open_loop.and_then(|within| self.awaited.written.get(&(within, site)));
            floor = floor.max(awaited.copied().unwrap_or(0));
        }
        floor = streams
            .iter()
            .filter_map(|stream| self.streams.get(stream).copied())
            .fold(floor, u16::max);

        let stage = match ipu {
            _ if module.kind(op) == OpKind::Constant => module.placement(op).ipu.unwrap_or(0),
            Some(ipu) => self.assign(op, ipu, floor)?,
            None => floor,
        };
        for (site, access) in accesses {
            let last = &mut self.accessed[site][usize::from(access == Access::Write)];
            *last = stage.max(*last);
            if let Some(within) =
                self.open_loop.filter(|&op| access == Access::Write && self.is_state(op, site))
            {
                self.updates.written.insert((within, site), stage);
            }
        }
        self.streams.extend(streams.into_iter().map(|stream| (stream, stage)));
        let ready = stage.saturating_add((module.kind(op) == OpKind::IpuCopy).into());
        module.results(op).iter().for_each(|&result| self.ready[result] = ready);
        Ok(())
    }

    fn is_state(&self, within: OpId, site: Root) -> bool {
        self.aliases.is_some_and(|aliases| {
            aliases.is_from_before(site, within)
                && !self.module.argument_attrs(aliases.roots().info(site).value).has("stale")
        })
    }

    fn assign(&mut self, op: OpId, ipu: u16, floor: u16) -> Result<u16, Diagnostic> {
        let added =
            |from: u16| self.added.range((ipu, from)..=(ipu, u16::MAX)).map(|&(_, stage)| stage);
        let earliest = |from: u16| if from <= ipu { Some(ipu) } else { added(from).next() };
        let with_text = earliest(floor.max(self.previous)).or_else(|| added(floor).next_back());
        let known = with_text.filter(|_| self.follows_text).or(earliest(floor));
        let stage = match known {
            Some(stage) => stage,
            None => {
                let stage = u16::try_from(usize::from(self.last_ipu) + self.added.len() + 1);
                let stage = stage
                    .map_err(|_| self.module.error(op, "this would need a stage past 65535"))?;
                self.added.insert((ipu, stage));
                stage
            }
        };
        self.previous = stage;
        if self.stages.insert(op, stage).is_some_and(|other| other != stage) {
            let message = "no one stage will do for this op, as its function is called in several";
            return Err(self.module.error(op, message).with_help("run `inline` first"));
        }
        Ok(stage)
    }
}
