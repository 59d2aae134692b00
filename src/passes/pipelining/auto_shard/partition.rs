//! Cuts a row of blocks into parts: the lightest heaviest part first, then the cheapest cuts.
//!
//! A binary search finds the least limit on a part's weight. Under a limit, the blocks at which a
//! part can start form a range, and dynamic programming over those ranges finds the cheapest cuts.
//! This file knows no IR.

use std::collections::VecDeque;

use crate::base::Budget;

pub(super) struct Problem {
    /// What it costs to cut just before each block, and then a zero.
    pub crossing: Vec<u128>,
    /// Sorted pairs of a block and a weight that it uses. A part pays for each weight once.
    pub weights: Vec<(usize, usize)>,
    /// The size of each weight.
    pub bytes: Vec<u128>,
    /// For each part, the lowest and the highest block that it may start at, and then the number of
    /// blocks twice. Both ends rise strictly, and no range is empty.
    pub starts: Vec<[usize; 2]>,
}

pub(super) struct Cuts {
    /// The block that each part starts at, and then the number of blocks.
    pub starts: Vec<usize>,
    /// The weight of the heaviest part, and the bytes that cross.
    pub cost: (u128, u128),
}

pub(super) fn best_cuts(problem: &Problem) -> Cuts {
    let total = problem.weights.iter().map(|&(_, weight)| problem.bytes[weight]).sum();
    let (mut low, mut high): (u128, u128) = (0, total);
    while low < high {
        let limit = low.midpoint(high);
        match problem.reachable_starts(&problem.reaches(limit)) {
            Some(_) => high = limit,
            None => low = limit + 1,
        }
    }
    let reaches = problem.reaches(low);
    let starts = problem.reachable_starts(&reaches).expect("the total weight is a limit that fits");
    let starts = problem.cheapest_cuts(&reaches, &problem.narrowed(&reaches, starts));
    Cuts { cost: (low, starts.iter().map(|&start| problem.crossing[start]).sum()), starts }
}

impl Problem {
    fn blocks(&self) -> usize {
        self.crossing.len() - 1
    }

    /// Where a part would start if all had as many blocks.
    fn even_start(&self, part: usize) -> usize {
        (part * self.blocks()).div_ceil(self.starts.len() - 1)
    }

    /// For each block, the furthest end of a part that starts there and weighs at most `limit`.
    fn reaches(&self, limit: u128) -> Vec<usize> {
        let mut users = vec![0_u32; self.bytes.len()];
        let (mut held, mut added, mut dropped) = (0, 0, 0);
        let reach = |start: usize| {
            while let Some(&(_, weight)) =
                self.weights[..added].get(dropped).filter(|each| each.0 < start)
            {
                users[weight] -= 1;
                held -= if users[weight] == 0 { self.bytes[weight] } else { 0 };
                dropped += 1;
            }
            while let Some(&(_, weight)) = self.weights.get(added).filter(|_| held <= limit) {
                held += if users[weight] == 0 { self.bytes[weight] } else { 0 };
                users[weight] += 1;
                added += 1;
            }
            if held <= limit { self.blocks() } else { self.weights[added - 1].0 }
        };
        (0..self.blocks()).map(reach).collect()
    }

    /// The starts that the parts before can lead to, unless they cannot cover the blocks.
    fn reachable_starts(&self, reaches: &[usize]) -> Option<Vec<[usize; 2]>> {
        if reaches.iter().enumerate().any(|(start, &end)| end <= start) {
            return None;
        }
        let mut starts = self.starts.clone();
        for part in 1..starts.len() {
            let [lowest, highest] = starts[part];
            let highest = highest.min(reaches[starts[part - 1][1]]);
            starts[part] = (lowest <= highest).then_some([lowest, highest])?;
        }
        Some(starts)
    }

    /// Drops the starts from which the later parts cannot finish, and then those beyond the budget.
    fn narrowed(&self, reaches: &[usize], mut starts: Vec<[usize; 2]>) -> Vec<[usize; 2]> {
        let first_to_reach = |end: usize| reaches.partition_point(|&reach| reach < end);
        for part in (0..starts.len() - 1).rev() {
            let ([lowest, highest], next) = (starts[part], starts[part + 1]);
            starts[part] = [lowest.max(first_to_reach(next[0])), highest.min(next[1] - 1)];
        }
        if !Budget::CUTS.covers(starts.iter().map(|[lowest, highest]| highest - lowest).sum()) {
            let (radius, mut centre) = (Budget::CUTS.left() / starts.len() / 2, 0);
            for (part, [lowest, highest]) in starts.iter_mut().enumerate().skip(1) {
                centre = self
                    .even_start(part)
                    .clamp((*lowest).max(centre + 1), (*highest).min(reaches[centre]));
                (*lowest, *highest) =
                    ((*lowest).max(centre.saturating_sub(radius)), (*highest).min(centre + radius));
            }
        }
        starts
    }

    fn cheapest_cuts(&self, reaches: &[usize], starts: &[[usize; 2]]) -> Vec<usize> {
        // For each start of the part in hand: the bytes that cross so far, and how uneven the cuts
        // are.
        let mut costs: Vec<(usize, (u128, usize))> = vec![(0, (0, 0))];
        let mut previous_starts: Vec<Vec<u32>> = Vec::new();
        for (part, &[lowest, highest]) in starts.iter().enumerate().skip(1) {
            let mut candidates = std::mem::take(&mut costs).into_iter().peekable();
            let mut window = VecDeque::new();
            let mut chosen = vec![0; highest - lowest + 1];
            for start in lowest..=highest {
                while let Some((before, cost)) = candidates.next_if(|&(before, _)| before < start) {
                    while window.pop_back_if(|(_, worse)| *worse > cost).is_some() {}
                    window.push_back((before, cost));
                }
                while window.pop_front_if(|(before, _)| reaches[*before] < start).is_some() {}
                if let Some(&(before, (bytes, skew))) = window.front() {
                    let cost = (
                        bytes + self.crossing[start],
                        skew + start.abs_diff(self.even_start(part)),
                    );
                    costs.push((start, cost));
                    chosen[start - lowest] = before as u32;
                }
            }
            previous_starts.push(chosen);
        }
        let mut cuts = vec![self.blocks(); starts.len()];
        for part in (1..starts.len()).rev() {
            cuts[part - 1] = previous_starts[part - 1][cuts[part] - starts[part][0]] as usize;
        }
        cuts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The weight of the heaviest part, and the bytes that cross.
    fn score(problem: &Problem, cuts: &[usize]) -> (u128, u128) {
        let weigh = |part: &[usize]| {
            let is_used = |&weight: &usize| {
                (part[0]..part[1]).any(|block| problem.weights.contains(&(block, weight)))
            };
            (0..problem.bytes.len()).filter(is_used).map(|weight| problem.bytes[weight]).sum()
        };
        (
            cuts.windows(2).map(weigh).max().unwrap(),
            cuts.iter().map(|&cut| problem.crossing[cut]).sum(),
        )
    }

    fn every_way(problem: &Problem) -> Vec<Vec<usize>> {
        problem.starts[1..].iter().fold(vec![vec![0]], |ways, &[lowest, highest]| {
            let longer = |way: &Vec<usize>| {
                let (way, earliest) = (way.clone(), lowest.max(way[way.len() - 1] + 1));
                (earliest..=highest).map(move |start| [&way[..], &[start]].concat())
            };
            ways.iter().flat_map(longer).collect()
        })
    }

    #[test]
    fn matches_a_search_of_every_way_to_cut() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let blocks = rng.usize(1..10);
            let parts = rng.usize(1..=blocks.min(5));
            let mut starts: Vec<_> =
                (0..=parts).map(|part| [part, blocks - parts + part]).collect();
            (starts[0], starts[parts]) = ([0, 0], [blocks, blocks]);
            let pairs = (0..blocks).flat_map(|block| (0..6).map(move |weight| (block, weight)));
            let problem = Problem {
                weights: pairs.filter(|_| rng.u8(..6) == 0).collect(),
                bytes: (0..6).map(|_| rng.u128(..20)).collect(),
                crossing: (0..blocks).map(|_| rng.u128(..9)).chain([0]).collect(),
                starts,
            };
            let (Cuts { starts: cuts, cost }, ways) = (best_cuts(&problem), every_way(&problem));
            assert!(ways.contains(&cuts), "seed {seed}");
            assert_eq!(cost, score(&problem, &cuts), "seed {seed}");
            let best = ways.iter().map(|way| score(&problem, way)).min();
            assert_eq!(Some(cost), best, "seed {seed}");
        }
    }
}
