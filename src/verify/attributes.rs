//! Checks attributes against their declarations.

use smallvec::SmallVec;

use crate::base::closest;
use crate::dialect::{AttrKind, AttrSpec, COST_US, FIELDS, MAX_PLACEMENT, OpError, Part};
use crate::ir::{Attr, Attrs, OpKind};

/// Every mistake in an op's attributes that can be seen without its operands.
pub(crate) fn check_op_attrs(kind: OpKind, attrs: &Attrs) -> Vec<OpError> {
    let mut errors: Vec<OpError> =
        FIELDS.iter().filter_map(|&name| Some(malformed_field(name, attrs.get(name)?))).collect();
    // An `opaque` may have any attribute, so its `cost_us` is checked only where it is read.
    let is_checked = |attr: &&AttrSpec| kind != OpKind::Opaque || attr.name != COST_US;
    let declared: SmallVec<[&AttrSpec; 8]> =
        kind.def().declared_attrs().filter(is_checked).collect();
    let takes_any = |name: &str| {
        FIELDS.contains(&name) || kind == OpKind::Opaque && !name.starts_with("graph.")
    };
    check_declared(
        &mut errors,
        Holder { name: kind.name(), is_op: true },
        attrs,
        &declared,
        takes_any,
    );
    errors
}

/// What has the attributes, for messages.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub name: &'static str,
    pub is_op: bool,
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_op { write!(f, "`{}`", self.name) } else { f.write_str(self.name) }
    }
}

pub(super) fn check_declared(
    errors: &mut Vec<OpError>,
    holder: Holder,
    attrs: &Attrs,
    declared: &[&'static AttrSpec],
    is_exempt: impl Fn(&str) -> bool,
) {
    let known =
        || declared.iter().map(|attr| attr.name).chain(FIELDS.into_iter().filter(|_| holder.is_op));
    let mut missing: SmallVec<[&AttrSpec; 4]> = declared
        .iter()
        .copied()
        .filter(|attr| attr.is_required() && !attrs.has(attr.name))
        .collect();
    for (name, value) in attrs.iter() {
        if let Some(attr) = declared.iter().find(|attr| attr.name == name) {
            errors.extend(check_form(attr, value).err());
        } else if Attrs::is_users(name) {
            if name.split('.').any(str::is_empty) {
                errors.push(Part::AttrName(name.to_owned()).error(format!(
                    "`{name}` needs a word on each side of every dot, as in `my.note`"
                )));
            }
        } else if !is_exempt(name) {
            // `cast {to = f16}` is one mistake: the right value under the wrong name.
            let suited = || missing.iter().find(|attr| attr.kind.admits(value));
            let meant = closest(name, known()).or_else(|| Some(suited()?.name));
            missing.retain(|attr| Some(attr.name) != meant);
            let hint = match meant {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if name.contains('.') => {
                    "the prefixes `graph.` and `onnx.` are reserved".to_owned()
                }
                None => format!("your own need a dotted name, such as `my.{name}`"),
            };
            errors.push(
                Part::AttrName(name.to_owned())
                    .error(format!("{holder} has no attribute `{name}`; {hint}")),
            );
        }
    }
    errors.extend(missing.iter().map(|attr| {
        format!("{holder} needs the attribute `{}`, {}", attr.name, attr.kind.describe()).into()
    }));
}

fn check_form(attr: &AttrSpec, value: &Attr) -> Result<(), OpError> {
    let name = attr.name;
    if !attr.kind.admits(value) {
        return Err(Part::attr(name).error(match (attr.kind, value) {
            (AttrKind::Flag, _) => {
                format!("`{name}` is a flag: write `{{{name}}}` with no value, or leave it out")
            }
            (kind, Attr::Flag) => format!("`{name}` needs a value, {}", kind.describe()),
            (kind, _) => {
                format!("`{name}` must be {}, but is {}", kind.describe(), value.describe())
            }
        }));
    }
    match value
        .as_list()
        .filter(|_| attr.kind != AttrKind::Floats)
        .into_iter()
        .flatten()
        .enumerate()
        .find(|(_, entry)| entry.as_int().is_none())
    {
        Some((index, entry)) => Err(Part::entry(name, index)
            .error(format!("`{name}` must hold integers, but this is {}", entry.describe()))),
        None => Ok(()),
    }
}

fn malformed_field(name: &'static str, value: &Attr) -> OpError {
    match (name, value) {
        ("view", Attr::Flag) => {
            Part::AttrName(name.to_owned()).error("an op cannot be both `view` and `inplace`")
        }
        ("view", _) => Part::attr(name)
            .error("`view` is a flag: write `{view}` with no value, or leave it out"),
        ("inplace", _) => {
            Part::attr(name).error("`inplace` must be the index of an operand, as in `inplace = 0`")
        }
        _ => out_of_placement_range(Part::attr(name), name, 0),
    }
}

pub(super) fn out_of_placement_range(part: Part, name: &str, lowest: i64) -> OpError {
    part.error(format!("`{name}` must be an integer from {lowest} to {MAX_PLACEMENT}"))
}

/// Checks that an integer, or each in a list, could be an `ipu`, a `stage` or a count of replicas.
pub(super) fn check_placement_range(attrs: &Attrs, name: &str, lowest: i64) -> Result<(), OpError> {
    let is_out = |value: &Attr| {
        value.as_int().is_some_and(|value| !(lowest..=MAX_PLACEMENT).contains(&value))
    };
    let part = match attrs.get(name) {
        Some(Attr::List(entries)) => {
            entries.iter().position(is_out).map(|index| Part::entry(name, index))
        }
        value => value.is_some_and(is_out).then(|| Part::attr(name)),
    };
    part.map_or(Ok(()), |part| Err(out_of_placement_range(part, name, lowest)))
}
