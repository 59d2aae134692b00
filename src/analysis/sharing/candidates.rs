//! The rules for one candidate.
//!
//! Both kinds come down to new pairs of a reader and a writer of the same elements. An in-place op
//! is a writer that the operand's other readers must precede. A view brings the readers and
//! writers of its result to its operands' storage, where each reader must precede the next write
//! from the other side. Two writers that meet are always refused, since a writer reads too.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::demands::Demands;
use super::{Reason, Refusal, Sharing};
use crate::analysis::accesses::{Accesses, Part};
use crate::analysis::alias::{Origin, view_of};
use crate::analysis::placement::Ipu;
use crate::base::Budget;
use crate::ir::{Module, OpId, Storage, ValueId};
use crate::views::{Elements, Root, Sets, Strided};

/// A candidate that has passed every test, and whose order is in force.
pub(super) struct Change {
    result: Root,
    /// The elements that the result will be.
    target: Elements,
    /// For a view, where the accesses to each part of the result go.
    moving: Moving,
}

type Moving = SmallVec<[(Part, Sets); 1]>;

impl Sharing {
    /// Whether an operand has the result's type, but for leading 1s that it lacks.
    pub(crate) fn fits(module: &Module, operand: ValueId, result: ValueId) -> bool {
        if module.type_id(operand) == module.type_id(result) {
            return true;
        }
        let (operand, result) = (module.ty(operand), module.ty(result));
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
        let overwritten = self.operand_to_overwrite(module, op, storage)?;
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
        let moving =
            moving.and_then(|moving| self.meet(module, &mut demands.list).map(|()| moving));
        let moving = moving.inspect_err(|refusal| self.remember(module, refusal, &demands))?;
        Ok(Change { result, target, moving })
    }

    /// The operand that `storage` would overwrite, if the op has that form at all.
    fn operand_to_overwrite(
        &self,
        module: &Module,
        op: OpId,
        storage: Storage,
    ) -> Result<Option<ValueId>, Refusal> {
        let def = module.kind(op).def();
        match storage {
            _ if self.storage(module, op) != Storage::Fresh => Err(Reason::NoSuchForm.alone()),
            Storage::View if def.may_be_view => Ok(None),
            Storage::InPlace(index) if def.may_be_in_place => {
                let &operand = module
                    .operands(op)
                    .get(usize::from(index))
                    .ok_or(Reason::NoSuchForm.alone())?;
                let fits = Self::fits(module, operand, module.result(op));
                fits.then_some(Some(operand)).ok_or(Reason::TypeDiffers.alone())
            }
            _ => Err(Reason::NoSuchForm.alone()),
        }
    }

    pub(super) fn storage(&self, module: &Module, op: OpId) -> Storage {
        Some(self.granted[op])
            .filter(|&granted| granted != Storage::Fresh)
            .unwrap_or(module.storage(op))
    }

    /// The elements of a value, with all that has been granted.
    pub(super) fn current(&mut self, value: ValueId) -> Result<Elements, Refusal> {
        self.forwards.resolve(&self.aliases.roots, self.aliases.elements(value))
    }

    fn view(&mut self, module: &Module, op: OpId) -> Result<Elements, Refusal> {
        match &self.aliases.sliced[op] {
            Some(elements) => self.forwards.resolve(&self.aliases.roots, elements),
            None => {
                let view = view_of(module, op, |value| self.aliases.elements(value).clone());
                self.forwards.resolve(&self.aliases.roots, &view)
            }
        }
    }

    fn check_place(&mut self, result: Root, target: &Elements) -> Result<(), Refusal> {
        let (roots, shared) = (&self.aliases.roots, target.roots());
        if self.breadths.left_after(result, target).is_none()
            || shared.iter().chain([&result]).any(|&root| roots.is_tangled(root))
        {
            return Err(Reason::TooIntricate.alone());
        }
        let mut ipu = self.ipus.of_root(result);
        for root in shared {
            ipu = ipu.join(self.ipus.of_root(root));
            if ipu == Ipu::Several {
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
        // An earlier winner among many readers of a root is found before any search of its parts.
        target
            .roots()
            .iter()
            .try_for_each(|&root| self.check_no_later_write(module, Part::Whole(root), op))?;
        let parts = self.log.overlapping(&target.sets(), &mut self.budget)?;
        parts.iter().try_for_each(|&part| self.check_no_later_write(module, part, op))?;
        parts.iter().try_for_each(|&part| self.demand_readers_first(module, part, op, demands))
    }

    fn check_no_later_write(&self, module: &Module, part: Part, op: OpId) -> Result<(), Refusal> {
        match self.writers_after(module, part, op).last() {
            None => Ok(()),
            Some(&writer) if module.kind(writer).is_terminator() => {
                Err(Reason::Returned.at(writer))
            }
            Some(&writer) => Err(Reason::OverwrittenLater.at(writer)),
        }
    }

    /// Which of two ops of one function comes first now.
    pub(super) fn compare(&self, module: &Module, a: OpId, b: OpId) -> Ordering {
        let positions = &self.aliases.positions;
        match self.order.as_ref().and_then(|order| Some((order, positions.siblings(module, a, b)?)))
        {
            Some((order, (a, b))) => order.number(a).cmp(&order.number(b)),
            None => positions.of(a).first.cmp(&positions.of(b).first),
        }
    }

    pub(super) fn writers_after(&self, module: &Module, part: Part, op: OpId) -> &[OpId] {
        let writers = &self.log[part].writers;
        &writers[writers.partition_point(|&writer| self.compare(module, writer, op).is_le())..]
    }

    /// The first of `writers` is ordered before the rest, unless it may write less than it claims.
    fn leading(&self, writers: &[OpId]) -> Result<SmallVec<[OpId; 4]>, Refusal> {
        let mut leading = SmallVec::new();
        for &writer in writers {
            leading.push(writer);
            if !self.writes_less.contains(&writer) {
                break;
            } else if !Budget::SEARCH.covers(leading.len()) {
                return Err(Reason::OverBudget.alone());
            }
        }
        Ok(leading)
    }

    fn demand_view(
        &mut self,
        module: &Module,
        result: Root,
        target: &Elements,
        demands: &mut Demands,
    ) -> Result<Moving, Refusal> {
        demands.forward = Some((result, target.clone()));
        let parts = self.log.parts_of(result);
        self.budget.spend(parts.len() * target.piece_count())?;
        let writer = parts.iter().find_map(|&part| self.log[part].writers.first().copied());
        if let Some(writer) = writer {
            if self.aliases.roots.may_repeat(target) {
                return Err(Reason::Repeats.at(writer));
            }
            self.check_expendable(module, demands.candidate, target)?;
        }
        if let Some((_, writes)) = &self.staged {
            let readers = parts.iter().flat_map(|&part| &self.log[part].readers).copied();
            let mut looked_at = 0;
            let readers =
                readers.inspect(|_| looked_at += 1).filter(|&op| self.granted[op] != Storage::View);
            if let Some(writer) =
                writes.snapshot_breaker(module, target, demands.candidate, readers)
            {
                return Err(Reason::Snapshot.at(writer));
            }
            self.budget.spend(looked_at)?;
        }
        let mut moving = Moving::new();
        for &part in &parts {
            let (mut sets, is_exact) = match part {
                Part::Whole(_) => (target.sets(), target.is_exact()),
                Part::Some(_) => target.sets_at(&self.log.elements(&self.aliases.roots, part)),
            };
            // Parts that are apart in the result could no longer be told apart.
            if writer.is_some() && parts.len() > 1 && !(is_exact && target.is_arranged()) {
                return Err(Reason::TooIntricate.alone());
            }
            self.aliases.roots.add_partners_of(&mut sets);
            self.demand_meeting(module, part, &sets, demands)?;
            moving.push((part, sets));
        }
        Ok(moving)
    }

    /// Orders the accesses to a part of a new view against those to the `sets` that it becomes.
    fn demand_meeting(
        &mut self,
        module: &Module,
        own: Part,
        sets: &[Strided],
        demands: &mut Demands,
    ) -> Result<(), Refusal> {
        let op = demands.candidate;
        let own_writers = self.leading(&self.log[own].writers)?;
        self.budget.spend(sets.len().saturating_sub(1) * self.log[own].readers.len())?;
        for &other in &self.log.overlapping(sets, &mut self.budget)? {
            for &writer in &own_writers {
                self.check_no_later_write(module, other, op)?;
                self.demand_readers_first(module, other, writer, demands)?;
            }
            for &writer in &self.leading(self.writers_after(module, other, op))? {
                self.demand_readers_first(module, own, writer, demands)?;
            }
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, module: &Module, op: OpId, storage: Storage, change: Change) {
        let Change { result, target, moving } = change;
        self.granted[op] = storage;
        self.ipus.unite(&self.aliases, result, &target.roots());
        self.breadths.join(result, &target, storage == Storage::View);
        if storage != Storage::View {
            let write = Accesses { readers: SmallVec::new(), writers: SmallVec::from_slice(&[op]) };
            target.sets().iter().for_each(|set| self.add_accesses(module, set, write.clone()));
            return;
        }
        for (part, sets) in moving {
            let accesses = self.log.remove(part);
            let Some((last, others)) = sets.split_last() else { continue };
            others.iter().for_each(|set| self.add_accesses(module, set, accesses.clone()));
            self.add_accesses(module, last, accesses);
        }
        self.forwards.insert(result, target);
    }

    fn add_accesses(&mut self, module: &Module, set: &Strided, mut new: Accesses) {
        if !new.writers.is_empty()
            && self.aliases.roots.info(set.root()).origin == Origin::Parameter
        {
            self.taken.insert(set.root());
        }
        let part = self.log.part(&self.aliases.roots, set);
        let mut accesses = std::mem::take(&mut self.log[part]);
        if accesses.readers.len() < new.readers.len() {
            std::mem::swap(&mut accesses.readers, &mut new.readers);
        }
        accesses.readers.extend_from_slice(&new.readers);
        match (accesses.writers.last(), new.writers.first()) {
            (None, _) => accesses.writers = new.writers,
            (Some(&last), first) => {
                let interleaves =
                    first.is_some_and(|&first| self.compare(module, last, first).is_gt());
                accesses.writers.extend(new.writers);
                if interleaves {
                    accesses.writers.sort_by(|&a, &b| self.compare(module, a, b));
                }
            }
        }
        self.log[part] = accesses;
    }
}
