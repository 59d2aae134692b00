//! Puts the comments of a source back into the program that is printed from it.
//!
//! Comments never change their order, since that of CHECK lines matters. Each stays beside its op
//! if the order allows. Otherwise, or if the op is gone, it stays where the op stood. The time is
//! O(n log n) in the number of ops.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::anchors::{Anchor, Role, Statement, anchors, statements};
use super::comments::Comment;
use super::parse::parse_range;
use crate::base::{Diagnostic, EditedText, Source};
use crate::ir::Module;

/// Appends `printed`, which is the text of `module` in either form, with `comments` in it. Those
/// come from `part` of `source`, as the module did, and each has a prefix to be written before it.
pub(crate) fn keep_comments(
    source: &Arc<Source>,
    part: Range<usize>,
    comments: &[(Comment, &str)],
    module: &Module,
    printed: String,
    out: &mut EditedText<'_>,
) -> Result<(), Diagnostic> {
    if comments.is_empty() {
        out.push(&printed);
        return Ok(());
    }
    let parse = |source, range| parse_range(source, range, 1).map_err(|mut all| all.swap_remove(0));
    let printed = Arc::new(Source::new("", printed));
    let whole = 0..printed.text().len();
    let before = parse(source, part.clone())?;
    let after = parse(&printed, whole.clone()).map_err(|error| error.at(None))?;
    let old_statements = statements(&before);
    let (old, end_of_code) = anchors(source.text(), part, &old_statements);
    let (new, _) = anchors(printed.text(), whole, &statements(&after));
    let has_offsets = std::ptr::eq(module.source(), &**source);
    let origins = origins(&old_statements, &statements(module), has_offsets);

    let matching = Matching::new(&old, &new, &origins);
    let mut groups = group_by_anchor(comments, &old, end_of_code, new.len(), &matching);
    follow_moved_ops(&mut groups, &matching);
    write(&groups, &new, printed.text(), out);
    Ok(())
}

/// The old statement that a new one was made from.
#[derive(Clone, Copy)]
struct Origin {
    statement: usize,
    has_same_name: bool,
}

/// A module that has been through text since it was read, as a reduced one has, has only its names
/// to go by.
fn origins(old: &[Statement], new: &[Statement], has_offsets: bool) -> Vec<Option<Origin>> {
    let indexed = || old.iter().enumerate().rev();
    let by_offset: FxHashMap<_, _> = indexed().map(|(index, each)| (each.offset, index)).collect();
    let names = indexed().filter(|_| !has_offsets);
    let by_name: FxHashMap<_, _> =
        names.map(|(index, each)| ((each.function, each.name), index)).collect();
    let origin = |each: &Statement| {
        let statement = match has_offsets {
            true => *by_offset.get(&each.offset)?,
            false => *by_name.get(&(each.function, each.name))?,
        };
        Some(Origin { statement, has_same_name: old[statement].name == each.name })
    };
    new.iter().map(origin).collect()
}

/// What became of each old anchor. A new anchor is a line of the printed text.
struct Matching {
    /// The lines that were made from it, in order: one as a rule, and several after cloning.
    successors: Vec<Vec<usize>>,
    /// The one of them that has not moved, if there is one. These lines rise with the anchors.
    unmoved: Vec<Option<usize>>,
}

impl Matching {
    fn new(old: &[Anchor], new: &[Anchor], origins: &[Option<Origin>]) -> Self {
        let indexed = old.iter().enumerate();
        let index_of: FxHashMap<(Option<usize>, Role), usize> =
            indexed.map(|(index, anchor)| ((anchor.statement, anchor.role), index)).collect();
        let origin_of = |statement: Option<usize>| match statement {
            Some(statement) => origins[statement].map(|origin| Some(origin.statement)),
            None => Some(None),
        };
        let sources: Vec<(usize, usize)> = (new.iter().enumerate())
            .filter_map(|(line, anchor)| {
                Some((line, *index_of.get(&(origin_of(anchor.statement)?, anchor.role))?))
            })
            .collect();

        // A pass gives an op's location to the helpers that it makes for it, such as copies. The op
        // itself, or its replacement, is the one with its name.
        let has_same_name = |line: usize| {
            new[line].statement.and_then(|at| origins[at]).is_some_and(|it| it.has_same_name)
        };
        let mut successors = vec![Vec::new(); old.len()];
        sources.iter().for_each(|&(line, anchor)| successors[anchor].push(line));
        for lines in &mut successors {
            if lines.iter().any(|&line| has_same_name(line)) {
                lines.retain(|&line| has_same_name(line));
            }
        }

        // A statement is in its old place if its parent is the same, and so on outwards.
        let mut is_in_place = vec![false; origins.len()];
        let mut candidates = Vec::new();
        for (line, anchor) in sources {
            let Anchor { statement, parent, .. } = new[line];
            if successors[anchor].binary_search(&line).is_ok()
                && origin_of(parent) == Some(old[anchor].parent)
                && parent.is_none_or(|parent| is_in_place[parent])
            {
                statement.into_iter().for_each(|statement| is_in_place[statement] = true);
                candidates.push((line, anchor));
            }
        }
        let mut unmoved = vec![None; old.len()];
        longest_rising(&candidates).for_each(|(line, anchor)| unmoved[anchor] = Some(line));
        Self { successors, unmoved }
    }
}

/// A longest subsequence in which the second numbers rise, from its end to its start.
fn longest_rising(pairs: &[(usize, usize)]) -> impl Iterator<Item = (usize, usize)> {
    // `ends[n]` is the pair with the least number that ends a subsequence of length `n + 1`.
    let (mut ends, mut previous) = (Vec::<usize>::new(), vec![None; pairs.len()]);
    for (index, &(_, number)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < number);
        previous[index] = ends[..length].last().copied();
        match ends.get_mut(length) {
            Some(end) if number < pairs[*end].1 => *end = index,
            Some(_) => {}
            None => ends.push(index),
        }
    }
    std::iter::successors(ends.last().copied(), move |&at| previous[at]).map(|at| pairs[at])
}

/// Comments that stay together, and the line that they go above or on.
struct Group<'a> {
    comments: &'a [(Comment, &'a str)],
    /// `None` for comments that a blank line parts from the next op, and that belong to none.
    anchor: Option<usize>,
    line: usize,
    /// Whether that line is their anchor's, and not just the place where it stood.
    is_beside: bool,
}

fn group_by_anchor<'a>(
    comments: &'a [(Comment, &'a str)],
    old: &[Anchor],
    end_of_code: usize,
    line_count: usize,
    matching: &Matching,
) -> Vec<Group<'a>> {
    // An anchor stood just after the last one before it that has not moved.
    let mut stood_at = vec![0];
    for (anchor, line) in matching.unmoved.iter().enumerate() {
        stood_at.push(line.map_or(stood_at[anchor], |line| line + 1));
    }
    // Comments at the end of the text stay there.
    stood_at[old.len()] = line_count;
    let next_anchor =
        |comment: &Comment| old.partition_point(|anchor| anchor.start < comment.range.start);
    let leads = |comment: &Comment| {
        let end = old.get(next_anchor(comment)).map_or(end_of_code, |next| next.previous_end);
        !comment.is_trailing && end <= comment.range.start
    };
    // Aliases may come before the first anchor.
    let owner = |comment: &Comment| next_anchor(comment).saturating_sub((!leads(comment)).into());
    let mut groups = Vec::new();
    for run in comments.chunk_by(|(a, _), (b, _)| owner(a) == owner(b)) {
        let anchor = owner(&run[0].0);
        let last_detached = run.iter().rposition(|(comment, _)| {
            anchor == old.len() || comment.has_blank_line_below && leads(comment)
        });
        let (detached, attached) = run.split_at(last_detached.map_or(0, |last| last + 1));
        let (stood_at, unmoved) =
            (stood_at[anchor], matching.unmoved.get(anchor).copied().flatten());
        groups.push(Group { comments: detached, anchor: None, line: stood_at, is_beside: false });
        let (line, is_beside) = (unmoved.unwrap_or(stood_at), unmoved.is_some());
        groups.push(Group { comments: attached, anchor: Some(anchor), line, is_beside });
    }
    groups.retain(|group| !group.comments.is_empty());
    groups
}

/// Takes comments along with an op that moved or was cloned, if they pass no others on the way.
/// Ops may have moved either way, so it takes a sweep in each direction.
fn follow_moved_ops(groups: &mut [Group], matching: &Matching) {
    for index in (0..groups.len()).chain((0..groups.len()).rev()) {
        let Group { anchor: Some(anchor), is_beside: false, .. } = groups[index] else { continue };
        let first =
            groups[..index].last().map_or(0, |last| last.line + usize::from(last.is_beside));
        let end = groups.get(index + 1).map_or(usize::MAX, |next| next.line);
        let lines = &matching.successors[anchor];
        if let Some(&line) = lines.iter().find(|line| (first..end).contains(line)) {
            (groups[index].line, groups[index].is_beside) = (line, true);
        }
    }
}

/// `lines` has an anchor for each line of `printed`, but for the aliases at its end.
fn write(groups: &[Group], lines: &[Anchor], printed: &str, out: &mut EditedText<'_>) {
    let (mut groups, mut texts) = (groups.iter().peekable(), printed.lines());
    for line in 0..=lines.len() {
        let text = if line < lines.len() { texts.next().unwrap_or_default() } else { "" };
        let mut indent = text[..text.len() - text.trim_start().len()].to_owned();
        if lines.get(line).is_some_and(|anchor| matches!(anchor.role, Role::Closer(_))) {
            indent += "  ";
        }
        let (mut trailing, mut is_after_blank) = (None, false);
        while let Some(group) = groups.next_if(|group| group.line == line) {
            // One line has room for one comment, so an op's others go above it.
            let mut above = group.comments;
            trailing = above.last().filter(|(last, _)| group.is_beside && last.is_trailing);
            above = &above[..above.len() - usize::from(trailing.is_some())];
            for (comment, prefix) in above {
                out.push(if comment.has_blank_line_above && !is_after_blank { "\n" } else { "" });
                out.push(&format!("{indent}{prefix}"));
                out.copy(comment.range.clone());
                is_after_blank = comment.has_blank_line_below;
                out.push(if is_after_blank { "\n\n" } else { "\n" });
            }
        }
        out.push(text);
        if let Some((comment, prefix)) = trailing {
            out.push(&format!(" {prefix}"));
            out.copy(comment.range.clone());
        }
        out.push(if line < lines.len() { "\n" } else { "" });
    }
    texts.for_each(|alias| out.push(&format!("{alias}\n")));
}
