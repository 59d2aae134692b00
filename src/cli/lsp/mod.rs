//! `graph-lsp`: the language server, over standard input and output.

mod framing;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use clap::{ColorChoice, Parser};
use lsp_server::Message;

use self::framing::Incoming;
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code};
use crate::base::cannot;
use crate::lsp::Server;
use crate::passes::{ALL, Pass};

/// The language server for .gir files. An editor starts it, and talks to it over standard input and
/// output.
#[derive(Parser)]
#[command(name = "graph-lsp", version)]
struct Flags {
    /// Changes nothing; editors pass it
    #[arg(long)]
    stdio: bool,
}

/// Runs `graph-lsp` on the process's arguments.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Runs `graph-lsp` with more passes than its own. It also knows each op that has been
/// [registered](crate::dialect::OpDef::register).
pub fn main_with(extra_passes: &[&'static Pass]) -> ExitCode {
    arguments::with_flags(&[], |_: &Flags| {
        exit_code(run(Server::new([ALL, extra_passes].concat())))
    })
}

/// As the protocol asks, it fails unless the editor shut it down before it left.
fn run(mut server: Server) -> Result<(), Failure> {
    let (sender, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while framing::read(&mut input).is_some_and(|message| sender.send(message).is_ok()) {}
    });
    let fail =
        |error| Terminal::new(ColorChoice::Auto).fail(&cannot("write to the editor", &error));
    serve(&mut server, &inbox, &mut io::stdout().lock()).map_err(fail)?;
    if server.is_shut_down() { Ok(()) } else { Err(Failure::Input) }
}

fn serve(server: &mut Server, inbox: &Receiver<Incoming>, out: &mut impl Write) -> io::Result<()> {
    let is = |method: &str, incoming: &Incoming| matches!(incoming, Ok(Message::Notification(message)) if message.method == method);
    let mut waiting = None;
    while let Some(incoming) = waiting.take().or_else(|| inbox.recv().ok()) {
        let is_edit = is("textDocument/didChange", &incoming);
        match incoming {
            _ if is("exit", &incoming) => break,
            Ok(message) => server.handle(message).iter().try_for_each(|reply| reply.write(out))?,
            Err(malformed) => malformed.write_reply(out)?,
        }
        // Of the edits that pile up while the user types, only the last is checked.
        waiting = inbox.try_recv().ok();
        if !(is_edit && waiting.as_ref().is_some_and(|next| is("textDocument/didChange", next))) {
            server.publish().iter().try_for_each(|message| message.write(out))?;
        }
    }
    Ok(())
}
