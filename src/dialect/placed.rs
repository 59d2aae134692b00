//! Ops that move data between IPUs, the host and replicas.

use std::rc::Rc;

use super::{
    Agreement, Attr, AttrDef, AttrKind, AttrSpec, Attrs, Cost, Effect, Elems, Exchange, Kernel,
    MayFail, OpDef, OpError, Part, Results, Signature, View,
};
use crate::tensor::{ElemType, Shape, Tensor, Type, kernels};

/// The largest `ipu`, `stage` and `replicas`.
pub(crate) const MAX_PLACEMENT: i64 = u16::MAX as i64;

/// [`copy_source`] reads it.
pub(crate) const SRC: AttrSpec = AttrSpec::required("src", AttrKind::IntOrInts);
pub(crate) const DST: AttrDef<i64> = AttrDef::int("dst");
pub(crate) const STREAM: AttrDef<String> = AttrDef::string("stream");
pub(crate) const BROADCAST: AttrDef<bool> = AttrDef::flag("broadcast");
const GROUP_SIZE: AttrDef<Option<i64>> = AttrDef::optional_int("group_size");

pub(super) const IPU_COPY: OpDef = OpDef::pure(
    "ipu_copy",
    &["values+"],
    "Copies values from IPU `src` (one for all, or a list with one each) to IPU `dst`. Its \
     `stage` is the sending stage, and it takes no `ipu`.",
)
.attrs(&[SRC, DST.spec])
.results(Results::LikeOperands)
.cost(|_| Cost::FREE);

const fn host_transfer(
    name: &'static str,
    operands: &'static [&'static str],
    summary: &'static str,
) -> OpDef {
    OpDef::new(name, operands, summary)
        .effect(Effect::Host)
        .may_fail(MayFail::Never)
        .cost(|_| Cost::FREE.heavy())
}

pub(super) const HOST_LOAD: OpDef = host_transfer(
    "host_load",
    &[],
    "Takes the next item of a `stream` from the host. With `broadcast`, every replica gets the \
     same one.",
)
.attrs(&[STREAM.spec, BROADCAST.spec])
.results(Results::Written)
.agreement(|attrs, _| match BROADCAST.read(attrs, None) {
    true => Agreement::IfStreamIsInStep,
    false => Agreement::Never,
});

pub(super) const HOST_STORE: OpDef =
    host_transfer("host_store", &["x"], "Appends `x` to a `stream` to the host.")
        .attrs(&[STREAM.spec]);

pub(super) const REPLICA_ID: OpDef =
    OpDef::pure("replica_id", &[], "The number of this replica, as an `i32` scalar.")
        .infer(|_| Ok(Type::scalar(ElemType::I32)))
        .agreement(|_, _| Agreement::Never);

const fn collective(name: &'static str, summary: &'static str, exchange: Exchange) -> OpDef {
    OpDef { kernel: Kernel::Collective(exchange), ..OpDef::new(name, &["x"], summary) }
        .attrs(&[GROUP_SIZE.spec])
        .effect(Effect::Collective)
        .may_fail(MayFail::Never)
        .cost(|op| Cost::of_results(op).heavy())
}

pub(super) const ALL_REDUCE: OpDef = collective(
    "all_reduce",
    "The sum over a group of `group_size` consecutive replicas (by default all).",
    |group, _| to_all(sum(group), group),
)
.in_place()
.infer(|op| {
    group_size(op.attrs, op.replicas)?;
    op.operand(0, Elems::Numbers).cloned()
})
.agreement(same_within_group);

pub(super) const ALL_GATHER: OpDef =
    collective("all_gather", "The tensors of a group's replicas, joined along axis 0.", all_gather)
        .infer(|op| with_rows(op, Elems::Any, |rows, group| Ok(rows.saturating_mul(group))))
        .agreement(same_within_group);

pub(super) const REDUCE_SCATTER: OpDef = collective(
    "reduce_scatter",
    "This replica's share, along axis 0, of the sum over its group.",
    reduce_scatter,
)
.infer(|op| {
    with_rows(op, Elems::Numbers, |rows, group| match rows % group {
        0 => Ok(rows / group),
        _ => Err(format!("{rows} rows cannot be shared evenly among {group} replicas")),
    })
})
.agreement(|attrs, replicas| match group_size(attrs, replicas) {
    Ok(1) => Agreement::IfOperandsAgree,
    _ => Agreement::Never,
});

/// For a collective that gives all replicas of a group one result.
fn same_within_group(attrs: &Attrs, replicas: usize) -> Agreement {
    match group_size(attrs, replicas) {
        Ok(size) if size == replicas => Agreement::Always,
        _ => Agreement::IfOperandsAgree,
    }
}

/// Adds in the order of the replicas, and rounds at each step.
fn sum(group: &[&Tensor]) -> Tensor {
    group[1..].iter().fold(group[0].clone(), |sum, next| {
        let mut out = Tensor::zeros(sum.ty().clone());
        if sum.elem().is_float() {
            kernels::zip(&mut out, (&sum, next), |a: f64, b| a + b);
        } else {
            kernels::zip(&mut out, (&sum, next), |a: i128, b| a + b);
        }
        out
    })
}

fn all_gather(group: &[&Tensor], result: &Type) -> Vec<Rc<Tensor>> {
    let mut joined = Tensor::zeros(result.clone());
    View::Concat(0).copy(group, &mut joined);
    to_all(joined, group)
}

fn to_all(result: Tensor, group: &[&Tensor]) -> Vec<Rc<Tensor>> {
    std::iter::repeat_n(Rc::new(result), group.len()).collect()
}

fn reduce_scatter(group: &[&Tensor], result: &Type) -> Vec<Rc<Tensor>> {
    let (sum, run) = (sum(group), result.element_count());
    let share = |position| {
        let mut rows = Tensor::zeros(result.clone());
        rows.copy_run(0, &sum, position * run, run);
        Rc::new(rows)
    };
    (0..group.len()).map(share).collect()
}

/// The IPU that a copy takes one of its operands from.
pub(crate) fn copy_source(attrs: &Attrs, operand: usize) -> Option<u16> {
    let source = match attrs.get(SRC.name)? {
        Attr::List(sources) => sources.get(operand)?,
        source => source,
    };
    u16::try_from(source.as_int()?).ok()
}

/// The IPU that a verified copy goes to.
pub(crate) fn copy_destination(attrs: &Attrs) -> u16 {
    DST.read(attrs, None).try_into().expect("a verified copy goes to an IPU")
}

/// The number of replicas in each group of a collective.
pub(crate) fn group_size(attrs: &Attrs, replicas: usize) -> Result<usize, OpError> {
    let Some(written) = GROUP_SIZE.try_read(attrs, None)? else { return Ok(replicas) };
    usize::try_from(written).ok().filter(|&size| replicas.is_multiple_of(size)).ok_or_else(|| {
        GROUP_SIZE.error(format!(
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
