//! How soon a language server's diagnostics follow an edit.

use std::io::BufReader;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::Outcome;
use crate::measure::{Bench, print_header};
use crate::programs::{self, Dialect};

const OPS: usize = 10_000;
const ROUNDS: usize = 21;
const URI: &str = "file:///edited.mlir";

/// Each types a character into the last op, after some text, and says whether that is an error.
const EDITS: [(&str, &str, &str, bool); 3] = [
    ("A space", " =", " ", false),
    ("A wrong type", "tensor<", "9", true),
    ("A syntax error", " =", "=", true),
];

pub fn against_mlir_lsp_server(_: &Bench) -> Outcome {
    let peer = std::env::var("MLIR_LSP_SERVER").unwrap_or_else(|_| "mlir-lsp-server-22".to_owned());
    let mut sessions = [
        Session::open(env!("CARGO_BIN_EXE_graph-lsp"), Dialect::Graph)?,
        Session::open(&peer, Dialect::Mlir)?,
    ];
    print_header(&["Edit", "graph-lsp", "mlir-lsp-server", "Speed"]);
    for (name, after, typed, is_error) in EDITS {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (session, times) in sessions.iter_mut().zip(&mut times) {
                let column =
                    session.last_op.rfind(after).ok_or("the op has changed")? + after.len();
                times.push(session.edit([column, column], typed, is_error)?);
                session.edit([column, column + typed.len()], "", false)?;
            }
        }
        let [ours, theirs] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            1000.0 * times[ROUNDS / 2]
        });
        println!("| {name} | {ours:.1} ms | {theirs:.1} ms | {:.1}x |", theirs / ours);
    }
    Ok(())
}

/// A running server, with one file open.
struct Session {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    version: u32,
    /// The text of the line that is edited, which is line `OPS` counted from 0.
    last_op: String,
}

impl Session {
    fn open(program: &str, dialect: Dialect) -> Outcome<Self> {
        let mut text = Vec::new();
        programs::mixed(&mut text, dialect, OPS)?;
        let text = String::from_utf8(text)?;
        let last_op = text.lines().nth(OPS).ok_or("the program is too short")?.to_owned();
        let mut command = Command::new(program);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process =
            command.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        let mut session =
            Self { process, input, output: BufReader::new(output), version: 0, last_op };
        let hello = Request::new(0.into(), "initialize".to_owned(), json!({"capabilities": {}}));
        Message::from(hello).write(&mut session.input)?;
        let item = json!({"uri": URI, "languageId": "mlir", "version": 0, "text": text});
        session.time("textDocument/didOpen", json!({"textDocument": item}), false)?;
        Ok(session)
    }

    fn edit(&mut self, columns: [usize; 2], text: &str, is_error: bool) -> Outcome<f64> {
        self.version += 1;
        let [start, end] = columns.map(|column| json!({"line": OPS, "character": column}));
        let params = json!({
            "textDocument": {"uri": URI, "version": self.version},
            "contentChanges": [{"range": {"start": start, "end": end}, "text": text}],
        });
        self.time("textDocument/didChange", params, is_error)
    }

    /// The seconds from a notification to the diagnostics, which must be as expected.
    fn time(&mut self, method: &str, params: Value, is_error: bool) -> Outcome<f64> {
        let start = Instant::now();
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input)?;
        loop {
            let message = Message::read(&mut self.output)?.ok_or("the server has stopped")?;
            let Message::Notification(Notification { params, .. }) = message else { continue };
            match params["diagnostics"].as_array() {
                Some(found) if found.is_empty() != is_error => {
                    return Ok(start.elapsed().as_secs_f64());
                }
                _ => return Err(format!("unexpected diagnostics: {params}").into()),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
