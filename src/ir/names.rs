//! The names of values, interned. A parsed name is a range of the source, and is never copied.
//!
//! On a large file, finding a name is three cache misses in a row: its slot, its range and its
//! text. That was a third of the whole run. So this is a table of our own, whose lookups can be
//! split into steps, and a batch of them waits for memory once a step instead of once a name.

use std::hash::Hasher;
use std::hint::black_box;
use std::ops::Range;

use rustc_hash::FxHasher;

use super::NameId;
use crate::base::{Arena, Id};

#[derive(Clone, Debug)]
pub(crate) struct NameTable {
    ranges: Arena<NameId, (u32, u32)>,
    /// The names below this index are in the source, and the others in `made`.
    parsed_count: usize,
    made: String,
    /// Probed linearly, and at most three quarters full.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: u32,
    name: Option<NameId>,
}

impl Default for NameTable {
    fn default() -> Self {
        Self {
            ranges: Arena::default(),
            parsed_count: 0,
            made: String::new(),
            slots: vec![Slot::default(); 48],
        }
    }
}

/// A name in the source, on its way into the table.
pub(crate) struct Lookup {
    range: (u32, u32),
    hash: u32,
    /// The caller's own number for it.
    tag: usize,
}

impl Lookup {
    #[inline(always)]
    pub fn new(source: &str, range: Range<usize>, tag: usize) -> Self {
        let hash = hash(&source.as_bytes()[range.clone()]);
        Self { range: (range.start as u32, range.end as u32), hash, tag }
    }
}

/// Reads both ends of each range, in a loop so short that many of its cache misses overlap.
#[inline]
fn warm(source: &str, ranges: impl Iterator<Item = (u32, u32)>) {
    let byte = |offset: u32| source.as_bytes().get(offset as usize).copied().unwrap_or(0);
    black_box(ranges.fold(0, |sum, (start, end)| sum ^ byte(start) ^ byte(end)));
}

#[inline]
fn hash(name: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(name);
    hasher.finish() as u32
}

impl NameTable {
    #[inline]
    pub fn text<'a>(&'a self, source: &'a str, name: NameId) -> &'a str {
        let (start, end) = self.ranges[name];
        let text = if name.index() < self.parsed_count { source } else { &self.made };
        &text[start as usize..end as usize]
    }

    /// Interns names in the source, a step at a time for all of them, and hands over each with the
    /// tag of its lookup.
    #[inline]
    pub fn intern_all(
        &mut self,
        source: &str,
        lookups: &[Lookup],
        mut take: impl FnMut(usize, NameId),
    ) {
        self.reserve(lookups.len());
        black_box(lookups.iter().fold(0, |sum, it| sum ^ self.slots[self.home(it.hash)].hash));
        // A slot with the same hash is nearly always the name's own, so its text is compared last.
        let mut found = Vec::with_capacity(lookups.len());
        for lookup in lookups {
            let slot = self.probe(lookup.hash, |_| true);
            match self.slots[slot].name {
                Some(name) => found.push((lookup, name, self.ranges[name])),
                None => take(lookup.tag, self.insert_parsed(slot, lookup)),
            }
        }
        warm(source, found.iter().map(|&(_, _, range)| range));
        let bytes = |(start, end): (u32, u32)| &source.as_bytes()[start as usize..end as usize];
        for (lookup, name, range) in found {
            let is_it = bytes(range) == bytes(lookup.range);
            take(lookup.tag, if is_it { name } else { self.intern_parsed(source, lookup) });
        }
    }

    /// Brings the text of some names into the cache.
    #[inline]
    pub fn warm_texts(&self, source: &str, names: &[NameId]) {
        black_box(names.iter().fold(0, |sum, &name| sum ^ self.ranges[name].0));
        warm(source, names.iter().map(|&name| self.ranges[name]));
    }

    /// Interns a name in the source. All such come before any that is made.
    #[cold]
    pub fn intern_parsed(&mut self, source: &str, lookup: &Lookup) -> NameId {
        self.reserve(1);
        let name = &source[lookup.range.0 as usize..lookup.range.1 as usize];
        let slot = self.probe(lookup.hash, |other| self.text(source, other) == name);
        self.slots[slot].name.unwrap_or_else(|| self.insert_parsed(slot, lookup))
    }

    #[inline]
    fn insert_parsed(&mut self, slot: usize, lookup: &Lookup) -> NameId {
        self.parsed_count += 1;
        self.insert(slot, lookup.range, lookup.hash)
    }

    pub fn intern(&mut self, source: &str, name: &str) -> NameId {
        self.reserve(1);
        let hash = hash(name.as_bytes());
        let slot = self.probe(hash, |other| self.text(source, other) == name);
        self.slots[slot].name.unwrap_or_else(|| {
            self.made.push_str(name);
            let end = u32::try_from(self.made.len()).expect("names take less than 4 GiB");
            self.insert(slot, (end - name.len() as u32, end), hash)
        })
    }

    pub fn contains(&self, source: &str, name: &str) -> bool {
        let slot = self.probe(hash(name.as_bytes()), |other| self.text(source, other) == name);
        self.slots[slot].name.is_some()
    }

    /// Rises with the hash, so that growing the table reads and writes it in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        (hash as usize * self.slots.len()) >> u32::BITS
    }

    /// The first slot that has this hash and passes a test, or else the empty one where it would
    /// go.
    #[inline]
    fn probe(&self, hash: u32, is_it: impl Fn(NameId) -> bool) -> usize {
        let mut index = self.home(hash);
        while self.slots[index]
            .name
            .is_some_and(|name| self.slots[index].hash != hash || !is_it(name))
        {
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        index
    }

    #[inline]
    fn insert(&mut self, slot: usize, range: (u32, u32), hash: u32) -> NameId {
        let name = self.ranges.push(range);
        self.slots[slot] = Slot { hash, name: Some(name) };
        name
    }

    fn reserve(&mut self, more: usize) {
        while 4 * (self.ranges.len() + more) > 3 * self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger)
            .into_iter()
            .filter(|slot| slot.name.is_some())
        {
            let index = self.probe(slot.hash, |_| false);
            self.slots[index] = slot;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_with_one_hash_stay_apart() {
        let (source, mut table, mut names) = ("abcba", NameTable::default(), [None; 5]);
        let lookups = (0..5).map(|at| Lookup { hash: 7, ..Lookup::new(source, at..at + 1, at) });
        table.intern_all(source, &lookups.collect::<Vec<_>>(), |at, name| names[at] = Some(name));
        assert_eq!(names.map(|name| table.text(source, name.unwrap())).concat(), source);
        assert_eq!((names[0], names[1]), (names[4], names[3]));
    }
}
