//! Completion, mostly on lines that do not parse yet.

use serde_json::json;

use super::{Editor, function, string};

fn labels(text: &str) -> Vec<String> {
    let list = Editor::open(text).ask("completion");
    list["items"].as_array().unwrap().iter().map(|item| string(&item["label"])).collect()
}

/// The line that choosing an item makes of another.
fn completed(line: &str, label: &str) -> String {
    let mut editor = Editor::open(&function(&format!("{line}\n%last = neg(%x)\nreturn")));
    let list = editor.ask("completion");
    let item = list["items"].as_array().unwrap().iter().find(|item| item["label"] == label);
    let edit = &item.unwrap_or_else(|| panic!("`{line}` is not offered `{label}`"))["textEdit"];
    editor.edited(&json!([edit])).lines().nth(1).unwrap().to_owned()
}

#[test]
fn values_in_scope_come_nearest_first() {
    for line in [
        "%c = add(%|)",
        "%c = add(%x, %|",
        "%c = add(%x, |",
        "%c = add(|)",
        "host_store(%|",
        "%c = neg(%x) after(%|)",
        "%c = if %|",
        "%c = loop to 2 carry(%d = %|) { yield %d }",
        "yield %|",
    ] {
        let before = "loop %hidden to 2 { yield }\n%a = neg(%x)\nloop %i to 2 {\n  %b = neg(%a)";
        let text = function(&format!("{before}\n  {line}\n}}\n%later = neg(%x)\nreturn"));
        assert_eq!(labels(&text), ["%b", "%i", "%a", "%x"], "{line}");
    }
}

#[test]
fn each_place_gets_what_belongs_there() {
    for (line, label, wanted) in [
        ("%y = con|", "concat", "%y = concat($1) {axis = $2}"),
        ("%y = |", "relu", "%y = relu($1)"),
        ("%y = re|(%x)", "relu", "%y = relu(%x)"),
        ("host_s|", "host_store", "host_store($1) {stream = $2}"),
        ("|", "loop", "loop"),
        ("%y = softmax(%x) {|}", "axis", "%y = softmax(%x) {axis = }"),
        ("%y = softmax(%x) {axis = 0, st|", "stage", "%y = softmax(%x) {axis = 0, stage = "),
        ("%y = transpose(%x) {v|}", "view", "%y = transpose(%x) {view}"),
        ("%y = cast(%x) {dtype = |}", "f16", "%y = cast(%x) {dtype = f16}"),
        ("%y = neg(%x) : tensor<2xf|>", "f32", "%y = neg(%x) : tensor<2xf32>"),
        ("%y = call @|", "@f", "%y = call @f"),
        ("loop to 2 ca|", "carry", "loop to 2 carry"),
        ("loop to 2 { yield } {|}", "ipu", "loop to 2 { yield } {ipu = }"),
        ("// RUN: graph-opt %s -p cs|", "cse", "// RUN: graph-opt %s -p cse"),
        ("// RUN: graph-opt --pass=dce,|", "cse", "// RUN: graph-opt --pass=dce,cse"),
        ("// RUN: graph-opt %s --cs|", "cse", "// RUN: graph-opt %s --cse"),
        (
            "// RUN: x -p 'cse,unroll-loops{m|}'",
            "max-trips",
            "// RUN: x -p 'cse,unroll-loops{max-trips=}'",
        ),
    ] {
        assert_eq!(completed(line, label), wanted);
    }
    assert!(labels("func @f(%x: tensor<f32> {|}) { return }").contains(&"variable".to_owned()));
    assert_eq!(labels("fu|"), ["func", "module", "rule"]);
}

#[test]
fn nothing_is_offered_where_it_cannot_go() {
    for line in
        ["// see %|", "// RUN: graph-opt %|", "neg(%x) {my.a = \"%|\"}", "%|", "%ne|w = neg(%x)"]
    {
        assert_eq!(labels(&function(&format!("{line}\nreturn"))), [""; 0], "{line}");
    }
    let offered = labels(&function("matmul(%x, %x) {|, ipu = 0}\nreturn"));
    let is_offered = |name: &str| offered.contains(&name.to_owned());
    assert_eq!(["stage", "ipu", "view", "axis"].map(is_offered), [true, false, false, false]);
}

#[test]
fn of_many_values_the_typed_part_chooses() {
    let many: String = (0..2000).map(|index| format!("%v{index} = neg(%x)\n")).collect();
    let list = Editor::open(&function(&format!("{many}return %|"))).ask("completion");
    assert_eq!(
        (&list["isIncomplete"], &list["items"][0]["label"]),
        (&json!(true), &json!("%v1999"))
    );
    assert_eq!(labels(&function(&format!("{many}return %x|"))), ["%x"]);
}
