//! Checks that every write is legal, and ordered against all that it overlaps.

use std::rc::Rc;

use crate::analysis::{Access, AliasAnalysis, Conflict, Origin, Unordered};
use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, Storage};
use crate::passes::{Context, Pass};
use crate::views::Elements;

pub(crate) const PASS: Pass =
    Pass::inspecting("verify-alias", "Check that every write is legal and ordered", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
These are errors:

- a write to a constant, to an `optimizer` argument, or to a view that repeats an element;
- an op that overwrites part of another of its operands (the very same view is allowed, as in
  `add(%x, %x)`);
- a write and an access to any of the same elements, when neither data nor `after` orders the two.

A call, a loop or a branch counts as doing what its body does. An op without results cannot be
named, so it counts as ordered by the text. The example below needs `after(%sum)` on the `relu`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %sum = reduce_sum(%x)
  %y = relu(%x) {inplace = 0}
  return %sum, %y
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let analysis = context.analysis::<AliasAnalysis>(module);
    let mut errors = Vec::new();
    // A bad write in a callee is reported there, and not again at each call.
    let mut is_faulty = Table::<FuncId, bool>::default();
    for function in module.call_order().callees_first {
        for op in module.walk(module.body(function)) {
            let calls_faulty = module.callee(op).is_some_and(|callee| is_faulty[callee]);
            let error = if calls_faulty { None } else { illegal_write(module, &analysis, op) };
            is_faulty[function] |= calls_faulty || error.is_some();
            errors.extend(error.or_else(|| overlapped_operand(module, &analysis, op)));
        }
    }
    let mut conflicts = sure_conflicts(module, &analysis, context);
    conflicts.dedup_by_key(|pair| pair.later);
    errors.extend(conflicts.into_iter().map(|pair| unordered(module, pair)));
    errors.sort_by_key(|error| error.span.map(|span| span.range().start));
    errors.into_iter().for_each(|error| context.emit(error));
    Ok(())
}

/// Searches with ever more steps, until the module is known to be right or to be wrong. To list
/// every error could take a search of the whole module for each.
fn sure_conflicts(
    module: &Module,
    analysis: &AliasAnalysis,
    context: &mut Context<'_>,
) -> Vec<Conflict> {
    let mut found = context.analysis::<Unordered>(module);
    let mut steps = Budget::ALL_SEARCHES.for_ops(module.op_id_count()).left();
    while !found.pairs.is_empty() && found.sure_pairs().next().is_none() {
        steps = steps.saturating_mul(8);
        found = Rc::new(Unordered::within(module, analysis, Budget::of(steps)));
    }
    if let Some(unsure) = found.pairs.iter().find(|pair| !pair.is_sure) {
        let message = "the search for more errors is over its budget";
        context.remark(|| module.remark(unsure.later, message));
    }
    found.sure_pairs().take(Budget::PAIRS.left()).collect()
}

fn illegal_write(module: &Module, analysis: &AliasAnalysis, op: OpId) -> Option<Diagnostic> {
    let mut error = None;
    analysis.for_each_write(module, op, |elements| {
        if error.is_none() {
            error = illegal_target(module, analysis, op, elements);
        }
    });
    error
}

fn illegal_target(
    module: &Module,
    analysis: &AliasAnalysis,
    op: OpId,
    target: &Elements,
) -> Option<Diagnostic> {
    let verb = if target.is_exact() { "writes" } else { "may write" };
    let error = |what| module.error(op, format!("{} {verb} to {what}", module.describe(op)));
    let mut roots = target.roots().into_iter().map(|root| analysis.roots().behind(root));
    if let Some(root) = roots.find(|root| root.origin.is_read_only()) {
        let what =
            if root.origin == Origin::Constant { "a constant" } else { "an optimizer argument" };
        let note = format!("`%{}` is read-only", module.name(root.value));
        return Some(error(what).with_note(module.value_span(root.value), note));
    }
    target.may_repeat().then(|| error("a view that repeats an element"))
}

fn overlapped_operand(module: &Module, analysis: &AliasAnalysis, op: OpId) -> Option<Diagnostic> {
    let Storage::InPlace(index) = module.storage(op) else { return None };
    let target = module.operands(op)[usize::from(index)];
    let other = module
        .operands(op)
        .iter()
        .copied()
        .find(|&other| analysis.overlaps_unevenly(target, other))?;
    let (target_name, other_name) = (module.name(target), module.name(other));
    let (verb, note) = match analysis.elements(target).overlaps(analysis.elements(other)) {
        true => (
            "overwrites",
            format!("shares elements with `%{target_name}`, but is not the same view"),
        ),
        false => (
            "may overwrite",
            format!(
                "may share elements with `%{target_name}`, as when a call passes one buffer twice"
            ),
        ),
    };
    let message = format!("{} {verb} part of its operand `%{other_name}`", module.describe(op));
    let note = format!("`%{other_name}` {note}");
    Some(module.error(op, message).with_note(module.value_span(other), note))
}

fn unordered(
    module: &Module,
    Conflict { accesses: [first, second], earlier, later, .. }: Conflict,
) -> Diagnostic {
    let verb = |access| if access == Access::Write { "overwrites" } else { "reads" };
    let (this, that) = (module.describe(second.0), module.describe(first.0));
    let message = format!(
        "{this} {} elements that {that} {}, but neither data nor `after` orders them",
        verb(second.1),
        verb(first.1)
    );
    let help = format!(
        "add `after(%{})` to {}",
        module.name(module.result(earlier)),
        module.describe(later)
    );
    module
        .error(second.0, message)
        .with_note(module.span(first.0), format!("{that} {} them here", verb(first.1)))
        .with_help(help)
}
