//! What each value holds at the present point of a walk through the text, given the writes so far.
//!
//! Writes are logged by the storage that they touch. A read goes back through those since the
//! value was last looked at, as far as one that covers it. Past a few it assumes that any write to
//! that storage may show, so a read takes bounded time.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::{Fact, Facts};
use crate::analysis::AliasAnalysis;
use crate::analysis::accesses::AccessLog;
use crate::base::{Budget, Table};
use crate::ir::{Module, OpId, ValueId};
use crate::views::{Elements, Root};

/// A value that is written, and the part of it that may change.
#[derive(Clone)]
pub(super) struct Target {
    pub value: ValueId,
    touched: Elements,
}

struct Write {
    target: Target,
    /// About all of the target afterwards.
    contents: Fact,
}

#[derive(Clone, Copy, Default)]
struct Known {
    contents: Fact,
    /// How many writes `contents` takes into account.
    writes_seen: u32,
    /// Whether replicas may disagree on which elements it shows, as on the result of an `if`.
    choice: Fact,
}

pub(super) struct Contents<'a> {
    /// Absent when the module has no write.
    aliases: Option<&'a AliasAnalysis>,
    known: Table<ValueId, Known>,
    writes: Vec<Write>,
    /// Indices into `writes`.
    log: AccessLog<u32>,
    /// Whether any write to a site may differ.
    any_write: Table<Root, Fact>,
}

impl<'a> Contents<'a> {
    pub fn new(aliases: Option<&'a AliasAnalysis>) -> Self {
        let (known, writes, log, any_write) = Default::default();
        Self { aliases, known, writes, log, any_write }
    }

    pub fn define(&mut self, value: ValueId, contents: Fact, choice: Fact) {
        self.known[value] = Known { contents, choice, writes_seen: self.writes.len() as u32 };
    }

    pub fn choice(&self, value: ValueId) -> Fact {
        self.known[value].choice
    }

    pub fn read(&mut self, facts: &mut Facts, value: ValueId) -> Fact {
        let known = self.known[value];
        let Some(aliases) = self.aliases else { return known.contents };
        let elements = aliases.elements(value);
        let (recent, earlier) = self.writes_since(facts, aliases, elements, known.writes_seen);
        let mut underneath = facts.either(known.contents, earlier);
        let mut written = Fact::equal();
        for Write { target, contents } in recent.iter().map(|&index| &self.writes[index as usize]) {
            if aliases.roots().may_alias(&target.touched, elements) {
                written = facts.any([written, *contents, known.choice]);
                if aliases.contains(target.value, value) {
                    underneath = Fact::equal();
                    break;
                }
            }
        }
        let contents = facts.either(written, underneath);
        self.define(value, contents, known.choice);
        contents
    }

    /// The latest writes near `elements`, last first, and a fact that stands for those left out.
    fn writes_since(
        &self,
        facts: &mut Facts,
        aliases: &AliasAnalysis,
        elements: &Elements,
        since: u32,
    ) -> (SmallVec<[u32; 4]>, Fact) {
        let (mut recent, mut horizon) = (SmallVec::<[u32; 4]>::new(), since);
        let sets = aliases.roots().read_sets(elements);
        for (_, writes) in sets.iter().flat_map(|set| self.log.writers_near(set)) {
            let mut unseen = writes.iter().rev().take_while(|&&index| index >= since);
            recent.extend(unseen.by_ref().take(Budget::SEARCH.left()).copied());
            horizon = unseen.next().map_or(horizon, |&left_out| horizon.max(left_out + 1));
        }
        recent.retain(|index| *index >= horizon);
        recent.sort_unstable_by_key(|&index| Reverse(index));
        recent.dedup();
        let left_out = sets.iter().filter(|_| horizon > since);
        (recent, facts.any(left_out.map(|set| self.any_write[set.root()])))
    }

    /// Says what `target` holds from now on.
    pub fn write(&mut self, facts: &mut Facts, target: Target, contents: Fact) {
        let Some(aliases) = self.aliases else { return };
        let contents = facts.either(contents, self.choice(target.value));
        self.log.add_writer(aliases.roots(), self.writes.len() as u32, &target.touched);
        for site in aliases.roots().sites(&target.touched) {
            self.any_write[site] = facts.either(self.any_write[site], contents);
        }
        self.writes.push(Write { target, contents });
    }

    pub fn whole(&self, value: ValueId) -> Target {
        let touched = self.aliases.map(|aliases| aliases.elements(value).clone());
        Target { value, touched: touched.unwrap_or_default() }
    }

    /// The values from outside a call, a loop or a branch that it may overwrite.
    pub fn targets(&self, module: &Module, op: OpId) -> Vec<Target> {
        let Some(aliases) = self.aliases else { return Vec::new() };
        let roots = aliases.roots();
        let mut written = FxHashMap::<Root, Vec<&Elements>>::default();
        for inner in module.walk_from(op) {
            aliases.for_each_write(module, inner, |elements| {
                roots
                    .sites(elements)
                    .for_each(|site| written.entry(site).or_default().push(elements));
            });
        }
        if written.is_empty() {
            return Vec::new();
        }
        let target = |value| {
            let elements = aliases.elements(value);
            let near = roots.sites(elements).filter_map(|site| written.get(&site)).flatten();
            let near: Vec<&Elements> = near.copied().take(Budget::SEARCH.left() + 1).collect();
            if !Budget::SEARCH.covers(near.len()) {
                return Some(self.whole(value));
            }
            let touched: Vec<Elements> = near
                .into_iter()
                .filter(|write| roots.may_alias(write, elements))
                .cloned()
                .collect();
            (!touched.is_empty()).then(|| Target { value, touched: Elements::any_of(&touched) })
        };
        module.inputs(op).into_iter().filter_map(target).collect()
    }
}
