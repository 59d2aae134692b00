//! Inserts a copy wherever an operand is not on the IPU that needs it.
//!
//! A copy goes just before its first user, or before the outermost loop or branch around that user
//! that leaves the value alone. Users that reach the same region with no write between share it.

use rustc_hash::FxHashMap;

use crate::analysis::{During, Hazards, Need, Passing, Placements, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{
    After, Attrs, FuncId, Hop, Module, OpId, OpKind, Placement, Point, RegionId, Storage, ValueId,
};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("insert-ipucopy", "Copy each value to the IPUs that use it", run)
        .building_pipeline()
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
There is one copy for each value and destination, and another after each write to the value. It is
sent in the stage that makes or overwrites the value, and outside the loops that do not change it.

| Value | Lives |
|---|---|
| An argument | Where its earliest stage uses it, and is sent from that stage |
| An argument with `ipu = N` | On that IPU. If its earliest user is elsewhere, it is sent from \
  the latest earlier stage on N. |
| An operand of a loop or a call | Where the body first uses it. A count or condition that the \
  body does not use is on the loop's `ipu`. |
| A result of a loop or a call | Where the yielded value is made. A carried value that the next \
  iteration needs on another IPU is copied before the `yield`, unless that would go back a \
  stage. |
| A result of an `if` | Where both branches make it, or else where it is first used |
| A constant with no `ipu` | Everywhere |

It is an error to copy a `variable` or a view of a `stale` one between stages, to overwrite a value
on another IPU (directly, or through a view, a capture or a call), and to place an argument where no
earlier stage can send it. Ops with no IPU are left alone.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0, stage = 0}
  %b = add(%a, %x) {ipu = 1, stage = 1}
  %c = mul(%a, %b) {ipu = 1, stage = 1}
  return %c
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let (placements, writes) =
        (context.analysis::<Placements>(module), context.analysis::<Writes>(module));
    let last_readers = LastReaders::find(module, &writes);
    let planner = Planner { module, placements: &placements, writes: &writes, last_readers };
    let deliveries = planner.plan(context)?;
    deliveries.iter().try_for_each(|it| it.check_inner_loop(module, &placements, context))?;
    let mut copies = FxHashMap::default();
    for delivery in &deliveries {
        let copy = *copies.entry(delivery.key(module)).or_insert_with(|| delivery.insert(module));
        module.set_operand(delivery.op, delivery.index, copy);
    }
    context.count("copies inserted", copies.len());
    Ok(())
}

/// An operand that must be copied.
struct Delivery {
    op: OpId,
    index: usize,
    value: ValueId,
    hop: Hop,
    /// The op that the copy must come before: `op`, or a loop or a branch around it.
    before: OpId,
    /// The last ops to overwrite the value, latest first.
    writers: Vec<OpId>,
}

impl Delivery {
    /// Deliveries with one key can share a copy.
    fn key(&self, module: &Module) -> (ValueId, u16, RegionId, Option<OpId>) {
        (self.value, self.hop.dst, module.region_of(self.before), self.writers.first().copied())
    }

    /// A copy from another stage would make a loop within one stage the pipelined one, in place of
    /// the loop around it. That changes what a `stale` variable gives.
    fn check_inner_loop(
        &self,
        module: &Module,
        placements: &Placements,
        context: &mut Context<'_>,
    ) -> Result<(), Diagnostic> {
        let around = || std::iter::successors(module.parent(self.before), |&op| module.parent(op));
        let inner = around().find(|&op| module.kind(op) == OpKind::Loop);
        let stages = inner.and_then(|op| placements.stages(op)).filter(|it| it.first == it.last);
        if stages.zip(self.hop.stage).is_none_or(|(stages, sent)| stages.first == sent)
            || !around().any(|op| placements.is_pipelined(op))
            || context.analysis::<Hazards>(module).stale.is_empty()
        {
            return Ok(());
        }
        let name = module.name(self.value);
        let message = format!("cannot copy `%{name}` from another stage inside this inner loop");
        Err(module
            .error(self.op, message)
            .with_help("give the op that makes it an `ipu` and a `stage`"))
    }

    fn insert(&self, module: &mut Rewriter<'_>) -> ValueId {
        let at = Point::Before(self.before);
        let copy = module.insert_copy(at, self.hop, &[self.value], self.op, Attrs::new());
        // The copy now does the reading, so it must stay after the writes that its user saw.
        for &writer in self.writers.iter().rev() {
            let beside = module.ancestor_in(writer, module.region_of(copy));
            let unordered = beside.filter(|&op| Some(op) != module.producer(self.value));
            if let Some(&value) = unordered.and_then(|op| module.results(op).first()) {
                module.add_after(copy, After { value, tied: false });
            }
        }
        module.result(copy)
    }
}

struct Planner<'a> {
    module: &'a Module,
    placements: &'a Placements,
    writes: &'a Writes,
    last_readers: LastReaders,
}

impl Planner<'_> {
    fn plan(&self, context: &mut Context<'_>) -> Result<Vec<Delivery>, Diagnostic> {
        let Self { module, placements, .. } = *self;
        let mut deliveries = Vec::new();
        for function in module.functions() {
            for op in module.walk(module.body(function)) {
                let needs = placements.needs(module, op);
                for need in needs.iter().filter(|need| placements.crosses_ipus(function, need)) {
                    if need.passing == Passing::Carried
                        && placements.made_too_late(module, need).is_some()
                    {
                        let why = "is not copied back to the earlier stage that uses it: this \
                                   loop cannot be pipelined";
                        context.remark(|| {
                            module.remark(op, format!("`%{}` {why}", module.name(need.value)))
                        });
                    } else {
                        deliveries.push(self.delivery(function, op, need)?);
                    }
                }
            }
        }
        Ok(deliveries)
    }

    fn delivery(&self, function: FuncId, op: OpId, need: &Need) -> Result<Delivery, Diagnostic> {
        let Self { module, placements, writes, .. } = *self;
        let (value, home) = (need.value, placements.home(need.value).unwrap_or_default());
        let Some((src, dst)) = home.ipu.zip(need.at.ipu) else {
            return Err(self.differs_by_call(function, op, value));
        };
        self.check_unwritten(op, need, src, dst)?;
        self.check_sender(need, home, src, dst)?;
        let top = module.defining_region(value);
        let is_passed = |outer: OpId| {
            module.regions(outer).iter().all(|&region| region != top)
                && writes.check(module, value, During::Inside(outer)).is_ok()
        };
        let before =
            module.ancestors(op).skip(1).take_while(|&outer| is_passed(outer)).last().unwrap_or(op);
        let writers = writes.last_writers(value, before).into_vec();
        let written =
            writers.iter().map(|&writer| placements.of(writer)).filter(|at| at.ipu == home.ipu);
        let stage = written.map(|at| at.stage).fold(home.stage, Option::max);
        Ok(Delivery { op, index: need.index, value, hop: Hop { src, dst, stage }, before, writers })
    }

    fn differs_by_call(&self, function: FuncId, op: OpId, value: ValueId) -> Diagnostic {
        let module = self.module;
        let (name, callee) = (module.name(value), module.symbol(function));
        let message =
            format!("no one copy of `%{name}` will do, as `{callee}` is called from several IPUs");
        let error = module.error(op, message).with_help("run `inline` first");
        self.placements.calling_ipus(function).iter().fold(error, |error, (ipu, call)| {
            error.with_note(module.span(call), format!("called from IPU {ipu}"))
        })
    }

    /// A copy can stand in for shared storage only while neither of the two is overwritten.
    fn check_unwritten(&self, op: OpId, need: &Need, src: u16, dst: u16) -> Result<(), Diagnostic> {
        let Self { module, writes, .. } = *self;
        let value = need.value;
        let writer = match need.passing {
            Passing::Read | Passing::Carried => return Ok(()),
            Passing::Overwritten => op,
            Passing::ByReference => {
                let last = self.last_readers.through(module, writes, op, need.index);
                let unwritten = writes
                    .check(module, value, During::Inside(op))
                    .and_then(|()| writes.check(module, value, During::Between(op, last)))
                    .and_then(|()| writes.check(module, value, During::Inside(last)));
                let Err(conflict) = unwritten else { return Ok(()) };
                conflict.writer.unwrap_or(op)
            }
        };
        let name = module.name(value);
        let error = if writer == op && need.passing == Passing::Overwritten {
            module.error(
                op,
                format!(
                    "write across IPUs: `%{name}` is on IPU {src}, but is overwritten on IPU {dst}"
                ),
            )
        } else {
            let message = format!(
                "write across IPUs: `%{name}` is on IPU {src}, and is overwritten while IPU {dst} \
                 shares it"
            );
            module
                .error(writer, message)
                .with_note(module.span(op), format!("shared with IPU {dst} here"))
        };
        Err(error.with_help("place the two on one IPU, or work on a copy of the value"))
    }

    fn stale_variable_behind(&self, value: ValueId) -> Option<ValueId> {
        let aliases = self.writes.aliases()?;
        let roots = aliases.elements(value).roots().into_iter();
        let mut owners = roots.map(|root| aliases.roots().info(root).value);
        let variable = owners.find(|&owner| self.module.argument_attrs(owner).has("stale"))?;
        self.writes.check(self.module, value, During::Always).is_err().then_some(variable)
    }

    fn check_sender(
        &self,
        need: &Need,
        home: Placement,
        src: u16,
        dst: u16,
    ) -> Result<(), Diagnostic> {
        let Self { module, placements, .. } = *self;
        if home.stage == need.at.stage || placements.is_optimizer(need.value) {
            return Ok(());
        }
        if let Some(variable) = placements.variable(need.value) {
            let name = module.name(variable);
            let message = format!(
                "cannot copy the variable `%{name}` between stages: it is on IPU {src}, but is \
                 used on IPU {dst}"
            );
            let error = module.error(need.user, message);
            return Err(error.with_help("place all the users of a variable on its IPU"));
        }
        if let Some(variable) = self.stale_variable_behind(need.value) {
            let (name, variable) = (module.name(need.value), module.name(variable));
            let message = format!(
                "cannot copy the variable `%{variable}` between stages through `%{name}`: it is \
                 `stale`, and a copy would read it in another stage"
            );
            let error = module.error(need.user, message);
            return Err(
                error.with_help("use an `identity` of it, in the stage whose contents you mean")
            );
        }
        let first_stage = placements.first_use(need.value).and_then(|usage| usage.at.stage);
        let is_waiting =
            module.producer(need.value).is_none_or(|op| module.kind(op) == OpKind::Constant);
        match first_stage.filter(|_| home.stage.is_none() && is_waiting) {
            Some(stage) => {
                let (name, stage) =
                    (module.name(need.value), module.stage_as_written(need.user, stage));
                let message = format!(
                    "`%{name}` is placed on IPU {src}, which has no stage earlier than stage \
                     {stage} to send it from"
                );
                Err(module.error(need.user, message))
            }
            None => Ok(()),
        }
    }
}

/// For each value, the last op in the text that uses it or a value that shares its storage.
#[derive(Default)]
struct LastReaders {
    of_value: Table<ValueId, Reader>,
    /// The latest among the results of a call.
    of_results: Table<OpId, Reader>,
}

/// An op and its rank in the text.
type Reader = Option<(u32, OpId)>;

impl LastReaders {
    /// Empty if nothing is overwritten, as it then does not matter.
    fn find(module: &Module, writes: &Writes) -> Self {
        let mut readers = Self::default();
        let ops: Vec<(u32, OpId)> =
            (0..).zip(module.walk_all()).take_while(|_| writes.exist()).collect();
        for &(rank, op) in ops.iter().rev() {
            let of_results =
                module.results(op).iter().map(|&result| readers.of_value[result]).max();
            readers.of_results[op] = of_results.flatten();
            for (index, &operand) in module.operands(op).iter().enumerate() {
                let last = readers.of_aliases(module, writes, op, index).max(Some((rank, op)));
                readers.of_value[operand] = readers.of_value[operand].max(last);
            }
        }
        readers
    }

    /// The last reader of the results that share an operand's storage.
    fn of_aliases(&self, module: &Module, writes: &Writes, op: OpId, index: usize) -> Reader {
        match module.kind(op) {
            OpKind::Yield => {
                let branch =
                    module.parent(op).filter(|&parent| module.kind(parent) == OpKind::If)?;
                self.of_value[module.results(branch)[index]]
            }
            OpKind::Call if !writes.may_return(module, op, module.operands(op)[index]) => None,
            kind if kind != OpKind::Call && module.storage(op) == Storage::Fresh => None,
            _ => self.of_results[op],
        }
    }

    /// The last op that reaches an operand of `op` by way of `op`.
    fn through(&self, module: &Module, writes: &Writes, op: OpId, index: usize) -> OpId {
        self.of_aliases(module, writes, op, index).map_or(op, |(_, last)| last)
    }
}
