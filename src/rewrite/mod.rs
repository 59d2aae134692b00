//! The one way to change a module. Edits keep uses, constraints, names and placement right.
//!
//! Each edit costs time in proportion to what it touches. Whatever would need a search (who
//! followed an erased op, whether a name is taken) is noted, and settled in one sweep at the end.

mod clone;
mod constraints;
mod copies;
mod functions;
mod hubs;
mod insert;
mod locations;
mod loops;
mod naming;
mod replace;
mod retype;
mod splice;
mod uses;

use std::ops::Deref;

pub(crate) use clone::ValueMap;
pub use insert::NewOp;
pub use loops::LoopEdit;
pub(crate) use naming::settle_names;
pub use uses::Use;

use crate::base::Table;
use crate::ir::{
    After, Attrs, AttrsId, Edit, FuncId, Module, OpHeader, OpId, OpKind, Placement, Point,
    RegionId, Storage, Trips, Type, ValueId, WrittenStages,
};

/// A module being changed. It dereferences to the [`Module`], so every query works on it.
pub struct Rewriter<'m> {
    module: &'m mut Module,
    uses: uses::UseLists,
    redirects: constraints::Redirects,
    /// The values that are renamed in a clash: those made or moved by this rewrite.
    has_weak_name: Table<ValueId, bool>,
    names_may_clash: bool,
    new_functions: Vec<FuncId>,
}

impl Module {
    /// Runs `edit` with a [`Rewriter`], and then settles names and order constraints.
    ///
    /// Starting and finishing take time linear in the module's size, so make many edits at once.
    /// Follow them with [`Module::verify`], as a [`Pipeline`](crate::passes::Pipeline) does.
    pub fn rewrite<R>(&mut self, edit: impl FnOnce(&mut Rewriter<'_>) -> R) -> R {
        let revision = self.revision();
        let mut rewriter = Rewriter {
            uses: uses::UseLists::default(),
            module: self,
            redirects: constraints::Redirects::default(),
            has_weak_name: Table::default(),
            names_may_clash: false,
            new_functions: Vec::new(),
        };
        let outcome = edit(&mut rewriter);
        rewriter.finish(rewriter.revision() != revision);
        outcome
    }
}

impl Deref for Rewriter<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl Rewriter<'_> {
    fn edited(&mut self) -> &mut Module {
        self.edited_in(Edit::Structure)
    }

    fn edited_in(&mut self, edit: Edit) -> &mut Module {
        self.module.note_edit(edit);
        self.module
    }

    fn finish(&mut self, has_changed: bool) {
        if has_changed {
            self.settle_locations();
            self.settle_constraints();
            self.settle_trip_counts();
            self.settle_copy_sources();
        }
        if self.names_may_clash {
            settle_names(self.module, &self.has_weak_name);
        }
    }

    /// A `constant` count fixes the rows of a loop's scans. Where a count has become a constant
    /// that disagrees with them, a copy hides it again.
    fn settle_trip_counts(&mut self) {
        for op in self.op_ids() {
            if self.kind(op) == OpKind::Loop
                && !self.is_erased(op)
                && self.constant_trips(op).is_some_and(|trips| !self.scans_have_rows(op, trips))
                && let Trips::Value(count) = self.trips(op)
            {
                let copy = NewOp::new(OpKind::Identity, &[count]).like(op).named(self.name(count));
                let hidden = self.insert_value(Point::Before(op), copy);
                self.set_operand(op, 0, hidden);
            }
        }
    }

    /// Sets an op's `ipu` and `stage`. A copy takes only the stage.
    pub fn set_placement(&mut self, op: OpId, placement: Placement) {
        let placement = placement.fitted_to(self.kind(op));
        if self.placement(op) != placement {
            let header = OpHeader { placement, ..self.header(op) };
            self.edited_in(Edit::Placement).raw_set_header(op, header);
        }
    }

    /// Records what the stages were called, so that messages can go on using those numbers.
    pub(crate) fn set_written_stages(&mut self, stages: WrittenStages) {
        self.module.raw_set_written_stages(stages);
    }

    /// Makes an op a view, in-place, or neither.
    pub fn set_storage(&mut self, op: OpId, storage: Storage) {
        self.set_header(op, OpHeader { storage, ..self.header(op) });
    }

    /// Replaces an op's attributes. Its result types must stay what they are.
    pub fn set_attrs(&mut self, op: OpId, attrs: Attrs) {
        let attrs = self.module.intern_attrs(self.kind(op).def().normalize(attrs));
        self.set_attrs_id(op, attrs);
    }

    pub(crate) fn set_attrs_id(&mut self, op: OpId, attrs: AttrsId) {
        self.set_header(op, OpHeader { attrs, ..self.header(op) });
    }

    /// The id of attributes that need no normalising, for an [`OpHeader`].
    pub(crate) fn attrs_id_of(&mut self, attrs: Attrs) -> AttrsId {
        self.module.intern_attrs(attrs)
    }

    fn set_header(&mut self, op: OpId, header: OpHeader) {
        self.edited().raw_set_header(op, header);
    }

    /// See [`Module::has_loaded_weights`].
    pub(crate) fn note_loaded_weights(&mut self) {
        self.module.raw_note_loaded_weights();
    }

    /// Replaces the attributes of the module.
    pub(crate) fn set_module_attrs(&mut self, attrs: Attrs) {
        self.edited().raw_set_module_attrs(attrs);
    }

    /// Adds to an op's `after`. Repeats are dropped when the rewrite ends.
    pub fn add_after(&mut self, op: OpId, constraint: After) {
        if !self.kind(op).is_terminator() {
            self.edited_in(Edit::Constraints).raw_push_after(op, constraint);
        }
    }

    /// Replaces an op's `after`.
    pub fn set_after(&mut self, op: OpId, constraints: &[After]) {
        self.edited_in(Edit::Constraints).raw_set_after(op, constraints.into());
    }

    /// Names a value. Characters that a name cannot hold become `_`, and a name that is taken gets
    /// a suffix when the rewrite ends.
    pub fn set_name(&mut self, value: ValueId, name: &str) {
        let name = self.edited().intern_name(&naming::legal_name(name));
        self.module.raw_set_name(value, name);
        self.weaken_name(value);
    }

    /// Gives `heir` the name of a value that it replaces. In a clash it is treated as that was.
    pub(crate) fn inherit_name(&mut self, heir: ValueId, old: ValueId) {
        if let Some(name) = self.name_id(old) {
            self.edited().raw_set_name(heir, name);
            self.has_weak_name[heir] = self.has_weak_name[old];
            self.names_may_clash = true;
        }
    }

    /// If this rewrite made or moved `existing`, it takes the name of `gone`, which it replaces.
    pub(crate) fn pass_name_back(&mut self, gone: ValueId, existing: ValueId) {
        if self.has_weak_name[existing] && !self.has_weak_name[gone] {
            self.inherit_name(existing, gone);
        }
    }

    fn weaken_name(&mut self, value: ValueId) {
        self.has_weak_name[value] = true;
        self.names_may_clash = true;
    }

    /// A value that nothing defines yet.
    fn new_value(&mut self, name: &str, ty: Type) -> ValueId {
        let ty = self.module.intern_type(ty);
        let value = self.module.raw_value(None, Some(ty));
        self.set_name(value, name);
        value
    }

    /// Moves an op, with its regions. The caller sees to it that the new order is a valid one.
    pub fn move_op(&mut self, op: OpId, to: Point) {
        let (region, next) = self.resolve(to);
        if next == op {
            return;
        }
        if region != self.region_of(op) {
            (0..self.results(op).len()).for_each(|index| self.weaken_name(self.results(op)[index]));
        }
        self.names_may_clash = true;
        self.edited().raw_unlink(op);
        self.module.raw_link(op, region, Some(next));
    }

    /// The region of a point, and the op just after it.
    fn resolve(&self, point: Point) -> (RegionId, OpId) {
        let next = match point {
            Point::Before(op) => Some(op),
            Point::After(op) => self.next_op(op),
            Point::Start(region) => self.first_op(region),
            Point::End(region) => self.last_op(region),
        };
        let next = next.expect("no op can follow a terminator");
        (self.region_of(next), next)
    }
}
