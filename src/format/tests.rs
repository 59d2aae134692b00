//! What holds of any input. `test-files/fmt/` shows the layout itself.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;

use super::{WIDTH, assert_sound, format};
use crate::base::Source;
use crate::random::{Mix, program, seeds};
use crate::text::{ShownLocations, Tokens, in_memory, print_generic};

fn formatted(text: &str) -> String {
    String::from_utf8(format(&Arc::new(Source::new("test", text))).bytes).unwrap()
}

/// The same tokens, with one of `gaps` after each.
fn scattered(text: &str, gaps: &[&str], random: &mut Rng) -> String {
    let tokens = Tokens::new(text, 0..text.len()).map(|lexeme| lexeme.text(text));
    tokens.flat_map(|token| [token, gaps[random.usize(..gaps.len())]]).collect()
}

/// A random program, in one form or the other.
fn random_text(seed: u64) -> String {
    let module = program(seed, &Mix::EVERYTHING);
    match seed % 3 {
        0 => in_memory(|out| print_generic(&module, ShownLocations::default(), out)),
        _ => module.to_string(),
    }
}

#[test]
fn every_test_file_keeps_its_meaning() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut paths = Vec::from(["test-files", "tests", "examples"].map(|name| root.join(name)));
    let mut files = 0;
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|ending| ending == "gir" || ending == "mlir") {
            println!("{}", path.display());
            assert_sound(&std::fs::read(path).unwrap());
            files += 1;
        }
    }
    assert!(files > 100, "only {files} files were found");
}

#[test]
fn the_layout_does_not_depend_on_the_old_one() {
    for seed in seeds(60) {
        let (text, mut random) = (random_text(seed), Rng::with_seed(seed));
        let [one, other] = [&[" "][..], &[" ", "\t  ", "\n", "\n      "]]
            .map(|gaps| scattered(&text, gaps, &mut random));
        let tidy = formatted(&one);
        assert_eq!(formatted(&other), tidy, "seed {seed}");
        let is_too_long = |line: &&str| line.chars().count() > WIDTH && !line.contains("dense<");
        assert_eq!(tidy.lines().find(is_too_long), None, "seed {seed}");
    }
}

#[test]
fn random_programs_keep_their_meaning_with_comments_anywhere() {
    let odd = [
        "\n",
        "\n\n\n",
        " // a\n",
        "\n// b  \r\n",
        " // expected-note @+2 {{c}}\n",
        "// @LINE-3\n",
    ];
    let gaps = [&[" "; 40][..], &odd].concat();
    for seed in seeds(60) {
        assert_sound(scattered(&random_text(seed), &gaps, &mut Rng::with_seed(seed)).as_bytes());
    }
}

#[test]
fn an_error_stays_on_the_line_that_expects_it() {
    let text = "func @f(%x: tensor<f32>) {\n%a = neg(%x) %b = neg(%missing) %c = neg(%x)\nreturn }";
    let gaps = [" ", " ", "\n", "\n\n\n"];
    for seed in seeds(200) {
        let mut random = Rng::with_seed(seed);
        let text = scattered(text, &gaps, &mut random);
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let target = lines.iter().position(|line| line.contains("%missing")).unwrap();
        let own = random.usize(..lines.len());
        let offset = target as isize - own as isize;
        lines[own] += &format!(" // expected-error @{offset:+} {{{{is not defined}}}}");
        assert_sound(lines.join("\n").as_bytes());
    }
}
