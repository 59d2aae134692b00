//! Keeps the layers that the architecture page describes.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&[&str]] = &[
    &["base"],
    &["tensor", "elements", "repeats"],
    &["dialect"],
    &["ir"],
    &["verify"],
    &["rewrite"],
    &["text", "analysis", "interp", "onnx"],
    &["passes"],
    &["check", "reduce"],
    &["cli"],
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// A file's code, without its comments and its tests, which may use anything.
fn code_of(path: &Path) -> String {
    if path.components().any(|part| part.as_os_str().to_string_lossy().contains("tests")) {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

#[test]
fn modules_import_only_from_the_layers_above() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (depth, layer) in LAYERS.iter().enumerate() {
        let mut forbidden: Vec<String> =
            LAYERS[depth + 1..].concat().iter().map(|name| format!("crate::{name}::")).collect();
        if *layer != ["cli"] {
            forbidden.extend(["std::fs", "std::process", "std::env", "println!"].map(String::from));
        }
        for path in layer.iter().flat_map(|name| sources(&root.join(name))) {
            let code = code_of(&path);
            assert_eq!(
                forbidden.iter().find(|name| code.contains(*name)),
                None,
                "{}",
                path.display()
            );
        }
    }
}
