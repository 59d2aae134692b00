//! Damaged texts, and messages that are wrong or out of order.

use fastrand::Rng;
use lsp_server::{ErrorCode, Notification};
use serde_json::{Value, json};

use super::{ALL, Editor, Server, URI, function};
use crate::random::{Mix, program, seeds};
use crate::text::{StatementKind, Token};

const AT_A_PLACE: [&str; 7] = [
    "completion",
    "definition",
    "documentHighlight",
    "hover",
    "prepareRename",
    "references",
    "signatureHelp",
];
const OF_THE_TEXT: [&str; 7] = [
    "codeAction",
    "documentSymbol",
    "foldingRange",
    "formatting",
    "inlayHint",
    "semanticTokens/full",
    "semanticTokens/range",
];

const SAMPLES: [&str; 3] = [
    include_str!("../../../test-files/syntax/tour.gir"),
    include_str!("../../../test-files/generic/habits.mlir"),
    include_str!("../../../test-files/generic/fully-generic.mlir"),
];

#[test]
fn every_request_is_answered_on_damaged_text() {
    let scraps = [
        "",
        "",
        "",
        "{",
        "}",
        "(",
        ")",
        "%",
        "%a =",
        "\"",
        "é😀",
        "\n",
        "\r",
        "\n// -----\n",
        "loop ",
        "func ",
        ":",
        "\u{feff}",
    ];
    for seed in seeds(50) {
        let mut random = Rng::with_seed(seed);
        let mut text = match SAMPLES.get(random.usize(..6)) {
            Some(sample) => {
                sample.lines().filter(|line| !line.contains("CHECK")).collect::<Vec<_>>().join("\n")
            }
            None => program(seed, &Mix::EVERYTHING).to_string(),
        };
        let mut places = Vec::new();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let length = [0, 1, 3, 20, text.len()][random.usize(..5)];
            let end = text.floor_char_boundary(start + random.usize(..=length));
            text.replace_range(start..end, scraps[random.usize(..scraps.len())]);
            places.extend([start, start + 1, start + 2, random.usize(..=text.len())]);
        }
        let mut editor = Editor::open(&text);
        let mut ask = |method, place: usize| {
            editor.cursor = editor.text.position(editor.text.as_str().floor_char_boundary(place));
            let reply = editor.try_ask(method, json!({}));
            assert!(reply.is_ok(), "seed {seed}: `{method}` at {place} of:\n{text}");
        };
        OF_THE_TEXT.into_iter().for_each(|method| ask(method, 0));
        places
            .iter()
            .for_each(|&place| AT_A_PLACE.into_iter().for_each(|method| ask(method, place)));
        crate::format::assert_sound(text.as_bytes());
    }
}

#[test]
fn a_line_that_is_half_typed_spares_the_next() {
    let mut failures = Vec::new();
    for line in [
        "%a, %b = ipu_copy(%x, %x) {src = 0, dst = [1, 1], my.s = \"s\"} after(tied %x) : tensor<f32>, tensor<f32>",
        "%a = constant dense<[1.0, 2.0]> {ipu = 0} : tensor<2xf32> loc(\"a\":1:2)",
        "%a = constant file<\"w\", 0> : tensor<2xf32>",
        "%a = loop %i to 2 while(%go = %x) carry(%c = %x) { yield %c scan(%c) } {ipu = 0}",
        "%a = if %x { yield %x } else { yield %x }",
        "%a:2 = \"graph.call\"(%x) <{callee = @g}> : (tensor<f32>) -> (tensor<f32>, tensor<f32>)",
        "host_store(%x) {stream = \"s\"}",
        "call @g(%x)",
    ] {
        let typed = (0..line.len()).map(|end| line[..end].to_owned());
        let with_a_gap = (0..line.len()).map(|at| format!("{}{}", &line[..at], &line[at + 1..]));
        // After `%a,` the next line names a second result.
        for broken in typed.chain(with_a_gap).filter(|broken| broken.trim() != "%a,") {
            let text = function(&format!("  {broken}\n  %next = neg(%x)\n  return %ne|xt"));
            let hover = Editor::open(&text).ask("hover").to_string();
            failures.extend((!hover.contains("%next: tensor<2x256xf32>")).then_some(broken));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_use_leads_to_the_value_that_the_parser_chose() {
    for seed in seeds(40) {
        let text = super::Text::new(program(seed, &Mix::EVERYTHING).to_string());
        let (part, _) = super::super::part::Part::parse(&text.source, 0..text.as_str().len());
        for statement in &part.map.statements {
            let StatementKind::Op(op) = statement.kind else { continue };
            let header =
                part.map.lexemes_in(statement.name.range().end..statement.span.range().end);
            let names =
                header.iter().take_while(|it| !matches!(it.token, Token::OpenBrace | Token::After));
            let uses = names.filter(|it| it.token == Token::Value).filter_map(|name| {
                let definition = part.map.resolve(text.as_str(), name.span).unwrap();
                definition.values().next().filter(|_| definition.name != name.span)
            });
            assert_eq!(uses.collect::<Vec<_>>(), part.module.operands(op), "seed {seed}");
        }
    }
}

#[test]
fn wrong_messages_get_errors_and_change_nothing() {
    let code = |editor: &mut Editor, method: &str, params: Value| {
        editor.send(method, params).unwrap_err().code
    };
    let mut editor = Editor::open("func @|f() { return }");
    let elsewhere = json!({"textDocument": {"uri": "file:///other"}, "position": editor.cursor});
    let negative = json!({"textDocument": {"uri": URI}, "position": {"line": -1, "character": 0}});
    for params in [json!(null), json!([1]), json!("text"), elsewhere, negative] {
        let refusal = code(&mut editor, "textDocument/hover", params.clone());
        assert_eq!(refusal, ErrorCode::InvalidParams as i32);
        for method in ["textDocument/didOpen", "textDocument/didChange"] {
            let message = Notification::new(method.to_owned(), &params);
            assert!(editor.server.handle(message.into()).is_some(), "it is logged");
        }
    }
    assert_eq!(
        code(&mut editor, "workspace/unheardOf", json!({})),
        ErrorCode::MethodNotFound as i32
    );
    assert_eq!(code(&mut editor, "initialize", json!({})), ErrorCode::InvalidRequest as i32);
    assert_ne!(editor.ask("hover"), json!(null));
    editor.cursor = gen_lsp_types::Position { line: u32::MAX, character: u32::MAX };
    assert_eq!(editor.ask("hover"), json!(null));

    editor.send("shutdown", json!(null)).unwrap();
    assert_eq!(
        code(&mut editor, "textDocument/hover", json!({})),
        ErrorCode::InvalidRequest as i32
    );
    editor.server = Server::new(ALL.to_vec());
    assert_eq!(code(&mut editor, "shutdown", json!(null)), ErrorCode::ServerNotInitialized as i32);
}
