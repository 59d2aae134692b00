//! The search on strings of letters, against brute force where that is possible.

use std::collections::{BTreeMap, BTreeSet};

use super::families::Families;
use super::*;
use crate::random::seeds;

/// A letter is a token, worth 10 if it is a capital and otherwise 1. Brackets hold a list that
/// belongs to the letter before them, and `|` is a wall.
fn sequence(text: &str) -> Sequence {
    let mut sequence =
        Sequence { lists: vec![List { holder: 0, closer: 0 }], ..Sequence::default() };
    let mut open = vec![0];
    for c in text.chars().chain([')']) {
        let (position, list) = (sequence.tokens.len() as u32, open[open.len() - 1]);
        match c {
            '|' => sequence.links.push(Link::wall_before(position)),
            '(' => {
                open.push(sequence.lists.len() as u32);
                sequence.lists.push(List { holder: position - 1, closer: 0 });
            }
            ')' => {
                sequence.lists[list as usize].closer = position;
                open.pop();
                sequence.tokens.push(Token { key: (list > 0).then_some(0), worth: 0, list });
            }
            _ => {
                let worth = if c.is_uppercase() { 10 } else { 1 };
                sequence.tokens.push(Token { key: Some(c.into()), worth, list });
            }
        }
    }
    sequence
}

fn choice(sequence: &Sequence, least_worth: u64) -> Choice {
    choose(sequence, Rules { least_worth, admits: &mut |_| true, most_below_threshold: 0 })
}

/// The length and the starts of each repeat.
fn repeats(sequence: &Sequence, least_worth: u64) -> Vec<(u32, Vec<u32>)> {
    let repeats = choice(sequence, least_worth).repeats;
    repeats.into_iter().map(|repeat| (repeat.length, repeat.instances)).collect()
}

#[test]
fn the_largest_saving_wins_and_then_the_most_instances() {
    assert_eq!(repeats(&sequence("abababab"), 1), [(2, vec![0, 2, 4, 6])]);
    assert_eq!(repeats(&sequence("abababababab"), 1), [(4, vec![0, 4, 8])]);
    assert_eq!(repeats(&sequence("abcdabcd"), 1), [(4, vec![0, 4])]);
}

#[test]
fn a_repeat_stops_short_of_one_that_saves_more() {
    let found = repeats(&sequence("xyzABCDE|xyzAq|ABCDE|ABCDE"), 1);
    assert_eq!(found, [(3, vec![0, 8]), (5, vec![3, 13, 18])]);
}

#[test]
fn a_nested_body_leaves_its_host_enough_worth() {
    assert_eq!(repeats(&sequence("AbcAbcDeAbcAbcDe"), 10), [(3, vec![0, 3]), (8, vec![0, 8])]);
    assert_eq!(repeats(&sequence("AbcAbcdeAbcAbcde"), 10), [(8, vec![0, 8])]);
}

#[test]
fn a_repeat_takes_a_list_whole_or_lies_inside_it() {
    assert_eq!(repeats(&sequence("ab(cd)eab(cd)f"), 1), [(5, vec![0, 6])]);
    assert_eq!(repeats(&sequence("ab(cde)ab(cdf)"), 1), [(2, vec![2, 8])]);
}

#[test]
fn only_the_links_inside_a_window_count() {
    let mut linked = sequence("abcdabcd");
    linked.links.push(Link { from: 3, span: 2, label: (0, 0) });
    assert_eq!(repeats(&linked, 1), [(4, vec![0, 4])]);
    linked.links.push(Link { from: 0, span: 2, label: (0, 0) });
    assert_eq!(repeats(&linked, 1), [(3, vec![1, 5])]);
}

#[test]
fn a_long_run_becomes_about_its_square_root() {
    let found = choice(&sequence(&"A".repeat(40_000)), 1);
    let longest = found.repeats.last().unwrap();
    assert_eq!((longest.length, longest.instances.len()), (200, 200));
    assert!(found.saving > 40_000 - 260 && !found.is_cut_short, "{}", found.saving);
}

#[test]
fn a_short_run_is_cut_into_pieces_that_are_worth_enough() {
    assert_eq!(repeats(&sequence(&"a".repeat(24)), 11), [(12, vec![0, 12])]);
}

/// Pieces of a few random words, with a few links.
fn random_sequence(seed: u64) -> Sequence {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut word =
        || -> String { (0..random.usize(1..6)).map(|_| random.char('a'..='c')).collect() };
    let words = [word(), word(), word(), format!("L({})", word()), "A".into(), "A|b".into()];
    let text: String = (0..random.usize(1..20)).map(|_| &*words[random.usize(..6)]).collect();
    let mut sequence = sequence(&text);
    let count = sequence.tokens.len() as u32;
    for from in 0..count {
        let span = random.u32(..5).min(count - 1 - from);
        if random.u32(..8) == 0 {
            sequence.links.push(Link { from, span, label: (0, random.u32(..2)) });
        }
    }
    sequence
}

/// Equal for windows that match.
fn signature(sequence: &Sequence, window: Range<u32>) -> impl Ord + use<> {
    let keys: Vec<_> = window.clone().map(|at| sequence.token(at).key.ok_or(at)).collect();
    let is_inside =
        |link: &&Link| window.contains(&link.from) && link.from + link.span < window.end;
    let inside = sequence.links.iter().filter(is_inside);
    let links: BTreeSet<_> =
        inside.map(|link| (link.from - window.start, link.span, link.label)).collect();
    (keys, links)
}

#[test]
fn families_are_exactly_the_matching_windows() {
    for seed in seeds(150) {
        let sequence = random_sequence(seed);
        let (found, count) = (Families::of(&sequence), sequence.tokens.len() as u32);
        let mut groups = BTreeSet::new();
        for (family, extremes) in found.families.iter().zip(found.extremes()) {
            let starts: BTreeSet<u32> =
                family.ranks.clone().map(|rank| found.starts[rank as usize]).collect();
            assert_eq!((starts.first(), starts.last()), (Some(&extremes.0), Some(&extremes.1)));
            groups
                .extend((family.shortest..=family.longest).map(|length| (length, starts.clone())));
        }
        let mut expected = BTreeMap::<_, (u32, BTreeSet<u32>)>::new();
        for (start, end) in (1..=count).flat_map(|end| (0..end).map(move |start| (start, end))) {
            let group = expected.entry(signature(&sequence, start..end)).or_default();
            group.0 = end - start;
            group.1.insert(start);
        }
        let expected = expected.into_values().filter(|(_, starts)| starts.len() > 1);
        assert_eq!(groups, expected.collect(), "seed {seed}");
    }
}

#[test]
fn instances_match_and_nest_and_each_body_is_worth_enough() {
    for seed in seeds(1000) {
        let (sequence, least_worth) = (random_sequence(seed), [1, 4, 11][seed as usize % 3]);
        let repeats = choice(&sequence, least_worth).repeats;
        let windows =
            repeats.iter().flat_map(|each| each.instances.iter().map(|&at| each.window(at)));
        let windows: Vec<Range<u32>> = windows.collect();
        let holds = |a: &Range<u32>, b: &Range<u32>| a != b && a.start <= b.start && b.end <= a.end;
        for (index, a) in windows.iter().enumerate() {
            let fits = |b: &Range<u32>| a.end <= b.start || b.end <= a.start || holds(a, b);
            assert!(windows[..index].iter().all(fits), "seed {seed}");
            assert_eq!(sequence.whole_length(a.start, a.end - a.start), a.end - a.start);
        }
        for repeat in &repeats {
            let model = repeat.window(repeat.model);
            let matches = |&at: &u32| {
                signature(&sequence, repeat.window(at)) == signature(&sequence, model.clone())
            };
            assert!(
                repeat.instances.len() > 1 && repeat.instances.iter().all(matches),
                "seed {seed}"
            );
            let is_own =
                |at: &u32| !windows.iter().any(|inner| holds(&model, inner) && inner.contains(at));
            let worth: u32 = model.clone().filter(is_own).map(|at| sequence.token(at).worth).sum();
            assert!(u64::from(worth) >= least_worth, "seed {seed}");
        }
    }
}

#[test]
fn no_single_repeat_saves_more_than_what_is_chosen() {
    // In the last, the best length is one at which two later windows abut.
    for seed in seeds(200).chain([3010]) {
        let (sequence, least_worth) = (random_sequence(seed), [1, 4, 11][seed as usize % 3]);
        let (count, chosen) = (sequence.tokens.len() as u32, choice(&sequence, least_worth));
        for length in 2..=count / 2 {
            let mut groups = BTreeMap::<_, Vec<u32>>::new();
            for at in (0..count - length).filter(|&at| sequence.whole_length(at, length) == length)
            {
                groups.entry(signature(&sequence, at..at + length)).or_default().push(at);
            }
            for starts in groups.values() {
                let window = starts[0]..starts[0] + length;
                let size = window.clone().filter(|&at| !sequence.is_closer(at)).count() as i64;
                let worth: u64 = window.map(|at| u64::from(sequence.token(at).worth)).sum();
                let instances = super::choose::disjoint(starts, length).count() as i64;
                if instances > 1 && size > 1 && worth >= least_worth {
                    let saving = (instances - 1) * size - instances;
                    let (repeats, saved) = (&chosen.repeats, chosen.saving);
                    assert!(
                        !repeats.is_empty() && saved >= saving,
                        "seed {seed}: {length} at {starts:?} saves {saving}, not {saved}"
                    );
                }
            }
        }
    }
}
