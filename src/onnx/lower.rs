//! Makes an imported program ready to run.
//!
//! Import keeps some nodes opaque only so that export can write them back, as where their ops would
//! build in a size that is assumed. A run checks every such assumption where it is made, so here
//! those nodes become ops after all.

use super::defaults::defaults;
use super::opaque;
use super::ops::{Builder, Node, Site, entry_named};
use super::proto;
use crate::base::Diagnostic;
use crate::ir::{Attrs, FuncId, Module, OpId, OpKind, Point, Type, ValueId};
use crate::rewrite::{NewOp, ValueMap};

/// Gives the arguments of `entry` that are not given their defaults, and translates the opaque ops
/// that have an import rule.
pub(crate) fn prepare_to_run(
    module: &mut Module,
    entry: FuncId,
    is_given: impl Fn(ValueId) -> bool,
) -> Result<(), Diagnostic> {
    let mut defaults = defaults(module, entry)?;
    defaults.retain(|&(argument, _)| !is_given(argument));
    if defaults.is_empty() && module.walk_all().all(|op| module.kind(op) != OpKind::Opaque) {
        return Ok(());
    }
    let has_writes = module.has_writes();
    module.rewrite(|rewriter| {
        for (argument, default) in defaults {
            let start = Point::Start(rewriter.body(entry));
            let constant = rewriter.clone_op(default, start, &mut ValueMap::default());
            let mut value = rewriter.result(constant);
            if has_writes {
                // An argument may be overwritten, and a constant may not.
                let copy = NewOp::new(OpKind::Identity, &[value]);
                value = rewriter.insert_value(Point::After(constant), copy);
            }
            rewriter.replace_uses(argument, value);
        }
        let ops: Vec<OpId> = rewriter.walk_all().collect();
        let mut build = Builder::new(rewriter, entry);
        for op in ops {
            match build.ir.kind(op) {
                OpKind::Opaque => lower(&mut build, op),
                _ => build.learn(op),
            }
        }
    });
    module.verify().map_err(|mut errors| errors.swap_remove(0))
}

fn lower(build: &mut Builder<'_, '_>, op: OpId) {
    let stem = build.ir.results(op).first().map_or("", |&result| build.ir.name(result)).to_owned();
    build.site = Site { end: op, placement: build.ir.placement(op), stem };
    let mark = build.mark();
    let (attrs, operands) = (build.ir.attrs(op).clone(), build.ir.operands(op).to_vec());
    let types: Vec<Type> = build.ir.results(op).iter().map(|&result| build.ty(result)).collect();
    let values = types
        .first()
        .and_then(|first| translate(build, &attrs, &operands, types.len(), Some(first.clone())));
    match values.filter(|values| values.iter().map(|&value| build.ir.ty(value)).eq(&types)) {
        Some(values) => {
            let new_ops: Vec<OpId> = build.ops_since(mark).collect();
            build.ir.replace(op, &new_ops, &values);
        }
        None => build.undo(mark),
    }
}

/// Appends the ops of the node that an `opaque` with these attributes stands for, if it has a rule,
/// and gives their results.
pub(super) fn translate(
    build: &mut Builder<'_, '_>,
    attrs: &Attrs,
    operands: &[ValueId],
    results: usize,
    lowered_type: Option<Type>,
) -> Option<Vec<ValueId>> {
    let placeholders = |count| vec!["_".to_owned(); count];
    let proto = opaque::node_of(attrs, placeholders(operands.len()), placeholders(results)).ok()?;
    let mut operands = operands.iter().copied();
    let node = Node {
        proto: &proto,
        opset: attrs.int(opaque::OPSET)?,
        inputs: proto
            .input
            .iter()
            .map(|name| (!name.is_empty()).then(|| operands.next())?)
            .collect(),
        read_tensor: &proto::Tensor::elements,
        lowered_type,
    };
    let entry = entry_named(&proto.op_type)
        .filter(|entry| proto.domain.is_empty() && node.opset >= entry.schema.since)?;
    let named = proto
        .output
        .iter()
        .zip(entry.import(build, &node).ok()?)
        .filter(|(name, _)| !name.is_empty());
    Some(named.map(|(_, value)| value).collect())
}
