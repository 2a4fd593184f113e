//! The floor: an agent driven by a bare loop, with no deadlines, policy, pool or recovery.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::http::{self, Connection};
use crate::meter::Running;
use crate::turn::{Reply, Stopwatch, Subject, TOOL_RESULT, Turn};

#[derive(Deserialize)]
struct Frame<'a> {
    id: Option<Value>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<Params<'a>>,
    result: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    update: Option<Update<'a>>,
}

#[derive(Deserialize)]
struct Update<'a> {
    #[serde(rename = "sessionUpdate")]
    kind: &'a str,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

pub(crate) struct Floor {
    agent: Running,
    frames: BufReader<ChildStdout>,
    calls: u64,
    session: Value,
}

impl Floor {
    /// An agent that has been told nothing yet.
    pub(crate) fn launch(command: &mut Command) -> Result<Self> {
        let mut agent = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let stdout = agent.0.stdout.take().context("no stdout")?;
        let frames = BufReader::with_capacity(64 << 10, stdout);
        Ok(Self { agent, frames, calls: 0, session: Value::Null })
    }

    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut floor = Self::launch(command)?;
        floor.call(
            "initialize",
            &json!({"protocolVersion": 1, "clientCapabilities": {}}),
            |_| (),
        )?;
        Ok(floor)
    }

    pub(crate) fn call(
        &mut self,
        method: &str,
        params: &Value,
        mut on_text: impl FnMut(&str),
    ) -> Result<Value> {
        self.calls += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params});
        let stdin = self.agent.0.stdin.as_mut().context("no stdin")?;
        stdin.write_all((request.to_string() + "\n").as_bytes())?;
        let mut line = String::new();
        loop {
            line.clear();
            ensure!(self.frames.read_line(&mut line)? > 0, "the agent ended during {method}");
            let Ok(frame) = serde_json::from_str::<Frame>(&line) else { continue };
            match (frame.id, frame.method, frame.params.and_then(|params| params.update)) {
                (_, _, Some(Update { kind: "agent_message_chunk", content: Some(content) })) => {
                    let text = serde_json::from_str::<Content>(content.get())?.text;
                    // Copilot sends its notices as answer text.
                    if !text.starts_with("Info: ") {
                        on_text(&text);
                    }
                }
                (Some(_), Some(asked), _) => bail!("the agent asked for {asked}"),
                (Some(_), None, _) => match frame.error {
                    Some(error) => bail!("{method} failed: {error}"),
                    None => return Ok(frame.result.unwrap_or_default()),
                },
                _ => {}
            }
        }
    }

    fn open(&mut self, servers: &[Value]) -> Result<()> {
        let params = json!({"cwd": std::env::current_dir()?, "mcpServers": servers});
        self.session = self.call("session/new", &params, |_| ())?["sessionId"].take();
        Ok(())
    }

    fn prompt(&mut self, text: &str, on_text: impl FnMut(&str)) -> Result<()> {
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        self.call("session/prompt", &params, on_text).map(drop)
    }
}

impl Subject for Floor {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        if turn.tools > 0 {
            self.open(&[bare_tool_server()?])?;
        }
        let mut watch = Stopwatch::start()?;
        if turn.tools == 0 && turn.history.is_empty() {
            self.open(&[])?;
        }
        self.prompt(&turn.prompt, |text| watch.text(text))?;
        watch.stop()
    }
}

pub(crate) fn print_answer(agent: &str, prompt: &str) -> Result<()> {
    let mut floor = Floor::start(&mut Command::new(agent))?;
    floor.open(&[])?;
    let (mut stdout, mut written) = (io::BufWriter::new(io::stdout().lock()), Ok(()));
    floor.prompt(prompt, |text| {
        if written.is_ok() {
            written = stdout.write_all(text.as_bytes());
        }
    })?;
    written.and_then(|()| stdout.flush())?;
    // The agent ends with its stdin; the care that dropping it takes is no part of a floor.
    floor.agent.0.wait()?;
    std::process::exit(0)
}

/// Starts an MCP server that answers at once, and gives its entry for `session/new`.
fn bare_tool_server() -> Result<Value> {
    let (listener, port) = http::listen()?;
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(|| answer_calls(Connection::on(stream)?));
        }
    });
    let url = format!("http://127.0.0.1:{port}/");
    Ok(json!({"type": "http", "name": "bare", "url": url, "headers": []}))
}

fn answer_calls(mut connection: Connection) -> Result<()> {
    loop {
        let request: Value = serde_json::from_slice(&connection.receive()?.body)?;
        let result = match request["method"].as_str() {
            Some("tools/list") => json!({"tools": [{"name": "tool0", "inputSchema": {}}]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": TOOL_RESULT}]}),
            _ => json!({}),
        };
        let body = json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string();
        connection.send(&format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        ))?;
    }
}
