//! Changes from the editor, and the edits that the server offers.

use serde_json::json;

use super::{Editor, Text, URI, function, string};

fn renamed(text: &str, name: &str) -> Result<String, String> {
    let mut editor = Editor::open(text);
    let edit = editor.try_ask("rename", json!({"newName": name})).map_err(|error| error.message)?;
    Ok(editor.edited(&edit["changes"][URI]))
}

/// The text after the first quick fix whose title starts so.
fn fixed(text: &str, title: &str) -> String {
    let mut editor = Editor::open(text);
    let action =
        editor.list("codeAction").into_iter().find(|it| string(&it["title"]).starts_with(title));
    editor.edited(&action.unwrap_or_else(|| panic!("no fix for {text}"))["edit"]["changes"][URI])
}

#[test]
fn each_suggestion_is_a_quick_fix() {
    let right = "!vector = tensor<2xf32>
        func private @helper() { return }
        func @f(%input: !vector {graph.variable}, %c: tensor<i1>) {
          %y = \"graph.relu\"(%input) : (tensor<2xf32>) -> tensor<2xf32>
          %z = softmax(%y) {axis = 0} : !vector
          call @helper()
          loop to 2 capture(%in = %z) { yield }
          cast(%z) {dtype = bf16}
          neg(%c) // expected-error-re @+0 {{neg}}
          return %input
        }";
    assert!(Editor::open(right).diagnostics.is_empty());
    for (word, typo) in [
        ("softmax", "sofmax"),
        ("graph.relu", "graph.rleu"),
        ("return %input", "return %inptu"),
        ("return %input", "retrun %input"),
        ("call @helper", "call @helpr"),
        ("axis", "axsi"),
        ("graph.variable", "graph.varaible"),
        ("tensor<i1>", "tensor<I1>"),
        ("bf16", "bff16"),
        ("capture", "captrue"),
        ("} : !vector", "} : !vectr"),
        ("expected-error", "expected-eror"),
    ] {
        assert_eq!(fixed(&right.replace(word, typo), "Change"), right, "{typo}");
    }
}

#[test]
fn expecting_an_error_keeps_the_other_expectations() {
    let text = function("  // expected-error @+1 {{`%y`}}\n  add(%y, %z)\n  return");
    assert_eq!(Editor::open(&text).diagnostics.len(), 1);
    assert_eq!(Editor::open(&fixed(&text, "Expect")).diagnostics.len(), 0);
}

#[test]
fn a_rename_reaches_broken_lines_and_no_other_scope() {
    let other = "func @g(%x: tensor<f32>) { return %x }";
    let text = function("add(%x, ?) // %x\nreturn %|x") + other;
    let wanted = function("add(%new, ?) // %x\nreturn %new").replace("(%x:", "(%new:") + other;
    assert_eq!(renamed(&text, "new").unwrap(), wanted);
    assert_eq!(renamed(&text, "%new").unwrap(), wanted);
}

#[test]
fn functions_and_aliases_are_renamed_in_every_spelling() {
    let text = "func @|f() { return } func @g() { call @\"f\"() return }";
    assert_eq!(renamed(text, "h").unwrap(), "func @h() { return } func @g() { call @h() return }");
    let text = "!|e = f16 func @f(%x: tensor<2x!e>) { return }";
    assert_eq!(renamed(text, "half").unwrap(), text.replace('|', "").replace("!e", "!half"));
    let text =
        "\"func.func\"() <{function_type = () -> (), sym_name = \"old\"}> ({ return }) : () -> ()
        func @g() { call @|old() return }";
    assert_eq!(renamed(text, "new").unwrap(), text.replace('|', "").replace("old", "new"));
}

#[test]
fn a_rename_that_would_break_the_program_is_refused() {
    let text = function("%|a = neg(%x)\nloop %i to 2 { yield }\nreturn");
    assert_eq!(renamed(&text, "x").unwrap_err(), "`%x` is already defined, on line 1");
    assert_eq!(renamed(&text, "i").unwrap_err(), "`%i` is already defined, on line 3");
    for name in ["", "a b", "é", "a//"] {
        assert!(renamed(&text, name).unwrap_err().contains("is not a name"), "{name}");
    }
    // The loop's index is out of scope by the time that its result is defined.
    assert!(renamed(&function("%|a = loop %i to 2 { yield scan(%i) }\nreturn"), "i").is_ok());
}

#[test]
fn formatting_edits_only_blanks() {
    let mut editor = Editor::open("\u{feff}func @f( ){ // é \r\n\r\n\r\nreturn}");
    let edits = editor.ask("formatting");
    assert_eq!(editor.edited(&edits), "\u{feff}func @f() { // é\r\n\r\n  return\r\n}\r\n");
    assert!(
        edits.as_array().unwrap().iter().all(|edit| string(&edit["newText"]).trim().is_empty())
    );
}

#[test]
fn several_changes_apply_in_turn() {
    let change = |[line, start, end]: [u32; 3], text| {
        let [start, end] = [start, end].map(|at| json!({"line": line, "character": at}));
        json!({"range": {"start": start, "end": end}, "text": text})
    };
    let changes = json!([
        {"text": "a😀b\r\nc\rd"},
        change([0, 3, 99], "\né"),
        change([1, 1, 1], "!"),
        change([3, 1, 0], "D"),
        change([99, 0, 0], "."),
    ]);
    let changed = Text::new("old".to_owned()).changed(serde_json::from_value(changes).unwrap());
    assert_eq!(changed.as_str(), "a😀\né!\r\nc\rD.");
}

#[test]
fn diagnostics_follow_edits_and_go_with_the_document() {
    let mut editor = Editor::open(&function("return %x"));
    let range = json!({"start": {"line": 1, "character": 8}, "end": {"line": 1, "character": 9}});
    let change = json!([{"range": range, "text": "y"}]);
    let params = json!({"textDocument": {"uri": URI, "version": 1}, "contentChanges": change});
    editor.notify("textDocument/didChange", params);
    assert_eq!(editor.diagnostics[0]["message"], "`%y` is not defined; did you mean `%x`?");
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": URI}}));
    assert!(editor.diagnostics.is_empty());
}

#[test]
fn names_in_a_rule_are_renamed_in_its_conditions_and_on_both_sides() {
    let rule = "rule @r(%x) where is_float(%x), used_once(%a) {
          %a = neg(%x)
          %b = neg(%a)
          return %b
        } => {
          return %x
        }";
    assert!(Editor::open(rule).diagnostics.is_empty());
    for (name, marked) in [("%x", "%|x"), ("%a", "%|a")] {
        assert_eq!(renamed(&rule.replacen(name, marked, 1), "new"), Ok(rule.replace(name, "%new")));
    }
    assert_eq!(fixed(&rule.replace("is_float", "is_flaot"), "Change"), rule);
}
