//! Diagnostics, hovers, hints, navigation and highlighting.

use serde_json::json;

use super::super::semantic_tokens::TYPES;
use super::{Editor, function, string};

fn underlined(text: &str) -> Vec<String> {
    let editor = Editor::open(text);
    editor.diagnostics.iter().map(|each| editor.show(&each["range"])).collect()
}

fn hover(text: &str) -> String {
    string(&Editor::open(text).ask("hover")["contents"]["value"])
}

/// The text with its hints in it.
fn hinted(text: &str) -> String {
    let mut editor = Editor::open(text);
    let edits = editor.list("inlayHint").into_iter().map(|hint| {
        let range = json!({"start": hint["position"], "end": hint["position"]});
        json!({"range": range, "newText": format!("«{}»", string(&hint["label"]))})
    });
    editor.edited(&edits.collect())
}

#[test]
fn each_part_is_checked_alone_and_expected_errors_are_not_shown() {
    let expecting = function("rleu(%x) // expected-error {{unknown op}}\nneg(%y)\nreturn");
    let text = format!("{expecting}// -----\n{}// ----\n", function("neg(%x))\nreturn"));
    assert_eq!(underlined(&text), ["10 // ----", "2 %y", "7 )"]);
}

#[test]
fn columns_count_utf16_units() {
    let editor = Editor::open(&function("neg(%x) {my.a = \"é😀\"} neg(%y)\r\nreturn"));
    let at = |character| json!({"line": 1, "character": character});
    assert_eq!(editor.diagnostics[0]["range"], json!({"start": at(27), "end": at(29)}));
}

#[test]
fn a_hover_gives_type_bytes_and_ipu_even_beside_a_broken_line() {
    for other in ["", "%b = add(%x,", "%b = ?", "if %x {", "%b = neg(%x) {ipu ="] {
        let text = function(&format!("%a = neg(%x) {{ipu = 3}}\n{other}\n%c = neg(%a|)\nreturn"));
        let wanted = "```gir\n%a: tensor<2x256xf32>\n```\n2048 bytes (2.0 KiB), IPU 3";
        assert_eq!(hover(&text), wanted, "beside `{other}`");
    }
}

#[test]
fn a_hover_explains_ops_attributes_functions_and_passes() {
    assert!(hover(&function("con|cat(%x")).contains("- `axis`: an integer"));
    assert!(hover(&function("neg(%x) {sta|ge = 0}")).contains("pipeline stage"));
    let call = function("return %x") + "func @g() { call @|f() }";
    assert!(hover(&call).contains("func @f(%x: tensor<2x256xf32>) -> (tensor<2x256xf32>)"));
    assert!(hover("// RUN: graph-opt %s -p cse,unroll-lo|ops").contains("`max-trips="));
    let group =
        "%y = cast(%x) {dtype = i8}\n%r:2 = ipu_copy(%x, %y) {src = 0, dst = 1}\nreturn %r|#1";
    assert!(hover(&function(group)).contains("%r#1: tensor<2x256xi8>\n```\n512 bytes, IPU 1"));
}

#[test]
fn hints_show_only_what_is_left_out() {
    let hints = "
        func private @g(%v: tensor<f32>)«-> (tensor<f32>)» {
          %n = neg(%v)«{ipu = 1, stage = 2}» : tensor<f32>
          return %n
        }
        func @f(%x: tensor<f32>) -> tensor<f32> {
          %r = loop to 2 carry(%a«: tensor<f32>» = %x) {
            %c = constant dense<1> : tensor<f32>
            %b = call @g(%a) {stage = 2}«{ipu = 1}»«: tensor<f32>» loc(unknown) // note
            yield %b
          } {ipu = 1}«: tensor<f32>»
          BROKEN
          return %r
        }";
    for line in ["", "%z = neg(%x ?"] {
        let hints = hints.replace("BROKEN", line);
        assert_eq!(hinted(&hints.split(['«', '»']).step_by(2).collect::<String>()), hints);
    }
}

#[test]
fn a_name_leads_to_its_own_definition_and_uses() {
    let branches =
        "if %x {\n%a = neg(%x)\nyield %a\n} else {\n%a = neg(%x)\nadd(%a, ?)\nyield %|a\n}";
    let mut editor = Editor::open(&function(branches));
    let found = editor.ask("definition");
    assert_eq!(editor.show(&found["range"]), "5 %a");
    let uses = editor.list("references");
    assert_eq!(
        uses.iter().map(|it| editor.show(&it["range"])).collect::<Vec<_>>(),
        ["6 %a", "7 %a"]
    );
    assert_eq!(editor.list("documentHighlight").len(), 3);
}

#[test]
fn the_outline_and_the_folds_cover_every_part() {
    let text = format!("// a\n// b\n{}// -----\n!t = tensor<f32>\n", function("neg(?)\nreturn"));
    let mut editor = Editor::open(&text);
    let names: Vec<_> =
        editor.list("documentSymbol").iter().map(|it| string(&it["name"])).collect();
    assert_eq!(names, ["@f", "!t"]);
    let folds = editor.list("foldingRange");
    let lines: Vec<_> =
        folds.iter().map(|it| format!("{}-{}", it["startLine"], it["endLine"])).collect();
    assert_eq!(lines, ["0-1", "2-4", "6-7"]);
}

#[test]
fn tokens_are_classed_by_what_they_mean() {
    let text =
        "// RUN: é\nfunc @f(%x: tensor<f32>) {\n%y = cast(%x) {dtype = f16, to}\nreturn %y }";
    let data: Vec<usize> =
        serde_json::from_value(Editor::open(text).ask("semanticTokens/full")["data"].take())
            .unwrap();
    let (mut line, mut column) = (0, 0);
    let classed = data.chunks(5).map(|token| {
        (line, column) = (line + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let word = text.lines().nth(line).unwrap().chars().skip(column).take(token[2]);
        format!("{}={}", word.collect::<String>(), TYPES[token[3]])
    });
    assert_eq!(
        classed.collect::<Vec<_>>().join(" "),
        "// =comment RUN=macro : é=comment func=keyword @f=function %x=parameter tensor<f32>=type \
         %y=variable cast=function %x=parameter dtype=property f16=type to=property return=keyword \
         %y=variable"
    );
}

#[test]
fn signature_help_follows_the_commas() {
    let help = Editor::open(&function("call @f(%x, |")).ask("signatureHelp");
    assert_eq!(help["signatures"][0]["label"], "@f(%x: tensor<2x256xf32>)");
    assert_eq!(help["activeParameter"], 1);
    assert_eq!(
        Editor::open(&function("concat(%x, %x, |)")).ask("signatureHelp")["activeParameter"],
        0
    );
}
