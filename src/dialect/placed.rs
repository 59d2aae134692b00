//! Ops that move data between IPUs, the host and replicas. The interpreter runs them itself.

use super::{
    Attr, AttrDef, AttrKind, Attrs, Effect, Elems, OpDef, OpError, Part, Results, Signature,
};
use crate::tensor::{ElemType, Shape, Type};

/// The largest `ipu`, `stage` and `replicas`.
pub(crate) const MAX_PLACEMENT: i64 = u16::MAX as i64;

pub(super) const IPU_COPY: OpDef = OpDef::new(
    "ipu_copy",
    &["values+"],
    "Copies values from IPU `src` (one for all, or a list with one each) to IPU `dst`. Its \
     `stage` is the sending stage, and it takes no `ipu`.",
)
.attrs(&[AttrDef::required("src", AttrKind::IntOrInts), AttrDef::required("dst", AttrKind::Int)])
.results(Results::LikeOperands);

pub(super) const HOST_LOAD: OpDef = OpDef::new(
    "host_load",
    &[],
    "Takes the next item of a `stream` from the host. With `broadcast`, every replica gets the \
     same one.",
)
.attrs(&[AttrDef::required("stream", AttrKind::Str), AttrDef::flag("broadcast")])
.results(Results::Written)
.effect(Effect::Host)
.heavy();

pub(super) const HOST_STORE: OpDef =
    OpDef::new("host_store", &["x"], "Appends `x` to a `stream` to the host.")
        .attrs(&[AttrDef::required("stream", AttrKind::Str)])
        .effect(Effect::Host)
        .heavy();

pub(super) const REPLICA_ID: OpDef =
    OpDef::new("replica_id", &[], "The number of this replica, as an `i32` scalar.")
        .infer(|_| Ok(Type::scalar(ElemType::I32)));

const fn collective(name: &'static str, summary: &'static str) -> OpDef {
    const ATTRS: &[AttrDef] = &[AttrDef::optional("group_size", AttrKind::Int)];
    OpDef::new(name, &["x"], summary).attrs(ATTRS).effect(Effect::Collective).heavy()
}

pub(super) const ALL_REDUCE: OpDef = collective(
    "all_reduce",
    "The sum over a group of `group_size` consecutive replicas (by default all).",
)
.overwriting()
.infer(|op| {
    group_size(op.attrs, op.replicas)?;
    op.operand(0, Elems::Numbers).cloned()
});

pub(super) const ALL_GATHER: OpDef =
    collective("all_gather", "The tensors of a group's replicas, joined along axis 0.")
        .infer(|op| with_rows(op, Elems::Any, |rows, group| Ok(rows.saturating_mul(group))));

pub(super) const REDUCE_SCATTER: OpDef =
    collective("reduce_scatter", "This replica's share, along axis 0, of the sum over its group.")
        .infer(|op| {
            with_rows(op, Elems::Numbers, |rows, group| match rows % group {
                0 => Ok(rows / group),
                _ => Err(format!("{rows} rows cannot be shared evenly among {group} replicas")),
            })
        });

/// The IPU that a copy takes one of its operands from.
pub(crate) fn copy_source(attrs: &Attrs, operand: usize) -> Option<u16> {
    let source = match attrs.get("src")? {
        Attr::List(sources) => sources.get(operand)?,
        source => source,
    };
    u16::try_from(source.as_int()?).ok()
}

/// The IPU that a verified copy goes to.
pub(crate) fn copy_destination(attrs: &Attrs) -> u16 {
    attrs.int("dst").and_then(|dst| dst.try_into().ok()).expect("a verified copy has a `dst`")
}

/// The number of replicas in each group of a collective.
pub(crate) fn group_size(attrs: &Attrs, replicas: usize) -> Result<usize, OpError> {
    let Some(written) = attrs.int("group_size") else { return Ok(replicas) };
    usize::try_from(written).ok().filter(|&size| replicas.is_multiple_of(size)).ok_or_else(|| {
        Part::attr("group_size").error(format!(
            "`group_size` is {written}, but must divide `replicas`, which is {replicas}"
        ))
    })
}

/// The operand's type, with as many rows as `rows` makes of its own and the group's size.
fn with_rows(
    op: &Signature<'_>,
    elems: Elems,
    rows: fn(usize, usize) -> Result<usize, String>,
) -> Result<Type, OpError> {
    let x = op.operand(0, elems)?;
    let mut shape = Shape::from_slice(x.shape());
    let Some(first) = shape.first_mut() else {
        return Err(Part::Operand(0)
            .error(format!("`{}` works along axis 0, but this is a scalar", op.name)));
    };
    *first = rows(*first, group_size(op.attrs, op.replicas)?)
        .map_err(|why| Part::Operand(0).error(why))?;
    Ok(Type::new(x.elem(), &shape)?)
}
