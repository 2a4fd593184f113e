//! One turn, in the same terms for every subject.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What every tool answers.
pub(crate) const TOOL_RESULT: &str = "42";
pub(crate) const CHUNK_BYTES: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// Earlier questions with their answers.
    pub history: Vec<(String, String)>,
    pub prompt: String,
    /// Only a gateway is sent this.
    pub system: Option<String>,
    pub stream: bool,
    /// The size of an image to send along.
    pub image: Option<usize>,
    /// How many tools to offer. The subject answers calls until there are none.
    pub tools: usize,
    pub tool_description: Option<String>,
    /// How many parameters each tool has beside `city`, each an object behind a reference.
    pub tool_parameters: usize,
    /// Whether to ask for a [`Rows`].
    pub object: bool,
    /// Whether reasoning and activity are wanted, where they have to be asked for.
    pub details: bool,
    pub session: Option<String>,
    pub stop: Vec<String>,
    /// The right answer; empty if the caller checks it.
    #[serde(skip)]
    pub expected: String,
}

/// Times are in seconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    pub text: String,
    /// Reasoning and the titles of activity.
    pub details: String,
    /// Whether `text` was drawn on a terminal.
    pub drawn: bool,
    /// Until the first text.
    pub first: f64,
    pub wall: f64,
    pub cpu: f64,
    /// The process's peak memory so far, in bytes, if it was measured.
    pub peak: f64,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Rows {
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Row {
    pub id: usize,
    pub name: String,
}

/// A client of an agent: ours, a peer or the floor.
pub(crate) trait Subject {
    fn take(&mut self, turn: &Turn) -> Result<Reply>;

    fn ask(&mut self, turn: &Turn) -> Result<Reply> {
        let reply = self.take(turn)?;
        turn.check(&reply)?;
        Ok(reply)
    }
}

impl Turn {
    /// The script has lines of its own, as some peers put a label before a message.
    pub(crate) fn scripted(script: &str, expected: impl Into<String>) -> Self {
        Self { prompt: format!("Go.\n{script}\n"), expected: expected.into(), ..Self::default() }
    }

    pub(crate) fn echo(text: &str) -> Self {
        Self::scripted(&format!("@@echo {text}"), text)
    }

    pub(crate) fn chunks(count: usize) -> Self {
        let script = format!("@@chunks {count} {CHUNK_BYTES}");
        Self::scripted(&script, "x".repeat(count * CHUNK_BYTES)).streamed()
    }

    /// ASCII text in chunks of ten bytes.
    pub(crate) fn dripped(text: String) -> Self {
        let line = |piece| format!("@@chunk {}\n", json!(String::from_utf8_lossy(piece)));
        let script: String = text.as_bytes().chunks(10).map(line).collect();
        Self::scripted(&script, text).streamed()
    }

    /// An object of about that size.
    pub(crate) fn object(bytes: usize) -> Self {
        let row = |id| Row { id: 1_000_000 + id, name: "A short name".into() };
        let rows = Rows { rows: (0..bytes.div_ceil(37)).map(row).collect() };
        Self { object: true, ..Self::dripped(json!(rows).to_string()) }
    }

    /// Calls of a tool, one after another.
    pub(crate) fn tool_rounds(rounds: usize, tools: usize) -> Self {
        let script = "@@then tool0 {\"city\": \"Oslo\"}\n".repeat(rounds);
        Self { tools, ..Self::scripted(&script, format!("RESULT {TOOL_RESULT}")) }
    }

    pub(crate) fn streamed(self) -> Self {
        Self { stream: true, ..self }
    }

    /// Asks the same again, as the conversation's next turn.
    pub(crate) fn go_on(&mut self, reply: &Reply) {
        self.history.push((self.prompt.clone(), reply.text.clone()));
    }

    /// The name, description and parameters of each tool.
    pub(crate) fn tools(&self) -> impl Iterator<Item = (String, &str, Value)> {
        let about = self.tool_description.as_deref().unwrap_or("Gives the temperature in a city.");
        (0..self.tools).map(move |index| {
            let city = json!({"type": "object", "properties": {"city": {"type": "string"}}});
            let mut parameters = city.clone();
            for name in (0..self.tool_parameters).map(|index| format!("place{index}")) {
                parameters["properties"][&name] = json!({"$ref": format!("#/$defs/{name}")});
                parameters["$defs"][&name] = city.clone();
            }
            (format!("tool{index}"), about, parameters)
        })
    }

    pub(crate) fn png(&self) -> Option<Vec<u8>> {
        self.image.map(|size| b"\x89PNG\r\n\x1a\n".iter().copied().cycle().take(size).collect())
    }

    pub(crate) fn check(&self, reply: &Reply) -> Result<()> {
        let is_right = if self.expected.is_empty() {
            !reply.text.is_empty()
        } else if reply.drawn {
            // A terminal adds styles and drops markup, but keeps the letters in order.
            let mut shown = reply.text.bytes();
            let mut letters = self.expected.bytes().filter(u8::is_ascii_alphanumeric);
            letters.all(|letter| shown.any(|byte| byte == letter))
        } else {
            reply.text.trim() == self.expected.trim()
        };
        let (got, wanted) = (&reply.text, &self.expected);
        ensure!(
            is_right,
            "wrong answer: {got:.200} ({} bytes), not {wanted:.80} ({} bytes)",
            got.len(),
            wanted.len()
        );
        Ok(())
    }
}

/// Builds the reply of a subject that runs in this process.
pub(crate) struct Stopwatch {
    began: Instant,
    cpu: f64,
    pub reply: Reply,
}

impl Stopwatch {
    pub(crate) fn start() -> Result<Self> {
        let cpu = crate::meter::cpu(std::process::id())?;
        Ok(Self { began: Instant::now(), cpu, reply: Reply::default() })
    }

    pub(crate) fn text(&mut self, text: &str) {
        if self.reply.text.is_empty() {
            self.reply.first = self.began.elapsed().as_secs_f64();
        }
        self.reply.text.push_str(text);
    }

    pub(crate) fn stop(mut self) -> Result<Reply> {
        self.reply.wall = self.began.elapsed().as_secs_f64();
        self.reply.cpu = crate::meter::cpu(std::process::id())? - self.cpu;
        Ok(self.reply)
    }
}
