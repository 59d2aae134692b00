//! Turns a command's output into directives that match it line for line.
//!
//! What changes from run to run (folders, line numbers) becomes a regex. So does a character of
//! anything that lit, a checker or `graph-opt` would act on if it stood in the test as it is.

use std::ops::Range;

use super::lit::KEYWORDS;
use super::{Options, keyword};

/// The line between the parts of a file under `--split-input-file`.
pub(crate) const SEPARATOR: &str = "// -----";

const ANY_NUMBER: &str = "[0-9]+";

/// The paths that a test's output may mention, and that differ from run to run.
pub(crate) struct TestPaths {
    /// The test's file name.
    pub name: String,
    /// The test's folder and the scratch folder.
    pub folders: Vec<String>,
}

pub(super) struct Generator<'a> {
    pub paths: &'a TestPaths,
    /// Every prefix that the test uses.
    pub prefixes: &'a [String],
}

/// A part of a line, and the regex that stands for it.
type Hole = (Range<usize>, &'static str);

impl Generator<'_> {
    /// The directives for each part of the output. A separator starts the part that follows it.
    pub fn directives(&self, prefix: &str, output: &str, options: &Options) -> Vec<Vec<String>> {
        let quotes_test = output.contains(&format!("{}:", self.paths.name));
        let (mut parts, mut part) = (Vec::new(), Vec::new());
        // Whether the line before has a directive, for `-NEXT` and `-EMPTY` to follow.
        let mut follows = false;
        let last =
            output.lines().enumerate().filter(|(_, line)| !line.trim_ascii().is_empty()).last();
        for line in output.lines().take(last.map_or(0, |(index, _)| index + 1)) {
            if line.trim() == SEPARATOR {
                parts.push(std::mem::take(&mut part));
            }
            if line.trim_ascii().is_empty() {
                follows &= line.is_empty();
                part.extend(follows.then(|| format!("{prefix}-EMPTY:")));
                continue;
            }
            let line = if options.keeps_margins() { line } else { line.trim_ascii_end() };
            let (modifier, pattern) = pattern(line, self.holes(line, quotes_test));
            let keyword = format!("{prefix}{}{modifier}:", if follows { "-NEXT" } else { "" });
            part.push(match options.keeps_margins() {
                true => format!("{keyword}{pattern}"),
                false => format!("{keyword:0$} {pattern}", prefix.len() + "-NEXT:".len()),
            });
            follows = true;
        }
        parts.push(part);
        parts
    }

    fn holes(&self, line: &str, quotes_test: bool) -> Vec<Hole> {
        let mut holes = Vec::new();
        let mut each = |text: &str, part: Range<usize>, regex| {
            let found = line.match_indices(text);
            holes.extend(found.map(|(at, _)| (at + part.start..at + part.end, regex)));
        };
        for folder in self.paths.folders.iter().filter(|folder| folder.len() > 1) {
            each(&format!("{folder}/"), 0..folder.len() + 1, "/.*");
            each(folder, 0..folder.len(), "/.*");
        }
        for word in KEYWORDS {
            each(word, word.len() - 1..word.len(), if word.ends_with(':') { ":" } else { "[.]" });
        }
        each(SEPARATOR, 0..2, "//");
        each("expected-", 8..9, "-");
        each("\r", 0..1, ".");
        // It stands for up to three bytes that are not UTF-8.
        each("\u{fffd}", 0..3, "..?.?");

        for word in keyword::words(line) {
            let is_ours = self.prefixes.iter().any(|prefix| word.text.starts_with(prefix.as_str()));
            if let Some((_, rest)) = word.colon().filter(|_| is_ours) {
                holes.push((line.len() - rest.len() - 1..line.len() - rest.len(), ":"));
            }
            let after_name = word.before.strip_suffix(':').unwrap_or_default();
            let in_gutter = word.after.starts_with(" │") && word.before.trim_start().is_empty();
            let is_line_number = in_gutter || after_name.ends_with(&self.paths.name);
            if quotes_test && is_line_number && word.text.bytes().all(|b| b.is_ascii_digit()) {
                holes.push((word.before.len()..line.len() - word.after.len(), ANY_NUMBER));
            }
        }
        holes
    }
}

/// The modifier and the pattern that match a line.
fn pattern(line: &str, mut holes: Vec<Hole>) -> (&'static str, String) {
    let has_openers = line.contains("[[") || line.contains("{{");
    if holes.is_empty() {
        return (if has_openers { "{LITERAL}" } else { "" }, line.to_owned());
    }
    let escaped = |text: &str| text.replace("{{", "{{[{][{]}}").replace("[[", r"{{\[\[}}");
    holes.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut pattern, mut copied) = (String::new(), 0);
    for (range, regex) in holes {
        if range.start >= copied {
            pattern.extend([&escaped(&line[copied..range.start]), "{{", regex, "}}"]);
            copied = range.end;
        }
    }
    ("", pattern + &escaped(&line[copied..]))
}
