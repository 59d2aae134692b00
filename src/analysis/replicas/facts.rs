//! Claims of the form "this may differ", and which imply which.
//!
//! A claim may depend on one that is made later, as in a loop. One search from what is known to
//! differ settles them all, so nothing is analysed twice.

use crate::base::{Id, Table, define_id};

define_id! {
    /// The claim that something may differ between replicas.
    pub(super) Fact
}

impl Fact {
    pub fn equal() -> Self {
        Self::from_index(0)
    }

    pub fn differs() -> Self {
        Self::from_index(1)
    }
}

impl Default for Fact {
    fn default() -> Self {
        Self::equal()
    }
}

pub(super) struct Facts {
    count: usize,
    /// Causes and their effects.
    implications: Vec<(Fact, Fact)>,
}

impl Facts {
    pub fn new() -> Self {
        Self { count: 2, implications: Vec::new() }
    }

    /// A fact that holds only if it is [implied](Self::imply).
    pub fn open(&mut self) -> Fact {
        self.count += 1;
        Fact::from_index(self.count - 1)
    }

    /// `effect` must have come from [`Self::open`].
    pub fn imply(&mut self, cause: Fact, effect: Fact) {
        if cause != Fact::equal() {
            self.implications.push((cause, effect));
        }
    }

    pub fn either(&mut self, a: Fact, b: Fact) -> Fact {
        if a == b || a == Fact::differs() || b == Fact::equal() {
            return a;
        }
        if b == Fact::differs() || a == Fact::equal() {
            return b;
        }
        let either = self.open();
        self.implications.extend([(a, either), (b, either)]);
        either
    }

    pub fn any(&mut self, facts: impl IntoIterator<Item = Fact>) -> Fact {
        facts.into_iter().fold(Fact::equal(), |any, fact| self.either(any, fact))
    }

    /// Which facts hold.
    pub fn settle(mut self) -> Table<Fact, bool> {
        self.implications.sort_unstable();
        let mut holds = Table::default();
        holds[Fact::differs()] = true;
        let mut pending = vec![Fact::differs()];
        while let Some(fact) = pending.pop() {
            let first = self.implications.partition_point(|&(cause, _)| cause < fact);
            let implied = self.implications[first..].iter().take_while(|(cause, _)| *cause == fact);
            for &(_, effect) in implied {
                if !std::mem::replace(&mut holds[effect], true) {
                    pending.push(effect);
                }
            }
        }
        holds
    }
}
