//! The rules for one candidate.
//!
//! Both kinds come down to new pairs of a reader and a writer of the same elements. An in-place op
//! is a writer that the operand's other readers must precede. A view brings the readers and
//! writers of its result to its operands' storage, where each reader must precede the next write
//! from the other side. Two writers that meet are always refused, since a writer reads too.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::demands::Demands;
use super::ledger::Uses;
use super::{Reason, Refusal, Sharing};
use crate::analysis::homes::Home;
use crate::analysis::infer::view_of;
use crate::analysis::roots::Origin;
use crate::elements::{Elements, MOST_PIECES, Root, SetId, Sets, Strided};
use crate::ir::{Module, OpId, OpKind, Storage, Type, ValueId};

/// A candidate that has passed every test, and whose order is in force.
pub(super) struct Change {
    result: Root,
    /// The elements that the result will be.
    target: Elements,
    /// For a view, where the accesses to each part of the result go.
    moving: SmallVec<[(SetId, Sets); 1]>,
}

impl Sharing {
    /// Whether an operand has the result's type, but for leading 1s that it lacks.
    pub(crate) fn fits(operand: &Type, result: &Type) -> bool {
        let has_same_size = operand.element_count() == result.element_count();
        operand.elem() == result.elem()
            && has_same_size
            && result.shape().ends_with(operand.shape())
    }

    pub(super) fn prepare(
        &mut self,
        module: &Module,
        op: OpId,
        storage: Storage,
    ) -> Result<Change, Refusal> {
        let def = module.kind(op).def();
        let overwritten = match storage {
            _ if self.storage(module, op) != Storage::Fresh => {
                return Err(Reason::NoSuchForm.alone());
            }
            Storage::View if def.may_be_view => None,
            Storage::InPlace(index)
                if def.may_be_in_place && usize::from(index) < module.operands(op).len() =>
            {
                Some(module.operands(op)[usize::from(index)])
            }
            _ => return Err(Reason::NoSuchForm.alone()),
        };
        if overwritten
            .is_some_and(|operand| !Self::fits(module.ty(operand), module.ty(module.result(op))))
        {
            return Err(Reason::TypeDiffers.alone());
        }
        let result =
            self.aliases.elements(module.result(op)).as_whole().ok_or(Reason::Empty.alone())?;
        let target = match overwritten {
            Some(operand) => self.current(operand)?,
            None => self.view(module, op)?,
        };
        self.check_place(result, &target)?;

        let mut demands = Demands::of(op);
        let moving = match overwritten {
            Some(operand) => self
                .demand_overwrite(module, &target, &mut demands)
                .and_then(|()| self.check_operands(module, op, operand, &demands))
                .map(|()| SmallVec::new()),
            None => self.demand_view(module, result, &target, &mut demands),
        };
        let moving = moving.and_then(|moving| {
            self.order.meet(module, &mut demands.list, &mut self.budget).map(|()| moving)
        });
        let moving = moving.inspect_err(|refusal| self.remember(refusal, &demands))?;
        Ok(Change { result, target, moving })
    }

    pub(super) fn storage(&self, module: &Module, op: OpId) -> Storage {
        Some(self.granted[op])
            .filter(|&granted| granted != Storage::Fresh)
            .unwrap_or(module.storage(op))
    }

    /// The elements of a value, with all that has been granted.
    pub(super) fn current(&mut self, value: ValueId) -> Result<Elements, Refusal> {
        self.ledger.resolve(&self.aliases.roots, self.aliases.elements(value))
    }

    fn view(&mut self, module: &Module, op: OpId) -> Result<Elements, Refusal> {
        match &self.aliases.sliced[op] {
            Some(elements) => self.ledger.resolve(&self.aliases.roots, elements),
            None => {
                let view = view_of(module, op, |value| self.aliases.elements(value).clone());
                self.ledger.resolve(&self.aliases.roots, &view)
            }
        }
    }

    fn check_place(&mut self, result: Root, target: &Elements) -> Result<(), Refusal> {
        let (roots, shared) = (&self.aliases.roots, target.roots());
        if target.piece_count() > MOST_PIECES
            || shared.iter().chain([&result]).any(|&root| roots.is_tangled(root))
        {
            return Err(Reason::TooIntricate.alone());
        }
        let mut home = self.homes.of_root(result);
        for root in shared {
            home = home.join(self.homes.of_root(root));
            if home == Home::Several {
                return Err(Reason::SpansIpus.of(roots.info(root).value));
            }
        }
        Ok(())
    }

    /// Whether `op` may give `target` away to be overwritten, if its readers can run first.
    fn check_expendable(
        &self,
        module: &Module,
        op: OpId,
        target: &Elements,
    ) -> Result<(), Refusal> {
        let region_start =
            module.parent(op).map_or(0, |parent| self.aliases.positions.of(parent).first);
        for root in target.roots() {
            let info = self.aliases.roots.info(root);
            match info.origin {
                _ if self.aliases.roots.is_tangled(root) => Err(Reason::TooIntricate.alone()),
                Origin::Constant => Err(Reason::Constant.of(info.value)),
                Origin::Variable => Err(Reason::Variable.of(info.value)),
                Origin::Optimizer => Err(Reason::Optimizer.of(info.value)),
                _ if info.born < region_start => Err(Reason::Capture.of(info.value)),
                Origin::LoopControl => Err(Reason::LoopControl.of(info.value)),
                Origin::Parameter => self
                    .kept_by
                    .get(&info.value)
                    .map_or(Ok(()), |&call| Err(Reason::NeededByCaller.at(call))),
                Origin::Fresh | Origin::Input => Ok(()),
            }?;
        }
        Ok(())
    }

    /// Asks that the candidate be the last op to touch `target`.
    pub(super) fn demand_overwrite(
        &mut self,
        module: &Module,
        target: &Elements,
        demands: &mut Demands,
    ) -> Result<(), Refusal> {
        let op = demands.candidate;
        self.check_expendable(module, op, target)?;
        if target.may_repeat() {
            return Err(Reason::Repeats.alone());
        }
        let sets = self.ledger.overlapping(&target.sets(), &mut self.budget)?;
        for &set in &sets {
            self.check_no_later_write(module, set, op)?;
        }
        for &set in &sets {
            self.demand_readers_first(module, set, op, demands)?;
        }
        Ok(())
    }

    fn check_no_later_write(&self, module: &Module, set: SetId, op: OpId) -> Result<(), Refusal> {
        match self.writers_after(module, set, op).last() {
            None => Ok(()),
            Some(&writer) if module.kind(writer).is_terminator() => {
                Err(Reason::Returned.at(writer))
            }
            Some(&writer) => Err(Reason::OverwrittenLater.at(writer)),
        }
    }

    fn compare(&self, module: &Module, a: OpId, b: OpId) -> Ordering {
        self.order.compare(module, &self.aliases.positions, a, b)
    }

    pub(super) fn writers_after(&self, module: &Module, set: SetId, op: OpId) -> &[OpId] {
        let writers = &self.ledger.uses[set].writers;
        &writers[writers.partition_point(|&writer| self.compare(module, writer, op).is_le())..]
    }

    /// The first of `writers` is ordered before the rest, unless it is a call, which may write less.
    fn leading(module: &Module, writers: &[OpId]) -> SmallVec<[OpId; 2]> {
        let calls = writers.iter().take_while(|&&op| module.kind(op) == OpKind::Call).count();
        writers.iter().copied().take(calls + 1).collect()
    }

    fn demand_view(
        &mut self,
        module: &Module,
        result: Root,
        target: &Elements,
        demands: &mut Demands,
    ) -> Result<SmallVec<[(SetId, Sets); 1]>, Refusal> {
        let op = demands.candidate;
        demands.forward = Some((result, target.clone()));
        let parts = self.ledger.index.of_root(result);
        self.budget.spend(parts.len() * target.piece_count())?;
        if let Some(&writer) = parts.iter().find_map(|&part| self.ledger.uses[part].writers.first())
        {
            if self.aliases.roots.may_repeat(target) {
                return Err(Reason::Repeats.at(writer));
            }
            // Parts that are apart in the result could no longer be told apart.
            if parts.len() > 1 && !target.is_arranged() {
                return Err(Reason::TooIntricate.alone());
            }
        }
        let mut moving = SmallVec::new();
        for &part in &parts {
            let (mut sets, is_exact) = match &self.ledger.index[part] {
                set if *set == self.aliases.roots.whole(result) => {
                    (target.sets(), target.is_exact())
                }
                set => target.sets_at(set),
            };
            let own_writers = Self::leading(module, &self.ledger.uses[part].writers);
            if !own_writers.is_empty() {
                if !is_exact && parts.len() > 1 {
                    return Err(Reason::TooIntricate.alone());
                }
                self.check_expendable(module, op, target)?;
            }
            self.aliases.roots.add_partners_of(&mut sets);
            self.budget
                .spend(sets.len().saturating_sub(1) * self.ledger.uses[part].readers.len())?;
            for other in self.ledger.overlapping(&sets, &mut self.budget)? {
                if !own_writers.is_empty() {
                    self.check_no_later_write(module, other, op)?;
                }
                for &writer in &own_writers {
                    self.demand_readers_first(module, other, writer, demands)?;
                }
                for writer in Self::leading(module, self.writers_after(module, other, op)) {
                    self.demand_readers_first(module, part, writer, demands)?;
                }
            }
            moving.push((part, sets));
        }
        Ok(moving)
    }

    pub(super) fn commit(&mut self, module: &Module, op: OpId, storage: Storage, change: Change) {
        let Change { result, target, moving } = change;
        self.granted[op] = storage;
        self.homes.unite(&self.aliases, result, &target.roots());
        if storage != Storage::View {
            target.sets().iter().for_each(|set| self.add_uses(module, set, Uses::written_by(op)));
            return;
        }
        for (part, sets) in moving {
            let uses = std::mem::take(&mut self.ledger.uses[part]);
            let Some((last, others)) = sets.split_last() else { continue };
            others.iter().for_each(|set| self.add_uses(module, set, uses.clone()));
            self.add_uses(module, last, uses);
        }
        self.ledger.forward(result, target);
    }

    fn add_uses(&mut self, module: &Module, set: &Strided, mut new: Uses) {
        if !new.writers.is_empty()
            && self.aliases.roots.info(set.root()).origin == Origin::Parameter
        {
            self.taken.insert(set.root());
        }
        let id = self.ledger.index.intern(set);
        let mut uses = std::mem::take(&mut self.ledger.uses[id]);
        if uses.readers.len() < new.readers.len() {
            std::mem::swap(&mut uses.readers, &mut new.readers);
        }
        uses.readers.extend(new.readers);
        match (uses.writers.last(), new.writers.first()) {
            (None, _) => uses.writers = new.writers,
            (Some(&last), first) => {
                let interleaves =
                    first.is_some_and(|&first| self.compare(module, last, first).is_gt());
                uses.writers.extend(new.writers);
                if interleaves {
                    uses.writers.sort_by(|&a, &b| self.compare(module, a, b));
                }
            }
        }
        self.ledger.uses[id] = uses;
    }
}
