//! Makes a piece the whole body of its function, and that function the entry.
//!
//! Its ops are moved and not copied, which is how `--verify-equivalence` finds them in the original.

use rustc_hash::{FxHashMap, FxHashSet};

use super::select::Piece;
use crate::analysis::{During, Placements, Writes};
use crate::base::Diagnostic;
use crate::ir::{After, Attr, Attrs, FuncId, Module, OpId, OpKind, Placement, Point, ValueId};
use crate::onnx;
use crate::passes::Context;
use crate::rewrite::{NewOp, Rewriter};

pub(super) fn isolate(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
    piece: &Piece,
) -> Result<(), Diagnostic> {
    let writes = context.analysis::<Writes>(module);
    let placements = context.analysis::<Placements>(module);
    let entry = module.function_of(module.region_of(piece.ops[0]));
    let (body, defaults) = (module.body(entry), onnx::defaults(module, entry)?);
    let overwritten = overwritten_results(module, &writes, piece)?;

    let kept: FxHashSet<OpId> = piece.ops.iter().copied().collect();
    let mut dropped = module.ops_before_terminator(body);
    dropped.retain(|op| !kept.contains(op));
    let arguments = bind_inputs(module, &writes, piece, entry);
    for &op in &piece.ops {
        let is_inside =
            |it: &&After| module.producer(it.value).is_some_and(|op| kept.contains(&op));
        let after: Vec<After> = module.after(op).iter().filter(is_inside).copied().collect();
        module.set_after(op, &after);
        module.move_op(op, Point::End(body));
        module.inherit_placement(op, placements.of(op));
    }
    let mut results = piece.results.clone();
    for result in results.iter_mut().filter(|result| overwritten.contains(result)) {
        *result = snapshot(module, *result, placements.home(*result).unwrap_or_default());
    }
    return_only(module, entry, &results);
    dropped.into_iter().for_each(|op| module.erase(op));
    module.keep_arguments(entry, &arguments);
    module.make_entry(entry);

    let arguments: FxHashSet<ValueId> = arguments.into_iter().collect();
    let defaults = defaults.into_iter().filter(|(input, _)| arguments.contains(input));
    remove_other_functions(module, entry, &defaults.map(|(_, constant)| constant).collect());
    Ok(())
}

/// The results that a later op of the piece may overwrite. Fails if a write would have to pass from
/// an argument to another, or to storage that the piece makes.
fn overwritten_results(
    module: &Module,
    writes: &Writes,
    piece: &Piece,
) -> Result<FxHashSet<ValueId>, Diagnostic> {
    let Some(aliases) = writes.aliases() else { return Ok(FxHashSet::default()) };
    let (mut last_writers, mut positions) = (FxHashMap::default(), FxHashMap::default());
    let inputs: FxHashSet<ValueId> = piece.inputs.iter().copied().collect();
    let mut made = FxHashMap::default();
    for (position, &op) in piece.ops.iter().enumerate() {
        positions.extend(module.results(op).iter().map(|&result| (result, position)));
        for &result in module.results(op).iter().filter(|result| !inputs.contains(result)) {
            let roots = aliases.elements(result).roots();
            let own = roots.iter().filter(|&&root| !aliases.is_from_before(root, op));
            made.extend(own.map(|&root| (root, result)));
        }
        for value in aliases.values_overwritten(module, op) {
            last_writers.extend(aliases.elements(value).roots().iter().map(|&it| (it, position)));
        }
    }
    let last_writer = |value| {
        aliases.elements(value).roots().iter().filter_map(|it| last_writers.get(it).copied()).max()
    };
    for (index, &input) in piece.inputs.iter().enumerate() {
        let Some(writer) = last_writer(input).map(|position| piece.ops[position]) else { continue };
        let is_apart = |&other: &ValueId| {
            inputs.contains(&other)
                && module.behind_captures(other) != module.behind_captures(input)
        };
        // Where another input needs its tie to the piece's storage, the op that makes it is kept.
        let roots = aliases.elements(input).roots();
        let mut roots = roots.iter().filter(|_| index < piece.named_inputs);
        let one = module.name(input);
        let (other, message) =
            if let Some(other) = aliases.aliases(module, input).into_iter().find(is_apart) {
                let two = module.name(other);
                (other, format!("cannot make arguments of both `%{one}` and `%{two}`"))
            } else if let Some(&other) = roots.find_map(|root| made.get(root)) {
                let two = module.name(other);
                (other, format!("cannot both start from `%{one}` and compute `%{two}`"))
            } else {
                continue;
            };
        return Err(Diagnostic::error(format!("{message}, which share storage"))
            .at(module.value_span(other))
            .with_note(module.span(writer), format!("{} overwrites it", module.describe(writer)))
            .with_help("start the piece where that storage is made"));
    }
    let is_overwritten = |result: &ValueId| last_writer(*result) > Some(positions[result]);
    Ok(piece.results.iter().copied().filter(is_overwritten).collect())
}

/// Gives the piece an argument or a constant for each input, and lists the arguments.
fn bind_inputs(
    module: &mut Rewriter<'_>,
    writes: &Writes,
    piece: &Piece,
    entry: FuncId,
) -> Vec<ValueId> {
    let body = module.body(entry);
    let users: FxHashSet<OpId> = piece.ops.iter().flat_map(|&op| module.walk_from(op)).collect();
    let (mut arguments, mut bound) = (Vec::new(), FxHashMap::default());
    for (index, &input) in piece.inputs.iter().enumerate() {
        let value = module.behind_captures(input);
        let is_fixed = writes.check(module, value, During::Always).is_ok();
        let constant =
            constant_behind(module, value).filter(|_| is_fixed && index >= piece.named_inputs);
        let new = *bound.entry(value).or_insert_with(|| match constant {
            Some(constant) => repeat_constant(module, constant, value, Point::End(body)),
            None => {
                let is_argument =
                    module.producer(value).is_none() && module.defining_region(value) == body;
                arguments.push(if is_argument {
                    value
                } else {
                    add_argument(module, entry, value)
                });
                arguments[arguments.len() - 1]
            }
        });
        if new != input {
            module.replace_uses_if(input, new, |_, each| users.contains(&each.op));
        }
    }
    arguments
}

/// The constant that a value is, or is a copy of from other IPUs.
fn constant_behind(module: &Module, mut value: ValueId) -> Option<OpId> {
    while let Some(copy) = module.copy_of(value) {
        let lane = module.results(copy).iter().position(|&result| result == value)?;
        value = module.behind_captures(module.operands(copy)[lane]);
    }
    module.producer(value).filter(|&op| module.kind(op) == OpKind::Constant)
}

/// A constant like `constant`, with the name and the IPU of `value`.
fn repeat_constant(
    module: &mut Rewriter<'_>,
    constant: OpId,
    value: ValueId,
    at: Point,
) -> ValueId {
    let placement = Placement { ipu: module.producing_ipu(value), stage: None };
    let new = NewOp::new(OpKind::Constant, &[]).attrs(module.attrs(constant).clone());
    let new = module.insert(at, new.types([module.ty(value).clone()]).like(constant));
    module.set_placement(new, placement);
    module.inherit_name(module.result(new), value);
    module.result(new)
}

fn add_argument(module: &mut Rewriter<'_>, entry: FuncId, value: ValueId) -> ValueId {
    let argument = module.add_argument_like(entry, value);
    module.inherit_name(argument, value);
    if let Some(ipu) = module.producing_ipu(value) {
        module.set_argument_attrs(argument, Attrs::default().with("ipu", Attr::Int(ipu.into())));
    }
    argument
}

/// A copy of a value as it is when it has just been made.
fn snapshot(module: &mut Rewriter<'_>, value: ValueId, home: Placement) -> ValueId {
    let producer = module.producer(value).expect("the piece makes its results");
    let copy =
        NewOp::new(OpKind::Identity, &[value]).named(format!("{}.snapshot", module.name(value)));
    module.insert_value(Point::After(producer), copy.like(producer).placement(home))
}

/// Sets what a function returns. A value that it returned before keeps its attributes.
fn return_only(module: &mut Rewriter<'_>, function: FuncId, results: &[ValueId]) {
    let body = module.body(function);
    let returned = module.yielded(body).iter().enumerate().rev();
    let mut known: FxHashMap<ValueId, Attrs> =
        returned.map(|(at, &value)| (value, module.result_attrs(function, at).clone())).collect();
    let attrs = results.iter().map(|value| known.remove(value).unwrap_or_default());
    module.set_result_attrs(function, attrs);
    module.set_operands(module.terminator(body), results);
}

/// Keeps what the entry calls, and of the default values of inputs, those in `defaults`.
fn remove_other_functions(module: &mut Rewriter<'_>, entry: FuncId, defaults: &FxHashSet<OpId>) {
    let mut is_reached = FxHashSet::from_iter([entry]);
    for function in module.call_order().callees_first.into_iter().rev() {
        let body = module.body(function);
        if is_reached.contains(&function) {
            is_reached.extend(module.walk(body).filter_map(|op| module.callee(op)));
        } else if module.holds_defaults(function) && !defaults.is_empty() {
            let (needed, spare): (Vec<_>, Vec<_>) = module
                .ops_before_terminator(body)
                .into_iter()
                .partition(|op| defaults.contains(op));
            let needed: FxHashSet<ValueId> = needed.iter().map(|&op| module.result(op)).collect();
            let mut results = module.yielded(body).to_vec();
            results.retain(|value| needed.contains(value));
            return_only(module, function, &results);
            spare.into_iter().for_each(|op| module.erase(op));
        } else {
            module.erase_function(function);
        }
    }
}
