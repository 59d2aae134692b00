//! Reads messages. `lsp_server`'s own reader ends the session at the first that is malformed, and
//! allocates whatever length a header claims.

use std::io::{self, BufRead, Read, Write};

use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

use crate::base::Source;

pub(super) type Incoming = Result<Message, Malformed>;

/// What came in place of a message.
pub(super) struct Malformed {
    id: Value,
    code: ErrorCode,
    why: String,
}

impl Malformed {
    /// Its id may be null, which no [`Message`] can say.
    pub fn write_reply(&self, out: &mut impl Write) -> io::Result<()> {
        let error = json!({"code": self.code as i32, "message": self.why});
        let reply = json!({"jsonrpc": "2.0", "id": self.id, "error": error}).to_string();
        write!(out, "Content-Length: {}\r\n\r\n{reply}", reply.len())?;
        out.flush()
    }
}

/// `None` at the end of the input.
pub(super) fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let (length, mut body) = (read_headers(input)?, Vec::new());
    input.take(length).read_to_end(&mut body).ok().filter(|&read| read as u64 == length)?;
    Some(decode(&String::from_utf8_lossy(&body)))
}

/// Gives the length of the body. Whatever comes before its header is skipped, even on that line.
fn read_headers(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok().filter(|&length| length <= Source::MAX_BYTES);
        } else if line.trim().is_empty() && length.is_some() {
            return length;
        }
    }
}

fn decode(body: &str) -> Incoming {
    let value: Value = serde_json::from_str(body).map_err(|why| Malformed {
        id: Value::Null,
        code: ErrorCode::ParseError,
        why: why.to_string(),
    })?;
    let id = Some(&value["id"]).filter(|id| id.is_number() || id.is_string()).cloned();
    let is_reply = value.get("result").or(value.get("error")).is_some();
    match serde_json::from_value(value) {
        // A request whose id is out of range reads as a notification.
        Ok(Message::Notification(message)) if id.is_none() => Ok(message.into()),
        Ok(Message::Request(request)) => Ok(request.into()),
        Ok(Message::Response(reply)) if is_reply => Ok(reply.into()),
        _ => Err(Malformed {
            id: id.unwrap_or_default(),
            code: ErrorCode::InvalidRequest,
            why: "this is no request, response or notification".to_owned(),
        }),
    }
}
