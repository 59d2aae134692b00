//! Alias analysis, and the questions that it answers.
//!
//! | Job | File |
//! |---|---|
//! | Find the elements of each value, within a function and across calls | `infer`, `calls` |
//! | Keep the buffers that values show, and the order of the text | `roots`, `positions` |

mod calls;
mod infer;
mod positions;
mod roots;

pub use infer::restores_order;
pub(super) use infer::view_of;
pub(super) use positions::Positions;
pub(crate) use roots::Origin;
pub(super) use roots::Roots;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Analyses, Analysis};
use crate::base::{Budget, Diagnostic, Severity, Table};
use crate::ir::{Edit, FuncId, Module, OpId, OpKind, Storage, ValueId};
use crate::views::{Elements, Root, SetId, SetIndex, Strided};

/// Which values share which elements, and which elements each op reads and overwrites.
///
/// Answers are exact to the element through every view, at a cost that does not depend on the
/// size of tensors. They err toward "may alias" and "not known to contain" for the result of an
/// `if`, for arguments that alias at some call, and for views of hundreds of pieces. Values of
/// different functions never alias. Build it again after changing the module.
///
/// ```
/// use graph_opt::{Module, analysis::AliasAnalysis};
///
/// let module: Module = "func @main(%x: tensor<8xf32>) {
///   %even = slice(%x) {starts = [0], ends = [8], steps = [2], view}
///   %odd = slice(%x) {starts = [1], ends = [8], steps = [2], view}
///   return %even, %odd
/// }".parse()?;
/// let values: Vec<_> = module.values_of(module.function_named("main").unwrap()).collect();
/// let [x, even, odd] = values[..] else { unreachable!() };
///
/// let analysis = AliasAnalysis::new(&module);
/// assert!(analysis.contains(x, even) && !analysis.may_alias(even, odd));
/// assert_eq!(analysis.aliases(&module, x), [even, odd]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default, Debug)]
pub struct AliasAnalysis {
    pub(super) positions: Positions,
    pub(super) roots: Roots,
    pub(super) elements: Table<ValueId, Option<Elements>>,
    pub(super) calls: FxHashMap<OpId, CallAccesses>,
    /// What each `slice` that is not a view copies, which is all that it reads.
    pub(super) sliced: Table<OpId, Option<Elements>>,
    pub(super) callees_first: Vec<FuncId>,
    pub(super) calls_in: Table<FuncId, Vec<OpId>>,
    /// Built when [`Self::aliases`] is first asked.
    directory: OnceLock<Directory>,
}

impl Analysis for AliasAnalysis {
    const SPOILED_BY: &[Edit] = &[Edit::Structure];

    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        let aliases = Self::new(module);
        if let Some(value) = aliases.roots.first_vague() {
            let message = format!(
                "alias analysis ran out of budget, and takes `%{}` and the buffers viewed with it as one",
                module.name(value)
            );
            analyses
                .remarks
                .push(Diagnostic::new(Severity::Remark, message).at(module.value_span(value)));
        }
        aliases
    }
}

/// The views through which a function, or one call of it, touches the caller's storage.
#[derive(Clone, Default, Debug)]
pub(super) struct CallAccesses {
    pub reads: Vec<Elements>,
    pub writes: Vec<Elements>,
}

/// Finds values by the elements that they show.
#[derive(Default, Debug)]
struct Directory {
    index: SetIndex,
    /// With each value, its rank in the text.
    values: Table<SetId, Vec<(usize, ValueId)>>,
}

/// Whether an op looks at elements, or changes them. Whatever it changes it also looks at.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Access {
    Read,
    Write,
}

impl AliasAnalysis {
    /// Whether two values may have an element in common. This is not transitive, and an empty
    /// tensor aliases nothing.
    pub fn may_alias(&self, a: ValueId, b: ValueId) -> bool {
        self.roots.may_alias(self.elements(a), self.elements(b))
    }

    /// The other values that [may alias](Self::may_alias) `value`, in the order of the text.
    pub fn aliases(&self, module: &Module, value: ValueId) -> Vec<ValueId> {
        let directory = self.directory.get_or_init(|| self.directory(module));
        let reach = self.roots.read_sets(self.elements(value));
        let sets = reach
            .iter()
            .filter_map(|set| directory.index.overlapping(set, &mut { Budget::UNLIMITED }).ok());
        let mut near: Vec<_> = sets.flatten().flat_map(|set| &directory.values[set]).collect();
        near.sort_unstable();
        near.dedup();
        let others = near.into_iter().map(|&(_, other)| other);
        others.filter(|&other| other != value && self.may_alias(value, other)).collect()
    }

    fn directory(&self, module: &Module) -> Directory {
        let mut directory = Directory::default();
        let values = module.functions().flat_map(|function| module.values_of(function));
        for (rank, value) in values.enumerate() {
            for set in self.roots.write_sets(self.elements(value)) {
                let set = directory.index.intern(&set);
                directory.values[set].push((rank, value));
            }
        }
        directory
    }

    /// Whether two values may share elements without being the same view, so that an op may not
    /// read one while it overwrites the other.
    pub(crate) fn overlaps_unevenly(&self, a: ValueId, b: ValueId) -> bool {
        self.may_alias(a, b) && !self.elements(a).is_same_view(self.elements(b))
    }

    /// Whether every element of `inner` is known to be an element of `outer`.
    pub fn contains(&self, outer: ValueId, inner: ValueId) -> bool {
        self.elements(outer).contains(self.elements(inner))
    }

    /// Whether a site is there before an op starts, so that the iterations of a loop share it.
    pub(crate) fn is_from_before(&self, site: Root, op: OpId) -> bool {
        self.roots.info(site).born < self.positions.of(op).first
    }

    /// Whether `value` is known to be safe to write: no part of it is a constant or an `optimizer`
    /// argument, and it shows no element twice.
    pub fn is_writable(&self, value: ValueId) -> bool {
        self.can_write(self.elements(value))
    }

    pub(super) fn can_write(&self, elements: &Elements) -> bool {
        let is_read_only = |&root: &_| self.roots.behind(root).may_be_read_only;
        !elements.roots().iter().any(is_read_only) && !self.roots.may_repeat(elements)
    }

    /// Whether running `op`, with its regions and callees, may read an element of `value`.
    /// Making a view reads nothing.
    pub fn may_read(&self, module: &Module, op: OpId, value: ValueId) -> bool {
        !self.touched_by(module, op, Access::Read, vec![value]).is_empty()
    }

    /// Whether running `op`, with its regions and callees, may overwrite an element of `value`.
    pub fn may_overwrite(&self, module: &Module, op: OpId, value: ValueId) -> bool {
        !self.touched_by(module, op, Access::Write, vec![value]).is_empty()
    }

    /// Those of an op's operands, and of the outer values that its regions use, that it
    /// [may read](Self::may_read). They come in order of first use.
    pub fn values_read(&self, module: &Module, op: OpId) -> Vec<ValueId> {
        self.touched_by(module, op, Access::Read, module.inputs(op))
    }

    /// As [`Self::values_read`], for those that it [may overwrite](Self::may_overwrite).
    pub fn values_overwritten(&self, module: &Module, op: OpId) -> Vec<ValueId> {
        self.touched_by(module, op, Access::Write, module.inputs(op))
    }

    fn touched_by(
        &self,
        module: &Module,
        op: OpId,
        kind: Access,
        mut values: Vec<ValueId>,
    ) -> Vec<ValueId> {
        let mut touched = Vec::new();
        for inner in module.walk_from(op) {
            self.for_each_access(module, inner, |access, elements| {
                if access == kind {
                    touched.extend(self.roots.write_sets(elements));
                }
            });
        }
        touched.sort_unstable();
        touched.dedup();
        let is_touched = |set: &Strided| set.overlaps_any(&touched);
        values.retain(|&value| self.roots.read_sets(self.elements(value)).iter().any(is_touched));
        values
    }

    /// # Panics
    /// If `value` was made after the analysis.
    pub(crate) fn elements(&self, value: ValueId) -> &Elements {
        self.elements[value].as_ref().expect("the value is older than the alias analysis")
    }

    pub(crate) fn roots(&self) -> &Roots {
        &self.roots
    }

    /// What `op` itself or its callee overwrites.
    pub(crate) fn for_each_write<'a>(
        &'a self,
        module: &Module,
        op: OpId,
        mut visit: impl FnMut(&'a Elements),
    ) {
        if module.kind(op) == OpKind::Call {
            self.calls[&op].writes.iter().for_each(visit);
        } else if let Storage::InPlace(target) = module.storage(op) {
            visit(self.elements(module.operands(op)[usize::from(target)]));
        }
    }

    /// What `op` itself or its callee touches, reads first. Ops in its regions answer for
    /// themselves. A `return` counts as reading what it returns.
    pub(crate) fn for_each_access<'a>(
        &'a self,
        module: &Module,
        op: OpId,
        mut visit: impl FnMut(Access, &'a Elements),
    ) {
        if module.kind(op) == OpKind::Call {
            self.calls[&op].reads.iter().for_each(|elements| visit(Access::Read, elements));
        } else if let Some(elements) = &self.sliced[op] {
            visit(Access::Read, elements);
        } else {
            let operands = read_operands(module, op).iter();
            operands.for_each(|&value| visit(Access::Read, self.elements(value)));
        }
        self.for_each_write(module, op, |elements| visit(Access::Write, elements));
    }
}

/// The operands that are not merely passed on by reference. For a call, all.
pub(super) fn read_operands(module: &Module, op: OpId) -> &[ValueId] {
    let operands = module.operands(op);
    match module.kind(op) {
        OpKind::Loop => &operands[..operands.len() - module.capture_count(op)],
        OpKind::Yield
            if module.parent(op).is_some_and(|parent| module.kind(parent) == OpKind::If) =>
        {
            &[]
        }
        _ if module.storage(op) == Storage::View => &[],
        _ => operands,
    }
}
