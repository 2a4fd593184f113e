//! Frames on their way to stdout.

use std::io::{self, Write};

use serde_json::{Value, json};

/// As much as a pipe holds.
pub(super) const BATCH: usize = 64 * 1024;

/// A request's result, or its JSON-RPC error object.
pub(super) type Outcome = Result<Value, Value>;

/// Gathers frames into few writes. Its owner flushes before it waits; dropping it flushes too.
#[derive(Default)]
pub(super) struct Output(Vec<u8>);

impl Output {
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        if self.0.len() >= BATCH {
            self.flush();
        }
    }

    pub(super) fn frame(&mut self, frame: &Value) {
        self.bytes((frame.to_string() + "\n").as_bytes());
    }

    pub(super) fn update(&mut self, session: &str, update: &Value) {
        self.bytes(update_line(session, update).as_bytes());
    }

    pub(super) fn reply(&mut self, id: &Value, outcome: Outcome) {
        self.frame(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub(super) fn flush(&mut self) {
        if !self.0.is_empty() {
            // A client that has gone also closes stdin, which ends the agent.
            write_now(&self.0).ok();
            self.0.clear();
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.flush();
    }
}

pub(super) fn write_now(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

pub(super) fn warn(message: &str) {
    writeln!(io::stderr(), "scripted-agent: {message}").ok();
}

pub(super) fn error(code: i64, message: impl Into<String>) -> Value {
    json!({"code": code, "message": message.into()})
}

pub(super) fn update_line(session: &str, update: &Value) -> String {
    let params = json!({"sessionId": session, "update": update});
    json!({"jsonrpc": "2.0", "method": "session/update", "params": params}).to_string() + "\n"
}

pub(super) fn text_update(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

pub(super) fn chunk(text: &str) -> Value {
    text_update("agent_message_chunk", text)
}
