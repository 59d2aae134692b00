//! The lines that a test counts, as `expected-error @+2` and `[[@LINE-1]]` do.
//!
//! From such a comment to the line that it names, no line is split, joined or dropped. So the
//! comment needs no change, and all that was on its target still is.

use std::ops::RangeInclusive;

use crate::base::Source;
use crate::check::Expectations;

/// Runs of lines, counted from 0. They are in order and do not overlap.
pub(super) struct Pins(Vec<RangeInclusive<usize>>);

impl Pins {
    pub fn new(source: &Source, expectations: &[Expectations]) -> Self {
        let expected = expectations.iter().flat_map(|part| part.targets(source));
        let mut links: Vec<[usize; 2]> =
            expected.chain(line_variables(source)).map(|[a, b]| [a.min(b), a.max(b)]).collect();
        links.sort_unstable();
        let mut runs: Vec<RangeInclusive<usize>> = Vec::new();
        for [first, last] in links {
            match runs.last_mut() {
                Some(run) if run.contains(&first) => *run = *run.start()..=last.max(*run.end()),
                _ => runs.push(first..=last),
            }
        }
        Self(runs)
    }

    /// Whether any of some lines is pinned.
    pub fn touch(&self, lines: RangeInclusive<usize>) -> bool {
        let next = self.0.get(self.0.partition_point(|run| run.end() < lines.start()));
        !lines.is_empty() && next.is_some_and(|run| run.start() <= lines.end())
    }
}

/// The line of each `@LINE`, and the line that it names.
fn line_variables(source: &Source) -> impl Iterator<Item = [usize; 2]> {
    source.text().match_indices("@LINE").map(|(at, name)| {
        let is_in_offset = |c: &char| c.is_ascii_digit() || "+- ".contains(*c);
        let rest = source.text()[at + name.len()..].chars();
        let offset: String = rest.take_while(is_in_offset).filter(|&c| c != ' ').collect();
        let line = source.line_index(at);
        [line, line.saturating_add_signed(offset.parse().unwrap_or(0))]
    })
}
