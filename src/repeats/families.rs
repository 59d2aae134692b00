//! Groups the matching windows of every length, by refining one partition of their starts.
//!
//! Two windows of length n + 1 match when their first n tokens do, their last n tokens do, and the
//! links from their first token to their last agree. So going from n to n + 1 needs only the links
//! of span n, and the classes that split on reaching n. Of the two parts of a split the smaller
//! says all, so a position is looked at O(log n) times. This is Crochemore's method for
//! repetitions, with links added; a suffix array cannot express them, since they count only inside
//! a window.

use std::ops::Range;

use super::{Link, Sequence};

/// The starts of all windows that match each other at each length from `shortest` to `longest`.
#[derive(Clone, Debug)]
pub(super) struct Family {
    /// Where its starts are in [`Families::starts`]. There are at least two.
    pub ranks: Range<u32>,
    pub shortest: u32,
    pub longest: u32,
}

pub(super) struct Families {
    /// Every position once, arranged so that each family is a range.
    pub starts: Vec<u32>,
    /// Fewer than there are tokens. A family comes before those that it splits into.
    pub families: Vec<Family>,
}

impl Families {
    pub fn of(sequence: &Sequence) -> Self {
        let links = LinksBySpan::new(sequence);
        let mut partition = Partition::by_key(sequence);
        partition.split_by_links(links.of_span(0));
        while partition.shared_classes > 0 {
            let span = partition.length;
            partition.length += 1;
            partition.split_by_next_position();
            partition.split_by_links(links.of_span(span));
        }
        Self { starts: partition.starts, families: partition.families }
    }

    /// The first and the last start of each family.
    pub fn extremes(&self) -> Vec<(u32, u32)> {
        let mut extremes = vec![(0, 0); self.families.len()];
        // The largest family so far that begins at each rank, so that no start is read twice.
        let mut begun: Vec<Option<u32>> = vec![None; self.starts.len()];
        for (index, family) in self.families.iter().enumerate().rev() {
            let (mut rank, mut first, mut last) = (family.ranks.start as usize, u32::MAX, 0);
            while rank < family.ranks.end as usize {
                let (part, next) = match begun[rank].map(|inner| inner as usize) {
                    Some(inner) => (extremes[inner], self.families[inner].ranks.end as usize),
                    None => ((self.starts[rank], self.starts[rank]), rank + 1),
                };
                (rank, first, last) = (next, first.min(part.0), last.max(part.1));
            }
            extremes[index] = (first, last);
            begun[family.ranks.start as usize] = Some(index as u32);
        }
        extremes
    }
}

const NONE: u32 = u32::MAX;

/// A chain through the links of each span.
struct LinksBySpan<'a> {
    links: &'a [Link],
    first: Vec<u32>,
    next: Vec<u32>,
}

impl<'a> LinksBySpan<'a> {
    fn new(sequence: &'a Sequence) -> Self {
        let links = &sequence.links[..];
        let (mut first, mut next) =
            (vec![NONE; sequence.tokens.len() + 1], vec![NONE; links.len()]);
        for (index, link) in links.iter().enumerate().rev() {
            next[index] = std::mem::replace(&mut first[link.span as usize], index as u32);
        }
        Self { links, first, next }
    }

    fn of_span(&self, span: u32) -> impl Iterator<Item = Link> {
        let present = |index: u32| (index != NONE).then_some(index as usize);
        let first = present(self.first[span as usize]);
        std::iter::successors(first, move |&index| present(self.next[index]))
            .map(|index| self.links[index])
    }
}

#[derive(Clone, Copy)]
struct Place {
    rank: u32,
    /// [`NONE`] once the position is alone.
    class: u32,
}

struct Class {
    ranks: Range<u32>,
    /// How many of its first ranks are about to be split off.
    marked: u32,
    /// The length at which it got its present members.
    since: u32,
}

/// The positions, in classes by the window of `length` tokens that starts there.
#[derive(Default)]
struct Partition {
    length: u32,
    starts: Vec<u32>,
    places: Vec<Place>,
    classes: Vec<Class>,
    /// How many classes have two members or more.
    shared_classes: usize,
    with_marks: Vec<u32>,
    /// The ranks of the parts that have split off at this length.
    news: Vec<Range<u32>>,
    families: Vec<Family>,
}

impl Partition {
    fn by_key(sequence: &Sequence) -> Self {
        let count = sequence.tokens.len();
        let keys = || sequence.tokens.iter().map(|token| token.key);
        let key_count = keys().flatten().max().map_or(0, |key| key as usize + 1);
        // Tokens with no key come last.
        let bucket = |key: Option<u32>| key.map_or(key_count, |key| key as usize);
        let mut ends = vec![0; key_count + 1];
        keys().for_each(|key| ends[bucket(key)] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));

        let mut partition = Self { length: 1, starts: vec![0; count], ..Self::default() };
        for (position, key) in (0..).zip(keys()) {
            let rank = &mut ends[bucket(key)];
            partition.starts[*rank as usize] = position;
            partition.places.push(Place { rank: *rank, class: NONE });
            *rank += 1;
        }
        ends.pop();
        let (mut start, keyed) = (0, ends.last().copied().unwrap_or(0));
        for end in ends.into_iter().chain(keyed + 1..=total) {
            partition.add_class(start..end);
            partition.news.push(start..end);
            start = end;
        }
        partition
    }

    fn add_class(&mut self, ranks: Range<u32>) {
        let class = if ranks.len() > 1 { self.classes.len() as u32 } else { NONE };
        for rank in ranks.clone() {
            self.places[self.starts[rank as usize] as usize].class = class;
        }
        if class != NONE {
            self.classes.push(Class { ranks, marked: 0, since: self.length });
            self.shared_classes += 1;
        }
    }

    fn is_alone(&self, position: u32) -> bool {
        self.places[position as usize].class == NONE
    }

    /// Separates positions whose next positions were separated at the last length.
    fn split_by_next_position(&mut self) {
        // Splitting moves starts about, so they are all read first.
        let mut before = Vec::new();
        let mut ends = Vec::with_capacity(self.news.len());
        for ranks in self.news.drain(..) {
            let starts = &self.starts[ranks.start as usize..ranks.end as usize];
            before.extend(starts.iter().filter_map(|start| start.checked_sub(1)));
            ends.push(before.len());
        }
        let mut start = 0;
        for end in ends {
            self.split_off(before[start..end].iter().copied());
            start = end;
        }
    }

    /// Separates positions that differ in which of `links`, all of one span, start there.
    fn split_by_links(&mut self, links: impl Iterator<Item = Link>) {
        let mut links: Vec<Link> = links.filter(|link| !self.is_alone(link.from)).collect();
        links.sort_by_key(|link| link.label);
        for alike in links.chunk_by(|a, b| a.label == b.label) {
            self.split_off(alike.iter().map(|link| link.from));
        }
    }

    /// Separates `positions` from the rest of their classes, in time linear in their number.
    fn split_off(&mut self, positions: impl Iterator<Item = u32>) {
        positions.for_each(|position| self.mark(position));
        while let Some(class) = self.with_marks.pop() {
            self.split_marked(class);
        }
    }

    fn mark(&mut self, position: u32) {
        let Place { rank, class: index } = self.places[position as usize];
        let Some(class) = self.classes.get_mut(index as usize) else { return };
        if class.marked == 0 {
            self.with_marks.push(index);
        }
        let front = class.ranks.start + class.marked;
        class.marked += 1;
        self.places[self.starts[front as usize] as usize].rank = rank;
        self.places[position as usize].rank = front;
        self.starts.swap(rank as usize, front as usize);
    }

    fn split_marked(&mut self, class: u32) {
        let class = &mut self.classes[class as usize];
        let (ranks, middle) = (class.ranks.clone(), class.ranks.start + class.marked);
        class.marked = 0;
        if middle == ranks.end {
            return;
        }
        let (marked, rest) = (ranks.start..middle, middle..ranks.end);
        if class.since < self.length {
            self.families.push(Family { ranks, shortest: class.since, longest: self.length - 1 });
        }
        let (smaller, larger) =
            if marked.len() <= rest.len() { (marked, rest) } else { (rest, marked) };
        (class.ranks, class.since) = (larger.clone(), self.length);
        if larger.len() == 1 {
            self.shared_classes -= 1;
            self.add_class(larger);
        }
        self.add_class(smaller.clone());
        self.news.push(smaller);
    }
}
