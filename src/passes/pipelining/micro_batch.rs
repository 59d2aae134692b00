//! Wraps each entry's body in a loop over micro-batches, so that its stages have something to
//! overlap.

use rustc_hash::FxHashMap;

use crate::analysis::Placements;
use crate::base::{Diagnostic, Table};
use crate::dialect::indexing::GATHER_AXIS;
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, Placement, Point, Trips, Type, ValueId};
use crate::onnx;
use crate::passes::{Context, Pass, PassOption, Relation, is_finished};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass =
    Pass::new("micro-batch", "Run each entry on several micro-batches, in a loop", run)
        .with_options(&[COUNT])
        .documented(DESCRIPTION, EXAMPLE);

const COUNT: PassOption =
    PassOption::integer("count", "4", [1, u32::MAX as u64], "The number of micro-batches")
        .required();

const DESCRIPTION: &str = "\
Inputs and results gain a first axis of size `count`. Variables, `optimizer` arguments, constants
and an ONNX model's inputs that have defaults are shared by all micro-batches. Each micro-batch
takes the next items of a stream. The entry then computes what `count` runs of the original do, and
`--verify-equivalence` compares it with those runs.

It may run before or after `auto-shard` and `pipeline`. Each input's row is taken where that input
is first used. The loop's index lives in the first stage that takes a row. A stage that takes a row
on another IPU gets a counter of its own, so the index needs no copies.

On a finished pipeline, it is an error if the new loop would have a [hazard](pipelining.md#hazards):
two stages use one stream, or one stage updates a variable that another uses and that is not
`stale`.

An entry that is also called keeps its meaning for its callers, as the private function
`@NAME.once`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2xf32>, %w: tensor<2xf32> {variable}) {
  %a = exp(%x) {ipu = 0}
  %b = mul(%a, %w) {ipu = 1}
  return %b
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let count: usize = context.option("count");
    context.declare(Relation::MicroBatches(count));
    let was_finished = is_finished(module, context.analyses);
    let is_run =
        |&function: &FuncId| !module.is_private(function) && !module.holds_defaults(function);
    let entries: Vec<FuncId> = module.functions().filter(is_run).collect();
    let mut calls = Table::<FuncId, Vec<OpId>>::default();
    for (call, callee) in module.walk_all().filter_map(|op| Some((op, module.callee(op)?))) {
        calls[callee].push(call);
    }
    for &entry in entries.iter().filter(|&&entry| !calls[entry].is_empty()) {
        part_from_callers(module, entry, &calls[entry]);
    }
    let placements = context.analysis::<Placements>(module);
    let has_defaults = module.functions().any(|function| module.holds_defaults(function));
    for &entry in &entries {
        let mut inputs = inputs(module, &placements, entry);
        if has_defaults {
            let shared: FxHashMap<_, _> = onnx::defaults(module, entry)?.into_iter().collect();
            inputs.retain(|input| !shared.contains_key(&input.argument));
        }
        if was_finished {
            lend_ipus(module, entry, &mut inputs);
        }
        wrap(module, entry, &inputs, count)?;
    }
    context.count("entries wrapped", entries.len());
    Ok(())
}

/// Moves an entry's body to a private function, which the entry and its callers then call.
fn part_from_callers(module: &mut Rewriter<'_>, entry: FuncId, calls: &[OpId]) {
    let name = module.unused_function_name(&format!("{}.once", module.function_name(entry)));
    let once = module.add_function(&name, true);
    let (old, new) = (module.body(entry), module.body(once));
    let arguments = module.arguments(old).to_vec();
    for &argument in &arguments {
        let parameter = module.add_argument_like(once, argument);
        module.replace_uses(argument, parameter);
    }
    for op in module.ops_before_terminator(old) {
        module.move_op(op, Point::End(new));
    }
    let returned = module.yielded(old).to_vec();
    module.set_operands(module.terminator(new), &returned);

    let callee = module.symbol(once);
    for &call in calls {
        module.set_attrs(call, module.attrs(call).clone().with("callee", callee.clone()));
    }
    let call = NewOp::new(OpKind::Call, &arguments).attr("callee", callee);
    let call = module.insert(Point::End(old), call.like(module.terminator(old)));
    let results = module.results(call).to_vec();
    results.iter().zip(returned).for_each(|(&result, inner)| module.inherit_name(result, inner));
    module.set_operands(module.terminator(old), &results);
}

/// An argument that gains an axis.
struct Input {
    argument: ValueId,
    /// The op of the body that its row is taken just before. `None` if it is at most returned.
    first_user: Option<OpId>,
    placement: Placement,
}

fn inputs(module: &Module, placements: &Placements, entry: FuncId) -> Vec<Input> {
    let (body, numbering) = (module.body(entry), placements.numbering(entry));
    let mut first_users = FxHashMap::default();
    // The earliest stage that needs each value. With no stages yet, they will follow the IPUs.
    let mut earliest = FxHashMap::<ValueId, u16>::default();
    for outer in module.ops_before_terminator(body) {
        for op in module.walk_from(outer) {
            for &value in module.operands(op).iter().filter(|&&it| module.producer(it).is_none()) {
                first_users.entry(value).or_insert(outer);
            }
            for need in placements.needs(module, op) {
                // A count or a condition with no place of its own is read as its op begins.
                let reader = if need.index < module.controls(op).len() { op } else { need.user };
                let begins = placements.stages(reader).map(|stages| stages.first);
                let rank = match numbering.stages.is_empty() {
                    true => need.at.ipu,
                    false => need.at.stage.into_iter().chain(begins).min(),
                };
                if let Some(rank) = rank {
                    let known = earliest.entry(need.value).or_insert(rank);
                    *known = rank.min(*known);
                }
            }
        }
    }
    let lowest_ipu = module.walk(body).filter_map(|op| placements.of(op).ipu).min();
    let input = |&argument: &ValueId| {
        let (home, earliest) =
            (placements.home(argument).unwrap_or_default(), earliest.get(&argument).copied());
        let stage = earliest.into_iter().chain(home.stage).min();
        let placement = match numbering.stages.keys().next() {
            None => Placement {
                ipu: module.producing_ipu(argument).or(earliest).or(lowest_ipu),
                stage: None,
            },
            Some(_) if home.ipu.is_some() && stage.is_some() && stage == home.stage => home,
            Some(&first) => {
                let stage = stage.unwrap_or(first);
                Placement { ipu: numbering.ipu(stage), stage: Some(stage) }
            }
        };
        Input { argument, first_user: first_users.get(&argument).copied(), placement }
    };
    let is_shared = |&argument: &ValueId| {
        ["variable", "optimizer"].iter().any(|flag| module.argument_attrs(argument).has(flag))
    };
    module.arguments(body).iter().filter(|argument| !is_shared(argument)).map(input).collect()
}

/// A stage of a finished pipeline has no IPU if all that it does is branch or loop. A row needs one.
fn lend_ipus(module: &Module, entry: FuncId, inputs: &mut [Input]) {
    let lowest = module.walk(module.body(entry)).filter_map(|op| module.placement(op).ipu).min();
    for input in inputs.iter_mut().filter(|input| input.placement.stage.is_some()) {
        input.placement.ipu.get_or_insert(lowest.unwrap_or(0));
    }
}

fn wrap(
    module: &mut Rewriter<'_>,
    entry: FuncId,
    inputs: &[Input],
    count: usize,
) -> Result<(), Diagnostic> {
    let outer = module.body(entry);
    let ops = module.ops_before_terminator(outer);
    let wrapper = module.insert_loop(Point::End(outer), Trips::Literal(count as u64));
    let body = module.regions(wrapper)[0];
    for op in ops {
        if module.kind(op) != OpKind::Constant || !module.after(op).is_empty() {
            module.move_op(op, Point::End(body));
        }
    }
    module.check_nesting(wrapper)?;

    let indices = indices(module, wrapper, inputs);
    let mut stacked = FxHashMap::default();
    for &Input { argument, first_user, placement } in inputs {
        module.set_type(argument, stacked_type(module, argument, count)?);
        let Some(user) = first_user else {
            stacked.insert(argument, argument);
            continue;
        };
        let row = NewOp::new(OpKind::Gather, &[argument, indices[&placement]])
            .attr(GATHER_AXIS.name(), Attr::Int(0))
            .named(format!("{}.row", module.name(argument)));
        let gather = module.insert(Point::Before(user), row.like(user).placement(placement));
        module.replace_uses_if(argument, module.result(gather), |_, each| each.op != gather);
    }

    let returned = module.yielded(outer).to_vec();
    let mut scanned = Vec::new();
    for &value in &returned {
        if stacked.insert(value, value).is_none() {
            stacked_type(module, value, count)?;
            scanned.push(value);
        }
    }
    module.edit_loop(wrapper, |edit| {
        for (position, &value) in scanned.iter().enumerate() {
            stacked.insert(value, edit.insert_scan(position, value, count).expect("it is checked"));
        }
    });
    // An export names the outputs after these.
    for value in scanned {
        if module.defining_region(value) == body {
            module.inherit_name(stacked[&value], value);
        }
    }
    let results: Vec<ValueId> = returned.iter().map(|value| stacked[value]).collect();
    module.set_operands(module.terminator(outer), &results);
    Ok(())
}

/// The number of the micro-batch, for each place that takes a row.
///
/// The loop's index lives in the first of them. A counter in each stage on another IPU costs less
/// than copies through all the stages between, and leaves a finished pipeline finished.
fn indices(
    module: &mut Rewriter<'_>,
    wrapper: OpId,
    inputs: &[Input],
) -> FxHashMap<Placement, ValueId> {
    let body = module.regions(wrapper)[0];
    let used = inputs.iter().filter(|input| input.first_user.is_some());
    let mut places: Vec<Placement> = used.map(|input| input.placement).collect();
    places.sort_by_key(|place| (place.stage, place.ipu));
    places.dedup();
    let index = module.arguments(body)[0];
    let mut indices: FxHashMap<_, _> = places.iter().map(|&place| (place, index)).collect();
    let home = places.first().and_then(|first| first.ipu);
    let apart = places.iter().filter(|place| place.ipu != home);
    let apart: Vec<(Placement, u16)> = apart.filter_map(|&at| Some((at, at.stage?))).collect();
    if apart.is_empty() {
        return indices;
    }
    let [zero, one] = [(0, "zero"), (1, "one")].map(|(number, name)| {
        module.insert_value(Point::Before(wrapper), NewOp::index(number).named(name))
    });
    let counters: Vec<ValueId> = module.edit_loop(wrapper, |edit| {
        (0..apart.len()).map(|position| edit.insert_carried(position, zero).argument).collect()
    });
    let mut nexts = Vec::new();
    for (position, (counter, (place, stage))) in counters.into_iter().zip(apart).enumerate() {
        module.set_name(counter, &format!("i.stage{stage}"));
        module.set_name(module.results(wrapper)[position], &format!("i.stage{stage}.last"));
        let next = NewOp::new(OpKind::Add, &[counter, one]).named(format!("i.stage{stage}.next"));
        nexts.push(module.insert_value(Point::End(body), next.like(wrapper).placement(place)));
        indices.insert(place, counter);
    }
    module.edit_loop(wrapper, |edit| {
        nexts.into_iter().enumerate().for_each(|(at, next)| edit.replace_carried(at, zero, next));
    });
    indices
}

fn stacked_type(module: &Module, value: ValueId, count: usize) -> Result<Type, Diagnostic> {
    module.ty(value).stacked(count).map_err(|why| {
        let message = format!("cannot stack {count} of `%{}`: {why}", module.name(value));
        Diagnostic::error(message).at(module.value_span(value))
    })
}
