//! The names of values, interned. A parsed name is a range of the source, and is never copied.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::NameId;
use crate::base::{Arena, Id};

#[derive(Clone, Debug, Default)]
pub(crate) struct NameTable {
    ranges: Arena<NameId, (u32, u32)>,
    /// The names below this index are in the source, and the others in `made`.
    parsed_count: usize,
    made: String,
    /// With part of each hash, so that growing the table reads no name.
    ids: HashTable<(u32, NameId)>,
}

impl NameTable {
    #[inline]
    pub fn text<'a>(&'a self, source: &'a str, name: NameId) -> &'a str {
        let (start, end) = self.ranges[name];
        let text = if name.index() < self.parsed_count { source } else { &self.made };
        &text[start as usize..end as usize]
    }

    /// Interns a name in the source. All such come before any that is made.
    #[inline]
    pub fn intern_parsed(&mut self, source: &str, range: Range<usize>) -> NameId {
        let hash = short_hash(&source[range.clone()]);
        self.find(source, &source[range.clone()], hash).unwrap_or_else(|| {
            self.parsed_count += 1;
            self.insert(range, hash)
        })
    }

    pub fn intern(&mut self, source: &str, name: &str) -> NameId {
        let hash = short_hash(name);
        self.find(source, name, hash).unwrap_or_else(|| {
            self.made.push_str(name);
            self.insert(self.made.len() - name.len()..self.made.len(), hash)
        })
    }

    pub fn contains(&self, source: &str, name: &str) -> bool {
        self.find(source, name, short_hash(name)).is_some()
    }

    #[inline]
    fn find(&self, source: &str, name: &str, hash: u32) -> Option<NameId> {
        let is_it = |&(other, id): &(u32, NameId)| other == hash && self.text(source, id) == name;
        self.ids.find(spread(hash), is_it).map(|&(_, id)| id)
    }

    #[inline]
    fn insert(&mut self, range: Range<usize>, hash: u32) -> NameId {
        let end = u32::try_from(range.end).expect("names take less than 4 GiB");
        let id = self.ranges.push((range.start as u32, end));
        self.ids.insert_unique(spread(hash), (hash, id), |&(hash, _)| spread(hash));
        id
    }
}

#[inline]
fn short_hash(name: &str) -> u32 {
    FxBuildHasher.hash_one(name.as_bytes()) as u32
}

/// The table reads both the low and the high bits of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
