//! The names of values, interned. A parsed name is a range of the source, and is never copied.
//!
//! On a large file, finding a name is three cache misses in a row: its slot, its range and its
//! text. That was a third of the whole run. So this is a table of our own, whose lookups can be
//! split into steps, and a batch of them waits for memory once a step instead of once a name.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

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

impl NameTable {
    #[inline]
    pub fn hash(name: &[u8]) -> u32 {
        FxBuildHasher.hash_one(name) as u32
    }

    #[inline]
    pub fn text<'a>(&'a self, source: &'a str, name: NameId) -> &'a str {
        let (start, end) = self.ranges[name];
        let text = if name.index() < self.parsed_count { source } else { &self.made };
        &text[start as usize..end as usize]
    }

    /// Brings into the cache what looking up these hashes will read.
    pub fn warm_lookups(&self, source: &str, hashes: &[u32]) {
        let home = |&hash: &u32| self.slots[self.home(hash)];
        black_box(hashes.iter().map(home).fold(0, |sum, slot| sum ^ slot.hash));
        let candidates =
            hashes.iter().filter_map(|&hash| self.slots[self.probe(hash, |_| true)].name);
        self.warm_texts(source, &candidates.collect::<smallvec::SmallVec<[NameId; 256]>>());
    }

    /// Brings the text of these names into the cache.
    pub fn warm_texts(&self, source: &str, names: &[NameId]) {
        black_box(names.iter().fold(0, |sum, &name| sum ^ self.ranges[name].0));
        let ends = |&name: &NameId| {
            let (start, end) = self.ranges[name];
            let text =
                if name.index() < self.parsed_count { source } else { &self.made }.as_bytes();
            text.get(start as usize).unwrap_or(&0) ^ text.get(end as usize).unwrap_or(&0)
        };
        black_box(names.iter().map(ends).fold(0, |sum, byte| sum ^ byte));
    }

    /// Interns a name in the source. All such come before any that is made.
    #[inline]
    pub fn intern_parsed(&mut self, source: &str, range: Range<usize>, hash: u32) -> NameId {
        let name = &source.as_bytes()[range.clone()];
        let slot = self.probe(hash, |other| {
            let (start, end) = self.ranges[other];
            source.as_bytes()[start as usize..end as usize] == *name
        });
        self.slots[slot].name.unwrap_or_else(|| {
            self.parsed_count += 1;
            self.insert(slot, range, hash)
        })
    }

    pub fn intern(&mut self, source: &str, name: &str) -> NameId {
        let hash = Self::hash(name.as_bytes());
        let slot = self.probe(hash, |other| self.text(source, other) == name);
        self.slots[slot].name.unwrap_or_else(|| {
            self.made.push_str(name);
            self.insert(slot, self.made.len() - name.len()..self.made.len(), hash)
        })
    }

    pub fn contains(&self, source: &str, name: &str) -> bool {
        let slot =
            self.probe(Self::hash(name.as_bytes()), |other| self.text(source, other) == name);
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
    fn insert(&mut self, slot: usize, range: Range<usize>, hash: u32) -> NameId {
        let end = u32::try_from(range.end).expect("names take less than 4 GiB");
        let name = self.ranges.push((range.start as u32, end));
        self.slots[slot] = Slot { hash, name: Some(name) };
        if 4 * self.ranges.len() > 3 * self.slots.len() {
            self.grow();
        }
        name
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
