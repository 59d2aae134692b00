//! The text that replaces the input: the new program, with the comments of the old.

use std::sync::Arc;

use super::document::{Document, Format};
use crate::base::{Diagnostic, EditedText, Source};
use crate::check::{SEPARATOR, is_for_tools, mentions_lit_keyword};
use crate::ir::Module;
use crate::rules::Rule;
use crate::text::{
    Comment, ShownLocations, comments, in_memory, keep_comments, parse_range, with_rules,
};

/// Ends each line that a pass reported, so that the next report can take its place.
const REPORTED: &str = " (reported)";

pub(super) fn revise(
    source: &Arc<Source>,
    documents: &[Document],
    format: Format,
) -> Result<Vec<u8>, Diagnostic> {
    let mut out = EditedText::of(source);
    for (index, document) in documents.iter().enumerate() {
        let Some(module) = &document.module else { continue };
        if index > 0 {
            out.push(&format!("{SEPARATOR}\n"));
        }
        let old = comments(source.text(), document.part.clone());
        let old = match document.is_test && document.header.contains("\nrule") {
            // The header has the rules, without their comments.
            true => old,
            false => with_rules(source.text(), &document.part, old, &rules_in(source, document)),
        };
        let (header, kept) = merge_header(document, old, source.text());
        out.push(&header);
        // The file's own locations would be lost otherwise.
        let shown = document.locations.max(ShownLocations::Given);
        let printed = in_memory(|sink| format.print(module, shown, sink));
        keep_comments(source, document.part.clone(), &kept, module, printed, &mut out)?;
    }
    Ok(out.into_bytes())
}

/// A module that has been through text since it was read, as a reduced one has, has lost them.
fn rules_in(source: &Arc<Source>, document: &Document) -> Vec<Arc<Rule>> {
    let rules = |module: &Module| module.rules().to_vec();
    match &document.module {
        Some(module) if Arc::ptr_eq(module.shared_source(), source) => rules(module),
        _ => parse_range(source, document.part.clone(), 1).as_ref().map_or(Vec::new(), rules),
    }
}

/// The lines that go first, and the old comments that those do not replace, each with its prefix.
fn merge_header(
    document: &Document,
    mut old: Vec<Comment>,
    source: &str,
) -> (String, Vec<(Comment, &'static str)>) {
    let text = |comment: &Comment| &source[comment.range.clone()];
    let mut lines: Vec<&str> = document.header.lines().filter(|line| !line.is_empty()).collect();
    if document.is_test && old.iter().any(|comment| mentions_lit_keyword(text(comment))) {
        lines.extend((!lines.contains(&"// END.")).then_some("// END."));
    }
    let suffix = if document.is_test { "" } else { REPORTED };
    let new: rustc_hash::FxHashSet<&str> = lines.iter().copied().collect();
    let is_old_report = |line: &str| !new.is_empty() && line.ends_with(REPORTED);
    old.retain(|comment| !new.contains(text(comment)) && !is_old_report(text(comment)));
    // A reduced test has its own RUN and CHECK lines, which the old ones must not join.
    let with_prefix = |comment: Comment| {
        let is_disabled =
            document.is_test && text(&comment).starts_with("//") && is_for_tools(text(&comment));
        (comment, if is_disabled { "// COM: " } else { "" })
    };
    let header = lines.iter().map(|line| format!("{line}{suffix}\n")).collect();
    (header, old.into_iter().map(with_prefix).collect())
}
