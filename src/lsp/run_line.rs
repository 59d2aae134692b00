//! The lists of passes on RUN lines. They are only read as text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::text::Text;
use crate::passes::Pass;

/// A flag that takes passes with its value so far, or a pass that is written as a flag. The group
/// has no quote and no dashes.
static OPEN_LIST: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u:\s)(?:-p|--?(?:pass|passes|pass-pipeline|print-ir-before|print-ir-after))[ =]+",
        r#"(?:'([^']*)|"([^"]*)|([^ \t'"|;]*))$"#,
        r"|opt[^|;]* --([a-z0-9-]*)$",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// A word in a list of passes.
pub(super) struct PassWord {
    /// It may be empty.
    pub range: Range<usize>,
    /// The pass in whose braces it is, so that it names an option.
    pub within: Option<&'static Pass>,
}

/// The word at a cursor, if the name of a pass or of an option belongs there.
pub(super) fn word_at(text: &Text, offset: usize, known: &[&'static Pass]) -> Option<PassWord> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let line = text.line_around(offset);
    let (_, command) = text.as_str().get(line.start..offset)?.split_once("RUN:")?;
    let list = OPEN_LIST.captures(command)?.iter().skip(1).flatten().next()?.as_str();
    let (before, rest) = (list.trim_end_matches(is_in_word), text.as_str().get(offset..line.end)?);
    let range =
        offset - (list.len() - before.len())..line.end - rest.trim_start_matches(is_in_word).len();
    let within = match before.rsplit_once('{').filter(|(_, options)| !options.contains('}')) {
        Some((_, options)) if !options.is_empty() && !options.ends_with(' ') => return None,
        Some((passes, _)) => {
            Some(Pass::find(passes.rsplit(|c| !is_in_word(c)).next()?, known).ok()?)
        }
        None => None,
    };
    Some(PassWord { range, within })
}
