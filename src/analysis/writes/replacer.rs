//! The one check before a value stands for another.

use std::rc::Rc;

use petgraph::unionfind::UnionFind;

use super::index::WriteIndex;
use super::{During, Overwritten, Writes};
use crate::base::Id;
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
///
/// A copy that a later stage reads is a **snapshot**, and stays if the next iteration overwrites its
/// source.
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
    /// See [`WriteIndex::next_iteration_writer`].
    next_iteration_writer: Option<OpId>,
    readers: Readers,
}

/// The stages that read some storage.
#[derive(Clone, Copy, Default, PartialEq)]
enum Readers {
    #[default]
    None,
    In(Option<u16>),
    InSeveral,
}

impl Readers {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (readers, Self::None) | (Self::None, readers) => readers,
            _ if self == other => self,
            _ => Self::InSeveral,
        }
    }
}

impl Facts {
    fn or(self, other: Self) -> Self {
        Self {
            escapes: self.escapes || other.escapes,
            written_by_caller: self.written_by_caller.or(other.written_by_caller),
            next_iteration_writer: self.next_iteration_writer.or(other.next_iteration_writer),
            readers: self.readers.or(other.readers),
        }
    }

    /// Those of each root, unless there is neither a caller's write nor a stage to make them matter.
    fn of_roots(module: &Module, index: &WriteIndex) -> Vec<Self> {
        if index.argument_writers.is_empty() && index.placements.is_none() {
            return Vec::new();
        }
        let roots = index.aliases.roots();
        let of_root = |root| Self {
            escapes: index.escaping.contains(&root),
            written_by_caller: index.argument_writers.get(&root).copied(),
            ..Self::default()
        };
        let mut facts: Vec<Self> = roots.all().map(of_root).collect();
        for op in module.live_ops().filter(|_| index.placements.is_some()) {
            index.aliases.for_each_access(module, op, |_, elements| {
                for site in roots.sites(elements) {
                    let readers = &mut facts[site.index()].readers;
                    *readers = readers.or(Readers::In(index.only_stage(op)));
                }
            });
        }
        facts
    }
}

impl Replacer {
    /// `writes` must describe the module as it is.
    pub fn new(module: &Module, writes: Rc<Writes>) -> Self {
        let facts =
            writes.index.as_ref().map_or(Vec::new(), |index| Facts::of_roots(module, index));
        Self { merged: UnionFind::new(facts.len()), facts, writes }
    }

    /// The analysis that it builds on, which knows nothing of the replacements.
    pub(crate) fn writes(&self) -> &Writes {
        &self.writes
    }

    /// As [`Writes::check`], given the replacements so far.
    #[inline]
    pub fn check(
        &self,
        module: &Module,
        value: ValueId,
        during: During,
    ) -> Result<(), Overwritten> {
        let Some(index) = &self.writes.index else { return Ok(()) };
        self.writes.check(module, value, during)?;
        match during
            .later_stage(index)
            .and_then(|_| self.facts_of(index, value).next_iteration_writer)
        {
            None => Ok(()),
            writer => Err(Overwritten { value, writer }),
        }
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
        let (of_old, mut of_new) = (self.facts_of(index, old), self.facts_of(index, new));
        of_new.next_iteration_writer = of_new
            .next_iteration_writer
            .or(index.next_iteration_writer(module, index.aliases.elements(new), op));
        let here = Readers::In(index.only_stage(op));
        let is_snapshot = of_old.escapes || of_old.readers.or(here) != here;
        let writer = of_new.written_by_caller.filter(|_| of_old.escapes);
        if let writer @ Some(_) = writer.or(of_new.next_iteration_writer.filter(|_| is_snapshot)) {
            return Err(Overwritten { value: new, writer });
        }
        let mut sites = sites(index, old).chain(sites(index, new));
        if let Some(first) = sites.next().filter(|_| !self.facts.is_empty()) {
            sites.for_each(|site| _ = self.merged.union(first, site));
            self.facts[self.merged.find_mut(first) as usize] = of_old.or(of_new);
        }
        Ok(())
    }

    fn facts_of(&self, index: &WriteIndex, value: ValueId) -> Facts {
        let leaders = sites(index, value).filter_map(|site| self.merged.try_find(site));
        leaders.fold(Facts::default(), |all, leader| all.or(self.facts[leader as usize]))
    }
}

fn sites(index: &WriteIndex, value: ValueId) -> impl Iterator<Item = u32> {
    index.aliases.roots().sites(index.aliases.elements(value)).map(|site| site.index() as u32)
}
