//! Compares the exit codes of `graph-check` and LLVM's FileCheck on seeded random cases.
//!
//!     cargo test --test against_filecheck -- --ignored
//!
//! `FILECHECK` names the program (`FileCheck-22`), and `CASES` and `SEED` choose the cases. The
//! alphabet is tiny, so that patterns often match in several ways.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;

const WORDS: [&str; 10] = ["a", "b", "ab", "aa", "ba", "c", "1", "12", "[a]", "é"];
const GAPS: [&str; 6] = [" ", " ", " ", "", "  ", "\t"];
const SUFFIXES: [&str; 12] =
    ["", "", "", "-NEXT", "-NEXT", "-SAME", "-NOT", "-DAG", "-DAG", "-DAG", "-LABEL", "-COUNT-2"];
const REGEXES: [&str; 20] = [
    ".*",
    ".+",
    ".",
    "a|ab",
    "a|ab|aba",
    "(a|ab)(b a)?",
    "[ab]+",
    "[^a]*",
    "[^ ]+",
    "a*",
    "b?",
    "^",
    "$",
    "^a",
    "[0-9]+",
    "[[:space:]]+",
    "[[:alpha:]]*",
    "(a{1,2})",
    "\\[a\\]",
    " +",
];
const FLAGS: [&str; 7] = [
    "--match-full-lines",
    "--strict-whitespace",
    "--implicit-check-not=c",
    "--implicit-check-not={{1+}}2",
    "--enable-var-scope",
    "--allow-empty",
    "-DY=a",
];

struct Case {
    checks: String,
    input: String,
    flags: Vec<&'static str>,
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn random_line(rng: &mut Rng) -> Vec<&'static str> {
    (0..rng.usize(..5)).flat_map(|_| [pick(rng, &WORDS), pick(rng, &GAPS)]).collect()
}

/// A pattern that is made from a line of the input, and so has a fair chance of matching.
fn pattern_for(rng: &mut Rng, line: &[&str]) -> String {
    let piece = |text: &&str| match rng.usize(..24) {
        0..=2 => format!("{{{{{}}}}}", pick(rng, &REGEXES)),
        3..=5 => format!("[[{}:{}]]", pick(rng, &["X", "Y", "$Z"]), pick(rng, &REGEXES)),
        6..=7 => format!("[[{}]]", pick(rng, &["X", "X", "Y", "$Z", "@LINE-1"])),
        _ => (*text).to_owned(),
    };
    let pattern: String = line.iter().map(piece).collect();
    if pattern.trim().is_empty() { pick(rng, &WORDS).to_owned() } else { pattern }
}

/// Directives of every kind, which mostly follow the input.
fn mixed_case(rng: &mut Rng) -> Case {
    let lines: Vec<_> = (0..rng.usize(1..8)).map(|_| random_line(rng)).collect();
    let mut checks = String::new();
    for line in lines.iter().skip(rng.usize(..lines.len())).take(rng.usize(1..5)) {
        let suffix = pick(rng, &SUFFIXES[..if checks.is_empty() { 3 } else { SUFFIXES.len() }]);
        let suffix = if rng.usize(..8) == 0 { pick(rng, &["-DAG", "-NOT"]) } else { suffix };
        let modifier = if rng.usize(..12) == 0 { "{LITERAL}" } else { "" };
        let part = &line[..if rng.bool() { line.len() } else { line.len().min(1) }];
        checks += &match line[..] {
            [] if !checks.is_empty() && rng.bool() => "// CHECK-EMPTY:\n".to_owned(),
            _ => format!("// CHECK{suffix}{modifier}: {}\n", pattern_for(rng, part)),
        };
    }
    let line_break = pick(rng, &["\n", "\n", "\n", "\r\n"]);
    let input = lines.iter().map(|line| line.concat()).collect::<Vec<_>>().join(line_break);
    let input = input + pick(rng, &[line_break, ""]);
    let mut flags: Vec<_> = FLAGS.into_iter().filter(|_| rng.usize(..7) == 0).collect();
    flags.push("-DX=a");
    Case { checks, input, flags }
}

/// A group of `-DAG` or `-NOT` lines that is large enough to be indexed, with repeats in it.
fn large_group_case(rng: &mut Rng) -> Case {
    let input = (0..300).map(|_| format!("v{} {}\n", rng.usize(..60), pick(rng, &WORDS))).collect();
    let (suffix, values) = if rng.bool() { ("DAG", 0..60) } else { ("NOT", 59..120) };
    let directive = |_| {
        let start = pick(rng, &["v", "v", "{{^}}v", "{{.*}}v", "{{[[:space:]]}}v"]);
        let end = pick(rng, &["", "{{ }}", " {{.*}}", " [[X:[^ ]+]]"]);
        format!("CHECK-{suffix}: {start}{}{end}\n", rng.usize(values.clone()))
    };
    Case { checks: (0..40).map(directive).collect(), input, flags: Vec::new() }
}

/// Variables that could share a line in many ways. The next line lists half of their possible
/// values, so the verdict depends on which way is taken.
fn capture_case(rng: &mut Rng) -> Case {
    const AMBIGUOUS: [&str; 9] =
        [".*", ".+", "a*", "b?", "a|ab", "b|ba|bab", "(ab)*", "(a|ab)+", "[ab]{1,3}"];
    let line: String = (0..rng.usize(2..7)).map(|_| pick(rng, &["a", "b"])).collect();
    let parts = (0..line.len()).flat_map(|start| (start..=line.len()).map(move |end| start..end));
    let mut values: Vec<&str> = parts.map(|part| &line[part]).collect();
    values.sort_unstable();
    values.dedup();
    values.retain(|_| rng.bool());
    let [x, y, z] = [(); 3].map(|()| pick(rng, &AMBIGUOUS));
    // Given a back-reference, FileCheck prefers the first alternative to the longest.
    let has_alternatives = [x, y, z].iter().any(|regex| regex.contains('|'));
    let again = if has_alternatives { "" } else { pick(rng, &["", "[[X]]"]) };
    let shown = pick(rng, &["X", "Y", "Z"]);
    let checks = format!("CHECK: [[X:{x}]][[Y:{y}]]{again}[[Z:{z}]]\nCHECK: <[[{shown}]]>\n");
    Case { checks, input: format!("{line}\n<{}>\n", values.join("><")), flags: Vec::new() }
}

/// Regex syntax, well formed or not. Escaped letters and `[.`, which we refuse, cannot arise.
fn syntax_case(rng: &mut Rng) -> Case {
    const TOKENS: [&str; 20] = [
        "a",
        "a",
        "b",
        "b",
        "(",
        ")",
        "[",
        "]",
        "^",
        "$",
        "*",
        "+",
        "?",
        "|",
        "-",
        "{2}",
        "{1,",
        "{",
        "\\(",
        "[:digit:]",
    ];
    let regex: String = (0..rng.usize(1..6)).map(|_| pick(rng, &TOKENS)).collect();
    let input =
        (0..8).map(|_| pick(rng, &["a", "a", "b", "-", "]", "(", "{", "1", "\n"])).collect();
    Case { checks: format!("CHECK: {{{{{regex}}}}}\n"), input, flags: Vec::new() }
}

fn exit_code(program: &str, folder: &Path, flags: &[&str]) -> Option<i32> {
    let mut command = Command::new(program);
    command.current_dir(folder).args(["checks", "--input-file=input", "--dump-input=never"]);
    let output = command.args(flags).output();
    output.unwrap_or_else(|error| panic!("cannot run {program}: {error}")).status.code()
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
#[ignore = "needs LLVM's FileCheck"]
fn exit_codes_agree() {
    let filecheck = env::var("FILECHECK").unwrap_or_else(|_| "FileCheck-22".to_owned());
    let (first_seed, cases) = (setting("SEED", 0), setting("CASES", 2000));
    let folder = tempfile::tempdir().unwrap();
    let mut tally = [0; 3];
    let mut disagreements = Vec::new();
    for seed in first_seed..first_seed + cases {
        let rng = &mut Rng::with_seed(seed);
        let Case { checks, input, flags } = match seed % 20 {
            0 => large_group_case(rng),
            1..=4 => syntax_case(rng),
            5..=8 => capture_case(rng),
            _ => mixed_case(rng),
        };
        fs::write(folder.path().join("checks"), &checks).unwrap();
        fs::write(folder.path().join("input"), &input).unwrap();
        let theirs = exit_code(&filecheck, folder.path(), &flags);
        let ours = exit_code(env!("CARGO_BIN_EXE_graph-check"), folder.path(), &flags);
        match ours {
            Some(code @ 0..=2) if ours == theirs => tally[code as usize] += 1,
            _ => disagreements.push(format!(
                "seed {seed}: {ours:?} against FileCheck's {theirs:?} with {flags:?}\n{checks}on \
                 {input:?}\n"
            )),
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    println!("passed, failed, malformed: {tally:?}");
    assert!(tally.iter().all(|&count| count >= cases / 20), "some verdict is rare: {tally:?}");
}
