//! Stores each distinct value once, so that equal values compare as equal ids.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{Arena, Id};

#[derive(Clone, Debug)]
pub(crate) struct Interner<I, T> {
    items: Arena<I, T>,
    /// Hashes are kept because an item may be a constant of many megabytes.
    ids: HashTable<(u64, I)>,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { items: Arena::default(), ids: HashTable::new() }
    }
}

impl<I: Id, T: Hash + Eq> Interner<I, T> {
    pub fn intern(&mut self, item: T) -> I {
        let hash = FxBuildHasher.hash_one(&item);
        if let Some(&(_, id)) = self.ids.find(hash, |&(_, id)| self.items[id] == item) {
            return id;
        }
        let id = self.items.push(item);
        self.ids.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }
}

impl<I: Id, T> Index<I> for Interner<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id]
    }
}
