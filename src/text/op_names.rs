//! The names of ops, as they are written.

use crate::base::did_you_mean;
use crate::ir::OpKind;

/// The op that a name stands for, with or without its `graph.`.
pub(super) fn op_named(text: &str) -> Option<OpKind> {
    let bare = text.strip_prefix("graph.").unwrap_or(text);
    OpKind::ALL.iter().copied().find(|kind| kind.name() == bare)
}

/// The message for a name that no op has. Another dialect's prefix does not hide a near name.
pub(super) fn unknown_op(text: &str) -> String {
    let last_part = text.rsplit('.').next().unwrap_or(text);
    let mut hint = did_you_mean("", last_part, OpKind::ALL.iter().map(|kind| kind.name()));
    if hint.is_empty() {
        hint = format!("; any other op is written `opaque(...) {{op = \"{text}\"}}`");
    }
    format!("unknown op `{text}`{hint}")
}
