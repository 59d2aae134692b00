//! Compares `graph-check` with LLVM's FileCheck on seeded random cases: their exit codes, and for a
//! case that passes, the marks in their dumps of the input.
//!
//!     cargo test --test against_filecheck -- --ignored
//!
//! `FILECHECK` names the program (`FileCheck-22`), and `CASES` and `SEED` choose the cases. The
//! alphabet is tiny, so that patterns often match in several ways.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;

const WORDS: [&str; 11] = ["a", "b", "B", "ab", "aa", "ba", "c", "1", "12", "[a]", "é"];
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
const FLAGS: [&str; 12] = [
    "--ignore-case",
    "--allow-deprecated-dag-overlap",
    "--match-full-lines",
    "--strict-whitespace",
    "--implicit-check-not=c",
    "--implicit-check-not={{1+}}2",
    "--enable-var-scope",
    "--allow-empty",
    "-DY=a",
    "--match-full-lines=false",
    "-strict-whitespace=1",
    "--ignore-case=0",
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
        8 => text.to_ascii_uppercase(),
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
    // FileCheck minds the case of a variable that is used on the line that defines it.
    let repeats = |line: &str, name| {
        line.contains(&format!("[[{name}:")) && line.contains(&format!("[[{name}]]"))
    };
    if checks.lines().any(|line| ["X", "Y", "$Z"].iter().any(|name| repeats(line, name))) {
        flags.push("--ignore-case=false");
    }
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

fn expression(rng: &mut Rng, depth: usize) -> String {
    const OPERANDS: [&str; 10] = ["N", "N", "N", "M", "G", "1", "2", "-3", "0xa", "@LINE"];
    const FUNCTIONS: [&str; 6] = ["add", "sub", "mul", "div", "min", "max"];
    let inner = |rng: &mut Rng| expression(rng, depth + 1);
    match rng.usize(..6 + 4 * depth) {
        0 | 1 => format!("{}{}{}", inner(rng), pick(rng, &["+", " - "]), inner(rng)),
        2 => format!("{}({}, {})", pick(rng, &FUNCTIONS), inner(rng), inner(rng)),
        3 => format!("({})", inner(rng)),
        _ => pick(rng, &OPERANDS).to_owned(),
    }
}

/// Numbers that are captured and computed with. The input has half of the likely results, in
/// several formats.
fn numeric_case(rng: &mut Rng) -> Case {
    const FORMATS: [&str; 12] =
        ["", "", "", "", "%u,", "%d,", "%x,", "%X, ", "%#x,", "%.2u,", "%.2d,", "%.2,"];
    let mut input = String::new();
    for _ in 0..3 {
        for n in 0..30 {
            let forms = [format!("{n}"), format!("-{n}"), format!("{n:02}"), format!("{n:x}")];
            let forms = forms.into_iter().chain([format!("{n:X}"), format!("{n:#x}")]);
            input.extend(forms.filter(|_| rng.usize(..3) == 0).map(|form| format!("<{form}>")));
        }
        input += "\n";
    }
    let mut checks = format!("CHECK: <[[#{}N:]]>\n", pick(rng, &FORMATS));
    for _ in 0..rng.usize(1..4) {
        let (format, name) = (pick(rng, &FORMATS), pick(rng, &["", "", "", "M:", "N:", "M: =="]));
        let value = if rng.usize(..5) == 0 { String::new() } else { expression(rng, 0) };
        let suffix = pick(rng, &["", "", "", "-NOT", "-DAG", "-SAME", "-COUNT-2"]);
        checks += &format!("CHECK{suffix}: <[[#{format}{name}{value}]]>\n");
    }
    let given = pick(rng, &["-D#G=7", "-D#G=7", "-D#%x,G=add(9, 2)", "-DG=7"]);
    Case { checks, input, flags: vec![given, pick(rng, &["--allow-empty", "--ignore-case"])] }
}

/// The syntax of numeric blocks, well formed or not.
fn numeric_syntax_case(rng: &mut Rng) -> Case {
    let tokens: Vec<&str> =
        "%~%x,~%#~.2~d~,~N~N~:~==~1~0~+~-~(~)~max(~ ~@LINE~$".split('~').collect();
    let block: String = (0..rng.usize(1..5)).map(|_| pick(rng, &tokens)).collect();
    let (checks, input) = (format!("CHECK: <[[#{block}]]>\n"), "<0><1><2><01><-1>".to_owned());
    Case { checks, input, flags: vec!["-D#N=1"] }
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

/// The exit code, and the marks of a case that passes. The first flag comes by `FILECHECK_OPTS`.
fn outcome(program: &str, folder: &Path, flags: &[&str]) -> (Option<i32>, BTreeSet<String>) {
    let mut command = Command::new(program);
    command.current_dir(folder).args(["checks", "--input-file=input", "--dump-input=always"]);
    let output = command.env("FILECHECK_OPTS", flags[0]).args(&flags[1..]).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let dump = if output.status.success() { &output.stderr[..] } else { &[] };
    (output.status.code(), marks(&String::from_utf8_lossy(dump)))
}

/// The label, line, column and length of each mark in a dump. Lines that are not ASCII are left
/// out, since FileCheck counts their bytes, and so are its marks for variables and the input's end.
fn marks(dump: &str) -> BTreeSet<String> {
    let (mut marks, mut above) = (BTreeSet::new(), "");
    for line in dump.lines().skip_while(|line| *line != "<<<<<<") {
        let (label, rest) = line.split_once(' ').unwrap_or_default();
        let mark = rest.split_whitespace().next().unwrap_or("");
        if line.starts_with(' ') {
            above = line;
        } else if let Some((number, _)) = above.split_once(':')
            && mark.starts_with(['^', '!', 'X'])
            && above.is_ascii()
            && !line.contains("captured var")
            && !label.starts_with("eof")
        {
            let column = line.len() - rest.trim_start().len() - number.len();
            let label = label.split('\'').next().unwrap_or(label);
            marks.insert(format!("{label} at {}:{column}: {mark}", number.trim()));
        }
    }
    marks
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
#[ignore = "needs LLVM's FileCheck"]
fn verdicts_and_matches_agree() {
    let filecheck = env::var("FILECHECK").unwrap_or_else(|_| "FileCheck-22".to_owned());
    let (first_seed, cases) = (setting("SEED", 0), setting("CASES", 2000));
    let folder = tempfile::tempdir().unwrap();
    let (mut tally, mut marks_compared) = ([0; 3], 0);
    let mut disagreements = Vec::new();
    for seed in first_seed..first_seed + cases {
        let rng = &mut Rng::with_seed(seed);
        let Case { checks, input, mut flags } = match seed % 25 {
            0 => large_group_case(rng),
            1..=4 => syntax_case(rng),
            5..=8 => capture_case(rng),
            9..=12 => numeric_case(rng),
            13..=14 => numeric_syntax_case(rng),
            _ => mixed_case(rng),
        };
        flags.insert(0, pick(rng, &["-v", "-vv", "-v --allow-empty=false"]));
        fs::write(folder.path().join("checks"), &checks).unwrap();
        fs::write(folder.path().join("input"), &input).unwrap();
        let theirs = outcome(&filecheck, folder.path(), &flags);
        let ours = outcome(env!("CARGO_BIN_EXE_graph-check"), folder.path(), &flags);
        marks_compared += ours.1.len() as u64;
        match ours.0 {
            Some(code @ 0..=2) if ours == theirs => tally[code as usize] += 1,
            _ => disagreements.push(format!(
                "seed {seed}: {ours:?} against FileCheck's {theirs:?} with {flags:?}\n{checks}on \
                 {input:?}\n"
            )),
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    println!("passed, failed, malformed: {tally:?}; marks: {marks_compared}");
    assert!(marks_compared >= cases / 2, "the dumps were not understood");
    assert!(tally.iter().all(|&count| count >= cases / 20), "some verdict is rare: {tally:?}");
}
