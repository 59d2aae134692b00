//! The protocol: the life cycle, the open documents, and which feature answers each request.

use std::panic::{AssertUnwindSafe, catch_unwind};

use gen_lsp_types as lsp;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use rustc_hash::FxHashMap;
use serde_json::{Value, from_value, json};

use super::document::Document;
use super::text::Text;
use super::{
    actions, completion, diagnostics, formatting, hints, hover, navigation, semantic_tokens,
    signature, structure,
};
use crate::base::Source;
use crate::passes::Pass;

type Refusal = (ErrorCode, String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

pub(crate) struct Server {
    passes: Vec<&'static Pass>,
    phase: Phase,
    has_snippets: bool,
    documents: FxHashMap<lsp::Uri, Document>,
    /// The documents whose diagnostics are out of date in the editor.
    unpublished: Vec<lsp::Uri>,
}

impl Server {
    /// `passes` are those that a RUN line may name.
    pub fn new(passes: Vec<&'static Pass>) -> Self {
        let (documents, unpublished) = Default::default();
        Self { passes, phase: Phase::Starting, has_snippets: false, documents, unpublished }
    }

    /// Whether the editor has asked it to shut down.
    pub fn is_shut_down(&self) -> bool {
        self.phase == Phase::ShutDown
    }

    /// Gives the reply, if the message needs one. Edits are only noted, until [`Self::publish`].
    pub fn handle(&mut self, message: Message) -> Option<Message> {
        match message {
            Message::Request(Request { id, method, params }) => {
                Some(Message::from(match guarded(|| self.request(&method, params)) {
                    Ok(result) => Response { id, response_result: Ok(result) },
                    Err((code, why)) => Response::new_err(id, code as i32, why),
                }))
            }
            Message::Notification(Notification { method, params })
                if self.phase == Phase::Running =>
            {
                let (_, why) = guarded(|| self.notification(&method, params)).err()?;
                Some(log(format!("ignored `{method}`: {why}")))
            }
            _ => None,
        }
    }

    /// The diagnostics of each document that has been opened, changed or closed.
    pub fn publish(&mut self) -> Vec<Message> {
        let messages = self.unpublished.drain(..).map(|uri| {
            let document = self.documents.get(&uri);
            let convert = |document: &Document| {
                document.problems().iter().map(|it| diagnostics::convert(document, it)).collect()
            };
            match guarded(|| Ok(document.map_or_else(Vec::new, convert))) {
                Ok(diagnostics) => {
                    let version = document.map(|document| document.version);
                    let params = lsp::PublishDiagnosticsParams { uri, version, diagnostics };
                    Notification::new("textDocument/publishDiagnostics".to_owned(), params).into()
                }
                Err((_, why)) => log(why),
            }
        });
        messages.collect()
    }

    fn notification(&mut self, method: &str, params: Value) -> Result<(), Refusal> {
        let uri = match method {
            "textDocument/didOpen" => {
                let params: lsp::DidOpenTextDocumentParams = from_value(params).map_err(invalid)?;
                let lsp::TextDocumentItem { uri, version, text, .. } = params.text_document;
                self.store(Document::new(uri, version, Text::new(text)))?
            }
            "textDocument/didChange" => {
                let old = self.document(&params)?;
                let params: lsp::DidChangeTextDocumentParams =
                    from_value(params).map_err(invalid)?;
                let text = old.text.changed(params.content_changes);
                self.store(Document::new(old.uri.clone(), params.text_document.version, text))?
            }
            "textDocument/didClose" => {
                let uri = self.document(&params)?.uri.clone();
                self.documents.remove(&uri);
                uri
            }
            _ => return Ok(()),
        };
        if !self.unpublished.contains(&uri) {
            self.unpublished.push(uri);
        }
        Ok(())
    }

    fn store(&mut self, document: Document) -> Result<lsp::Uri, Refusal> {
        let uri = document.uri.clone();
        if document.text.as_str().len() as u64 > Source::MAX_BYTES {
            self.documents.remove(&uri);
            return Err(invalid(Source::too_large(&uri.0)));
        }
        self.documents.insert(uri.clone(), document);
        Ok(uri)
    }

    /// The one that a message's parameters name.
    fn document(&self, params: &Value) -> Result<&Document, Refusal> {
        let uri = params["textDocument"]["uri"].as_str().ok_or(invalid("it names no document"))?;
        self.documents.get(&uri.into()).ok_or_else(|| invalid(format!("`{uri}` is not open")))
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let refuse = |code, why: &str| Err((code, why.to_owned()));
        match (self.phase, method) {
            (Phase::Starting, "initialize") => {
                let completion = &params["capabilities"]["textDocument"]["completion"];
                self.has_snippets = completion["completionItem"]["snippetSupport"] == true;
                self.phase = Phase::Running;
                Ok(introduction())
            }
            (Phase::Starting, _) => {
                refuse(ErrorCode::ServerNotInitialized, "send `initialize` first")
            }
            (Phase::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "the server has shut down"),
            (_, "initialize") => refuse(ErrorCode::InvalidRequest, "the server is already running"),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            _ => self.query(method, &params),
        }
    }

    /// Answers a question about a document.
    fn query(&self, method: &str, params: &Value) -> Result<Value, Refusal> {
        let document = || self.document(params);
        let position = || from_value::<lsp::Position>(params["position"].clone()).map_err(invalid);
        let range = || from_value::<lsp::Range>(params["range"].clone()).map_err(invalid);
        Ok(match method.strip_prefix("textDocument/").unwrap_or_default() {
            "codeAction" => json!(actions::quick_fixes(document()?, range()?)),
            "completion" => {
                json!(completion::complete(
                    document()?,
                    position()?,
                    &self.passes,
                    self.has_snippets
                ))
            }
            "definition" => json!(navigation::definition(document()?, position()?)),
            "documentHighlight" => json!(navigation::highlights(document()?, position()?)),
            "documentSymbol" => json!(structure::symbols(document()?)),
            "foldingRange" => json!(structure::folds(document()?)),
            "formatting" => json!(formatting::edits(&document()?.text)),
            "hover" => json!(hover::hover(document()?, position()?, &self.passes)),
            "inlayHint" => json!(hints::hints(document()?, range()?)),
            "prepareRename" => json!(navigation::prepare_rename(document()?, position()?)),
            "references" => {
                let with_definition = params["context"]["includeDeclaration"] == true;
                json!(navigation::references(document()?, position()?, with_definition))
            }
            "rename" => {
                let name = params["newName"].as_str().ok_or(invalid("it has no `newName`"))?;
                let edit = navigation::rename(document()?, position()?, name);
                json!(edit.map_err(|why| (ErrorCode::RequestFailed, why))?)
            }
            "semanticTokens/full" => json!(semantic_tokens::tokens(document()?, 0..usize::MAX)),
            "semanticTokens/range" => {
                json!(semantic_tokens::tokens(document()?, document()?.text.offsets(range()?)))
            }
            "signatureHelp" => json!(signature::help(document()?, position()?)),
            _ => return Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        })
    }
}

/// The result of `initialize`.
fn introduction() -> Value {
    json!({
        "serverInfo": {"name": "graph-lsp", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "textDocumentSync": {"openClose": true, "change": lsp::TextDocumentSyncKind::Incremental},
            "codeActionProvider": {"codeActionKinds": [lsp::CodeActionKind::QuickFix]},
            "completionProvider": {"triggerCharacters": ["%", "@", "!", "#"]},
            "definitionProvider": true,
            "documentFormattingProvider": true,
            "documentHighlightProvider": true,
            "documentSymbolProvider": true,
            "foldingRangeProvider": true,
            "hoverProvider": true,
            "inlayHintProvider": true,
            "referencesProvider": true,
            "renameProvider": {"prepareProvider": true},
            "semanticTokensProvider": {
                "legend": {
                    "tokenTypes": semantic_tokens::TYPES,
                    "tokenModifiers": semantic_tokens::MODIFIERS,
                },
                "full": true,
                "range": true,
            },
            "signatureHelpProvider": {"triggerCharacters": ["(", ","]},
        },
    })
}

fn invalid(why: impl ToString) -> Refusal {
    (ErrorCode::InvalidParams, why.to_string())
}

fn log(message: String) -> Message {
    let params = lsp::LogMessageParams { kind: lsp::MessageType::Error, message };
    Notification::new("window/logMessage".to_owned(), params).into()
}

/// A bug, perhaps in a driver's own op, fails one message and not the session. A document is never
/// changed in place, so none is left half done.
fn guarded<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    let crashed =
        |_| Err((ErrorCode::InternalError, "graph-lsp has a bug; see its log".to_owned()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(crashed)
}
