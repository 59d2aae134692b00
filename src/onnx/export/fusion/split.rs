//! Slices that divide a value along one axis.

use rustc_hash::FxHashMap;

use super::matcher::{Fused, Graph, Input};
use crate::dialect::View;
use crate::ir::{ElemType, Module, OpId, OpKind};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::vector;

const SPLIT_SINCE: i64 = 2;
const SIZES_ARE_AN_INPUT_SINCE: i64 = 13;

/// A slice that takes a run of entries along one axis, and all of the others.
struct Part {
    op: OpId,
    start: i64,
    size: i64,
}

/// `ops` are in the order of the text.
pub(super) fn splits(graph: &Graph<'_>, ops: &[OpId]) -> Vec<Fused> {
    let (module, mut groups) = (graph.module, FxHashMap::<_, Vec<Part>>::default());
    for &op in ops.iter().filter(|_| graph.opset >= SPLIT_SINCE) {
        if let Some((axis, part)) = as_part(module, op) {
            let key = (module.operands(op)[0], axis, module.region_of(op), module.placement(op));
            groups.entry(key).or_default().push(part);
        }
    }
    let split = |((whole, axis, ..), mut parts): ((_, usize, _, _), Vec<Part>)| {
        let ops = parts.iter().map(|part| part.op).collect();
        parts.sort_by_key(|part| part.start);
        let end =
            parts.iter().try_fold(0, |end, part| (part.start == end).then(|| end + part.size))?;
        let sizes: Vec<i64> = parts.iter().map(|part| part.size).collect();
        let (mut inputs, mut attributes) = (vec![Input::Value(whole)], vec![Attribute::axis(axis)]);
        match graph.opset {
            ..SIZES_ARE_AN_INPUT_SINCE => attributes.push(Attribute::ints("split", sizes)),
            _ => inputs.push(Input::Literal(vector(&sizes))),
        }
        let outputs = parts.iter().map(|part| module.result(part.op)).collect();
        let is_whole = end == module.ty(whole).shape()[axis] as i64;
        is_whole.then_some(Fused { op_type: "Split", inputs, attributes, outputs, ops })
    };
    groups.into_iter().filter_map(split).collect()
}

fn as_part(module: &Module, op: OpId) -> Option<(usize, Part)> {
    if module.kind(op) != OpKind::Slice {
        return None;
    }
    let Some(View::Slice(slices)) = module.view(op) else { return None };
    let (whole, part) = (module.ty(module.operands(op)[0]), module.ty(module.result(op)));
    let mut cut = (0..whole.rank()).filter(|&axis| whole.shape()[axis] != part.shape()[axis]);
    let axis = cut.next()?;
    let is_run = cut.next().is_none()
        && matches!(part.elem(), ElemType::F32 | ElemType::F16)
        && part.element_count() > 0
        && slices[axis].step == 1;
    let (start, size) = (slices[axis].start as i64, slices[axis].count as i64);
    is_run.then_some((axis, Part { op, start, size }))
}
