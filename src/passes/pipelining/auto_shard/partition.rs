//! Cuts a row of blocks into parts: the slowest part as quick as can be, and then the rest even.
//!
//! Dynamic programming over the candidate starts of each part finds the least time of the slowest,
//! and then, within that, the least sum of squared times. If there are too many starts to compare in
//! pairs, it takes the cheapest cut in each slice of them, and then looks closer around those it
//! chose. This file knows no IR.

use super::room::Reaches;

/// Each list has an entry for the start of each block, and one for the end of the last.
pub(super) struct Times {
    /// The seconds of all earlier blocks.
    pub work: Vec<f64>,
    /// The seconds that a cut here takes on the link, on the way out and on the way back.
    pub out: Vec<f64>,
    pub back: Vec<f64>,
    /// How many items of earlier blocks go back.
    pub returning: Vec<u32>,
}

impl Times {
    pub fn of_part(&self, start: usize, end: usize) -> f64 {
        self.computing(start, end) + self.copying(start, end)
    }

    pub fn computing(&self, start: usize, end: usize) -> f64 {
        self.work[end] - self.work[start]
    }

    /// The way back skips an IPU that has no stage on it.
    pub fn copying(&self, start: usize, end: usize) -> f64 {
        let is_on_way_back =
            self.returning[end] > self.returning[start] || end + 1 == self.work.len();
        let back = if is_on_way_back { self.back[start] + self.back[end] } else { 0.0 };
        self.out[start] + self.out[end] + back
    }
}

pub(super) struct Problem<'a> {
    pub times: &'a Times,
    /// For each part, the lowest and the highest block that it may start at, and then the number of
    /// blocks twice. Both ends rise strictly, and no range is empty.
    pub starts: &'a [[usize; 2]],
    pub reaches: Reaches,
}

/// Times that differ by less than this share count as equal, since sums of floats round.
const ROUNDING: f64 = 1e-9;

impl Problem<'_> {
    pub fn is_feasible(&self) -> bool {
        self.reachable_starts(f64::INFINITY).is_some()
    }

    /// The block that each part starts at, and then the number of blocks. `pairs` is about how many
    /// pairs of starts to compare at a time.
    pub fn best_cuts(&self, pairs: usize) -> Option<Vec<usize>> {
        let width = (pairs / self.starts.len()).isqrt().max(8);
        let (mut ranges, mut cuts) = (self.reachable_starts(f64::INFINITY)?, self.even_work());
        loop {
            let sample = |(&range, &cut): (&[usize; 2], &usize)| self.sample(range, width, cut);
            let candidates: Vec<Vec<usize>> = ranges.iter().zip(&cuts).map(sample).collect();
            let (slowest, _) = self.search(&candidates, f64::INFINITY, f64::max)?;
            (_, cuts) = self
                .search(&candidates, slowest * (1.0 + ROUNDING), |sum, time| sum + time * time)?;
            if ranges.iter().all(|[lowest, highest]| highest - lowest < width) {
                return Some(cuts);
            }
            for ([lowest, highest], &cut) in ranges.iter_mut().zip(&cuts) {
                let radius = ((*highest - *lowest) / width * 2).max(width / 2 - 1);
                (*lowest, *highest) =
                    (cut.saturating_sub(radius).max(*lowest), (cut + radius).min(*highest));
            }
        }
    }

    /// Sorted starts from a range: `kept`, and the cheapest in each of up to `width` slices.
    fn sample(&self, [lowest, highest]: [usize; 2], width: usize, kept: usize) -> Vec<usize> {
        let (step, Times { out, back, .. }) = ((highest - lowest) / width + 1, self.times);
        let cheapest = |first: usize| {
            let price = |start: usize| out[start] + back[start];
            (first..=highest).take(step).min_by(|&a, &b| price(a).total_cmp(&price(b)))
        };
        let mut starts: Vec<usize> =
            (lowest..=highest).step_by(step).filter_map(cheapest).collect();
        if let Err(index) = starts.binary_search(&kept) {
            starts.insert(index, kept);
        }
        starts
    }

    /// The least score and its cuts, where `score` takes in the time of each part in turn, and none may
    /// take more than `limit`.
    fn search(
        &self,
        candidates: &[Vec<usize>],
        limit: f64,
        score: impl Fn(f64, f64) -> f64,
    ) -> Option<(f64, Vec<usize>)> {
        let (mut scores, mut choices) = (vec![0.0_f64], Vec::new());
        for (part, pair) in candidates.windows(2).enumerate() {
            let (mut best, mut chosen) =
                (vec![f64::INFINITY; pair[1].len()], vec![0; pair[1].len()]);
            for (index, (&start, &so_far)) in
                pair[0].iter().zip(&scores).enumerate().filter(|(_, it)| it.1.is_finite())
            {
                let (first, reach) =
                    (pair[1].partition_point(|&end| end <= start), self.reaches.end(part, start));
                let ends = pair[1].iter().enumerate().skip(first);
                for (next, &end) in ends.take_while(|&(_, &end)| {
                    end <= reach && self.times.computing(start, end) <= limit
                }) {
                    let time = self.times.of_part(start, end);
                    if time <= limit && score(so_far, time) <= best[next] {
                        (best[next], chosen[next]) = (score(so_far, time), index as u32);
                    }
                }
            }
            scores = best;
            choices.push(chosen);
        }
        let (mut cuts, mut index) = (candidates.last()?.clone(), 0);
        for (starts, chosen) in candidates.iter().zip(&choices).rev() {
            index = chosen[index] as usize;
            cuts.push(starts[index]);
        }
        cuts.reverse();
        scores[0].is_finite().then_some((scores[0], cuts))
    }

    /// The best cuts if the link were free, which any sample can fall back on. There must be some.
    fn even_work(&self) -> Vec<usize> {
        let (parts, blocks) = (self.starts.len() - 1, self.times.work.len() - 1);
        let (mut low, mut high) = (0.0, 2.0 * self.times.work[blocks]);
        for _ in 0..24 {
            let limit = high.midpoint(low);
            if self.reachable_starts(limit).is_some() { high = limit } else { low = limit }
        }
        let ranges = self.reachable_starts(high).expect("twice all the work is enough");
        let mut cuts = vec![blocks; parts + 1];
        for (part, &[lowest, highest]) in ranges[..parts].iter().enumerate().rev() {
            let (end, share) =
                (cuts[part + 1], self.times.work[cuts[part + 1]] * part as f64 / (part + 1) as f64);
            cuts[part] = highest.min(end - 1);
            while cuts[part] > lowest
                && self.times.work[cuts[part]] > share
                && self.reach(part, cuts[part] - 1, high) >= end
            {
                cuts[part] -= 1;
            }
        }
        cuts
    }

    /// The furthest end of a part that fits, and computes for at most `limit`.
    fn reach(&self, part: usize, start: usize, limit: f64) -> usize {
        let work = &self.times.work;
        (work.partition_point(|&done| done - work[start] <= limit) - 1)
            .min(self.reaches.end(part, start))
    }

    /// The starts that the parts before can lead to, unless they cannot cover the blocks.
    fn reachable_starts(&self, limit: f64) -> Option<Vec<[usize; 2]>> {
        let mut starts = self.starts.to_vec();
        for part in 1..starts.len() {
            let [lowest, highest] = starts[part];
            let highest = highest.min(self.reach(part - 1, starts[part - 1][1], limit));
            starts[part] = (lowest <= highest).then_some([lowest, highest])?;
        }
        Some(starts)
    }
}

#[cfg(test)]
mod tests {
    use super::super::room::{Holding, Room};
    use super::*;
    use crate::graph::Graph;

    fn every_way(starts: &[[usize; 2]]) -> Vec<Vec<usize>> {
        starts[1..].iter().fold(vec![vec![0]], |ways, &[lowest, highest]| {
            let longer = |way: &Vec<usize>| {
                let (way, earliest) = (way.clone(), lowest.max(way[way.len() - 1] + 1));
                (earliest..=highest).map(move |start| [&way[..], &[start]].concat())
            };
            ways.iter().flat_map(longer).collect()
        })
    }

    fn random_row(rng: &mut fastrand::Rng, blocks: usize) -> (Times, Room) {
        let mut sums = |most: u32| {
            let sums =
                (0..=blocks).scan(0, |sum, _| Some(std::mem::replace(sum, *sum + rng.u32(..most))));
            sums.collect::<Vec<u32>>()
        };
        let (work, returning) = (sums(20).into_iter().map(f64::from).collect(), sums(2));
        let [out, back] = [(); 2].map(|()| {
            (0..=blocks).map(|cut| f64::from(rng.u8(..9) * u8::from(cut % blocks > 0))).collect()
        });
        let pairs =
            (0..blocks as u32).flat_map(|block| (0..6).map(move |holding| (holding, block)));
        let held = Graph::new(blocks, &pairs.filter(|_| rng.u8(..6) == 0).collect::<Vec<_>>());
        let holdings =
            (0..6).map(|_| Holding { bytes: rng.u128(..20), stashed: rng.u128(..2) }).collect();
        (
            Times { work, out, back, returning },
            Room { held, holdings, live: (0..blocks).map(|_| rng.u128(..9)).collect() },
        )
    }

    fn any_starts(blocks: usize, parts: usize) -> Vec<[usize; 2]> {
        let mut starts: Vec<_> = (0..=parts).map(|part| [part, blocks - parts + part]).collect();
        (starts[0], starts[parts]) = ([0, 0], [blocks, blocks]);
        starts
    }

    /// The slowest time, and the sum of the squares.
    fn score(times: &Times, cuts: &[usize]) -> (u64, u64) {
        let parts = cuts.windows(2).map(|part| times.of_part(part[0], part[1]) as u64);
        (parts.clone().max().unwrap(), parts.map(|time| time * time).sum())
    }

    #[test]
    fn matches_a_search_of_every_way_to_cut() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (blocks, limit) = (rng.usize(1..10), rng.u128(20..80));
            let ((times, room), parts) =
                (random_row(&mut rng, blocks), rng.usize(1..=blocks.min(5)));
            let fitting = |parts| {
                let ways = every_way(&any_starts(blocks, parts)).into_iter();
                ways.filter(|way| room.needs(way).iter().all(|&bytes| bytes <= limit))
                    .collect::<Vec<_>>()
            };
            let problem = Problem {
                times: &times,
                starts: &any_starts(blocks, parts),
                reaches: room.reaches(parts, limit),
            };
            let (cuts, ways) = (problem.best_cuts(1 << 20), fitting(parts));
            assert!(cuts.iter().all(|cuts| ways.contains(cuts)), "seed {seed}");
            let best = ways.iter().map(|way| score(&times, way)).min();
            assert_eq!(cuts.map(|cuts| score(&times, &cuts)), best, "seed {seed}");
            let fewest = (1..=blocks).find(|&parts| !fitting(parts).is_empty());
            assert_eq!(room.fewest_parts(limit).ok(), fewest, "seed {seed}");
        }
    }

    #[test]
    fn a_sample_of_the_cuts_comes_close() {
        for seed in 0..10 {
            let (times, _) = random_row(&mut fastrand::Rng::with_seed(seed), 400);
            let problem =
                Problem { times: &times, starts: &any_starts(400, 4), reaches: Reaches::default() };
            let [rough, exact] =
                [0, 1 << 20].map(|pairs| score(&times, &problem.best_cuts(pairs).unwrap()).0);
            assert!(rough * 100 <= exact * 102, "seed {seed}: {rough} against {exact}");
        }
    }
}
