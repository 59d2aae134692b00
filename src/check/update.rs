//! Works out the edits that bring a test's generated directives up to date with its output.
//!
//! Edits touch nothing but generated blocks, so applying them twice changes nothing more. A prefix
//! whose directives are all written by hand is left alone, unless the caller says to overwrite it.

use std::cmp::Reverse;
use std::ops::Range;

use super::generate::{Generator, TestPaths};
use super::layout::{BLOCK_END, BLOCK_START, Layout};
use super::{Command, DEFAULT_PREFIX, Options};
use crate::base::{Diagnostic, EditedText, Source, Span};

/// What one call of `graph-check` was given.
pub(crate) struct Capture {
    pub options: Options,
    pub output: Source,
    /// Its RUN line.
    pub span: Span,
}

/// Text to put in the place of a range of the test.
pub(crate) struct Edit(Range<usize>, String);

/// The test's file after edits that do not overlap.
pub(crate) fn apply(test: &Source, mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|Edit(range, _)| (range.start, range.end));
    let (mut edited, mut copied) = (EditedText::of(test), 0);
    for Edit(range, text) in edits {
        edited.copy(copied..range.start);
        edited.push(&text);
        copied = range.end;
    }
    edited.copy(copied..test.text().len());
    edited.into_bytes()
}

/// Pipes each command into `graph-check`, with the prefixes `CHECK`, `CHECK2` and so on.
pub(crate) fn add_checkers(commands: &[&Command]) -> Vec<Edit> {
    let edit = |(index, command): (usize, &&Command)| {
        let checker = match index {
            0 => "| graph-check %s".to_owned(),
            _ => format!("| graph-check %s --check-prefix={DEFAULT_PREFIX}{}", index + 1),
        };
        // A comment is all on the command's last line, and the checker must come before it.
        let comment = command.comment_length;
        let at = command.span.range().end - comment;
        Edit(at..at, if comment == 0 { format!(" {checker}") } else { format!("{checker} ") })
    };
    commands.iter().enumerate().map(edit).collect()
}

/// The edits that write the generated blocks afresh. None, if all directives are hand-written.
pub(crate) fn regenerate(
    test: &Source,
    captures: &[Capture],
    paths: &TestPaths,
    overwrite: bool,
) -> Result<Vec<Edit>, Diagnostic> {
    let prefixes = prefixes_of(captures.iter());
    let layout = Layout::new(test.text(), &prefixes)?;
    let is_hand_written = |prefix: &String| {
        !overwrite
            && !layout.generated.contains(prefix.as_str())
            && layout.hand_written.iter().any(|(name, _)| name == prefix)
    };
    let is_ours = |capture: &Capture| {
        let prefixes = &capture.options.prefixes;
        let is_generated = |prefix: &String| layout.generated.contains(prefix.as_str());
        prefixes.iter().any(is_generated) || !prefixes.iter().any(is_hand_written)
    };
    let ours = prefixes_of(captures.iter().filter(|capture| is_ours(capture)));
    let ours: Vec<String> = ours.into_iter().filter(|prefix| !is_hand_written(prefix)).collect();

    let generator = Generator { paths, prefixes: &prefixes };
    let bodies = bodies(&generator, &ours, captures, is_ours)?;
    let endings = ours.iter().map(|prefix| ending(prefix, captures)).collect();
    let blocks = distribute(&layout, bodies, endings);
    let mut edits = place(&layout, test.text(), &blocks);
    if overwrite {
        edits.extend(layout.hand_written.into_iter().map(|(_, range)| Edit(range, String::new())));
    }
    Ok(edits)
}

/// Each prefix once, in the order of the RUN lines.
fn prefixes_of<'a>(captures: impl Iterator<Item = &'a Capture>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    let all = captures.flat_map(|capture| &capture.options.prefixes);
    all.filter(|&prefix| seen.insert(prefix)).cloned().collect()
}

/// The directives for one output, part by part.
type Body = Vec<Vec<String>>;

/// Describes each of our captures once, under the most widely shared prefix whose users agree.
fn bodies(
    generator: &Generator,
    prefixes: &[String],
    captures: &[Capture],
    is_ours: impl Fn(&Capture) -> bool,
) -> Result<Vec<Body>, Diagnostic> {
    let users_of = |prefix| -> Vec<usize> {
        (0..captures.len()).filter(|&at| captures[at].options.prefixes.contains(prefix)).collect()
    };
    let mut candidates: Vec<_> = prefixes.iter().map(|prefix| (prefix, users_of(prefix))).collect();
    candidates.sort_by_key(|(_, users)| Reverse(users.len()));
    let mut is_described = vec![false; captures.len()];
    let mut bodies = Vec::new();
    for (prefix, users) in candidates {
        let describe = |&user: &usize| {
            generator.directives(prefix, captures[user].output.text(), &captures[user].options)
        };
        if users.iter().any(|&user| is_described[user]) {
            continue;
        }
        let body = describe(&users[0]);
        if users[1..].iter().all(|user| describe(user) == body) {
            users.iter().for_each(|&user| is_described[user] = true);
            bodies.push(body);
        }
    }
    match captures.iter().zip(is_described).find(|&(capture, done)| is_ours(capture) && !done) {
        None => Ok(bodies),
        Some((capture, _)) => Err(Diagnostic::error(
            "this RUN line shares its prefixes with one whose output differs",
        )
        .at(capture.span)
        .with_help("give it a prefix of its own with `--check-prefix`")),
    }
}

/// The directive that follows the last line of output, so that one more line fails the test.
fn ending(prefix: &str, captures: &[Capture]) -> String {
    let mut options = captures.iter().map(|capture| &capture.options);
    match options.any(|o| o.strict_whitespace && o.prefixes.iter().any(|name| name == prefix)) {
        true => format!("{prefix}-NOT:{}", "{{[^[:space:]]}}"),
        false => format!("{prefix}-NOT: {}", "{{[^ ]}}"),
    }
}

/// The directives for each part of the test. An output with as many parts as the test is split
/// among them; any other stays in one piece.
fn distribute(layout: &Layout, bodies: Vec<Body>, endings: Vec<String>) -> Vec<Vec<String>> {
    let mut blocks = vec![Vec::new(); layout.parts.len()];
    let is_split = |body: &Body| body.len() == layout.parts.len();
    let last_block = layout.parts.iter().rposition(|part| !part.blocks.is_empty());
    let home = last_block.filter(|_| !bodies.iter().any(is_split)).unwrap_or(blocks.len() - 1);
    for body in bodies {
        if is_split(&body) {
            blocks.iter_mut().zip(body).for_each(|(block, lines)| block.extend(lines));
        } else {
            blocks[home].extend(body.into_iter().flatten());
        }
    }
    blocks[home].extend(endings);
    blocks
}

/// Puts each part's directives where its first block is, or else after its last line.
fn place(layout: &Layout, text: &str, blocks: &[Vec<String>]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (part, directives) in layout.parts.iter().zip(blocks) {
        let mut block = String::new();
        if !directives.is_empty() {
            let lines = directives.iter().map(String::as_str);
            for line in [BLOCK_START].into_iter().chain(lines).chain([BLOCK_END]) {
                block.extend([layout.comment, line, "\n"]);
            }
        }
        if part.blocks.is_empty() && !block.is_empty() {
            let ends_line = part.end == 0 || text[..part.end].ends_with(['\n', '\r']);
            let gap = if ends_line { "\n" } else { "\n\n" };
            edits.push(Edit(part.end..part.end, format!("{gap}{block}")));
        }
        edits.extend(part.blocks.iter().map(|old| Edit(old.clone(), std::mem::take(&mut block))));
    }
    edits
}
