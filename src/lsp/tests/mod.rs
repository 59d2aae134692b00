//! Talks to a server in memory. In a test's text, `|` marks the cursor.

mod completing;
mod editing;
mod reading;
mod robustness;

use gen_lsp_types::{self as lsp, TextEdit};
use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, from_value, json};

use super::Server;
use super::text::Text;
use crate::passes::ALL;

const URI: &str = "file:///test.gir";

struct Editor {
    server: Server,
    text: Text,
    cursor: lsp::Position,
    diagnostics: Vec<Value>,
}

impl Editor {
    fn open(marked: &str) -> Self {
        let text = Text::new(marked.replacen('|', "", 1));
        let cursor = text.position(marked.find('|').unwrap_or(0));
        let mut editor =
            Self { server: Server::new(ALL.to_vec()), text, cursor, diagnostics: Vec::new() };
        let completion = json!({"completionItem": {"snippetSupport": true}});
        let capabilities = json!({"capabilities": {"textDocument": {"completion": completion}}});
        editor.send("initialize", capabilities).unwrap();
        let item =
            json!({"uri": URI, "languageId": "gir", "version": 0, "text": editor.text.as_str()});
        editor.notify("textDocument/didOpen", json!({"textDocument": item}));
        editor
    }

    fn send(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        match self.server.handle(Request::new(1.into(), method.to_owned(), params).into()) {
            Some(Message::Response(response)) => response.response_result,
            other => panic!("`{method}` got {other:?}"),
        }
    }

    fn notify(&mut self, method: &str, params: Value) {
        let reply = self.server.handle(Notification::new(method.to_owned(), params).into());
        assert!(reply.is_none(), "{reply:?}");
        let [Message::Notification(published)] = &self.server.publish()[..] else { panic!() };
        self.diagnostics = from_value(published.params["diagnostics"].clone())
            .unwrap_or_else(|_| panic!("{published:?} for:\n{}", self.text.as_str()));
    }

    /// Asks at the cursor, or of the whole text.
    fn try_ask(&mut self, method: &str, mut params: Value) -> Result<Value, ResponseError> {
        params["textDocument"] = json!({"uri": URI});
        params["position"] = json!(self.cursor);
        params["range"] = json!(self.text.range(0..self.text.as_str().len()));
        self.send(&format!("textDocument/{method}"), params)
    }

    fn ask(&mut self, method: &str) -> Value {
        self.try_ask(method, json!({})).unwrap()
    }

    /// Each item of the list that a request gives.
    fn list(&mut self, method: &str) -> Vec<Value> {
        from_value(self.ask(method)).unwrap()
    }

    /// The line of a range, counted from 0, and its text.
    fn show(&self, range: &Value) -> String {
        let range: lsp::Range = from_value(range.clone()).unwrap();
        format!("{} {}", range.start.line, &self.text.as_str()[self.text.offsets(range)])
    }

    fn edited(&self, edits: &Value) -> String {
        let mut text = self.text.as_str().to_owned();
        for edit in from_value::<Vec<TextEdit>>(edits.clone()).unwrap().iter().rev() {
            text.replace_range(self.text.offsets(edit.range), &edit.new_text);
        }
        text
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// A function of `%x` with some statements, on lines from 1.
fn function(statements: &str) -> String {
    format!("func @f(%x: tensor<2x256xf32>) {{\n{statements}\n}}\n")
}
