//! Folds a line of items that comes back to its weights, so that one cut serves both ways.
//!
//! The items before the **turn** go out. Each later one goes back, as the guest of an item on the way
//! out: the one that shares its weight, or else one whose values it reads. A training step with the
//! forward ops `f` and the backward ops `b` becomes the line `f0 b0 f1 b1 f2 b2`.
//!
//! Only the quality of a split depends on these choices. `infer-stages` can number any of them.

use rustc_hash::FxHashMap;

use super::trace::{Bond, Trace};
use crate::graph::Graph;

/// An order of the items, with the bonds that hold for it.
pub(super) struct Folder<'a> {
    trace: &'a Trace,
    items: &'a [usize],
    positions: Vec<usize>,
    /// Between positions.
    bonds: Vec<(usize, usize, Bond)>,
}

impl<'a> Folder<'a> {
    pub fn new(trace: &'a Trace, items: &'a [usize], hold: impl Fn(Bond) -> bool) -> Self {
        let positions = super::order::positions(items);
        let bonds = trace.bonds.iter().filter(|each| hold(each.2));
        let bonds =
            bonds.map(|&(one, other, bond)| (positions[one], positions[other], bond)).collect();
        Self { trace, items, positions, bonds }
    }

    /// The latest and the earliest position to turn at, in the stretch that most weights span.
    ///
    /// Each weight votes for one gap between two of its users: the first in which another weight is
    /// used, or else its longest. The longer that takes, the more the vote counts.
    pub fn turns(&self) -> Vec<usize> {
        let (trace, end) = (self.trace, self.items.len());
        let (mut seconds, mut weights_used) = (vec![0.0; end + 1], vec![0; end + 1]);
        for &(_, item) in trace.uses.iter().filter(|&&(datum, _)| trace.data[datum].is_weight) {
            weights_used[self.positions[item] + 1] = 1;
        }
        for (position, &item) in self.items.iter().enumerate() {
            seconds[position + 1] = seconds[position] + trace.items[item].seconds;
            weights_used[position + 1] += weights_used[position];
        }
        let of_weights =
            self.bonds.iter().filter_map(|&(one, other, bond)| Some((bond.weight()?, one, other)));
        let mut users: Vec<_> =
            of_weights.flat_map(|(weight, one, other)| [(weight, one), (weight, other)]).collect();
        users.sort_unstable();
        let length = |&(from, to): &(usize, usize)| {
            let share = (seconds[to] - seconds[from]) / seconds[end].max(f64::MIN_POSITIVE);
            (share * 1e9) as i64 + (to - from) as i64
        };
        let mut votes = vec![0; end + 1];
        for users in users.chunk_by(|a, b| a.0 == b.0) {
            let gaps = users
                .windows(2)
                .map(|pair| (pair[0].1 + 1, pair[1].1))
                .filter(|(from, to)| from < to);
            let crossed = gaps.clone().find(|&(from, to)| weights_used[to] > weights_used[from]);
            if let Some(gap) = crossed.or_else(|| gaps.max_by_key(length)) {
                votes[gap.0] += length(&gap);
                votes[gap.1 + 1] -= length(&gap);
            }
        }
        (1..end).for_each(|position| votes[position] += votes[position - 1]);
        let most = votes[..end].iter().copied().max().filter(|&most| most > 0);
        let Some(first) = votes.iter().position(|&each| Some(each) == most) else {
            return Vec::new();
        };
        vec![
            first + votes[first..end].iter().take_while(|&&each| Some(each) == most).count() - 1,
            first,
        ]
    }

    /// The items in their folded order, and for each item whether it goes back.
    pub fn fold(&self, turn: usize) -> (Vec<usize>, Vec<bool>) {
        let hosts = self.hosts(turn);
        // Guests that run sooner are nearer to the turn.
        let mut order: Vec<usize> = (0..turn).chain((turn..self.items.len()).rev()).collect();
        order.sort_by_key(|&position| hosts[position]);
        let items = order.into_iter().map(|position| self.items[position]).collect();
        (items, self.positions.iter().map(|&position| position >= turn).collect())
    }

    /// For each position, the one on the way out that it goes with.
    fn hosts(&self, turn: usize) -> Vec<usize> {
        let (trace, back) = (self.trace, turn..self.items.len());
        let (mut edges, mut last_out) = (Vec::new(), FxHashMap::default());
        for (datum, item) in trace.touches().filter(|&(_, item)| self.positions[item] < turn) {
            let last = last_out.entry(datum).or_insert(0);
            *last = self.positions[item].max(*last);
        }
        // A scalar, such as a learning rate, is cheap to send anywhere.
        for &(datum, user) in
            trace.uses.iter().filter(|&&(datum, _)| !trace.data[datum].is_everywhere)
        {
            let maker = trace.data[datum].maker.map(|maker| self.positions[maker]);
            let (source, user) = (last_out.get(&datum).copied().or(maker), self.positions[user]);
            let is_heeded =
                |&source: &usize| user >= turn && source < user && trace.data[datum].bytes > 8;
            edges.extend(source.filter(is_heeded).map(|source| (source as u32, user as u32)));
        }
        let graph = Graph::new(self.items.len(), &edges);
        let sources =
            |position: usize| graph.predecessors(position as u32).iter().map(|&each| each as usize);

        // An item stays no lower than the pinned items that it leads to.
        let (pins, mut floors) = (self.pins(turn), vec![0; self.items.len()]);
        for position in back.clone().rev() {
            let floor = pins[position].unwrap_or(floors[position]);
            sources(position).for_each(|source| floors[source] = floors[source].max(floor));
        }
        let mut hosts = pins;
        for position in back.clone() {
            let wanted = sources(position).filter_map(|source| hosts[source]).min();
            hosts[position] = hosts[position].or(wanted.map(|host| host.max(floors[position])));
        }
        // What reads nothing, such as a load, goes with its first user.
        let mut of_users = vec![None; self.items.len()];
        for position in back.rev() {
            hosts[position] = hosts[position].or(of_users[position]);
            sources(position)
                .for_each(|source| of_users[source] = of_users[source].max(hosts[position]));
        }
        hosts.into_iter().map(|host| host.unwrap_or(turn - 1)).collect()
    }

    /// The hosts that are not in doubt. An item on the way out is its own.
    fn pins(&self, turn: usize) -> Vec<Option<usize>> {
        let mut pins: Vec<_> =
            (0..self.items.len()).map(|position| (position < turn).then_some(position)).collect();
        // The bonds of one buffer all share an item, so any two are at most two bonds apart.
        for &(one, other, _) in self.bonds.iter().chain(&self.bonds) {
            (pins[one], pins[other]) = (pins[one].or(pins[other]), pins[other].or(pins[one]));
        }
        pins
    }
}
