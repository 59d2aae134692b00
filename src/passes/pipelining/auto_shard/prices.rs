//! Works out what the blocks of a line take in time and in memory.

use std::ops::{AddAssign, Sub};

use super::blocks::{Extent, Line, extend};
use super::partition::Times;
use super::room::{Holding, Room};
use super::trace::{Datum, Trace};
use crate::base::Target;
use crate::graph::Graph;

/// In seconds. Times are summed and squared, which must not overflow.
const LONGEST: f64 = 1e100;

pub(super) fn times(line: &Line<'_>, target: Target) -> Times {
    let (trace, blocks) = (line.trace, line.blocks());
    let (mut work, mut returning) = (vec![0.0; blocks + 1], vec![0; blocks + 1]);
    // If nothing takes any time, the ops are shared out by number.
    let least = if trace.items.iter().all(|item| item.seconds == 0.0) { 1e-30 } else { 0.0 };
    for (index, item) in trace.items.iter().enumerate() {
        work[line.block_of(index) + 1] += item.seconds.max(least).min(LONGEST);
        returning[line.block_of(index) + 1] += u32::from(line.is_back(index));
    }
    for block in 0..blocks {
        work[block + 1] += work[block];
        returning[block + 1] += returning[block];
    }
    let [mut out, mut back] = [(); 2].map(|()| Cover::new(blocks + 1));
    let turn =
        line.items.iter().rfind(|&&item| !line.is_back(item)).map(|&item| line.block_of(item));
    for (datum, [on_way_out, mut on_way_back]) in trace.data.iter().zip(blocks_touched(line)) {
        let bytes = if datum.is_everywhere { 0.0 } else { datum.bytes as f64 * datum.runs };
        // What is not read back where it was left goes on to the turn, and comes back from there.
        let left = on_way_out.filter(|_| on_way_back.is_some()).map(|extent| extent.last);
        left.into_iter().for_each(|block| extend(&mut on_way_back, block));
        let detour = on_way_back.filter(|_| left.is_some() && left != turn);
        on_way_out.into_iter().chain(detour).for_each(|it| out.add(it.first + 1, it.last, bytes));
        on_way_back.into_iter().for_each(|it| back.add(it.first + 1, it.last, bytes));
    }
    let [out, back] = [out, back].map(|bytes| {
        bytes.totals().map(|bytes: f64| (bytes.max(0.0) / target.link()).min(LONGEST)).collect()
    });
    Times { work, out, back, returning }
}

/// For each datum, the blocks that touch it on the way out, and on the way back.
fn blocks_touched(line: &Line<'_>) -> Vec<[Option<Extent>; 2]> {
    let mut extents = vec![[None; 2]; line.trace.data.len()];
    for (datum, item) in line.trace.touches() {
        extend(&mut extents[datum][usize::from(line.is_back(item))], line.block_of(item));
    }
    extents
}

pub(super) fn room(line: &Line<'_>) -> Room {
    let (trace, mut holdings, mut held) = (line.trace, Vec::new(), Vec::new());
    let mut numbers = vec![None; trace.data.len()];
    let kept = trace.data.iter().enumerate();
    let kept = kept.filter_map(|(index, datum)| Some((index, keeper(datum, &line.positions)?)));
    let waits = |datum: usize| trace.data[datum].start().is_some_and(|start| !line.is_back(start));
    let resident = trace.uses.iter().copied().filter(|&(datum, user)| {
        trace.data[datum].is_weight
            || trace.data[datum].is_everywhere
            || line.is_back(user) && waits(datum)
    });
    for (index, item) in kept.chain(resident) {
        let (datum, number) = (trace.data[index], *numbers[index].get_or_insert(holdings.len()));
        if number == holdings.len() {
            holdings
                .push(Holding { bytes: if datum.is_shared { 0 } else { datum.bytes }, stashed: 0 });
        }
        if datum.is_in_loop && line.is_back(item) && waits(index) {
            holdings[number].stashed = datum.bytes;
        }
        held.push((number as u32, line.block_of(item) as u32));
    }
    let mut live = vec![0; line.blocks()];
    for (bytes, &block) in live_bytes(trace, &line.positions).zip(&line.block_at) {
        live[block] = bytes.max(live[block]);
    }
    Room { held: Graph::new(line.blocks(), &held), holdings, live }
}

/// The item whose IPU holds a datum throughout, if any does. An input that is used first, or a result
/// that is made last, lives no longer than its uses say.
fn keeper(datum: &Datum, positions: &[usize]) -> Option<usize> {
    let edge = if datum.maker.is_some() { positions.len() - 1 } else { 0 };
    datum.start().filter(|&item| datum.is_kept && (datum.is_in_loop || positions[item] != edge))
}

/// What is live at each position of an order, apart from what an IPU holds throughout.
pub(super) fn live_bytes(trace: &Trace, positions: &[usize]) -> impl Iterator<Item = u128> + use<> {
    let (mut extents, mut cover) = (vec![None; trace.data.len()], Cover::new(positions.len()));
    trace
        .touches()
        .for_each(|(datum, item)| extend(&mut extents[trace.buffer_of[datum]], positions[item]));
    for (datum, &buffer) in trace.data.iter().zip(&trace.buffer_of) {
        if let Some(extent) =
            extents[buffer].filter(|_| !(datum.is_weight || datum.is_everywhere || datum.is_shared))
        {
            cover.add(
                extent.first + usize::from(keeper(datum, positions).is_some()),
                extent.last,
                datum.bytes,
            );
        }
    }
    cover.totals()
}

/// Adds up amounts that each cover a range of places. Each place has those that start there, and
/// those that have just ended.
struct Cover<T>(Vec<[T; 2]>);

impl<T: Copy + Default + AddAssign + Sub<Output = T>> Cover<T> {
    fn new(places: usize) -> Self {
        Self(vec![[T::default(); 2]; places])
    }

    fn add(&mut self, first: usize, last: usize, amount: T) {
        if first <= last {
            self.0[first][0] += amount;
            self.0.get_mut(last + 1).into_iter().for_each(|[_, ended]| *ended += amount);
        }
    }

    fn totals(self) -> impl Iterator<Item = T> {
        self.0.into_iter().scan(T::default(), |total, [started, ended]| {
            *total = *total - ended;
            *total += started;
            Some(*total)
        })
    }
}
