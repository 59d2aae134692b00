//! Turns "these readers must run before that writer" into demands on the order, and refuses the
//! pairs that no order can serve.

use smallvec::SmallVec;

use super::{Precedence, Reason, Refusal, Sharing};
use crate::analysis::accesses::{Part, Parts};
use crate::analysis::order::Order;
use crate::base::Budget;
use crate::ir::{Module, OpId, OpKind, Storage, ValueId};
use crate::views::{Elements, Root};

/// With more readers than this, a cycle through one is likely to be met again.
const MANY_READERS: usize = 16;

/// A [`Precedence`], and the reader to blame if it cannot be had.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    order: Precedence,
    reader: OpId,
}

/// What one candidate asks of the order.
pub(super) struct Demands {
    pub candidate: OpId,
    may_move: bool,
    pub list: Vec<Demand>,
    /// The parts whose readers are in the list.
    parts: Parts,
    /// For a view, the root of the result and what it would become.
    pub forward: Option<(Root, Elements)>,
}

impl Demands {
    pub fn of(candidate: OpId) -> Self {
        Self { candidate, may_move: true, list: Vec::new(), parts: Parts::new(), forward: None }
    }

    pub fn without_moves(candidate: OpId) -> Self {
        Self { may_move: false, ..Self::of(candidate) }
    }
}

impl Sharing {
    /// Tries the readers last first, because that is where [`Self::remember`] puts an obstacle.
    pub(super) fn demand_readers_first(
        &mut self,
        module: &Module,
        part: Part,
        writer: OpId,
        demands: &mut Demands,
    ) -> Result<(), Refusal> {
        demands.parts.push(part);
        for index in (0..self.log[part].readers.len()).rev() {
            let reader = self.log[part].readers[index];
            if self.granted[reader] == Storage::View {
                self.log[part].readers.swap_remove(index);
                continue;
            }
            self.budget.spend(1)?;
            if reader == demands.candidate {
                continue;
            }
            self.check_not_repeated(module, reader, writer, demands.candidate)?;
            if reader == writer {
                self.check_reader_that_writes(module, writer, demands)?;
            } else if let Some(order) = self.order_needed(module, reader, writer, demands)? {
                demands.list.push(Demand { order, reader });
            }
        }
        Ok(())
    }

    /// In a loop that does not make the view anew, the next iteration reads what this one wrote,
    /// even when the reader is the writer.
    fn check_not_repeated(
        &self,
        module: &Module,
        reader: OpId,
        writer: OpId,
        candidate: OpId,
    ) -> Result<(), Refusal> {
        let positions = &self.aliases.positions;
        let repeats_both = |op| {
            module.kind(op) == OpKind::Loop
                && positions.holds(op, writer)
                && !positions.holds(op, candidate)
        };
        if module.ancestors(reader).skip(1).any(repeats_both) {
            return Err(Reason::Inseparable.at(reader));
        }
        Ok(())
    }

    /// What it takes for `reader` to run before `writer`, short of a search.
    fn order_needed(
        &self,
        module: &Module,
        reader: OpId,
        writer: OpId,
        demands: &Demands,
    ) -> Result<Option<Precedence>, Refusal> {
        let positions = &self.aliases.positions;

        let Some((earlier, later)) = positions.siblings(module, reader, writer) else {
            // A loop or a branch reads its own operands before its body runs.
            return if positions.holds(reader, writer) {
                Ok(None)
            } else {
                Err(Reason::Inseparable.at(reader))
            };
        };
        let order = Precedence { earlier, later };
        let stages = |op| self.staged.as_ref().and_then(|(placements, _)| placements.stages(op));
        if module.kind(earlier).is_terminator() {
            Err(Reason::Returned.at(reader))
        } else if module.kind(later).is_terminator() {
            Ok(None)
        } else if stages(reader)
            .zip(stages(writer))
            .is_some_and(|(read, write)| read.last > write.first)
        {
            Err(Reason::LaterStage.at(reader))
        } else if self.precedes[later] == Some(earlier)
            || !demands.may_move && self.compare(module, earlier, later).is_gt()
        {
            Err(Reason::Cycle.at(reader))
        } else {
            Ok(Some(order))
        }
    }

    /// Meets every demand, or changes nothing.
    pub(super) fn meet(&mut self, module: &Module, demands: &mut [Demand]) -> Result<(), Refusal> {
        if demands.is_empty() {
            return Ok(());
        }
        let (order, budget) = self.order(module);
        let mark = order.mark();
        demands.sort_by_cached_key(|each| (each.order.later, order.number(each.order.earlier)));
        for demands in demands.chunk_by(|a, b| a.order.later == b.order.later) {
            let moved = demands.iter().try_for_each(|&each| move_up(module, order, each, budget));
            moved.inspect_err(|_| _ = order.undo(mark))?;
            let mut readers: SmallVec<[OpId; 4]> =
                demands.iter().map(|each| each.order.earlier).collect();
            readers.sort_unstable_by_key(|&op| order.number(op));
            readers.dedup();
            // A needless constraint does no harm, so the search for one is kept short.
            order.constrain(module, &readers, demands[0].order.later, &mut { Budget::SEARCH });
        }
        Ok(())
    }

    /// One op would read through the view and write around it, or the other way round.
    fn check_reader_that_writes(
        &mut self,
        module: &Module,
        op: OpId,
        demands: &Demands,
    ) -> Result<(), Refusal> {
        match self.storage(module, op) {
            Storage::InPlace(index) => {
                self.check_operands(module, op, module.operands(op)[usize::from(index)], demands)
            }
            _ if module.kind(op).is_terminator() => Err(Reason::Returned.at(op)),
            _ => Err(Reason::OverlapsOperand.at(op)),
        }
    }

    fn as_demanded(&mut self, value: ValueId, demands: &Demands) -> Result<Elements, Refusal> {
        let elements = self.current(value)?;
        let Some((result, view)) = &demands.forward else { return Ok(elements) };
        let whole = |root| Elements::whole(root, self.aliases.roots.info(root).len);
        Ok(elements.substitute(|root| if root == *result { view.clone() } else { whole(root) }))
    }

    /// Each operand of `op` must be exactly `target`, or apart from it.
    pub(super) fn check_operands(
        &mut self,
        module: &Module,
        op: OpId,
        target: ValueId,
        demands: &Demands,
    ) -> Result<(), Refusal> {
        for &operand in module.operands(op).iter().filter(|&&operand| operand != target) {
            let target = &self.as_demanded(target, demands)?;
            let elements = self.as_demanded(operand, demands)?;
            if !elements.is_same_view(target) && self.aliases.roots.may_alias(&elements, target) {
                let refusal = Reason::OverlapsOperand.alone();
                return Err(Refusal {
                    op: Some(op).filter(|&op| op != demands.candidate),
                    ..refusal
                });
            }
        }
        Ok(())
    }

    /// The other readers of the same elements are likely candidates too, and would each find the
    /// same obstacle at the end of the same long search.
    pub(super) fn remember(&mut self, module: &Module, refusal: &Refusal, demands: &Demands) {
        let Some(obstacle) = refusal.op else { return };
        for &part in &demands.parts {
            let readers = &mut self.log[part].readers;
            if let Some(index) = readers.iter().rposition(|&reader| reader == obstacle) {
                let last = readers.len() - 1;
                readers.swap(index, last);
            }
        }
        let searched = demands.list.iter().find(|demand| demand.reader == obstacle);
        if let Some(demand) = searched
            .filter(|_| refusal.reason == Reason::Cycle && demands.list.len() > MANY_READERS)
        {
            let reader = demand.order.earlier;
            let (order, budget) = self.order(module);
            for earlier in order.ancestors(module, reader, budget).to_vec() {
                self.precedes[earlier] = Some(reader);
            }
        }
    }
}

/// Moves the reader, and all that it needs, ahead of the writer.
fn move_up(
    module: &Module,
    order: &mut Order,
    Demand { order: Precedence { earlier, later }, reader }: Demand,
    budget: &mut Budget,
) -> Result<(), Refusal> {
    if order.number(earlier) < order.number(later) {
        return Ok(());
    } else if order.reaches(module, later, earlier, budget)? {
        return Err(Reason::Cycle.at(reader));
    }
    let moving = order.ops_searched().to_vec();
    if let Some(stage) = module.effective_placement(later).stage
        && let Some(&late) = moving.iter().find(|&&op| module.placement(op).stage > Some(stage))
    {
        return Err(Reason::LaterStage.at(late));
    }
    order.move_before(moving, later);
    Ok(())
}
