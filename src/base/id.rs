//! Typed 32-bit ids, the arenas that hand them out, and dense side tables keyed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A typed index. `Option<I>` takes no more room than `I`.
pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

impl Id for u32 {
    fn from_index(index: usize) -> Self {
        index as u32
    }

    fn index(self) -> usize {
        self as usize
    }
}

macro_rules! define_id {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
        $visibility struct $name(std::num::NonZeroU32);

        impl $crate::base::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                let raw = u32::try_from(index + 1).ok().and_then(std::num::NonZeroU32::new);
                Self(raw.expect("fewer than 2^32 ids"))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}
pub(crate) use define_id;

/// Owns items and names them by id. Nothing is ever removed, so ids stay valid.
#[derive(Clone, Debug)]
pub(crate) struct Arena<I, T> {
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Arena<I, T> {
    #[inline]
    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.items.push(item);
        id
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::from_index(self.items.len())
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::from_index)
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// A value for every id, the default until it is set. It grows on writes, so it also serves ids
/// made after it. Its size is that of the highest id: make one a module, never one a function.
#[derive(Clone, Debug)]
pub struct Table<I, T> {
    items: Vec<T>,
    default: T,
    id: PhantomData<I>,
}

impl<I, T: Default> Default for Table<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), default: T::default(), id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.items.get(id.index()).unwrap_or(&self.default)
    }
}

impl<I: Id, T: Default> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        if id.index() >= self.items.len() {
            self.grow_past(id.index());
        }
        &mut self.items[id.index()]
    }
}

impl<I, T: Default> Table<I, T> {
    /// Every value that has been set, among any number of defaults.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }

    /// Ids mostly arrive in order, so growing a little ahead keeps this off the hot path.
    #[cold]
    fn grow_past(&mut self, index: usize) {
        self.items.resize_with(index + 1 + index.min(1024), T::default);
    }
}
