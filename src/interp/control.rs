//! Takes a replica from op to op, and into and out of calls, branches and loops.

use std::rc::Rc;

use smallvec::SmallVec;

use super::frame::{Frame, Iteration};
use super::loops::RunningLoop;
use super::machine::{Replica, Shared};
use super::overlap::{BodyOrder, PipelinedLoop, Plan, StagedRegion};
use crate::base::Diagnostic;
use crate::ir::{Loop, OpId, OpKind, RegionId, Storage, Tensor};

impl Replica {
    /// Runs until the entry returns or the next op is a collective.
    pub fn run_to_collective(&mut self, shared: &mut Shared<'_>) -> Result<(), Diagnostic> {
        let module = shared.module;
        while let Some(op) = self.next_op(shared)? {
            shared.steps += 1;
            self.show_start(shared, op);
            let outcome = match module.kind(op) {
                _ if shared.steps > shared.max_steps => {
                    Err(format!("still running after {} steps", shared.max_steps))
                }
                OpKind::Constant => Ok(self.constant(shared, op)?),
                _ if self.load_operands(shared, op)? => {
                    self.finish(shared, op);
                    Ok(())
                }
                _ if module.is_collective(op) => return Ok(()),
                kind if kind.has_body() => self.enter(shared, op),
                kind if kind.is_terminator() => self.leave(shared, op),
                _ => self.compute(shared, op).map(|()| self.finish(shared, op)),
            };
            outcome.map_err(|why| self.error(module, op, why))?;
        }
        Ok(())
    }

    /// Runs an op that has no body.
    fn compute(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let module = shared.module;
        match (module.kind(op), shared.tracer) {
            _ if module.storage(op) == Storage::View => self.plain_op(shared, op),
            (OpKind::Slice | OpKind::DynamicSlice | OpKind::Gather, _) => {
                self.select_part(shared, op)
            }
            (OpKind::DynamicUpdate, _) => self.update_part(shared, op),
            (_, None) => self.plain_op(shared, op),
            (_, Some(tracer)) => {
                let operands: SmallVec<[_; 3]> =
                    module.operands(op).iter().map(|&value| self.read(value)).collect();
                self.plain_op(shared, op)?;
                for &result in module.results(op) {
                    tracer.borrow_mut().computed(op, &operands, result, &self.read(result));
                }
                Ok(())
            }
        }
    }

    /// The op to run next, which in an overlapped run the innermost plan may have to choose.
    fn next_op(&mut self, shared: &Shared<'_>) -> Result<Option<OpId>, Diagnostic> {
        let module = shared.module;
        while self.next.is_none() {
            let chosen = match self.frames.last_mut() {
                Some(Frame::Staged(region)) => region.advance(module, &mut self.values),
                Some(Frame::Pipelined(pipeline)) => {
                    pipeline.advance(module, &shared.memory, &mut self.values)
                }
                _ => break,
            };
            self.next = chosen.map_err(|error| self.locate(module, error))?;
            if self.next.is_none() {
                self.end_plan(shared)?;
            }
        }
        Ok(self.next)
    }

    fn end_plan(&mut self, shared: &Shared<'_>) -> Result<(), Diagnostic> {
        match self.frames.pop() {
            Some(Frame::Staged(region)) => self.next = Some(region.end(&mut self.values)),
            Some(Frame::Pipelined(pipeline)) => {
                self.pipelined_frame = None;
                let (running, carried) = pipeline.end(&mut self.values);
                let op = running.parts.op;
                self.end_loop(shared, running, carried)
                    .map_err(|why| self.error(shared.module, op, why))?;
            }
            _ => unreachable!("only these frames have plans"),
        }
        Ok(())
    }

    fn enter(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let module = shared.module;
        let order = match self.frames.last() {
            Some(Frame::Staged(region)) => region.body_order(),
            _ => BodyOrder::Text,
        };
        if let Some(parts) = module.as_loop(op) {
            return self.enter_loop(shared, parts, order);
        }
        let (frame, region) = if let Some(callee) = module.callee(op) {
            let (body, operands) = (module.body(callee), module.operands(op));
            self.values.extend(module.arguments(body).iter().copied().zip(self.get(operands)));
            for &operand in operands {
                if shared.lifetimes.ends_on_entering(operand, op) {
                    self.values.remove(&operand);
                }
            }
            (Frame::Call(op), body)
        } else {
            let branch = usize::from(self.read(module.operands(op)[0]).bits(0) == 0);
            (Frame::Branch(op), module.regions(op)[branch])
        };
        let plan = shared.plan(region, order)?;
        self.frames.push(frame);
        self.start_region(shared, region, 0, plan);
        Ok(())
    }

    /// Starts on a region whose arguments are defined. `trip` counts a loop's iterations.
    pub fn start_region(
        &mut self,
        shared: &Shared<'_>,
        region: RegionId,
        trip: u64,
        plan: Option<Rc<Plan>>,
    ) {
        if let Some(tracer) = shared.tracer {
            tracer.borrow_mut().entered(region, trip);
        }
        self.next = shared.module.first_op(region);
        if let Some(plan) = plan {
            let staged = StagedRegion::new(shared.module, region, plan, &mut self.values);
            self.frames.push(Frame::Staged(Box::new(staged)));
            self.next = None;
        }
    }

    /// Runs a `yield` or a `return`.
    fn leave(&mut self, shared: &Shared<'_>, terminator: OpId) -> Result<(), String> {
        let module = shared.module;
        match self.frames.pop() {
            None => {
                self.outputs.results =
                    module.operands(terminator).iter().map(|&value| self.read(value)).collect();
                self.next = None;
            }
            Some(Frame::Call(op) | Frame::Branch(op)) => {
                let yielded = self.get(module.operands(terminator));
                self.release(shared, terminator);
                self.values.extend(module.results(op).iter().copied().zip(yielded));
                self.finish(shared, op);
            }
            Some(Frame::Loop(iteration)) => self.end_iteration(shared, iteration, terminator)?,
            Some(Frame::Staged(_) | Frame::Pipelined(_)) => {
                unreachable!("no plan has a terminator")
            }
        }
        Ok(())
    }

    fn enter_loop(
        &mut self,
        shared: &Shared<'_>,
        parts: Loop,
        order: BodyOrder,
    ) -> Result<(), String> {
        let (module, plan) = (shared.module, shared.plan(parts.body, order)?);
        let running = RunningLoop::new(module, parts, &self.values, &shared.memory)?;
        let parts = &running.parts;
        if let (Some(tracer), Some(trips)) = (shared.tracer, running.trips) {
            tracer.borrow_mut().counted(parts.op, trips);
        }
        let carried = parts.carried.iter().map(|carried| self.read(carried.initial)).collect();
        let condition = parts.condition.map(|condition| self.read(condition.initial));
        // Kept any longer, these would make the body's first write copy the whole tensor.
        for carried in &parts.carried {
            if shared.lifetimes.ends_on_entering(carried.initial, parts.op) {
                self.values.remove(&carried.initial);
            }
        }
        match (order, plan) {
            (BodyOrder::Cycles(_), Some(plan)) => {
                let outer = std::mem::take(&mut self.values);
                let pipeline = PipelinedLoop::new(running, plan, outer, carried, condition);
                self.pipelined_frame = Some(self.frames.len());
                self.frames.push(Frame::Pipelined(Box::new(pipeline)));
                self.next = None;
                Ok(())
            }
            (_, plan) => self.iterate(
                shared,
                Box::new(Iteration { running, index: 0, plan }),
                carried,
                condition,
            ),
        }
    }

    fn end_iteration(
        &mut self,
        shared: &Shared<'_>,
        mut iteration: Box<Iteration>,
        terminator: OpId,
    ) -> Result<(), String> {
        let parts = &iteration.running.parts;
        let rows: SmallVec<[_; 2]> =
            parts.scans.iter().map(|scan| self.read(scan.yielded)).collect();
        let carried = parts.carried.iter().map(|carried| self.read(carried.yielded)).collect();
        let condition = parts.condition.map(|condition| self.read(condition.yielded));
        iteration.running.store_rows(iteration.index, rows)?;
        iteration.index += 1;
        self.release(shared, terminator);
        self.iterate(shared, iteration, carried, condition)
    }

    /// Starts the next iteration, or else ends the loop.
    fn iterate(
        &mut self,
        shared: &Shared<'_>,
        iteration: Box<Iteration>,
        carried: Vec<Rc<Tensor>>,
        condition: Option<Rc<Tensor>>,
    ) -> Result<(), String> {
        let Iteration { running, index, plan } = &*iteration;
        if condition.is_some_and(|condition| condition.bits(0) == 0) || !running.reaches(*index) {
            return self.end_loop(shared, iteration.running, carried);
        }
        let arguments = running.arguments(shared.module, *index, &self.values, &shared.memory)?;
        self.values.extend(arguments);
        for (carried, contents) in running.parts.carried.iter().zip(carried) {
            self.define(shared, carried.argument, contents)?;
        }
        let (body, index, plan) = (running.parts.body, *index, plan.clone());
        self.frames.push(Frame::Loop(iteration));
        self.start_region(shared, body, index, plan);
        Ok(())
    }

    fn end_loop(
        &mut self,
        shared: &Shared<'_>,
        running: RunningLoop,
        carried: Vec<Rc<Tensor>>,
    ) -> Result<(), String> {
        let op = running.parts.op;
        for (&result, contents) in
            shared.module.results(op).iter().zip(running.into_results(carried))
        {
            self.define(shared, result, contents)?;
        }
        self.finish(shared, op);
        Ok(())
    }
}
