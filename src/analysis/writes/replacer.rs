//! The one check before a value stands for another.

use std::rc::Rc;

use petgraph::unionfind::UnionFind;

use super::index::WriteIndex;
use super::{During, Overwritten, Writes};
use crate::base::Id;
use crate::elements::Root;
use crate::ir::{Module, OpId, ValueId};

/// Decides whether the uses of one value may become uses of another, and remembers what it has
/// allowed, so that any number of replacements stay right together.
///
/// Neither value may be overwritten from then on, so the merged storage needs no order among its
/// readers. Nor may a function come to return storage that its caller goes on to overwrite. Here
/// either `identity` may go, but not both:
///
/// ```text
/// %a = identity(%x)          // The caller overwrites %x after the call.
/// %v = transpose(%a) {view}
/// %r = identity(%v)
/// return %r
/// ```
pub struct Replacer {
    writes: Rc<Writes>,
    /// The roots that replacements have made one storage, with the facts of each set at its leader.
    merged: UnionFind<u32>,
    facts: Vec<Facts>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    escapes: bool,
    written_by_caller: Option<OpId>,
}

impl Facts {
    fn or(self, other: Self) -> Self {
        let written_by_caller = self.written_by_caller.or(other.written_by_caller);
        Self { escapes: self.escapes || other.escapes, written_by_caller }
    }
}

impl Replacer {
    /// Starts with no replacement made since `writes` was built.
    pub fn new(writes: Rc<Writes>) -> Self {
        let of_root = |index: &WriteIndex, root| Facts {
            escapes: index.escaping.contains(&root),
            written_by_caller: index.argument_writers.get(&root).copied(),
        };
        // Only what a caller overwrites can make one replacement matter to the next.
        let index = writes.index.iter().filter(|index| !index.argument_writers.is_empty());
        let facts: Vec<Facts> = index
            .flat_map(|index| index.aliases.roots().all().map(move |root| of_root(index, root)))
            .collect();
        Self { merged: UnionFind::new(facts.len()), facts, writes }
    }

    /// The analysis that it builds on.
    pub fn writes(&self) -> &Writes {
        &self.writes
    }

    /// Whether the uses of `old`, which is a result of an op, may become uses of `new`. That must
    /// hold the same contents when the op starts. On success, later answers take it as done.
    pub fn allow(
        &mut self,
        module: &Module,
        old: ValueId,
        new: ValueId,
    ) -> Result<(), Overwritten> {
        let Some(index) = &self.writes.index else { return Ok(()) };
        let op = module.producer(old).expect("the value is a result");
        for value in [old, new] {
            self.writes.check(module, value, During::Inside(op))?;
            self.writes.check(module, value, During::After(op))?;
        }
        if self.facts.is_empty() {
            return Ok(());
        }
        let aliases = &index.aliases;
        let sites = |value| aliases.roots().sites(aliases.elements(value));
        let mut facts_of = |value| {
            let leaders = sites(value).map(|site: Root| self.merged.find_mut(site.index() as u32));
            leaders.fold(Facts::default(), |all, leader| all.or(self.facts[leader as usize]))
        };
        let (of_old, of_new) = (facts_of(old), facts_of(new));
        if of_old.escapes && of_new.written_by_caller.is_some() {
            return Err(Overwritten { value: new, writer: of_new.written_by_caller });
        }
        let mut all = sites(old).chain(sites(new)).map(|site| site.index() as u32);
        if let Some(first) = all.next() {
            all.for_each(|site| _ = self.merged.union(first, site));
            self.facts[self.merged.find_mut(first) as usize] = of_old.or(of_new);
        }
        Ok(())
    }
}
