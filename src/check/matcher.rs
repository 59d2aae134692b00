//! Walks the directives along the input, as FileCheck does.
//!
//! Labels are found first, and cut the input into blocks that pass or fail by themselves. In a
//! block, each ordered directive matches after the last; the `-DAG` groups before it match in
//! between, and each `-NOT` must be absent from the gap where it stands.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::directive::{Directive, Directives};
use super::echo::end_of_echo;
use super::input::CheckedText;
use super::keyword::Kind;
use super::numeric::NoValue;
use super::prefilter::{ANYWHERE, Prefilter};
use super::report::{Fault, Mismatch, Problem, list_values};
use super::search::{Match, TooCostly};
use super::trace::{Mark, Trace};
use super::variables::Variables;
use super::{MOST_ERRORS, Options};

/// The first mismatch of each block.
pub(super) fn run(
    directives: &Directives,
    input: &CheckedText,
    options: &Options,
    trace: &mut Trace,
) -> Vec<Mismatch> {
    let (implicit, variables) = (&directives.implicit, directives.given.clone());
    let mut matcher = Matcher { input, options, implicit, variables, trace };
    let mut mismatches = Vec::new();
    let mut blocks: Vec<&[Directive]> = directives.written.split_inclusive(is_label).collect();
    if directives.written.last().is_some_and(is_label) {
        blocks.push(&[]);
    }
    let mut start = 0;
    for (index, block) in blocks.into_iter().enumerate() {
        let rest = start..input.text.len();
        let label = block.last().filter(|last| is_label(last));
        let end = match label.map(|label| matcher.expect(label, rest.clone(), ANYWHERE)) {
            Some(Ok(found)) => matcher.accept(found).end,
            Some(Err(fault)) => {
                mismatches.push(fault.explain(input, &matcher.variables, matcher.trace));
                break;
            }
            None => rest.end,
        };
        if index > 0 && options.enable_var_scope {
            matcher.variables.end_scope();
        }
        if let Err(fault) = matcher.block(block, start..end) {
            mismatches.push(fault.explain(input, &matcher.variables, matcher.trace));
        }
        if mismatches.len() == MOST_ERRORS {
            break;
        }
        start = end;
    }
    mismatches
}

fn is_label(directive: &Directive) -> bool {
    directive.kind == Kind::Label
}

type Outcome<'a, T> = Result<T, Fault<'a>>;

struct Matcher<'a> {
    input: &'a CheckedText<'a>,
    options: &'a Options,
    implicit: &'a [Directive<'a>],
    variables: Variables<'a>,
    trace: &'a mut Trace,
}

/// A match that may yet turn out to be in the wrong place.
struct Found<'a> {
    directive: &'a Directive<'a>,
    range: Range<usize>,
    /// What its variables stood for, if the trace wants that.
    values: String,
}

impl<'a> Matcher<'a> {
    fn block(&mut self, directives: &'a [Directive], mut rest: Range<usize>) -> Outcome<'a, ()> {
        let mut excluded: Vec<&Directive> = self.implicit.iter().collect();
        for run in directives.chunk_by(|a, b| a.kind == Kind::Dag && b.kind == Kind::Dag) {
            let found = match run[0].kind {
                Kind::Not => {
                    excluded.push(&run[0]);
                    continue;
                }
                Kind::Dag => self.unordered(run, rest.clone())?,
                _ => self.ordered(&run[0], rest.clone())?,
            };
            self.exclude(&excluded, rest.start..found.start)?;
            excluded.clear();
            // As in FileCheck, the implicit directives do not start again after a `-DAG` group.
            if run[0].kind != Kind::Dag {
                excluded.extend(self.implicit);
            }
            rest.start = found.end;
        }
        // What follows a label belongs to the next block.
        if directives.last().is_some_and(is_label) { Ok(()) } else { self.exclude(&excluded, rest) }
    }

    fn ordered(
        &mut self,
        directive: &'a Directive,
        rest: Range<usize>,
    ) -> Outcome<'a, Range<usize>> {
        let mut found = self.expect(directive, rest.clone(), ANYWHERE)?;
        let wanted_breaks = match directive.kind {
            Kind::Times(times) => {
                let first = self.accept(found);
                return self.repeat(directive, times, first, rest.end);
            }
            Kind::Next | Kind::Empty => 1,
            Kind::Same => 0,
            // A label, which was accepted when its block was cut.
            _ => return Ok(found.range),
        };
        // The pattern of an empty line starts with the line break before it.
        found.range.start += usize::from(directive.kind == Kind::Empty);
        let breaks = line_breaks(&self.input.text[rest.start..found.range.start]);
        if breaks != wanted_breaks {
            let problem = Problem::WrongLine(found.range, breaks);
            return Err(Fault { directive, within: rest, problem });
        }
        Ok(self.accept(found))
    }

    fn accept(&mut self, found: Found) -> Range<usize> {
        self.trace.record(found.directive, Mark::Matched, &found.range, &found.values);
        found.range
    }

    /// Extends a first match to cover `times` of them.
    fn repeat(
        &mut self,
        directive: &'a Directive,
        times: u32,
        mut found: Range<usize>,
        end: usize,
    ) -> Outcome<'a, Range<usize>> {
        for done in 1..times {
            let next = self.expect(directive, found.end..end, ANYWHERE);
            let next = next.map_err(|fault| match fault.problem {
                Problem::Missing => Fault { problem: Problem::TooFew(done, times), ..fault },
                _ => fault,
            })?;
            let next = self.accept(next);
            // An empty match would be found again at the same place.
            if next.end == found.end {
                break;
            }
            found.end = next.end;
        }
        Ok(found)
    }

    /// Matches a `-DAG` group, and gives the range that covers its matches.
    fn unordered(
        &mut self,
        group: &'a [Directive],
        rest: Range<usize>,
    ) -> Outcome<'a, Range<usize>> {
        let prefilter = Prefilter::new(group.iter(), &self.input.text, rest.clone());
        let mut taken = DagMatches::default();
        let (mut start, mut end) = (rest.end, rest.start);
        for directive in group {
            let earliest = prefilter.earliest(directive);
            let found = self.first_free(directive, rest.clone(), earliest, &mut taken)?;
            if !self.options.allow_deprecated_dag_overlap {
                taken.ranges.insert((found.end, found.start));
            }
            (start, end) = (start.min(found.start), end.max(found.end));
        }
        Ok(start..end)
    }

    /// The first match that overlaps none of the group's. The search resumes after each overlap.
    fn first_free(
        &mut self,
        directive: &'a Directive,
        rest: Range<usize>,
        earliest: usize,
        taken: &mut DagMatches<'a>,
    ) -> Outcome<'a, Range<usize>> {
        let mut identity = directive.pattern.identity();
        let mut overlap = identity.and_then(|pattern| taken.skipped.get(&pattern).cloned());
        let mut from = overlap.as_ref().map_or(rest.start, |skipped| skipped.end);
        loop {
            let found = match (self.expect(directive, from..rest.end, earliest), overlap) {
                (Err(fault @ Fault { problem: Problem::Missing, .. }), Some(overlap)) => {
                    return Err(Fault { problem: Problem::Taken(overlap), ..fault });
                }
                (found, _) => found?,
            };
            let Some(earlier) = taken.overlapping(&found.range) else {
                return Ok(self.accept(found));
            };
            let found = found.range;
            self.trace.record(directive, Mark::Discarded, &found, "overlaps an earlier match");
            identity = identity.filter(|_| earlier == found);
            taken.skipped.extend(identity.map(|pattern| (pattern, found.clone())));
            (from, overlap) = (earlier.end, Some(found));
        }
    }

    fn exclude(&mut self, directives: &[&'a Directive], within: Range<usize>) -> Outcome<'a, ()> {
        let prefilter =
            Prefilter::new(directives.iter().copied(), &self.input.text, within.clone());
        for &directive in directives {
            if let Some(found) =
                self.find(directive, within.clone(), prefilter.earliest(directive))?
            {
                return Err(Fault { directive, within, problem: Problem::Excluded(found.range()) });
            }
            self.trace.record(directive, Mark::Absent, &within, "");
        }
        Ok(())
    }

    /// Finds a pattern that must be there, and defines its variables.
    fn expect(
        &mut self,
        directive: &'a Directive,
        within: Range<usize>,
        earliest: usize,
    ) -> Outcome<'a, Found<'a>> {
        let fault = |problem| Fault { directive, within: within.clone(), problem };
        let found = self.find(directive, within.clone(), earliest)?;
        let found = found.ok_or_else(|| fault(Problem::Missing))?;
        // A diagnostic may quote the directive itself. A match there counts, as in FileCheck, but
        // only if there is a real match too.
        let mut other = found.range();
        while let Some(echo_end) = end_of_echo(directive, self.input, &other) {
            // The match may lie beyond the quotation, and the search must still move on.
            let passed = echo_end.max(other.start);
            let next = match passed < within.end {
                true => self.find(directive, passed + 1..within.end, earliest)?,
                false => None,
            };
            other = next.ok_or_else(|| fault(Problem::Echo(found.range())))?.range();
        }
        let (pattern, CheckedText { text, form, .. }) = (&directive.pattern, self.input);
        let mut values = String::new();
        if self.trace.wants(Mark::Matched) {
            let defined =
                pattern.definitions().map(|(at, name)| (name, text[found.step(at)].into()));
            values = list_values(pattern.substitutions(&self.variables, *form).chain(defined));
        }
        let captured = pattern.capture(&found, text, &mut self.variables);
        captured.map_err(|why| fault(Problem::NoValue(NoValue::Arithmetic(why))))?;
        Ok(Found { directive, range: found.range(), values })
    }

    /// `earliest` is what [`Prefilter`] knows of the directive, or [`ANYWHERE`].
    fn find(
        &self,
        directive: &'a Directive,
        within: Range<usize>,
        earliest: usize,
    ) -> Outcome<'a, Option<Match>> {
        let fault = |problem| Fault { directive, within: within.clone(), problem };
        let query = directive.pattern.query(&self.variables, self.input.form);
        let query = query.map_err(|why| fault(Problem::NoValue(why)))?;
        let likely = query.narrow(&self.input.text, within.clone(), earliest);
        query.find(&self.input.text, likely).map_err(|TooCostly| fault(Problem::TooCostly))
    }
}

/// What the directives of a `-DAG` group have matched so far.
#[derive(Default)]
struct DagMatches<'a> {
    /// As (end, start), so that the first that ends after a position can be looked up.
    ranges: BTreeSet<(usize, usize)>,
    /// For each pattern, the last match that it had to skip. The same pattern again would skip the
    /// same matches, so it starts after this one.
    skipped: FxHashMap<(&'a str, bool), Range<usize>>,
}

impl DagMatches<'_> {
    fn overlapping(&self, found: &Range<usize>) -> Option<Range<usize>> {
        let &(end, start) = self.ranges.range((found.start + 1, 0)..).next()?;
        (start < found.end).then_some(start..end)
    }
}

/// Counts LF, CR, and each pair of the two, as one break.
fn line_breaks(mut text: &[u8]) -> usize {
    let mut count = 0;
    while let Some(at) = memchr::memchr2(b'\n', b'\r', text) {
        let is_pair = matches!(text[at..], [b'\n', b'\r', ..] | [b'\r', b'\n', ..]);
        text = &text[at + 1 + usize::from(is_pair)..];
        count += 1;
    }
    count
}
