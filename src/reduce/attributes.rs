//! Strategies that drop attributes, flags and constraints, or simplify their values.

use super::strategy::Edit;
use super::surgery::ops_of_kind;
use crate::ir::{
    Attr, Attrs, ConstantValue, Dense, FuncId, Module, OpId, OpKind, Placement, Storage, ValueId,
};
use crate::rewrite::Rewriter;
use crate::tensor::Number;

/// A `file` constant of up to this many elements is written into the text, to stand alone.
pub(super) const MOST_INLINED_ELEMENTS: usize = 256;

pub(super) const DROP: Edit<Optional> = Edit {
    name: "dropping attributes",
    sites: optional_attributes,
    apply: |rewriter, sites| sites.iter().for_each(|site| drop_attribute(rewriter, site)),
};

pub(super) const SIMPLIFY_CONSTANTS: Edit<OpId> = Edit {
    name: "simplifying constants",
    sites: |module| ops_of_kind(module, OpKind::Constant),
    apply: |rewriter, constants| constants.iter().for_each(|&op| simplify_constant(rewriter, op)),
};

pub(super) const FEWER_REPLICAS: Edit<()> = Edit {
    name: "dropping replicas",
    sites: |module| vec![(); usize::from(module.replicas() > 2)],
    apply: |rewriter, _| {
        let replicas = Attr::Int(rewriter.replicas().div_ceil(2) as i64);
        rewriter.set_module_attrs(rewriter.module_attrs().clone().with("replicas", replicas));
    },
};

/// Something that a program may be valid without.
pub(super) enum Optional {
    OfModule(String),
    OfFunction(FuncId),
    Privacy(FuncId),
    OfArgument(ValueId, String),
    OfResults(FuncId),
    OfOp(OpId, String),
    Ipu(OpId),
    Stage(OpId),
    Storage(OpId),
    After(OpId, ValueId),
}

fn names(attrs: &Attrs) -> impl Iterator<Item = String> {
    attrs.iter().map(|(name, _)| name.to_owned())
}

pub(super) fn optional_attributes(module: &Module) -> Vec<Optional> {
    let mut sites: Vec<_> = names(module.module_attrs()).map(Optional::OfModule).collect();
    module.functions().for_each(|function| list_for_function(module, function, &mut sites));
    module.walk_all().for_each(|op| list_for_op(module, op, &mut sites));
    sites
}

fn list_for_function(module: &Module, function: FuncId, sites: &mut Vec<Optional>) {
    let body = module.body(function);
    let has_attrs = !module.function_attrs(function).is_empty();
    let mut results = 0..module.yielded(body).len();
    let has_result_attrs = results.any(|index| !module.result_attrs(function, index).is_empty());
    sites.extend(has_attrs.then_some(Optional::OfFunction(function)));
    sites.extend(has_result_attrs.then_some(Optional::OfResults(function)));
    sites.extend(module.is_private(function).then_some(Optional::Privacy(function)));
    for &argument in module.arguments(body) {
        let flags = names(module.argument_attrs(argument));
        sites.extend(flags.map(|name| Optional::OfArgument(argument, name)));
    }
}

fn list_for_op(module: &Module, op: OpId, sites: &mut Vec<Optional>) {
    let kind = module.kind(op);
    let is_needed = |name: &str| {
        let declared = kind.def().attrs.iter().find(|attr| attr.name == name);
        declared.is_some_and(|attr| attr.is_required() || kind == OpKind::Constant)
    };
    let optional = module.attrs(op).iter().filter(|(name, _)| !is_needed(name));
    sites.extend(optional.map(|(name, _)| Optional::OfOp(op, name.to_owned())));
    sites.extend(module.placement(op).ipu.map(|_| Optional::Ipu(op)));
    sites.extend(module.placement(op).stage.map(|_| Optional::Stage(op)));
    sites.extend((module.storage(op) != Storage::Fresh).then_some(Optional::Storage(op)));
    sites.extend(module.after(op).iter().map(|entry| Optional::After(op, entry.value)));
}

fn drop_attribute(rewriter: &mut Rewriter<'_>, site: &Optional) {
    let lacking = |attrs: &Attrs, name: &str| attrs.filtered(|other| other != name);
    match *site {
        Optional::OfModule(ref name) => {
            rewriter.set_module_attrs(lacking(rewriter.module_attrs(), name));
        }
        Optional::OfFunction(function) => rewriter.set_function_attrs(function, Attrs::new()),
        Optional::Privacy(function) => rewriter.make_entry(function),
        Optional::OfArgument(value, ref name) => {
            rewriter.set_argument_attrs(value, lacking(rewriter.argument_attrs(value), name));
        }
        Optional::OfResults(function) => rewriter.set_result_attrs(function, []),
        Optional::OfOp(op, ref name) => rewriter.set_attrs(op, lacking(rewriter.attrs(op), name)),
        Optional::Ipu(op) => {
            rewriter.set_placement(op, Placement { ipu: None, ..rewriter.placement(op) });
        }
        Optional::Stage(op) => {
            rewriter.set_placement(op, Placement { stage: None, ..rewriter.placement(op) });
        }
        Optional::Storage(op) => rewriter.set_storage(op, Storage::Fresh),
        Optional::After(op, value) => {
            let kept = rewriter.after(op).iter().filter(|entry| entry.value != value);
            rewriter.set_after(op, &kept.copied().collect::<Vec<_>>());
        }
    }
}

/// A small `file` constant gets its own elements, and any other constant all ones.
fn simplify_constant(rewriter: &mut Rewriter<'_>, op: OpId) {
    let ty = rewriter.ty(rewriter.result(op)).clone();
    let elements = match rewriter.constant(op) {
        Some(ConstantValue::Dense(dense)) if dense.is_splat() => return,
        Some(ConstantValue::File { .. }) if ty.element_count() <= MOST_INLINED_ELEMENTS => {
            rewriter.constant_tensor(op).ok()
        }
        _ => None,
    };
    let one = 1_i128.encode(ty.elem());
    let dense = elements.map_or_else(|| Dense::splat(ty, one), Dense::new);
    let attrs = rewriter.attrs(op).filtered(|name| !["file", "offset"].contains(&name));
    rewriter.set_attrs(op, attrs.with("value", Attr::Dense(dense)));
}
