//! How soon a language server's diagnostics follow an edit.

use std::io::{BufReader, Write};
use std::ops::Range;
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
                let line = &session.lines[OPS];
                let column = line.rfind(after).ok_or("the op has changed")? + after.len();
                times.push(session.edit(column..column, typed, is_error)?);
                session.edit(column..column + typed.len(), "", false)?;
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
    /// The last op is at the index `OPS`.
    lines: Vec<String>,
    /// Whether it takes only the change. mlir-lsp-server wants the whole text.
    is_incremental: bool,
}

impl Session {
    fn open(program: &str, dialect: Dialect) -> Outcome<Self> {
        let mut text = Vec::new();
        programs::mixed(&mut text, dialect, OPS)?;
        let text = String::from_utf8(text)?;
        let lines = text.lines().map(str::to_owned).collect();
        let mut command = Command::new(program);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process =
            command.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        let (mut input, mut output) = (input, BufReader::new(output));
        let hello = Request::new(0.into(), "initialize".to_owned(), json!({"capabilities": {}}));
        Message::from(hello).write(&mut input)?;
        let Some(Message::Response(reply)) = Message::read(&mut output)? else {
            return Err(format!("{program} did not start").into());
        };
        let reply = reply.response_result.map_err(|error| error.message)?;
        let is_incremental = reply["capabilities"]["textDocumentSync"]["change"] == 2;
        let mut session = Self { process, input, output, version: 0, lines, is_incremental };
        let item = json!({"uri": URI, "languageId": "mlir", "version": 0, "text": text});
        session.time("textDocument/didOpen", json!({"textDocument": item}), false)?;
        Ok(session)
    }

    fn edit(&mut self, columns: Range<usize>, text: &str, is_error: bool) -> Outcome<f64> {
        let [start, end] =
            [columns.start, columns.end].map(|at| json!({"line": OPS, "character": at}));
        self.lines[OPS].replace_range(columns, text);
        self.version += 1;
        let change = match self.is_incremental {
            true => json!({"range": {"start": start, "end": end}, "text": text}),
            false => json!({"text": self.lines.join("\n")}),
        };
        let document = json!({"uri": URI, "version": self.version});
        let params = json!({"textDocument": document, "contentChanges": [change]});
        self.time("textDocument/didChange", params, is_error)
    }

    /// The seconds from a notification to the diagnostics, which must be as expected.
    fn time(&mut self, method: &str, params: Value, is_error: bool) -> Outcome<f64> {
        let mut message = Vec::new();
        Message::from(Notification::new(method.to_owned(), params)).write(&mut message)?;
        let start = Instant::now();
        self.input.write_all(&message)?;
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
