//! The logic of `graph-lsp`: messages in, messages out.
//!
//! It knows only the texts that the editor sends. This layer can open no file and start no process,
//! so it never reads weights or runs a RUN line.
//!
//! Each edit parses its whole document again, and requests are answered from that one parse.
//! `server` has the protocol, `text`, `document` and `part` the state, and `names`, `context` and
//! `describe` what several features ask. Every other file is one feature.

mod actions;
mod completion;
mod context;
mod describe;
mod diagnostics;
mod document;
mod formatting;
mod hints;
mod hover;
mod names;
mod navigation;
mod part;
mod run_line;
mod semantic_tokens;
mod server;
mod signature;
mod structure;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use server::Server;
