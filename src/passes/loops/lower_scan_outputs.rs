//! Turns each scan into a carried buffer that the body updates.

use super::value_placer::ValuePlacer;
use crate::analysis::{During, Hazards, Writes};
use crate::base::Diagnostic;
use crate::ir::{Attr, Loop, OpKind, Point, Scan, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass =
    Pass::new("lower-scan-outputs", "Turn each scan into a carried buffer", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The buffer starts as zeros, and `dynamic_update` writes one row of it at the loop's index. The new
ops are placed where the row is made. `inplace` can then make the update overwrite the buffer. Run
it before `pipeline`, since the index may now be needed on another IPU. A loop with a hazard or a
`stale` read is left alone if it overwrites a row.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2xf32>) {
  %last, %rows = loop %i to 3 carry(%a = %x) {
    %next = exp(%a)
    yield %next scan(%next)
  }
  return %rows
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let scanning: Vec<Loop> = module
        .walk_all()
        .filter_map(|op| module.as_loop(op))
        .filter(|parts| !parts.scans.is_empty())
        .collect();
    if scanning.is_empty() {
        return Ok(());
    }
    let (writes, placer) = (context.analysis::<Writes>(module), ValuePlacer::new(module, context));
    let hazards = context.analysis::<Hazards>(module);
    for Loop { op, index, body, scans, .. } in scanning {
        // The `yield` copies such a row after its last write, and the update would read it sooner.
        let is_written = |scan: &Scan| writes.check(module, scan.yielded, During::Inside(op)).err();
        if let Some(write) =
            scans.iter().filter(|_| hazards.are_in(module, op)).find_map(is_written)
        {
            context.remark(|| write.remark(module, op, "not lowered, as its iterations meet"));
            continue;
        }
        // The body may overwrite its index, and the row to write is the one that it started as.
        let index = match writes.check(module, index, During::Always) {
            Ok(()) => index,
            Err(_) => {
                let copy = NewOp::new(OpKind::Identity, &[index]).named(module.name(index));
                module.insert_value(Point::Start(body), placer.place(module, copy, op, index))
            }
        };
        let parts = module.as_loop(op).expect("the op is a loop");
        lower(module, &placer, &parts, index);
        context.count("scans lowered", parts.scans.len());
    }
    Ok(())
}

fn lower(module: &mut Rewriter<'_>, placer: &ValuePlacer, parts: &Loop, index: ValueId) {
    let zeros_for = |scan: &Scan| {
        let zeros = NewOp::zeros(module.ty(scan.result))
            .named(format!("{}.zeros", module.name(scan.result)));
        module.insert_value(
            Point::Before(parts.op),
            placer.place(module, zeros, parts.op, scan.result),
        )
    };
    let initials: Vec<ValueId> = parts.scans.iter().map(zeros_for).collect();
    let buffers: Vec<_> = module.edit_loop(parts.op, |edit| {
        initials
            .into_iter()
            .map(|initial| edit.insert_carried(edit.parts().carried.len(), initial))
            .collect()
    });
    let mut updates = Vec::new();
    for (scan, buffer) in parts.scans.iter().zip(&buffers) {
        let name = module.name(scan.result).to_owned();
        module.set_name(buffer.argument, &format!("{name}.in"));
        module.inherit_name(buffer.result, scan.result);
        module.replace_uses(scan.result, buffer.result);
        // With no rows, a loop that runs at all is an error, and no update has a valid type.
        if module.ty(scan.result).shape()[0] == 0 {
            updates.push(buffer.argument);
            continue;
        }
        let row = module.insert_value(
            Point::End(parts.body),
            placer.place(module, NewOp::one_row(module, scan.yielded), parts.op, scan.result),
        );
        let update = NewOp::new(OpKind::DynamicUpdate, &[buffer.argument, index, row])
            .attr("axis", Attr::Int(0));
        updates.push(module.insert_value(
            Point::End(parts.body),
            placer.place(module, update, parts.op, scan.result).named(format!("{name}.next")),
        ));
    }
    module.edit_loop(parts.op, |edit| {
        for (position, (buffer, update)) in (parts.carried.len()..).zip(buffers.iter().zip(updates))
        {
            edit.replace_carried(position, buffer.initial, update);
        }
        edit.retain_scans(|_| false);
    });
}
