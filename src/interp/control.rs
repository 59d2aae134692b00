//! Entering and leaving calls, branches and loops.

use std::rc::Rc;

use super::machine::{Replica, Shared};
use super::storage::Charge;
use crate::base::count;
use crate::ir::{ElemType, Loop, OpId, OpKind, RegionId, Tensor, Trips};

/// An op whose body is running.
pub(super) enum Frame {
    Call(OpId),
    Branch(OpId),
    Loop(Box<Iteration>),
}

pub(super) struct Iteration {
    parts: Loop,
    index: u64,
    trips: Option<u64>,
    scans: Vec<(Tensor, Charge)>,
}

impl Frame {
    /// The op, and how far it has got.
    pub fn position(&self) -> (OpId, u64) {
        match self {
            Self::Call(op) | Self::Branch(op) => (*op, 0),
            Self::Loop(iteration) => (iteration.parts.op, iteration.index),
        }
    }

    /// A note for an error inside it.
    pub fn describe(&self) -> Option<(OpId, String)> {
        match self {
            Self::Call(op) => Some((*op, "in this call".to_owned())),
            Self::Branch(_) => None,
            Self::Loop(iteration) => {
                Some((iteration.parts.op, format!("in iteration {} of this loop", iteration.index)))
            }
        }
    }
}

impl Replica {
    pub fn enter(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let module = shared.module;
        if let Some(parts) = module.as_loop(op) {
            return self.enter_loop(shared, parts);
        }
        if let Some(callee) = module.callee(op) {
            let body = module.body(callee);
            self.values
                .extend(module.arguments(body).iter().copied().zip(self.get(module.operands(op))));
            self.descend(shared, Frame::Call(op), body);
        } else {
            let branch = usize::from(self.read(module.operands(op)[0]).bits(0) == 0);
            self.descend(shared, Frame::Branch(op), module.regions(op)[branch]);
        }
        Ok(())
    }

    fn descend(&mut self, shared: &Shared<'_>, frame: Frame, region: RegionId) {
        self.frames.push(frame);
        self.next = shared.module.first_op(region);
    }

    /// Runs a `yield` or a `return`.
    pub fn leave(&mut self, shared: &Shared<'_>, terminator: OpId) -> Result<(), String> {
        let module = shared.module;
        match self.frames.pop() {
            None => {
                debug_assert_eq!(module.kind(terminator), OpKind::Return);
                self.outputs.results =
                    module.operands(terminator).iter().map(|&value| self.read(value)).collect();
                self.next = None;
            }
            Some(Frame::Call(op) | Frame::Branch(op)) => {
                let yielded = self.get(module.operands(terminator));
                self.finish(shared, terminator);
                self.values.extend(module.results(op).iter().copied().zip(yielded));
                self.finish(shared, op);
            }
            Some(Frame::Loop(iteration)) => self.end_iteration(shared, iteration, terminator)?,
        }
        Ok(())
    }

    fn enter_loop(&mut self, shared: &Shared<'_>, parts: Loop) -> Result<(), String> {
        let trips = match parts.trips {
            Trips::Unbounded => None,
            Trips::Literal(trips) => Some(trips),
            Trips::Value(trips) => Some(self.read(trips).get::<i128>(0).max(0) as u64),
        };
        let zeroed =
            |ty| shared.memory.charge(ty).map(|charge| (Tensor::zeros(ty.clone()), charge));
        let scans = parts
            .scans
            .iter()
            .map(|scan| zeroed(shared.module.ty(scan.result)))
            .collect::<Result<_, _>>()?;
        let carried = parts.carried.iter().map(|carried| self.read(carried.initial)).collect();
        let goes_on =
            parts.condition.is_none_or(|condition| self.read(condition.initial).bits(0) == 1);
        self.iterate(
            shared,
            Box::new(Iteration { parts, index: 0, trips, scans }),
            carried,
            goes_on,
        )
    }

    fn end_iteration(
        &mut self,
        shared: &Shared<'_>,
        mut iteration: Box<Iteration>,
        terminator: OpId,
    ) -> Result<(), String> {
        let Iteration { parts, index, scans, .. } = &mut *iteration;
        for (scan, (rows, _)) in parts.scans.iter().zip(scans) {
            if *index >= rows.shape()[0] as u64 {
                return Err(format!(
                    "the scan has room for {}, but this is iteration {index}",
                    count(rows.shape()[0], "row")
                ));
            }
            let row = self.read(scan.yielded);
            rows.copy_run(*index as usize * row.len(), &row, 0, row.len());
        }
        *index += 1;
        let carried = parts.carried.iter().map(|carried| self.read(carried.yielded)).collect();
        let goes_on =
            parts.condition.is_none_or(|condition| self.read(condition.yielded).bits(0) == 1);
        self.finish(shared, terminator);
        self.iterate(shared, iteration, carried, goes_on)
    }

    /// Starts the next iteration, or else ends the loop.
    fn iterate(
        &mut self,
        shared: &Shared<'_>,
        iteration: Box<Iteration>,
        carried: Vec<Rc<Tensor>>,
        goes_on: bool,
    ) -> Result<(), String> {
        if !goes_on || iteration.trips == Some(iteration.index) {
            let Iteration { parts, scans, .. } = *iteration;
            let finals = carried.into_iter().chain(scans.into_iter().map(|(rows, _)| rows.into()));
            parts
                .results()
                .into_iter()
                .zip(finals)
                .try_for_each(|(result, contents)| self.define(shared, result, contents))?;
            self.finish(shared, parts.op);
            return Ok(());
        }
        let parts = &iteration.parts;
        let index = Tensor::scalar(ElemType::I64, i128::from(iteration.index));
        self.define(shared, parts.index, index.into())?;
        if let Some(condition) = parts.condition {
            let holds = Tensor::from_bits(shared.module.ty(condition.argument).clone(), [1]);
            self.define(shared, condition.argument, holds.into())?;
        }
        for (carried, contents) in parts.carried.iter().zip(carried) {
            self.define(shared, carried.argument, contents)?;
        }
        for capture in &parts.captures {
            self.values.insert(capture.argument, self.values[&capture.outer].clone());
        }
        let body = parts.body;
        self.descend(shared, Frame::Loop(iteration), body);
        Ok(())
    }
}
