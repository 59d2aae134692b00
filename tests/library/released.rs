//! Every public item that has been released, used as a caller may have used it. If this file stops
//! compiling, a change has broken the compatibility promise. Lines are added, and never changed.

#![allow(clippy::type_complexity, reason = "each signature is written out")]

use std::ops::Range;
use std::process::ExitCode;

use graph_opt::analysis::{AliasAnalysis, Precedence, Reason, Refusal, ReplicaEquality, Sharing};
use graph_opt::ir::*;
use graph_opt::passes::{self, Context, Pass, PassOption, Pipeline, Report};
use graph_opt::{Diagnostic, LoopEdit, NewOp, Note, Rewriter, Severity, Source, Span, Use, cli};

/// Checks that each function can stand for a function pointer of its type.
macro_rules! signatures {
    ($owner:ident { $($name:ident: $signature:ty,)* }) => {
        $(const _: $signature = $owner::$name;)*
    };
}

type Errors = Vec<Diagnostic>;
type Text = &'static str;

const _: [fn() -> ExitCode; 4] =
    [cli::opt::main, cli::run::main, cli::check::main, cli::reduce::main];
const _: [fn(&[&'static Pass]) -> ExitCode; 2] = [cli::opt::main_with, cli::reduce::main_with];
const _: &[&Pass] = passes::ALL;

signatures!(Diagnostic {
    error: fn(Text) -> Diagnostic,
    at: fn(Diagnostic, Option<Span>) -> Diagnostic,
    with_note: fn(Diagnostic, Span, String) -> Diagnostic,
    with_help: fn(Diagnostic, Text) -> Diagnostic,
});

signatures!(Span { range: fn(Span) -> Range<usize>, });

signatures!(Source {
    new: fn(Text, String) -> Source,
    name: fn(&Source) -> &str,
    text: fn(&Source) -> &str,
    line_and_column: fn(&Source, usize) -> (usize, usize),
});

signatures!(ElemType {
    name: fn(ElemType) -> Text,
    size: fn(ElemType) -> usize,
    is_float: fn(ElemType) -> bool,
    is_integer: fn(ElemType) -> bool,
});

signatures!(Type {
    new: fn(ElemType, &[usize]) -> Result<Type, String>,
    scalar: fn(ElemType) -> Type,
    elem: fn(&Type) -> ElemType,
    shape: fn(&Type) -> &[usize],
    rank: fn(&Type) -> usize,
    element_count: fn(&Type) -> usize,
    byte_count: fn(&Type) -> usize,
});

signatures!(Tensor {
    from_bytes: fn(Type, &[u8]) -> Option<Tensor>,
    ty: fn(&Tensor) -> &Type,
    bytes: fn(&Tensor) -> &[u8],
});

signatures!(Dense {
    new: fn(Tensor) -> Dense,
    ty: fn(&Dense) -> &Type,
    stored: fn(&Dense) -> &Tensor,
    uniform_integer: fn(&Dense) -> Option<i128>,
    uniform_float: fn(&Dense) -> Option<f64>,
});

signatures!(Attr {
    string: fn(&str) -> Attr,
    ints: fn([i64; 2]) -> Attr,
    sizes: fn(&[usize]) -> Attr,
    as_int: fn(&Attr) -> Option<i64>,
    as_list: fn(&Attr) -> Option<&[Attr]>,
});

signatures!(Attrs {
    new: fn() -> Attrs,
    with: fn(Attrs, Text, Attr) -> Attrs,
    filtered: fn(&Attrs, fn(&str) -> bool) -> Attrs,
    get: for<'a> fn(&'a Attrs, &str) -> Option<&'a Attr>,
    has: fn(&Attrs, &str) -> bool,
    int: fn(&Attrs, &str) -> Option<i64>,
    float: fn(&Attrs, &str) -> Option<f64>,
    ints: fn(&Attrs, &str) -> Option<Vec<i64>>,
    text: for<'a> fn(&'a Attrs, &str) -> Option<&'a str>,
    is_empty: fn(&Attrs) -> bool,
});

signatures!(OpKind {
    name: fn(OpKind) -> Text,
    is_terminator: fn(OpKind) -> bool,
    has_body: fn(OpKind) -> bool,
});

signatures!(Placement { NONE: Placement, or: fn(Placement, Placement) -> Placement, });

signatures!(Module {
    parse: fn(Source) -> Result<Module, Errors>,
    verify: fn(&mut Module) -> Result<(), Errors>,
    rewrite: fn(&mut Module, fn(&mut Rewriter<'_>) -> u8) -> u8,
    source: fn(&Module) -> &Source,
    module_attrs: fn(&Module) -> &Attrs,
    replicas: fn(&Module) -> usize,
    op_count: fn(&Module) -> usize,
    function_named: fn(&Module, &str) -> Option<FuncId>,
    function_name: fn(&Module, FuncId) -> &str,
    function_span: fn(&Module, FuncId) -> Option<Span>,
    is_private: fn(&Module, FuncId) -> bool,
    body: fn(&Module, FuncId) -> RegionId,
    result_attrs: fn(&Module, FuncId, usize) -> &Attrs,
    arguments: fn(&Module, RegionId) -> &[ValueId],
    terminator: fn(&Module, RegionId) -> OpId,
    yielded: fn(&Module, RegionId) -> &[ValueId],
    owner: fn(&Module, RegionId) -> Owner,
    function_of: fn(&Module, RegionId) -> FuncId,
    kind: fn(&Module, OpId) -> OpKind,
    operands: fn(&Module, OpId) -> &[ValueId],
    results: fn(&Module, OpId) -> &[ValueId],
    result: fn(&Module, OpId) -> ValueId,
    attrs: fn(&Module, OpId) -> &Attrs,
    storage: fn(&Module, OpId) -> Storage,
    after: fn(&Module, OpId) -> &[After],
    placement: fn(&Module, OpId) -> Placement,
    effective_placement: fn(&Module, OpId) -> Placement,
    regions: fn(&Module, OpId) -> &[RegionId],
    region_of: fn(&Module, OpId) -> RegionId,
    parent: fn(&Module, OpId) -> Option<OpId>,
    next_op: fn(&Module, OpId) -> Option<OpId>,
    previous_op: fn(&Module, OpId) -> Option<OpId>,
    ancestor_in: fn(&Module, OpId, RegionId) -> Option<OpId>,
    is_erased: fn(&Module, OpId) -> bool,
    callee: fn(&Module, OpId) -> Option<FuncId>,
    constant: fn(&Module, OpId) -> Option<ConstantValue<'_>>,
    as_loop: fn(&Module, OpId) -> Option<Loop>,
    span: fn(&Module, OpId) -> Option<Span>,
    error: fn(&Module, OpId, Text) -> Diagnostic,
    warning: fn(&Module, OpId, Text) -> Diagnostic,
    remark: fn(&Module, OpId, String) -> Diagnostic,
    ty: fn(&Module, ValueId) -> &Type,
    name: fn(&Module, ValueId) -> &str,
    def: fn(&Module, ValueId) -> Def,
    producer: fn(&Module, ValueId) -> Option<OpId>,
    defining_region: fn(&Module, ValueId) -> RegionId,
    argument_attrs: fn(&Module, ValueId) -> &Attrs,
    value_span: fn(&Module, ValueId) -> Option<Span>,
});

signatures!(Loop {
    carried_position: fn(&Loop, ValueId) -> Option<usize>,
    capture_position: fn(&Loop, ValueId) -> Option<usize>,
    scan_position: fn(&Loop, ValueId) -> Option<usize>,
});

signatures!(NewOp {
    new: fn(OpKind, &[ValueId]) -> NewOp,
    constant: fn(Dense) -> NewOp,
    attr: fn(NewOp, Text, Attr) -> NewOp,
    attrs: fn(NewOp, Attrs) -> NewOp,
    storage: fn(NewOp, Storage) -> NewOp,
    like: fn(NewOp, OpId) -> NewOp,
    placement: fn(NewOp, Placement) -> NewOp,
    named: fn(NewOp, Text) -> NewOp,
    types: fn(NewOp, [Type; 1]) -> NewOp,
});

type Ir = Rewriter<'static>;

signatures!(Ir {
    insert: fn(&mut Ir, Point, NewOp) -> OpId,
    insert_value: fn(&mut Ir, Point, NewOp) -> ValueId,
    try_insert: fn(&mut Ir, Point, NewOp) -> Result<OpId, Diagnostic>,
    insert_if: fn(&mut Ir, Point, ValueId) -> OpId,
    set_branch_results: fn(&mut Ir, OpId, &[[ValueId; 2]]),
    insert_loop: fn(&mut Ir, Point, Trips) -> OpId,
    edit_loop: fn(&mut Ir, OpId, fn(&mut LoopEdit<'_, '_>) -> u8) -> u8,
    erase: fn(&mut Ir, OpId),
    replace: fn(&mut Ir, OpId, &[OpId], &[ValueId]),
    replace_with_op: fn(&mut Ir, OpId, OpId),
    move_op: fn(&mut Ir, OpId, Point),
    set_placement: fn(&mut Ir, OpId, Placement),
    set_storage: fn(&mut Ir, OpId, Storage),
    set_attrs: fn(&mut Ir, OpId, Attrs),
    add_after: fn(&mut Ir, OpId, After),
    set_after: fn(&mut Ir, OpId, &[After]),
    set_name: fn(&mut Ir, ValueId, &str),
    is_unused: fn(&Ir, ValueId) -> bool,
    set_operand: fn(&mut Ir, OpId, usize, ValueId),
    set_operands: fn(&mut Ir, OpId, &[ValueId]),
    replace_uses: fn(&mut Ir, ValueId, ValueId),
    replace_uses_if: fn(&mut Ir, ValueId, ValueId, fn(&Module, Use) -> bool),
    add_function: fn(&mut Ir, &str, bool) -> FuncId,
    add_argument: fn(&mut Ir, FuncId, &str, Type) -> ValueId,
    erase_function: fn(&mut Ir, FuncId),
});

type Edit = LoopEdit<'static, 'static>;

signatures!(Edit {
    parts: fn(&Edit) -> &Loop,
    set_trips: fn(&mut Edit, Trips),
    set_condition: fn(&mut Edit, ValueId, ValueId) -> ValueId,
    remove_condition: fn(&mut Edit),
    insert_carried: fn(&mut Edit, usize, ValueId) -> Carried,
    replace_carried: fn(&mut Edit, usize, ValueId, ValueId),
    remove_carried: fn(&mut Edit, usize) -> Carried,
    retain_carried: fn(&mut Edit, fn(&Carried) -> bool),
    insert_capture: fn(&mut Edit, usize, ValueId) -> ValueId,
    replace_capture: fn(&mut Edit, usize, ValueId),
    remove_capture: fn(&mut Edit, usize) -> Capture,
    retain_captures: fn(&mut Edit, fn(&Capture) -> bool),
    insert_scan: fn(&mut Edit, usize, ValueId, usize) -> Result<ValueId, String>,
    replace_scan: fn(&mut Edit, usize, ValueId),
    remove_scan: fn(&mut Edit, usize) -> Scan,
    retain_scans: fn(&mut Edit, fn(&Scan) -> bool),
});

type Run = fn(&mut Rewriter<'_>, &mut Context<'_>) -> Result<(), Diagnostic>;

signatures!(Pass {
    new: fn(Text, Text, Run) -> Pass,
    sequence: fn(Text, Text, &'static [&'static Pass]) -> Pass,
    with_options: fn(Pass, &'static [PassOption]) -> Pass,
    name: fn(&Pass) -> Text,
    summary: fn(&Pass) -> Text,
});

signatures!(PassOption {
    integer: fn(Text, Text, [u64; 2], Text) -> PassOption,
    number: fn(Text, Text, Text) -> PassOption,
    text: fn(Text, Text, Text) -> PassOption,
    required: fn(PassOption) -> PassOption,
});

type Running = Context<'static>;

signatures!(Running {
    option: fn(&Running, &str) -> u64,
    emit: fn(&mut Running, Diagnostic),
    remark: fn(&mut Running, fn() -> Diagnostic),
    count: fn(&mut Running, Text, usize),
    report: fn(&mut Running, Text),
});

signatures!(Pipeline {
    parse: fn(&str, &[&'static Pass]) -> Result<Pipeline, Diagnostic>,
    run: fn(&Pipeline, &mut Module) -> Result<Report, Errors>,
});

signatures!(AliasAnalysis {
    new: fn(&Module) -> AliasAnalysis,
    may_alias: fn(&AliasAnalysis, ValueId, ValueId) -> bool,
    aliases: fn(&AliasAnalysis, &Module, ValueId) -> Vec<ValueId>,
    contains: fn(&AliasAnalysis, ValueId, ValueId) -> bool,
    is_writable: fn(&AliasAnalysis, ValueId) -> bool,
    may_read: fn(&AliasAnalysis, &Module, OpId, ValueId) -> bool,
    may_overwrite: fn(&AliasAnalysis, &Module, OpId, ValueId) -> bool,
    values_read: fn(&AliasAnalysis, &Module, OpId) -> Vec<ValueId>,
    values_overwritten: fn(&AliasAnalysis, &Module, OpId) -> Vec<ValueId>,
});

signatures!(Sharing {
    new: fn(&Module) -> Sharing,
    check: fn(&mut Sharing, &Module, OpId, Storage) -> Result<Vec<Precedence>, Refusal>,
});

signatures!(Refusal { remark: fn(&Refusal, &Module, OpId, Storage) -> Diagnostic, });

signatures!(ReplicaEquality {
    new: fn(&Module) -> ReplicaEquality,
    is_equal: fn(&ReplicaEquality, ValueId) -> bool,
    is_operand_equal: fn(&ReplicaEquality, &Module, OpId, usize) -> bool,
});

/// The functions that give iterators.
const _: fn(&Rewriter<'_>, FuncId, RegionId, OpId, ValueId) = |ir, function, region, op, value| {
    let _: Vec<FuncId> = ir.functions().rev().collect();
    let ops = ir.ops(region).chain(ir.walk(region)).chain(ir.walk_all()).chain(ir.ancestors(op));
    let _: Vec<OpId> = ops.collect();
    let _: Vec<ValueId> = ir.values_of(function).collect();
    let _: Vec<(OpId, usize)> = ir.uses(value).map(|Use { op, index, .. }| (op, index)).collect();
    let _: Attrs =
        ir.attrs(op).iter().map(|(name, attr)| (name.to_owned(), attr.clone())).collect();
};

/// The fields of the types that may grow.
const _: fn(Diagnostic, Note, Report, Loop, Refusal, Precedence) =
    |error, note, report, parts, refusal, order| {
        let _: (Severity, String, Option<Span>) = (error.severity, error.message, error.span);
        let _: (Vec<Note>, Option<String>) = (error.notes, error.help);
        let _: (Option<Span>, String) = (note.span, note.message);
        let _: (bool, Errors, String) = (report.changed, report.diagnostics, report.comments);
        let _: (OpId, RegionId, ValueId, Trips) = (parts.op, parts.body, parts.index, parts.trips);
        let _: (Option<Condition>, Vec<Carried>) = (parts.condition, parts.carried);
        let _: (Vec<Capture>, Vec<Scan>) = (parts.captures, parts.scans);
        let _: (Reason, Option<OpId>, Option<ValueId>) =
            (refusal.reason, refusal.op, refusal.value);
        let _: (OpId, OpId) = (order.earlier, order.later);
    };

/// The types that callers may build, or match in full.
const _: fn(ValueId, Storage, Def, Owner, Point, Trips) =
    |value, storage, def, owner, point, trips| {
        let _ = (After { value, tied: true }, Placement { ipu: Some(0_u16), stage: Some(0_u16) });
        let _ = Condition { initial: value, argument: value, yielded: value };
        let _ = Carried { initial: value, argument: value, yielded: value, result: value };
        let _ = (Capture { outer: value, argument: value }, Scan { yielded: value, result: value });
        let (Storage::Fresh | Storage::View | Storage::InPlace(0..=u8::MAX)) = storage;
        let (Def::Result(_, _) | Def::Argument(_, _)) = def;
        let (Owner::Function(_) | Owner::Op(_)) = owner;
        let (Point::Before(_) | Point::After(_) | Point::Start(_) | Point::End(_)) = point;
        let (Trips::Unbounded | Trips::Literal(_) | Trips::Value(_)) = trips;
    };
