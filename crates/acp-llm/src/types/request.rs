use std::time::Duration;

use serde_json::Value;

use super::{Message, Result, Tool, ToolChoice};
use crate::config::Tuning;
use crate::util::text_file;

/// What to ask. A string, a message or a list of messages converts into one.
///
/// ```
/// # use acp_llm::{Message, Request};
/// let request = Request::from([Message::system("Be brief."), Message::user("Why is the sky blue?")])
///     .model("sonnet")
///     .effort("low");
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Request {
    pub(crate) messages: Vec<Message>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) format: Format,
    pub(crate) whole_json: bool,
    pub(crate) discards_text: bool,
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    pub(crate) type_check: Option<TypeCheck>,
    pub(crate) stop: Vec<String>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) tuning: Tuning,
    pub(crate) timeout: Option<Duration>,
    /// The message is a slash command, and is sent as one.
    pub(crate) command: Option<String>,
}

/// Says why JSON that is valid by its schema is still no value of the caller's type.
pub(crate) type TypeCheck = fn(&str) -> Result<(), String>;

/// The form that an answer must have.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Format {
    /// Any text.
    #[default]
    Text,
    /// Any JSON value.
    Json,
    /// JSON that is valid by this JSON Schema.
    Schema(Value),
}

impl Format {
    /// Requires the JSON Schema that is in a file.
    pub fn read_schema(path: impl AsRef<std::path::Path>) -> Result<Self> {
        text_file::json(path.as_ref()).map(Self::Schema)
    }
}

impl Request {
    /// Adds a message.
    pub fn message(mut self, message: Message) -> Self {
        self.messages.push(message);
        self
    }

    /// Adds tools that the agent may call.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Says whether the agent must call a tool.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Requires JSON. The answer's text is then the JSON alone, and valid.
    pub fn format(mut self, format: Format) -> Self {
        self.format = format;
        self
    }

    /// In a stream, holds JSON back until it is whole and valid, as `generate` does, so that the
    /// agent can be asked again if it is not. Other events come as they happen.
    pub fn whole_json(mut self) -> Self {
        self.whole_json = true;
        self
    }

    /// In a stream, gives the answer's text only as events, so that a long one takes no memory.
    /// The response's `text` is then empty, except for JSON, a forced tool call or a named session.
    pub fn discard_text(mut self) -> Self {
        self.discards_text = true;
        self
    }

    /// Ends the answer before the first of these sequences.
    pub fn stop(mut self, sequences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.stop.extend(sequences.into_iter().map(Into::into));
        self
    }

    /// Ends the answer after this many tokens, estimated as four bytes of text each.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Chooses the model for this request.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.tuning.model = Some(model.into());
        self
    }

    /// Chooses the reasoning effort for this request.
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.tuning.effort = Some(effort.into());
        self
    }

    /// Chooses the agent's mode for this request.
    pub fn mode(mut self, mode: impl Into<String>) -> Self {
        self.tuning.mode = Some(mode.into());
        self
    }

    /// Sets one of the agent's options for this request.
    pub fn option(mut self, id: impl Into<String>, value: impl Into<String>) -> Self {
        self.tuning.set(id.into(), value.into());
        self
    }

    /// Replaces the client's deadline for the whole turn.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Runs one of the agent's slash commands. An ordinary message never runs one.
    pub fn command(name: &str, arguments: &str) -> Self {
        let name = name.trim_start_matches('/');
        let line = format!("/{name} {arguments}");
        Self { command: Some(name.into()), ..Self::from(line.trim_end()) }
    }
}

impl From<Vec<Message>> for Request {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }
}

impl From<&Vec<Message>> for Request {
    fn from(messages: &Vec<Message>) -> Self {
        messages.clone().into()
    }
}

impl From<&[Message]> for Request {
    fn from(messages: &[Message]) -> Self {
        messages.to_vec().into()
    }
}

impl<const N: usize> From<[Message; N]> for Request {
    fn from(messages: [Message; N]) -> Self {
        Vec::from(messages).into()
    }
}

impl From<Message> for Request {
    fn from(message: Message) -> Self {
        [message].into()
    }
}

impl From<String> for Request {
    fn from(prompt: String) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&String> for Request {
    fn from(prompt: &String) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&str> for Request {
    fn from(prompt: &str) -> Self {
        Message::user(prompt).into()
    }
}
