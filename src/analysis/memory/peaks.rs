//! Finds the peaks of a function's storage, for one order of its ops. Each buffer is live for one
//! interval, and one sweep over the ends of the intervals finds the peaks.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{FunctionBuffers, Moment, Purpose};
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, ValueId};

#[derive(Default)]
pub(crate) struct MemoryUse {
    /// By IPU.
    pub peaks: BTreeMap<u16, Peak>,
    /// What a call adds to its caller's storage. `None` stands for the IPU of the call.
    pub added_by_call: BTreeMap<Option<u16>, Peak>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Peak {
    pub weights: u128,
    pub stashes: u128,
    pub others: u128,
    /// What first reaches it.
    pub at: Option<Culprit>,
}

#[derive(Clone, Copy)]
pub(crate) enum Culprit {
    Value(ValueId),
    /// A call without results.
    Callee(FuncId),
}

impl Peak {
    pub fn bytes(&self) -> u128 {
        self.weights + self.stashes + self.others
    }

    fn part(&mut self, purpose: Purpose) -> &mut u128 {
        match purpose {
            Purpose::Weight => &mut self.weights,
            Purpose::Stash(_) => &mut self.stashes,
            Purpose::Other => &mut self.others,
        }
    }
}

/// Storage that is live from one time to another, both included.
struct Lifetime {
    first: u32,
    last: u32,
    bytes: u128,
    ipu: Option<u16>,
    purpose: Purpose,
    culprit: Culprit,
    is_argument: bool,
}

/// When each op starts and ends. Times are even, which leaves one between each two ops. Any number of
/// sweeps can share a clock.
#[derive(Default)]
pub(crate) struct Clock(Table<OpId, [u32; 2]>);

impl Clock {
    /// `ops` are all those of one function, each ahead of the ops inside it. `callees` has the
    /// functions that it calls.
    pub fn sweep(
        &mut self,
        module: &Module,
        function: &FunctionBuffers,
        ops: impl Iterator<Item = OpId>,
        callees: &Table<FuncId, MemoryUse>,
    ) -> MemoryUse {
        let mut calls = Vec::new();
        for (time, op) in (2..).step_by(2).zip(ops) {
            self.0[op] = [time, time];
            if module.kind(op).is_terminator()
                && let Some(parent) = module.parent(op)
            {
                self.0[parent][1] = time;
            }
            calls.extend(module.callee(op).map(|callee| (op, callee)));
        }
        let mut lifetimes = self.lifetimes(function);
        self.add_calls(module, &calls, callees, &mut lifetimes);
        // Sorting numbers is much quicker than sorting by a key.
        let event = |time: u32, is_end: bool, index: u64| {
            u64::from(time) << 33 | u64::from(is_end) << 32 | index
        };
        let ends = |(index, life): (u64, &Lifetime)| {
            [event(life.first, false, index), event(life.last, true, index)]
        };
        let mut events: Vec<u64> = (0..).zip(&lifetimes).flat_map(ends).collect();
        events.sort_unstable();
        let events =
            events.iter().map(|&event| (&lifetimes[event as u32 as usize], event >> 32 & 1 == 1));

        let mut peaks = highest(events.clone(), |life| life.ipu.unwrap_or(0));
        if peaks.is_empty() {
            peaks.insert(0, Peak::default());
        }
        let added_by_call = highest(events.filter(|(life, _)| !life.is_argument), |life| life.ipu);
        MemoryUse { peaks, added_by_call }
    }

    fn time(&self, moment: Moment) -> u32 {
        match moment {
            Moment::Entry => 0,
            Moment::Start(op) => self.0[op][0],
            Moment::End(op) => self.0[op][1],
            Moment::After(op) => self.0[op][1] + 1,
        }
    }

    fn lifetimes(
        &self,
        FunctionBuffers { buffers, holds, sites }: &FunctionBuffers,
    ) -> Vec<Lifetime> {
        let mut lasts = vec![0; *sites as usize];
        for &(site, moment) in holds {
            lasts[site as usize] = self.time(moment).max(lasts[site as usize]);
        }
        let lifetimes = buffers.iter().map(|buffer| Lifetime {
            first: self.time(buffer.born),
            last: self.time(buffer.born).max(lasts[buffer.site as usize]),
            bytes: buffer.bytes,
            ipu: buffer.ipu,
            purpose: buffer.purpose,
            culprit: Culprit::Value(buffer.value),
            is_argument: buffer.is_argument,
        });
        lifetimes.collect()
    }

    /// A callee's weights are there throughout, once on each IPU, and the rest during each call.
    fn add_calls(
        &self,
        module: &Module,
        calls: &[(OpId, FuncId)],
        callees: &Table<FuncId, MemoryUse>,
        lifetimes: &mut Vec<Lifetime>,
    ) {
        /// Calls of calls multiply, and sums of these must not overflow.
        const MOST_BYTES: u128 = 1 << 90;
        let mut loaded = FxHashSet::default();
        for &(call, callee) in calls {
            let result = module.results(call).first();
            let culprit = result.map_or(Culprit::Callee(callee), |&result| Culprit::Value(result));
            for (&own, peak) in &callees[callee].added_by_call {
                let (ipu, now) = (own.or(module.effective_placement(call).ipu), self.0[call][0]);
                let weights = if loaded.insert((callee, own, ipu)) { peak.weights } else { 0 };
                let parts = [
                    (Purpose::Weight, weights, [0, u32::MAX / 2]),
                    (Purpose::Stash(0), peak.stashes, [now, now]),
                    (Purpose::Other, peak.others, [now, now]),
                ];
                for (purpose, bytes, [first, last]) in parts.into_iter().filter(|part| part.1 > 0) {
                    let bytes = bytes.min(MOST_BYTES);
                    lifetimes.push(Lifetime {
                        first,
                        last,
                        bytes,
                        ipu,
                        purpose,
                        culprit,
                        is_argument: false,
                    });
                }
            }
        }
    }
}

/// Each event is a lifetime, and whether this is its end.
fn highest<'a, K: Ord>(
    events: impl Iterator<Item = (&'a Lifetime, bool)>,
    place: fn(&Lifetime) -> K,
) -> BTreeMap<K, Peak> {
    let mut levels = BTreeMap::<K, (Peak, Peak)>::new();
    for (life, is_end) in events {
        let (live, peak) = levels.entry(place(life)).or_default();
        let part = live.part(life.purpose);
        *part = if is_end { *part - life.bytes } else { *part + life.bytes };
        if live.bytes() > peak.bytes() {
            *peak = Peak { at: Some(life.culprit), ..*live };
        }
    }
    levels.into_iter().map(|(place, (_, peak))| (place, peak)).collect()
}
