//! What an import tells the user: every node that blocks the model, or else those that stay opaque.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, Severity, count};
use crate::onnx::proto::Node;

/// A flag that gets a node past what blocks it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Remedy {
    Bind,
    Dim,
    Type,
}

impl Remedy {
    fn help(self, names: &[String]) -> String {
        const MOST_SHOWN: usize = 20;
        let (purpose, flag, value, example) = match self {
            Self::Bind => ("make the deciding inputs constants", "bind", "VALUE", ""),
            Self::Dim => ("give each such size its true value", "dim", "SIZE", ""),
            Self::Type => ("give each result its type", "type", "TYPE", ", such as `2x3xf32`"),
        };
        let mut seen = FxHashSet::default();
        let names: Vec<&String> = names.iter().filter(|&name| seen.insert(name)).collect();
        let flags = names.iter().take(MOST_SHOWN).map(|name| example_flag(flag, name, value));
        let rest = match names.len().saturating_sub(MOST_SHOWN) {
            0 => String::new(),
            rest => format!(" and {rest} more"),
        };
        format!("`{}`{rest} would {purpose}{example}", flags.collect::<Vec<_>>().join(" "))
    }
}

/// Quoted, if a shell would not take it as it is.
pub(super) fn example_flag(flag: &str, name: &str, value: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || "_.:/".contains(c)) {
        format!("--{flag} {name}={value}")
    } else {
        format!("--{flag} '{}={value}'", name.replace('\'', r"'\''"))
    }
}

#[derive(Default)]
pub(super) struct Blockers<'a> {
    found: Vec<(&'a Node, Diagnostic)>,
    /// The nodes that read what a blocker makes, and show no fault of their own without types.
    unchecked: Vec<&'a Node>,
    remedies: BTreeMap<Remedy, Vec<String>>,
}

impl<'a> Blockers<'a> {
    pub fn add(&mut self, node: &'a Node, error: Diagnostic) {
        self.found.push((node, error));
    }

    pub fn add_unchecked(&mut self, node: &'a Node) {
        self.unchecked.push(node);
    }

    pub fn suggest(&mut self, remedy: Remedy, names: impl IntoIterator<Item = String>) {
        names.into_iter().for_each(|name| self.remedies.entry(remedy).or_default().push(name));
    }

    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Notes that all but the first `outside` blockers are in a graph of `holder`.
    pub fn note_inside(&mut self, outside: usize, holder: &Node) {
        for (_, error) in &mut self.found[outside..] {
            *error = error.clone().with_note(None, format!("inside {holder}"));
        }
    }

    /// One error, which counts the nodes of each op and gives the reason for the first.
    pub fn into_error(self) -> Diagnostic {
        let ops = by_op(self.found.iter().map(|(node, error)| (*node, error)));
        let mut error = match &self.found[..] {
            [(_, only)] => only.clone(),
            all => {
                let nodes = count(all.len(), "node");
                let summary = Diagnostic::error(format!("cannot import {nodes}: {}", tally(&ops)));
                ops.iter().fold(summary, |mut summary, (_, errors)| {
                    summary = summary.with_note(None, &errors[0].message);
                    summary.notes.extend(errors[0].notes.iter().cloned());
                    summary
                })
            }
        };
        if !self.unchecked.is_empty() {
            let blocking: FxHashSet<&String> = ops.iter().map(|(op, _)| op).collect();
            let mut alike = by_op(self.unchecked.iter().map(|&node| (node, ())));
            alike.retain(|(op, _)| blocking.contains(op));
            let mut note = format!("left unchecked: {}", count(self.unchecked.len(), "later node"));
            if !alike.is_empty() {
                note += &format!(", including {}", tally(&alike));
            }
            error = error.with_note(None, note);
        }
        let mut helps: Vec<String> =
            ops.iter().filter_map(|(_, errors)| errors[0].help.clone()).collect();
        helps.dedup();
        helps.extend(self.remedies.iter().map(|(remedy, names)| remedy.help(names)));
        error.help = (!helps.is_empty()).then(|| helps.join("\nor: "));
        error
    }
}

/// The warning for nodes that stay opaque, each with the reason.
pub(super) fn opaque_warning<'a>(
    nodes: impl Iterator<Item = (&'a Node, &'a str)>,
) -> Option<Diagnostic> {
    let ops = by_op(nodes);
    let total = ops.iter().map(|(_, reasons)| reasons.len()).sum();
    let verb = if total == 1 { "stays" } else { "stay" };
    let message = format!("{} {verb} opaque: {}", count(total, "node"), tally(&ops));
    let mut by_reason: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (op, reasons) in &ops {
        reasons.iter().for_each(|reason| _ = by_reason.entry(reason).or_default().insert(op));
    }
    let warning = by_reason.into_iter().fold(
        Diagnostic::new(Severity::Warning, message),
        |warning, (reason, ops)| {
            warning.with_note(None, format!("{}: {reason}", Vec::from_iter(ops).join(", ")))
        },
    );
    (total > 0).then_some(warning)
}

/// Groups items by the op of their node, the commonest first.
fn by_op<'a, T>(items: impl Iterator<Item = (&'a Node, T)>) -> Vec<(String, Vec<T>)> {
    let mut groups: FxHashMap<String, Vec<T>> = FxHashMap::default();
    for (node, item) in items {
        let op = match crate::onnx::canonical_domain(&node.domain) {
            "" => node.op_type.clone(),
            domain => format!("{domain}.{}", node.op_type),
        };
        groups.entry(op).or_default().push(item);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by(|(a, of_a), (b, of_b)| (of_b.len(), a).cmp(&(of_a.len(), b)));
    groups
}

/// `Det (2), NonZero (1)`.
fn tally<T>(ops: &[(String, Vec<T>)]) -> String {
    ops.iter().map(|(op, items)| format!("{op} ({})", items.len())).collect::<Vec<_>>().join(", ")
}
