//! Properties that hold for any text, tried on seeded heaps of troublesome fragments.

use fastrand::Rng;

use super::*;
use crate::base::Span;

const CASES: u64 = 1000;
const FRAGMENTS: &str = "CHECK:~CHECK-NEXT:~CHECK-DAG:~CHECK-NOT:~CHECK-LABEL:~CHECK-EMPTY:\
                         ~CHECK~RUN:~END.~COM:~graph-check~%s~|~'~\"\
                         ~{LITERAL}~{{~}}~[[~]]~{~}~[~]~(~)~X:~X~@LINE~[[#~[[#N:]]~N~+~,~%x~mul(~.*~\\~a~a~é~…~/tmp/\
                         ~t.gir:~12~ │~// -----~// ~ ~ ~\t~\n~\n~\n~\n\n~\r\n";

fn heap(rng: &mut Rng) -> String {
    let fragments: Vec<&str> = FRAGMENTS.split('~').collect();
    (0..rng.usize(1..30)).map(|_| fragments[rng.usize(..fragments.len())]).collect()
}

fn options(rng: &mut Rng) -> Options {
    Options {
        prefixes: vec![DEFAULT_PREFIX.to_owned()],
        comment_prefixes: vec!["COM".to_owned(), "RUN".to_owned()],
        match_full_lines: rng.bool(),
        strict_whitespace: rng.bool(),
        allow_empty: true,
        ignore_case: rng.bool(),
        ..Options::default()
    }
}

#[test]
fn every_complaint_points_at_real_text() {
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let checks = Source::new("checks", format!("CHECK: {}", heap(rng)));
        let input = Source::new("input", heap(rng));
        let assert_within = |source: &Source, span: Option<Span>| {
            assert!(span.is_none_or(|span| source.text().get(span.range()).is_some()), "{seed}");
        };
        let mut errors = Script::parse(checks.text())
            .map_or_else(|error| vec![error], |all| audit(&checks, &all));
        match check(&checks, &input, &options(rng)) {
            Ok(()) => {}
            Err(Rejection::Malformed(found)) => errors.extend(found),
            Err(Rejection::Mismatched(mismatches)) => {
                for Mismatch { error, note, .. } in mismatches {
                    errors.push(error);
                    assert_within(&input, note.and_then(|note| note.span));
                }
            }
        }
        errors.iter().for_each(|error| assert_within(&checks, error.span));
    }
}

#[test]
fn generated_directives_pass_are_settled_and_notice_more_output() {
    let paths = TestPaths { name: "t.gir".to_owned(), folders: vec!["/tmp".to_owned()] };
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let output = Source::new("output", heap(rng));
        let captures = [Capture { options: options(rng), output, span: Span::default() }];
        let [Capture { options, output, .. }] = &captures;
        let updated = |text: &str| {
            let test = Source::new("t.gir", text);
            let edits = regenerate(&test, &captures, &paths, false);
            String::from_utf8(apply(&test, edits.unwrap())).unwrap()
        };
        let text = updated("// RUN: tool | graph-check %s\nfirst\n// -----\nsecond\n");
        let story = format!("seed {seed}: {options:?}\n{:?}\n{text}", output.text());
        assert_eq!(updated(&text), text, "{story}");
        assert_eq!(Script::parse(&text).unwrap().commands.len(), 1, "{story}");

        let test = Source::new("t.gir", text);
        assert!(check(&test, output, options).is_ok(), "{story}");
        let longer = Source::new("output", format!("{}\nmore\n", output.text()));
        assert!(check(&test, &longer, options).is_err(), "{story}");
    }
}
