//! How much storage is live at once, when ops run in the order of the text.
//!
//! Each buffer is live for one interval, and one sweep over the ends of the intervals finds the
//! peaks. A callee is swept once, and its peaks count at each of its calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::placement::{BufferIpus, Ipu};
use super::{AliasAnalysis, Analyses, Origin, Placements};
use crate::base::Table;
use crate::ir::{Def, FuncId, Module, OpId, OpKind, ValueId};
use crate::views::Root;

#[derive(Default)]
pub(crate) struct MemoryUse {
    /// By IPU.
    pub peaks: BTreeMap<u16, Peak>,
    /// The bytes of all buffers but the arguments, each counted once.
    pub allocated: u128,
    /// What a call adds to its caller's storage. `None` stands for the IPU of the call.
    added_by_call: BTreeMap<Option<u16>, Peak>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Peak {
    pub bytes: u128,
    /// What first reaches it.
    pub at: Option<Culprit>,
}

#[derive(Clone, Copy)]
pub(crate) enum Culprit {
    Value(ValueId),
    /// A call without results.
    Callee(FuncId),
}

/// Storage that is live from one time to another, both included. An op runs at twice its position,
/// which leaves a time between each two ops.
struct Lifetime {
    first: u64,
    last: u64,
    bytes: u128,
    ipu: Option<u16>,
    culprit: Culprit,
    is_argument: bool,
}

struct Survey<'m> {
    module: &'m Module,
    aliases: &'m AliasAnalysis,
    ipus: BufferIpus,
    /// By site.
    last_uses: Table<Root, u64>,
    last_stages: Table<Root, Option<u16>>,
    /// Absent when nothing has a stage.
    placements: Option<Rc<Placements>>,
    uses: Table<FuncId, MemoryUse>,
}

pub(crate) fn memory_use(module: &Module, analyses: &mut Analyses) -> Table<FuncId, MemoryUse> {
    let (aliases, ipus) =
        (&*analyses.get::<AliasAnalysis>(module), BufferIpus::new(module, analyses));
    let placements = module.is_staged().then(|| analyses.get(module));
    let (last_uses, last_stages, uses) = Default::default();
    let mut survey = Survey { module, aliases, ipus, last_uses, last_stages, placements, uses };
    for &function in &aliases.callees_first {
        survey.uses[function] = survey.function(function);
    }
    survey.uses
}

fn time(position: u32) -> u64 {
    2 * u64::from(position)
}

impl Survey<'_> {
    fn function(&mut self, function: FuncId) -> MemoryUse {
        let (module, body) = (self.module, self.module.body(function));
        self.ipus.open(module, self.aliases, function, Ipu::Anywhere);
        module.walk(body).for_each(|op| self.note_uses(op));
        let mut roots: Vec<Root> = module
            .values_of(function)
            .flat_map(|value| self.aliases.elements(value).roots())
            .collect();
        roots.sort_unstable();
        roots.dedup();
        let end = time(self.aliases.positions.of(module.terminator(body)).first);
        let mut lifetimes = Vec::new();
        for root in roots {
            let Some(life) = self.lifetime(root, end) else { continue };
            lifetimes.extend(self.stash(root, &life));
            lifetimes.push(life);
        }
        let allocated =
            lifetimes.iter().filter(|life| !life.is_argument).map(|life| life.bytes).sum();
        self.aliases.calls_in[function]
            .iter()
            .for_each(|&call| lifetimes.extend(self.during(call)));

        let mut peaks = sweep(lifetimes.iter(), |life| life.ipu.unwrap_or(0));
        if peaks.is_empty() {
            peaks.insert(0, Peak::default());
        }
        let added_by_call =
            sweep(lifetimes.iter().filter(|life| !life.is_argument), |life| life.ipu);
        MemoryUse { peaks, allocated, added_by_call }
    }

    fn note_uses(&mut self, op: OpId) {
        let AliasAnalysis { positions, roots, .. } = self.aliases;
        // An op with a body only hands values on, to ops that have stages of their own.
        let is_reader = !self.module.kind(op).is_terminator() && self.module.regions(op).is_empty();
        let stages = self.placements.as_ref().filter(|_| is_reader).and_then(|all| all.stages(op));
        for root in
            self.module.operands(op).iter().flat_map(|&value| self.aliases.elements(value).roots())
        {
            let repeated = positions.outermost_loop_after(self.module, op, roots.behind(root).born);
            let last = &mut self.last_uses[roots.site(root)];
            *last = time(repeated.map_or(positions.of(op).first, |extent| extent.last)).max(*last);
            let stage = &mut self.last_stages[roots.site(root)];
            *stage = stages.map(|stages| stages.last).max(*stage);
        }
    }

    fn lifetime(&mut self, root: Root, end: u64) -> Option<Lifetime> {
        let (module, info) = (self.module, *self.aliases.roots.info(root));
        let is_own_value = self.aliases.elements(info.value).as_whole() == Some(root);
        if info.is_vague && !is_own_value {
            return None;
        }
        let extent = |op| self.aliases.positions.of(op);
        let (first, least) = match module.def(info.value) {
            _ if info.origin == Origin::Variable => (time(info.born), end),
            // The callee's peak holds these until the call ends, and a loop's carried values do.
            Def::Result(op, index) if appears_at_end(module, op, index) => {
                (time(extent(op).last) + 1, 0)
            }
            Def::Argument(region, _) if !info.is_argument => {
                (time(info.born), time(extent(module.terminator(region)).first))
            }
            _ => (time(info.born), 0),
        };
        let ipu = match self.ipus.of_root(root) {
            Ipu::One(ipu) => Some(ipu),
            _ if info.origin == Origin::LoopControl => {
                module
                    .effective_placement(module.terminator(module.defining_region(info.value)))
                    .ipu
            }
            _ => module.producing_ipu(info.value),
        };
        Some(Lifetime {
            first,
            last: self.last_uses[self.aliases.roots.site(root)].max(least).max(first),
            bytes: info.len as u128 * module.ty(info.value).elem().size() as u128,
            ipu,
            culprit: Culprit::Value(info.value),
            is_argument: info.is_argument,
        })
    }

    /// The ring buffer that takes a value of a pipelined loop to a later stage on its IPU.
    fn stash(&self, root: Root, life: &Lifetime) -> Option<Lifetime> {
        let (module, placements) = (self.module, self.placements.as_ref()?);
        let info = self.aliases.roots.info(root);
        if matches!(info.origin, Origin::Constant | Origin::LoopControl)
            || placements.is_optimizer(info.value)
        {
            return None;
        }
        let made = placements.home(info.value)?.stage?;
        let read = self.last_stages[self.aliases.roots.site(root)].filter(|&read| read > made)?;
        let mut around = module.ancestors(module.terminator(module.defining_region(info.value)));
        let extent = self.aliases.positions.of(around.find(|&op| placements.is_pipelined(op))?);
        let bytes = life.bytes * (u128::from(read - made) + 1);
        Some(Lifetime { first: time(extent.first), last: time(extent.last), bytes, ..*life })
    }

    fn during(&self, call: OpId) -> impl Iterator<Item = Lifetime> {
        let (module, now) = (self.module, time(self.aliases.positions.of(call).first));
        module.callee(call).into_iter().flat_map(move |callee| {
            self.uses[callee].added_by_call.iter().map(move |(ipu, peak)| Lifetime {
                first: now,
                last: now,
                bytes: peak.bytes,
                ipu: ipu.or(module.effective_placement(call).ipu),
                culprit: module
                    .results(call)
                    .first()
                    .map_or(Culprit::Callee(callee), |&result| Culprit::Value(result)),
                is_argument: false,
            })
        })
    }
}

/// Whether a result is one of a call, or a loop's last carried value.
fn appears_at_end(module: &Module, op: OpId, index: usize) -> bool {
    match module.kind(op) {
        OpKind::Call => true,
        OpKind::Loop => index < module.loop_form(module.regions(op)[0]).carried,
        _ => false,
    }
}

fn sweep<'a, K: Ord>(
    lifetimes: impl Iterator<Item = &'a Lifetime>,
    place: fn(&Lifetime) -> K,
) -> BTreeMap<K, Peak> {
    let mut events: Vec<_> =
        lifetimes.flat_map(|life| [(life.first, false, life), (life.last, true, life)]).collect();
    events.sort_by_key(|&(time, is_end, _)| (time, is_end));
    let mut levels = BTreeMap::<K, (u128, Peak)>::new();
    for (_, is_end, life) in events {
        let (live, peak) = levels.entry(place(life)).or_default();
        *live = if is_end { *live - life.bytes } else { *live + life.bytes };
        if *live > peak.bytes {
            *peak = Peak { bytes: *live, at: Some(life.culprit) };
        }
    }
    levels.into_iter().map(|(place, (_, peak))| (place, peak)).collect()
}
