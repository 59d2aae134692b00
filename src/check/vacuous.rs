//! Finds checks that are well formed, but could not fail on this input whatever it said.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::directive::{Directive, Directives};
use super::keyword::Kind;
use super::typos::pasted_error;
use super::{MOST_ERRORS, Options};
use crate::base::{Diagnostic, Lookalike, Source};

pub(super) fn errors(
    directives: &Directives,
    input: &Source,
    options: &Options,
) -> Vec<Diagnostic> {
    let (name, text) = (input.name(), input.text());
    if text.is_empty() && !options.allow_empty {
        let help = "errors go to standard error, so add `2>&1`; or pass `--allow-empty`";
        return vec![Diagnostic::error(format!("the input `{name}` is empty")).with_help(help)];
    }
    let is_negative = |directive: &&Directive| directive.kind == Kind::Not;
    if directives.written.iter().all(|each| is_negative(&each)) && text.contains('\0') {
        let message = format!("the input `{name}` holds NULs, and no directive has to match it");
        let help = "if it is UTF-16 without a byte-order mark, or UTF-32, convert it to UTF-8; if \
                    it is binary, add a directive that it must match";
        return vec![Diagnostic::error(message).with_help(help)];
    }
    // A character that the input has too is probably meant.
    let in_input: LazyCell<BTreeSet<char>, _> =
        LazyCell::new(|| Lookalike::find_in(text).map(|(_, each)| each.character()).collect());
    let unmatchable = |directive: &Directive| {
        let given = directive.pattern.substitutions(&directives.given, options.form());
        let values: Vec<String> =
            given.map(|(_, value)| String::from_utf8_lossy(&value).into_owned()).collect();
        let own = (directive.pattern.text, directive.span.map(|span| span.range().start));
        let mut texts = [own].into_iter().chain(values.iter().map(|value| (value.as_str(), None)));
        texts.find_map(|(text, start)| {
            let (at, lookalike) =
                pasted(text).find(|(_, it)| !in_input.contains(&it.character()))?;
            let effect = format!("`{}` can never match", directive.keyword);
            let help = format!("if it is meant, write `{{{{{}}}}}`", lookalike.character());
            Some(pasted_error(&effect, lookalike, start.map(|start| start + at)).with_help(help))
        })
    };
    let negative = directives.implicit.iter().chain(&directives.written).filter(is_negative);
    negative.filter_map(unmatchable).take(MOST_ERRORS).collect()
}

/// The lookalikes in a pattern, but for those that are alone in `{{...}}`.
pub(super) fn pasted(pattern: &str) -> impl Iterator<Item = (usize, Lookalike)> {
    Lookalike::find_in(pattern).filter(|&(at, lookalike)| {
        let after = &pattern[at + lookalike.character().len_utf8()..];
        !(pattern[..at].ends_with("{{") && after.starts_with("}}"))
    })
}
