//! Finds a pattern in a text by the rules of POSIX: the leftmost match, the longest of those, and
//! each step as long as it can be, from the left. (The `regex` crate takes the first alternative
//! that fits, and has no back-references.)
//!
//! The search goes depth first through the steps, longest first, and never enters a state of an
//! automaton twice at one position: the first visit had the higher priority, and a second would
//! find the same matches. So it is linear in the text. With back-references that no longer holds,
//! so they get a budget, which grows with the text and keeps the time linear too.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::{self, Finder};
use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;
use rustc_hash::FxHashMap;

use super::posix::Regex;

/// The work that back-references may cause at once, counted in states of automata.
const BACKTRACKING_BUDGET: usize = 1 << 24;
/// What each byte that the search leaves behind gives back to that budget.
const REFUND_PER_BYTE: usize = 256;
/// Comparing this many bytes costs about as much as entering a state.
const BYTES_PER_STATE: usize = 16;
/// On a longer line, looking ahead for texts could cost more than it saves.
const FURTHEST_LOOKAHEAD: usize = 4096;

pub(super) enum Step<'a> {
    Text(Cow<'a, [u8]>),
    Regex(&'a Regex),
    /// What the step at this index matched.
    Again(usize),
}

/// A search gave up on lines with too many ways to split them among back-references.
pub(super) struct TooCostly;

/// Where each step of a match starts, and then where the last one ends.
pub(super) struct Match(Vec<usize>);

impl Match {
    pub fn range(&self) -> Range<usize> {
        self.0[0]..self.0[self.0.len() - 1]
    }

    pub fn step(&self, index: usize) -> Range<usize> {
        self.0[index]..self.0[index + 1]
    }
}

/// A pattern with its variables filled in.
pub(super) struct Query<'a> {
    steps: Vec<Step<'a>>,
}

impl<'a> Query<'a> {
    pub fn new(steps: Vec<Step<'a>>) -> Self {
        Self { steps }
    }

    /// The texts that every match holds.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.steps.iter().filter_map(|step| match step {
            Step::Text(text) => Some(text.as_ref()),
            _ => None,
        })
    }

    fn spans_lines(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Text(text) => text.contains(&b'\n'),
            Step::Regex(regex) => regex.spans_lines,
            Step::Again(_) => false,
        })
    }

    /// A text that starts on the line where any match starts. It may be empty.
    fn required_text(&self) -> &[u8] {
        match &self.steps[..] {
            _ if !self.spans_lines() => self.texts().max_by_key(|text| text.len()).unwrap_or(&[]),
            [Step::Text(first), ..] => first,
            _ => &[],
        }
    }

    /// The part of a range that can hold a match, if one of the texts is absent before `earliest`.
    pub fn narrow(&self, text: &[u8], within: Range<usize>, earliest: usize) -> Range<usize> {
        let start = match self.steps[..] {
            _ if earliest <= within.start || self.spans_lines() => within.start,
            [Step::Text(_)] => earliest,
            _ => memchr::memrchr(b'\n', &text[within.start..earliest])
                .map_or(within.start, |at| within.start + at + 1),
        };
        start..within.end
    }

    /// The first match in `text[within]`. As in FileCheck, `^` and `$` match at its two ends.
    pub fn find(&self, text: &[u8], within: Range<usize>) -> Result<Option<Match>, TooCostly> {
        let (base, text) = (within.start, &text[within]);
        let required_text = Finder::new(self.required_text());
        if let [Step::Text(only)] = &self.steps[..] {
            return Ok(required_text
                .find(text)
                .map(|at| Match(vec![base + at, base + at + only.len()])));
        }
        let mut backtracker = Backtracker::new(self, text);
        let mut from = 0;
        while let Some(distance) = text.get(from..).and_then(|rest| required_text.find(rest)) {
            let last = from + distance;
            let line_start = memchr::memrchr(b'\n', &text[from..last]).map_or(0, |at| at + 1);
            for start in from + line_start..=last {
                if let Some(bounds) = backtracker.longest_from(start)? {
                    return Ok(Some(Match(bounds.into_iter().map(|at| base + at).collect())));
                }
            }
            from = last + 1;
        }
        Ok(None)
    }
}

/// A step to try at a position.
#[derive(Clone, Copy)]
struct Attempt {
    step: usize,
    at: usize,
    /// Numbers what has been captured for back-references so far; 0 if nothing has.
    captures: usize,
}

struct Backtracker<'a> {
    steps: &'a [Step<'a>],
    text: &'a [u8],
    /// Whether a back-reference depends on where each step starts.
    sets_capture: Vec<bool>,
    capture_sets: usize,
    spans_lines: bool,
    /// What has been spent of the budget, as of the position `paid_up_to`.
    spent: usize,
    paid_up_to: usize,
    /// Where each step of the current attempt starts.
    bounds: Vec<usize>,
    attempts: Vec<Attempt>,
    threads: Vec<(StateID, usize)>,
    visited: Visited,
}

impl<'a> Backtracker<'a> {
    fn new(query: &'a Query<'a>, text: &'a [u8]) -> Self {
        let steps = &query.steps;
        let mut sets_capture = vec![false; steps.len() + 1];
        for step in steps {
            if let Step::Again(index) = *step {
                sets_capture[index..=index + 1].fill(true);
            }
        }
        Self {
            steps,
            text,
            sets_capture,
            capture_sets: 0,
            spans_lines: query.spans_lines(),
            spent: 0,
            paid_up_to: 0,
            bounds: vec![0; steps.len() + 1],
            attempts: Vec::new(),
            threads: Vec::new(),
            visited: Visited::default(),
        }
    }

    fn longest_from(&mut self, start: usize) -> Result<Option<Vec<usize>>, TooCostly> {
        if start > self.visited.furthest && !self.visited.bits.is_empty() {
            self.visited = Visited::default();
        }
        let passed = start - std::mem::replace(&mut self.paid_up_to, start);
        self.spent = self.spent.saturating_sub(passed.saturating_mul(REFUND_PER_BYTE));
        let mut longest: Option<Vec<usize>> = None;
        self.attempts.push(Attempt { step: 0, at: start, captures: 0 });
        while let Some(mut attempt) = self.attempts.pop() {
            let Attempt { step, at, .. } = attempt;
            self.bounds[step] = at;
            if self.sets_capture[step] {
                self.capture_sets += 1;
                attempt.captures = self.capture_sets;
            }
            match self.steps.get(step) {
                Some(Step::Text(text)) => self.try_text(attempt, text),
                Some(&Step::Again(index)) => self.try_text(attempt, self.matched_by(index)),
                Some(Step::Regex(_)) if attempt.captures != 0 && self.is_hopeless(attempt) => {}
                Some(Step::Regex(regex)) => self.try_regex(attempt, &regex.automaton),
                None if longest.as_ref().is_some_and(|bounds| bounds[step] >= at) => {}
                None => longest = Some(self.bounds.clone()),
            }
            if self.spent > BACKTRACKING_BUDGET {
                return Err(TooCostly);
            }
        }
        Ok(longest)
    }

    fn matched_by(&self, step: usize) -> &'a [u8] {
        &self.text[self.bounds[step]..self.bounds[step + 1]]
    }

    fn spend(&mut self, attempt: Attempt, cost: usize) {
        self.spent += if attempt.captures == 0 { 0 } else { cost };
    }

    /// Whether the rest of the line lacks the texts that later steps are already known to need.
    /// Most of what a `.*` can capture does not occur again, so this spares most backtracking.
    fn is_hopeless(&mut self, attempt: Attempt) -> bool {
        let ahead = &self.text[attempt.at..];
        let window = &ahead[..ahead.len().min(FURTHEST_LOOKAHEAD)];
        let end = memchr::memchr(b'\n', window).unwrap_or(ahead.len());
        let Some(line) = window.get(..end).filter(|_| !self.spans_lines) else { return false };
        self.spend(attempt, line.len() / BYTES_PER_STATE);
        let mut needed = self.steps[attempt.step..].iter().filter_map(|step| match *step {
            Step::Text(ref text) => Some(text.as_ref()),
            Step::Again(index) if index < attempt.step => Some(self.matched_by(index)),
            _ => None,
        });
        let after =
            |rest: &'a [u8], text: &[u8]| Some(&rest[memmem::find(rest, text)? + text.len()..]);
        needed.try_fold(line, after).is_none()
    }

    fn try_text(&mut self, attempt: Attempt, text: &[u8]) {
        self.spend(attempt, 1 + text.len() / BYTES_PER_STATE);
        if self.text[attempt.at..].starts_with(text) {
            let (step, at) = (attempt.step + 1, attempt.at + text.len());
            self.attempts.push(Attempt { step, at, ..attempt });
        }
    }

    /// Queues the next step at each new place where the regex can end, the furthest on top.
    fn try_regex(&mut self, attempt: Attempt, automaton: &NFA) {
        let queued = self.attempts.len();
        self.threads.push((automaton.start_anchored(), attempt.at));
        while let Some((state, at)) = self.threads.pop() {
            self.spend(attempt, 1);
            if !self.visited.insert(attempt, state, at) {
                continue;
            }
            let (text, threads) = (self.text, &mut self.threads);
            let mut consume = |next: Option<StateID>| threads.extend(next.zip(Some(at + 1)));
            match automaton.state(state) {
                State::ByteRange { trans } => {
                    consume(trans.matches(text, at).then_some(trans.next))
                }
                State::Sparse(transitions) => consume(transitions.matches(text, at)),
                State::Dense(transitions) => consume(transitions.matches(text, at)),
                State::Look { look, next } if automaton.look_matcher().matches(*look, text, at) => {
                    threads.push((*next, at));
                }
                State::Union { alternates } => {
                    threads.extend(alternates.iter().map(|&to| (to, at)))
                }
                State::BinaryUnion { alt1, alt2 } => threads.extend([(*alt1, at), (*alt2, at)]),
                State::Capture { next, .. } => threads.push((*next, at)),
                State::Match { .. } => {
                    self.attempts.push(Attempt { step: attempt.step + 1, at, ..attempt });
                }
                State::Look { .. } | State::Fail => {}
            }
        }
        self.attempts[queued..].sort_unstable_by_key(|attempt| attempt.at);
    }
}

/// The states of automata that have been entered, and where.
#[derive(Default)]
struct Visited {
    /// For a step, a state and a run of 64 positions: the attempt's captures, and a bit for each
    /// position. The search never returns to earlier captures, so only the latest are kept.
    bits: FxHashMap<(usize, StateID, u32), (usize, u64)>,
    furthest: usize,
}

impl Visited {
    /// Whether this is the first visit.
    fn insert(&mut self, attempt: Attempt, state: StateID, at: usize) -> bool {
        self.furthest = self.furthest.max(at);
        let (captures, bits) =
            self.bits.entry((attempt.step, state, (at / 64) as u32)).or_default();
        if *captures != attempt.captures {
            (*captures, *bits) = (attempt.captures, 0);
        }
        let bit = 1 << (at % 64);
        std::mem::replace(bits, *bits | bit) & bit == 0
    }
}
