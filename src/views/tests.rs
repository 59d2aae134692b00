//! Compares every answer with explicit lists of elements, on random chains of views.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::base::Id;

/// A view, and beside it the root and offset of each of its elements.
#[derive(Clone)]
struct Sample {
    elements: Elements,
    shape: Vec<usize>,
    listed: Vec<(usize, usize)>,
}

impl Sample {
    fn root(root: usize, shape: Vec<usize>) -> Self {
        let len = shape.iter().product();
        let listed = (0..len).map(|offset| (root, offset)).collect();
        Self { elements: Elements::whole(Root::from_index(root), len), shape, listed }
    }

    fn at(&self, index: &[usize]) -> (usize, usize) {
        self.listed[index.iter().zip(&self.shape).fold(0, |flat, (i, size)| flat * size + i)]
    }

    fn set(&self) -> BTreeSet<(usize, usize)> {
        self.listed.iter().copied().collect()
    }

    fn build(
        elements: Elements,
        shape: Vec<usize>,
        element: impl Fn(Vec<usize>) -> (usize, usize),
    ) -> Self {
        let unflatten = |flat: usize| {
            let inner = |axis: usize| shape[axis + 1..].iter().product::<usize>();
            (0..shape.len()).map(|axis| flat / inner(axis) % shape[axis]).collect()
        };
        let listed = (0..shape.iter().product()).map(unflatten).map(element).collect();
        Self { elements, shape, listed }
    }

    fn random_view(&self, rng: &mut Rng, others: &[Self]) -> Self {
        let (shape, rank) = (&self.shape, self.shape.len());
        match rng.usize(..8) {
            0 | 1 => Self { shape: random_shape(rng, self.listed.len()), ..self.clone() },
            2 => {
                let mut perm: Vec<usize> = (0..rank).collect();
                rng.shuffle(&mut perm);
                let turned = perm.iter().map(|&axis| shape[axis]).collect();
                Self::build(self.elements.transpose(shape, &perm), turned, |index| {
                    let mut source = vec![0; rank];
                    perm.iter().zip(index).for_each(|(&axis, i)| source[axis] = i);
                    self.at(&source)
                })
            }
            3 | 4 => {
                let cuts: Vec<_> = shape.iter().map(|&size| random_slice(rng, size)).collect();
                let counts = cuts.iter().map(|cut| cut.count).collect();
                Self::build(self.elements.slice(shape, &cuts), counts, |index| {
                    let source = index.iter().zip(&cuts).map(|(i, cut)| cut.start + i * cut.step);
                    self.at(&source.collect::<Vec<_>>())
                })
            }
            5 => {
                let axes: Vec<usize> = (0..rank).filter(|_| rng.bool()).collect();
                Self::build(self.elements.reverse(shape, &axes), shape.clone(), |mut index| {
                    axes.iter().for_each(|&axis| index[axis] = shape[axis] - 1 - index[axis]);
                    self.at(&index)
                })
            }
            6 => {
                let grow = |&size: &usize| if size == 1 { rng.usize(1..4) } else { size };
                let target: Vec<usize> = [1].iter().chain(shape).map(grow).collect();
                Self::build(self.elements.expand(shape, &target), target, |index| {
                    self.at(&index[1..].iter().zip(shape).map(|(i, n)| i % n).collect::<Vec<_>>())
                })
            }
            _ => self.random_concat(rng, others),
        }
    }

    fn random_concat(&self, rng: &mut Rng, others: &[Self]) -> Self {
        let axis = rng.usize(..self.shape.len());
        let row = self.listed.len() / self.shape[axis];
        let fitting = others.iter().filter(|other| other.listed.len() % row == 0);
        let mut other = rng.choice(fitting.collect::<Vec<_>>()).unwrap_or(self).clone();
        other.shape = self.shape.clone();
        other.shape[axis] = other.listed.len() / row;
        let mut shape = self.shape.clone();
        shape[axis] += other.shape[axis];
        let operands = [self, &other].map(|operand| (&operand.elements, operand.shape[axis]));
        Self::build(Elements::concat(&shape, axis, &operands), shape, |mut index| {
            let Some(past) = index[axis].checked_sub(self.shape[axis]) else {
                return self.at(&index);
            };
            index[axis] = past;
            other.at(&index)
        })
    }
}

fn random_shape(rng: &mut Rng, mut len: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(..4) {
        let divisors: Vec<usize> = (1..=len.min(64)).filter(|&d| len.is_multiple_of(d)).collect();
        shape.push(divisors[rng.usize(..divisors.len())]);
        len /= shape[shape.len() - 1];
    }
    shape.push(len);
    shape
}

fn random_slice(rng: &mut Rng, size: usize) -> AxisSlice {
    if rng.bool() {
        return AxisSlice { start: 0, count: size, step: 1 };
    }
    let (start, step) = (rng.usize(..size.div_ceil(2)), rng.usize(1..5));
    let most = (size - start).div_ceil(step);
    AxisSlice { start, step, count: if rng.bool() { most } else { rng.usize(1..=most) } }
}

fn random_samples(rng: &mut Rng, mut samples: Vec<Sample>, most_elements: usize) -> Vec<Sample> {
    while samples.len() < 20 {
        let recent = samples.len().saturating_sub(5);
        let view = samples[rng.usize(recent..samples.len())].random_view(rng, &samples);
        if view.listed.len() <= most_elements {
            samples.push(view);
        }
    }
    samples
}

fn random_roots(rng: &mut Rng, lens: &[usize]) -> Vec<Sample> {
    let mut root = |id| {
        let len = lens[rng.usize(..lens.len())];
        Sample::root(id, random_shape(rng, len))
    };
    vec![root(0), root(1)]
}

fn assert_exact(samples: &[Sample], seed: u64) {
    let sets: Vec<_> = samples.iter().map(Sample::set).collect();
    for (a, ours) in samples.iter().zip(&sets) {
        assert_eq!(a.elements.may_repeat(), ours.len() < a.listed.len(), "seed {seed}");
        for (b, theirs) in samples.iter().zip(&sets) {
            assert_eq!(a.elements.overlaps(&b.elements), !ours.is_disjoint(theirs), "seed {seed}");
            assert_eq!(a.elements.contains(&b.elements), ours.is_superset(theirs), "seed {seed}");
            assert_eq!(a.elements.is_same_view(&b.elements), a.listed == b.listed, "seed {seed}");
        }
    }
}

fn assert_sound(samples: &[Sample], seed: u64) {
    let sets: Vec<_> = samples.iter().map(Sample::set).collect();
    for (a, ours) in samples.iter().zip(&sets) {
        assert!(a.elements.may_repeat() || ours.len() == a.listed.len(), "seed {seed}");
        for (b, theirs) in samples.iter().zip(&sets) {
            assert!(a.elements.overlaps(&b.elements) || ours.is_disjoint(theirs), "seed {seed}");
            assert!(!a.elements.contains(&b.elements) || ours.is_superset(theirs), "seed {seed}");
            assert!(!a.elements.is_same_view(&b.elements) || a.listed == b.listed, "seed {seed}");
        }
    }
}

#[test]
fn answers_are_exact_below_the_cap() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let roots = random_roots(rng, &[12, 24, 35, 60, 64, 120]);
        assert_exact(&random_samples(rng, roots, MOST_PIECES), seed);
    }
}

#[test]
fn substitution_is_exact_below_the_cap() {
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let roots = random_roots(rng, &[24, 36, 60]);
        let mut outer = random_samples(rng, roots, 100);
        let actual = [outer[10].clone(), outer[19].clone()];
        let formal = (0..2).map(|id| Sample::root(id, actual[id].shape.clone())).collect();
        for Sample { elements, shape, listed } in random_samples(rng, formal, MOST_PIECES) {
            outer.push(Sample {
                elements: elements.substitute(|root| actual[root.index()].elements.clone()),
                listed: listed.iter().map(|&(root, at)| actual[root].listed[at]).collect(),
                shape,
            });
        }
        assert_exact(&outer[15..], seed);
    }
}

#[test]
fn answers_are_sound_for_choices_and_lost_arrangements() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let roots = random_roots(rng, &[24, 36, 60]);
        let mut samples = random_samples(rng, roots, 100)[12..].to_vec();
        let (lost, chosen) = (&samples[6].elements, &samples[7]);
        let lost = Elements::loose(lost.sets(), true, lost.may_repeat());
        let rival = Elements::whole(Root::from_index(2), chosen.listed.len());
        samples[7].elements = Elements::either(&[rival, chosen.elements.clone()]);
        samples[6].elements = lost;
        assert_sound(&random_samples(rng, samples, 200), seed);
    }
}

fn root(len: usize) -> Elements {
    Elements::whole(Root::from_index(0), len)
}

fn run(start: usize, count: usize, step: usize) -> AxisSlice {
    AxisSlice { start, count, step }
}

#[test]
fn size_costs_nothing() {
    let side = 3_000_000_000;
    let (shape, x) = ([side, side], root(side * side));
    let turned = x.transpose(&shape, &[1, 0]).reverse(&shape, &[0]);
    let rows = |start| turned.slice(&shape, &[run(start, side / 2, 2), run(0, side, 1)]);
    let (even, odd) = (rows(0), rows(1));
    assert!(!even.overlaps(&odd) && !even.contains(&x));
    let both = Elements::concat(&shape, 0, &[(&even, side / 2), (&odd, side / 2)]);
    assert!(both.contains(&x) && !both.may_repeat() && !both.is_same_view(&x));

    let every = |start, step| x.slice(&[side * side], &[run(start, 1_000_000, step)]);
    assert!(!every(0, 6_000_018).overlaps(&every(1, 9_999_993)));
    assert!(every(7, 999_983).overlaps(&every(7 + 999_983 * 11 - 100_003 * 13, 100_003)));
}

#[test]
fn repeated_doubling_stays_small() {
    let parts = [run(0, 3, 1), run(9, 2, 2), run(4, 1, 1)].map(|cut| root(16).slice(&[16], &[cut]));
    let first = Elements::concat(&[6], 0, &[(&parts[0], 3), (&parts[1], 2), (&parts[2], 1)]);
    let (mut view, mut len) = (first.clone(), 6);
    for _ in 0..59 {
        view = Elements::concat(&[2 * len], 0, &[(&view, len), (&view, len)]);
        len *= 2;
    }
    assert!(view.piece_count() <= 3);
    assert!(view.slice(&[len], &[run(len - 6, 6, 1)]).is_same_view(&first));
}

#[test]
fn adjacent_slices_join_into_the_whole() {
    let (shape, x) = ([7, 2000], root(14_000));
    let cut = |i: usize| if i.is_multiple_of(2) { run(2 * i, 1, 1) } else { run(2 * i - 1, 3, 1) };
    let slices: Vec<_> = (0..1000).map(|i| x.slice(&shape, &[run(0, 7, 1), cut(i)])).collect();
    let operands: Vec<_> =
        slices.iter().enumerate().map(|(i, view)| (view, cut(i).count)).collect();
    let joined = Elements::concat(&shape, 1, &operands);
    assert!(joined.piece_count() == 1 && joined.is_same_view(&x));
}

#[test]
fn the_set_outlives_the_arrangement() {
    let (shape, x) = ([1009, 1597], root(1009 * 1597));
    let shuffled = (0..2).fold(x.clone(), |view, _| view.transpose(&shape, &[1, 0]));
    assert!(shuffled.pieces().is_none());
    assert!(shuffled.contains(&x) && !shuffled.may_repeat());
    let part = shuffled.slice(&shape, &[run(0, 5, 1), run(0, 5, 1)]);
    assert!(x.contains(&part) && part.overlaps(&x) && !part.contains(&x));
}

#[test]
fn the_index_finds_what_trying_every_set_finds() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut index = SetIndex::default();
        let mut ids = BTreeSet::new();
        for _ in 0..100 {
            let shape = random_shape(rng, 360);
            let cuts: Vec<_> = shape.iter().map(|&size| random_slice(rng, size)).collect();
            let set = &root(360).slice(&shape, &cuts).sets()[0];
            let mut found = index.overlapping(set, &mut { Budget::UNLIMITED }).unwrap();
            found.sort_unstable();
            assert!(found.iter().eq(ids.iter().filter(|&&id| index[id].overlaps(set))));
            ids.insert(index.intern(set));
            if let Some(&id) = found.first().filter(|_| rng.usize(..4) == 0) {
                index.remove(id);
                ids.remove(&id);
            }
        }
    }
}

#[test]
fn the_index_finds_rows_columns_and_tiles_in_a_few_steps() {
    let (shape, x) = ([2500, 2500], root(2500 * 2500));
    for (height, width) in [(1, 2500), (2500, 1), (50, 50)] {
        let across = 2500 / width;
        let cuts = |i| [run(i / across * height, height, 1), run(i % across * width, width, 1)];
        let sets: Vec<_> = (0..2500).flat_map(|i| x.slice(&shape, &cuts(i)).sets()).collect();
        let mut index = SetIndex::default();
        let ids: Vec<_> = sets.iter().map(|set| index.intern(set)).collect();
        for (set, id) in sets.iter().zip(ids) {
            assert_eq!(index.overlapping(set, &mut Budget::of(8)).ok().as_deref(), Some(&[id][..]));
        }
    }
}
