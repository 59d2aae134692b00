//! Finds repeats worth naming in a sequence of keys. Knows no IR.
//!
//! A [`Sequence`] is nested lists of tokens, written out flat, with [`Link`]s between tokens. Two
//! windows **match** when they have the same keys and the same links inside; links that leave a
//! window do not count. The search has three parts:
//!
//! - [`families`] groups the matching windows of every length, in O(n log n);
//! - [`choose`] takes the groups that save the most, within a linear budget;
//! - [`nest`] records what was taken, and says what a further window would hold.

mod choose;
mod families;
mod nest;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use choose::choose;

/// One item of a list. The lists that it holds follow it at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    /// A small number, or `None` for a token that matches no other.
    pub key: Option<u32>,
    pub worth: u32,
    /// Its index in [`Sequence::lists`].
    pub list: u32,
}

/// A list of tokens. A repeat lies in one, and takes whole any list that its tokens hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct List {
    /// The position of the token that holds it; of no meaning for an outermost list.
    pub holder: u32,
    /// The position of its last token, which only closes it and has no size.
    pub closer: u32,
}

/// Joins the token at `from` to the one `span` later. No two links agree in all three fields.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub from: u32,
    pub span: u32,
    pub label: (u32, u32),
}

impl Link {
    /// A link like no other, so that no repeat holds both `position` and the token before it.
    pub fn wall_before(position: u32) -> Self {
        Self { from: position - 1, span: 1, label: (u32::MAX, position) }
    }
}

#[derive(Default, Debug)]
pub(crate) struct Sequence {
    pub tokens: Vec<Token>,
    pub lists: Vec<List>,
    pub links: Vec<Link>,
}

impl Sequence {
    pub fn token(&self, position: u32) -> Token {
        self.tokens[position as usize]
    }

    fn list_of(&self, position: u32) -> List {
        self.lists[self.token(position).list as usize]
    }

    pub fn is_closer(&self, position: u32) -> bool {
        self.list_of(position).closer == position
    }

    /// The greatest length up to `length` at which a window cuts no list in two.
    fn whole_length(&self, start: u32, length: u32) -> u32 {
        let mut end = (start + length).min(self.list_of(start).closer);
        while self.token(end).list != self.token(start).list {
            end = self.list_of(end).holder;
        }
        end - start
    }
}

/// What the search may take.
pub(crate) struct Rules<'a> {
    /// What a body must be worth, without the bodies nested in it.
    pub least_worth: u64,
    /// A last word on each instance. It may take time linear in the window.
    pub admits: &'a mut dyn FnMut(Range<u32>) -> bool,
    /// How many of the repeats that are worth too little to list.
    pub most_below_threshold: usize,
}

/// Windows that match and do not overlap.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Repeat {
    pub length: u32,
    /// The start of the window that serves as the body. Smaller repeats may have instances in it.
    pub model: u32,
    /// The starts of the windows that become calls, in order. They leave out those that vanish
    /// inside an instance of a larger repeat, as the model itself may.
    pub instances: Vec<u32>,
}

impl Repeat {
    pub fn window(&self, start: u32) -> Range<u32> {
        start..start + self.length
    }
}

#[derive(Default, Debug)]
pub(crate) struct Choice {
    /// Shortest first. Any two instances nest or are disjoint.
    pub repeats: Vec<Repeat>,
    /// Tokens removed, less calls added.
    pub saving: i64,
    /// The largest repeats that were worth too little.
    pub below_threshold: Vec<Repeat>,
    /// Whether the budget ran out with candidates left.
    pub is_cut_short: bool,
}
