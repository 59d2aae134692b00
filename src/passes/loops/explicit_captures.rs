//! Makes each loop list the outer values that its body uses.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, Table};
use crate::ir::{Loop, Module, OpId, OpKind, Point, RegionId, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::{Rewriter, ValueMap};

pub(crate) const PASS: Pass =
    Pass::new("explicit-captures", "Turn a loop's uses of outer values into captures", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Each outer value that a body uses or yields becomes one `capture`, in order of first use, on every
loop between its definition and the use. A constant is cloned into the body instead, also one that
was captured already.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %w: tensor<4xf32>) {
  %one = constant dense<1> : tensor<4xf32>
  %y = loop %i to 3 carry(%a = %x) {
    %product = mul(%a, %w)
    %next = add(%product, %one)
    yield %next
  }
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let loops: Vec<OpId> =
        module.walk_all().filter(|&op| module.kind(op) == OpKind::Loop).collect();
    loops.iter().for_each(|&op| release_captures(module, op));
    // Inner loops go first: what they capture is then a plain use in the body around them.
    let mut innermost_loop = Table::default();
    for op in loops.into_iter().rev() {
        let parts = module.as_loop(op).expect("the op is a loop");
        let mut uses = Vec::new();
        outer_uses(module, parts.op, parts.body, &mut innermost_loop, &mut uses);
        make_explicit(module, &parts, uses, context);
    }
    Ok(())
}

fn constant_op(module: &Module, value: ValueId) -> Option<OpId> {
    module.producer(value).filter(|&op| module.kind(op) == OpKind::Constant)
}

/// Turns captures of constants, and second captures of one value, back into direct uses.
fn release_captures(module: &mut Rewriter<'_>, op: OpId) {
    let (mut seen, mut released) = (FxHashSet::default(), FxHashSet::default());
    for capture in module.as_loop(op).map_or(Vec::new(), |parts| parts.captures) {
        if constant_op(module, capture.outer).is_some() || !seen.insert(capture.outer) {
            module.replace_uses(capture.argument, capture.outer);
            released.insert(capture.argument);
        }
    }
    module.edit_loop(op, |edit| {
        edit.retain_captures(|capture| !released.contains(&capture.argument))
    });
}

/// Collects the operands that are defined outside `holder`, looking into branches but not loops.
fn outer_uses(
    module: &Module,
    holder: OpId,
    region: RegionId,
    innermost_loop: &mut Table<RegionId, Option<OpId>>,
    uses: &mut Vec<(OpId, usize)>,
) {
    innermost_loop[region] = Some(holder);
    for op in module.ops(region) {
        let is_outer = |&index: &usize| {
            innermost_loop[module.defining_region(module.operands(op)[index])] != Some(holder)
        };
        uses.extend((0..module.operands(op).len()).filter(is_outer).map(|index| (op, index)));
        if module.kind(op) == OpKind::If {
            module
                .regions(op)
                .iter()
                .for_each(|&branch| outer_uses(module, holder, branch, innermost_loop, uses));
        }
    }
}

fn make_explicit(
    module: &mut Rewriter<'_>,
    parts: &Loop,
    uses: Vec<(OpId, usize)>,
    context: &mut Context<'_>,
) {
    let mut inner: FxHashMap<ValueId, ValueId> =
        parts.captures.iter().rev().map(|capture| (capture.outer, capture.argument)).collect();
    let start = Point::Before(module.first_op(parts.body).expect("a body has a terminator"));
    let mut to_capture = Vec::new();
    for &(op, index) in &uses {
        let outer = module.operands(op)[index];
        inner.entry(outer).or_insert_with(|| match constant_op(module, outer) {
            Some(constant) => {
                let clone = module.clone_op(constant, start, &mut ValueMap::default());
                module.set_after(clone, &[]);
                context.count("constants cloned", 1);
                module.result(clone)
            }
            None => {
                to_capture.push(outer);
                outer
            }
        });
    }
    module.edit_loop(parts.op, |edit| {
        for &outer in &to_capture {
            inner.insert(outer, edit.insert_capture(edit.parts().captures.len(), outer));
        }
    });
    context.count("captures added", to_capture.len());
    for outer in to_capture {
        module.set_name(inner[&outer], &format!("{}_in", module.name(outer)));
    }
    for (op, index) in uses {
        module.set_operand(op, index, inner[&module.operands(op)[index]]);
    }
}
