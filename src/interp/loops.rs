//! What a running loop keeps from its first iteration to its last.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::memory::{Charge, Memory};
use super::storage::{Value, Values};
use crate::base::count;
use crate::ir::{ElemType, Loop, Module, Tensor, Trips, ValueId};

pub(super) struct RunningLoop {
    pub parts: Loop,
    /// Its `to`, if it has one. It may be negative.
    pub trips: Option<i128>,
    scans: Vec<(Tensor, Charge)>,
}

impl RunningLoop {
    pub fn new(
        module: &Module,
        parts: Loop,
        values: &Values,
        memory: &Rc<Memory>,
    ) -> Result<Self, String> {
        let trips = match parts.trips {
            Trips::Unbounded => None,
            Trips::Literal(trips) => Some(trips.into()),
            Trips::Value(trips) => Some(values[&trips].read().get(0)),
        };
        let zeroed = |ty| memory.charge(ty).map(|charge| (Tensor::zeros(ty.clone()), charge));
        let scans = parts.scans.iter().map(|scan| zeroed(module.ty(scan.result)));
        Ok(Self { scans: scans.collect::<Result<_, _>>()?, parts, trips })
    }

    /// Whether its `to` allows an iteration.
    pub fn reaches(&self, index: u64) -> bool {
        self.trips.is_none_or(|trips| i128::from(index) < trips)
    }

    /// The arguments of an iteration's body, apart from the carried ones. `outer` has the values
    /// around the loop.
    pub fn arguments(
        &self,
        module: &Module,
        index: u64,
        outer: &Values,
        memory: &Rc<Memory>,
    ) -> Result<SmallVec<[(ValueId, Value); 4]>, String> {
        let index = Tensor::scalar(ElemType::I64, i128::from(index));
        let mut arguments: SmallVec<_> =
            smallvec![(self.parts.index, Value::holding(index.into(), memory)?)];
        if let Some(condition) = self.parts.condition {
            let holds = Tensor::from_bits(module.ty(condition.argument).clone(), [1]);
            arguments.push((condition.argument, Value::holding(holds.into(), memory)?));
        }
        let captures = self.parts.captures.iter();
        arguments.extend(captures.map(|capture| (capture.argument, outer[&capture.outer].clone())));
        Ok(arguments)
    }

    /// Stores an iteration's row of each scan.
    pub fn store_rows(
        &mut self,
        index: u64,
        rows: impl IntoIterator<Item = Rc<Tensor>>,
    ) -> Result<(), String> {
        for ((scan, _), row) in self.scans.iter_mut().zip(rows) {
            if index >= scan.shape()[0] as u64 {
                let room = count(scan.shape()[0], "row");
                return Err(format!("the scan has room for {room}, but this is iteration {index}"));
            }
            scan.copy_run(index as usize * row.len(), &row, 0, row.len());
        }
        Ok(())
    }

    /// The contents of the loop's results, given the last carried values.
    pub fn into_results(self, carried: Vec<Rc<Tensor>>) -> Vec<Rc<Tensor>> {
        carried.into_iter().chain(self.scans.into_iter().map(|(rows, _)| rows.into())).collect()
    }
}
