//! Estimates the memory of any run of blocks, and finds the runs that fit. This file knows no IR.

use std::collections::VecDeque;
use std::ops::Range;

use crate::base::Budget;
use crate::graph::Graph;

/// A part holds each [`Holding`] of its blocks once, and the most that is live in any of them.
pub(super) struct Room {
    /// By block.
    pub held: Graph,
    pub holdings: Vec<Holding>,
    pub live: Vec<u128>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Holding {
    pub bytes: u128,
    /// The size of each slot of its stash.
    pub stashed: u128,
}

/// How far each part can reach from each start.
#[derive(Default)]
pub(super) struct Reaches {
    /// Empty if anything fits.
    tables: Vec<Vec<u32>>,
    parts_per_table: usize,
}

impl Reaches {
    pub fn end(&self, part: usize, start: usize) -> usize {
        let table = part.checked_div(self.parts_per_table).map(|table| &self.tables[table]);
        table.map_or(usize::MAX, |ends| ends[start] as usize)
    }
}

/// A stash has a slot for each stage from its IPU to the last and back, and the last IPU has none.
fn slots(later_parts: usize) -> u128 {
    if later_parts == 0 { 0 } else { 2 * later_parts as u128 + 1 }
}

impl Room {
    /// The bytes of each part. `starts` ends with the number of blocks.
    pub fn needs(&self, starts: &[usize]) -> Vec<u128> {
        let mut window = Window::new(self);
        let parts = starts.windows(2).zip((0..starts.len() - 1).rev());
        parts.map(|(part, later)| window.measure(part[0]..part[1], slots(later))).collect()
    }

    pub fn reaches(&self, parts: usize, limit: u128) -> Reaches {
        let held = self.holdings.iter().map(|it| it.bytes + it.stashed * slots(parts - 1));
        if held.sum::<u128>() + self.live.iter().max().unwrap_or(&0) <= limit {
            return Reaches::default();
        }
        let has_stashes = self.holdings.iter().any(|holding| holding.stashed > 0);
        let tables = if has_stashes { (Budget::CUTS.left() / self.live.len()).max(8) } else { 1 };
        let parts_per_table = parts.div_ceil(tables);
        let firsts = (0..parts).step_by(parts_per_table);
        Reaches {
            tables: firsts.map(|part| self.ends(slots(parts - 1 - part), limit)).collect(),
            parts_per_table,
        }
    }

    fn ends(&self, slots: u128, limit: u128) -> Vec<u32> {
        let (mut window, mut added) = (Window::new(self), 0);
        let end = |start: usize| {
            while added < self.live.len() && (added == start || window.bytes(slots) <= limit) {
                window.push(added);
                added += 1;
            }
            let end = added - usize::from(window.bytes(slots) > limit);
            window.pop(start);
            end as u32
        };
        (0..self.live.len()).map(end).collect()
    }

    /// The least number of parts that fit, or else a block that fits in none, with its bytes.
    pub fn fewest_parts(&self, limit: u128) -> Result<usize, (usize, u128)> {
        let (mut window, mut later_parts, mut end) = (Window::new(self), 0, self.live.len());
        for block in (0..self.live.len()).rev() {
            window.push(block);
            if window.bytes(slots(later_parts)) > limit && block + 1 < end {
                (block + 1..end).rev().for_each(|done| window.pop(done));
                (later_parts, end) = (later_parts + 1, block + 1);
            }
            if window.bytes(slots(later_parts)) > limit {
                return Err((block, window.bytes(slots(later_parts))));
            }
        }
        Ok(later_parts + 1)
    }
}

/// A run of blocks, which leave it in the order that they came.
struct Window<'a> {
    room: &'a Room,
    users: Vec<u32>,
    total: Holding,
    /// The blocks with more live bytes than any that came later.
    highest: VecDeque<usize>,
}

impl<'a> Window<'a> {
    fn new(room: &'a Room) -> Self {
        Self {
            room,
            users: vec![0; room.holdings.len()],
            total: Holding::default(),
            highest: VecDeque::new(),
        }
    }

    fn bytes(&self, slots: u128) -> u128 {
        let live = self.highest.front().map_or(0, |&block| self.room.live[block]);
        self.total.bytes + self.total.stashed * slots + live
    }

    /// The window must be empty, and is left so.
    fn measure(&mut self, blocks: Range<usize>, slots: u128) -> u128 {
        blocks.clone().for_each(|block| self.push(block));
        let bytes = self.bytes(slots);
        blocks.for_each(|block| self.pop(block));
        bytes
    }

    fn push(&mut self, block: usize) {
        let Room { held, holdings, live } = self.room;
        for index in held.predecessors(block as u32).iter().map(|&index| index as usize) {
            self.users[index] += 1;
            if self.users[index] == 1 {
                self.total.bytes += holdings[index].bytes;
                self.total.stashed += holdings[index].stashed;
            }
        }
        while self.highest.pop_back_if(|lower| live[*lower] <= live[block]).is_some() {}
        self.highest.push_back(block);
    }

    fn pop(&mut self, block: usize) {
        let Room { held, holdings, .. } = self.room;
        for index in held.predecessors(block as u32).iter().map(|&index| index as usize) {
            self.users[index] -= 1;
            if self.users[index] == 0 {
                self.total.bytes -= holdings[index].bytes;
                self.total.stashed -= holdings[index].stashed;
            }
        }
        self.highest.pop_front_if(|first| *first == block);
    }
}
