//! Finds each buffer, its IPU, and the ops that keep it live.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Buffer, FunctionBuffers, Moment, Purpose};
use crate::analysis::placement::{BufferIpus, Ipu};
use crate::analysis::{AliasAnalysis, Analyses, Origin, Placements};
use crate::base::Table;
use crate::ir::{Def, FuncId, Module, OpId, OpKind, ValueId};
use crate::views::Root;

struct Survey<'m> {
    module: &'m Module,
    aliases: &'m AliasAnalysis,
    ipus: BufferIpus,
    /// Absent when nothing is placed.
    placements: Option<Rc<Placements>>,
    /// By site.
    sites: Table<Root, Site>,
    /// The instance of a constant with no `ipu` on each IPU that uses it.
    instances: FxHashMap<(Root, Option<u16>), Site>,
    /// Those of the function in hand, in the order of their positions.
    ops: Vec<OpId>,
    found: FunctionBuffers,
}

#[derive(Clone, Copy, Default)]
struct Site {
    number: Option<u32>,
    last_stage: Option<u16>,
    /// Whether it has any other use than to start a carried value.
    is_read: bool,
}

pub(super) fn survey(module: &Module, analyses: &mut Analyses) -> Table<FuncId, FunctionBuffers> {
    let (aliases, ipus) =
        (&*analyses.get::<AliasAnalysis>(module), BufferIpus::new(module, analyses));
    let placements = module.is_placed().then(|| analyses.get(module));
    let (sites, instances, ops, found) = Default::default();
    let mut survey = Survey { module, aliases, ipus, placements, sites, instances, ops, found };
    let mut all = Table::default();
    module.functions().for_each(|function| all[function] = survey.function(function));
    all
}

impl Survey<'_> {
    fn function(&mut self, function: FuncId) -> FunctionBuffers {
        let (module, body) = (self.module, self.module.body(function));
        self.ipus.open(module, self.aliases, function, Ipu::Anywhere);
        self.ops = module.walk(body).collect();
        module.walk(body).for_each(|op| self.note_uses(op));
        let values = module.values_of(function);
        let mut roots: Vec<Root> =
            values.flat_map(|value| self.aliases.elements(value).roots()).collect();
        roots.sort_unstable();
        roots.dedup();
        let mut instances: Vec<_> = std::mem::take(&mut self.instances).into_iter().collect();
        instances.sort_unstable_by_key(|&(key, _)| key);
        let mut instances = instances.into_iter().peekable();
        for root in roots {
            while let Some(((_, ipu), site)) = instances.next_if(|((of, _), _)| *of == root) {
                self.add(root, ipu, site);
            }
            let info = self.aliases.roots.info(root);
            let is_own_value = || self.aliases.elements(info.value).as_whole() == Some(root);
            if !self.is_everywhere(root) && (!info.is_vague || is_own_value()) {
                let site = &mut self.sites[self.aliases.roots.site(root)];
                site.number(&mut self.found);
                let (site, ipu) = (*site, self.ipu(root));
                self.add(root, ipu, site);
            }
        }
        std::mem::take(&mut self.found)
    }

    /// Whether it is a constant with no `ipu`, in a module that has IPUs.
    fn is_everywhere(&self, root: Root) -> bool {
        let (module, roots) = (self.module, &self.aliases.roots);
        self.placements.is_some()
            && roots.info(root).origin == Origin::Constant
            && !roots.is_tangled(root)
            && module.producer(roots.info(root).value).is_some_and(|op| module.is_placeless(op))
    }

    fn note_uses(&mut self, op: OpId) {
        let (module, AliasAnalysis { positions, roots, .. }) = (self.module, self.aliases);
        // An op with a body only hands values on, to ops that have stages of their own.
        let is_reader = !module.kind(op).is_terminator() && module.regions(op).is_empty();
        let placements = self.placements.as_deref();
        let stages = placements.filter(|_| is_reader).and_then(|all| all.stages(op));
        let needs = std::cell::LazyCell::new(|| {
            placements.map(|all| all.needs(module, op)).unwrap_or_default()
        });
        for (index, &value) in module.operands(op).iter().enumerate() {
            for root in self.aliases.elements(value).roots() {
                let site = if self.is_everywhere(root) {
                    let need = needs.binary_search_by_key(&index, |need| need.index);
                    let ipu = need.ok().and_then(|at| needs[at].at.ipu);
                    if ipu.is_none() && !is_reader {
                        continue;
                    }
                    self.instances.entry((root, ipu)).or_default()
                } else {
                    &mut self.sites[roots.site(root)]
                };
                site.last_stage = stages.map(|stages| stages.last).max(site.last_stage);
                site.is_read |= !module.is_initial(op, index);
                let repeated = positions.outermost_loop_after(module, op, roots.behind(root).born);
                let number = site.number(&mut self.found);
                self.found.holds.push((number, repeated.map_or(Moment::Start(op), Moment::End)));
            }
        }
    }

    fn ipu(&mut self, root: Root) -> Option<u16> {
        let (module, info) = (self.module, self.aliases.roots.info(root));
        match self.ipus.of_root(root) {
            Ipu::One(ipu) => Some(ipu),
            _ if info.origin == Origin::LoopControl => {
                module
                    .effective_placement(module.terminator(module.defining_region(info.value)))
                    .ipu
            }
            _ => module.producing_ipu(info.value),
        }
    }

    fn add(&mut self, root: Root, ipu: Option<u16>, mut site: Site) {
        let (module, info) = (self.module, *self.aliases.roots.info(root));
        let is_weight =
            info.origin == Origin::Variable || site.is_read && module.is_weight(info.value);
        let maker = self.ops
            [info.born.saturating_sub(self.aliases.positions.of(self.ops[0]).first) as usize];
        let is_callees = info.origin == Origin::Constant && module.kind(maker) == OpKind::Call;
        let (born, until) = match module.def(info.value) {
            // It is among the callee's weights.
            _ if is_callees && module.is_weight(info.value) => return,
            _ if is_callees => (Moment::After(maker), None),
            _ if is_weight => (Moment::Entry, self.ops.last().copied()),
            // The callee's peak holds these until the call ends, and a loop's carried values do.
            Def::Result(op, index) if appears_at_end(module, op, index) => {
                (Moment::After(op), None)
            }
            Def::Result(op, _) => (Moment::Start(op), None),
            Def::Argument(region, _) => {
                let last = module.terminator(region);
                module
                    .parent(last)
                    .map_or((Moment::Entry, None), |op| (Moment::Start(op), Some(last)))
            }
        };
        let buffer = Buffer {
            value: info.value,
            bytes: info.len as u128 * module.ty(info.value).elem().size() as u128,
            ipu,
            purpose: if is_weight { Purpose::Weight } else { Purpose::Other },
            is_argument: info.is_argument,
            born,
            site: site.number(&mut self.found),
        };
        self.found.holds.extend(until.map(|op| (buffer.site, Moment::Start(op))));
        if !matches!(info.origin, Origin::Constant | Origin::LoopControl)
            && let Some((within, made, slots)) = self.stash(info.value, site)
        {
            let site = Site::default().number(&mut self.found);
            let (bytes, born) = (buffer.bytes * slots, Moment::Start(within));
            self.found.buffers.push(Buffer {
                bytes,
                purpose: Purpose::Stash(made),
                born,
                site,
                ..buffer
            });
            self.found.holds.push((site, Moment::End(within)));
        }
        self.found.buffers.push(buffer);
    }

    /// If a value of a pipelined loop waits for a later stage on its IPU: the loop, the stage that it
    /// starts from, and the slots of its stash.
    fn stash(&self, value: ValueId, site: Site) -> Option<(OpId, u16, u128)> {
        let (module, placements) = (self.module, self.placements.as_ref()?);
        let made = placements.home(value)?.stage.filter(|_| !placements.is_optimizer(value))?;
        let read = site.last_stage.filter(|&read| read > made)?;
        let mut around = module.ancestors(module.terminator(module.defining_region(value)));
        Some((around.find(|&op| placements.is_pipelined(op))?, made, u128::from(read - made) + 1))
    }
}

impl Site {
    fn number(&mut self, found: &mut FunctionBuffers) -> u32 {
        *self.number.get_or_insert_with(|| {
            found.sites += 1;
            found.sites - 1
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
