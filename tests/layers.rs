//! Keeps the layers that the architecture page describes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&[&str]] = &[
    &["base"],
    &["tensor", "views", "graph", "repeats"],
    &["dialect"],
    &["rules"],
    &["ir"],
    &["verify"],
    &["rewrite"],
    &["text", "analysis", "interp"],
    &["onnx", "passes", "draw"],
    &["check", "reduce"],
    &["format"],
    &["lsp"],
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

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn modules_import_only_from_the_rows_above() {
    for (depth, layer) in LAYERS.iter().enumerate() {
        for name in *layer {
            let others = LAYERS[depth..].concat().into_iter().filter(|other| other != name);
            let mut forbidden: Vec<String> =
                others.map(|other| format!("crate::{other}::")).collect();
            if *name != "cli" {
                forbidden
                    .extend(["std::fs", "std::process", "std::env", "println!"].map(String::from));
            }
            for path in sources(&root().join(name)) {
                let code = code_of(&path);
                let found = forbidden.iter().find(|name| code.contains(*name));
                assert_eq!(found, None, "{}", path.display());
            }
        }
    }
}

#[test]
fn no_files_of_one_folder_import_each_other() {
    let mut imports = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for path in sources(&root()).into_iter().filter(|path| !path.ends_with("mod.rs")) {
        let code = code_of(&path);
        let names = code.split("super::").skip(1).filter_map(|rest| rest.split("::").next());
        let siblings =
            names.map(|name| path.with_file_name(format!("{}.rs", name.trim_start_matches('{'))));
        imports.insert(path.clone(), siblings.collect());
    }
    // Peels off the files that import none of those left. What stays is in a circle, or imports one.
    while let Some(free) =
        imports.iter().find(|(_, used)| !used.iter().any(|used| imports.contains_key(used)))
    {
        imports.remove(&free.0.clone());
    }
    assert_eq!(imports.keys().collect::<Vec<_>>(), [] as [&PathBuf; 0]);
}
