use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Category, Message, Part, Tool, ToolChoice, Tuning};

/// What to ask. A string, a message or a list of messages converts into one.
///
/// ```
/// # use acp_llm::{Message, Request};
/// let request = Request::from([Message::system("Be brief."), Message::user("Why is the sky blue?")])
///     .model("sonnet")
///     .effort("low");
/// assert_eq!(request.get_model(), Some("sonnet"));
/// ```
///
/// As JSON it has a key for each `get_` method. Any of them may be left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Request {
    #[serde(deserialize_with = "read_messages")]
    pub(crate) messages: Vec<Message>,
    pub(crate) whole_history: bool,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) format: Format,
    pub(crate) whole_json: bool,
    pub(crate) whole_text: bool,
    pub(crate) discard_text: bool,
    pub(crate) final_message: bool,
    pub(crate) stream_arguments: bool,
    pub(crate) stop: Vec<String>,
    pub(crate) max_tokens: Option<u64>,
    model: Option<String>,
    effort: Option<String>,
    mode: Option<String>,
    options: BTreeMap<String, String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(with = "humantime_serde")]
    pub(crate) timeout: Option<Duration>,
    /// The message is this slash command, and is sent as one.
    pub(crate) command: Option<String>,
    /// Only a typed call sets it, on its way into the pipeline.
    #[cfg(feature = "schema")]
    #[serde(skip)]
    pub(crate) type_check: Option<TypeCheck>,
}

fn read_messages<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Message>, D::Error> {
    let mut messages = Vec::<Message>::deserialize(from)?;
    messages.iter_mut().flat_map(|it| &mut it.parts).for_each(Part::follow_media_type);
    Ok(messages)
}

/// Says why JSON that is valid by its schema is still no value of the caller's type.
#[cfg(feature = "schema")]
#[derive(Debug, Clone, Copy)]
pub(crate) struct TypeCheck(pub fn(&str) -> super::Result<(), String>);

#[cfg(feature = "schema")]
impl PartialEq for TypeCheck {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

/// The form that an answer must have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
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

impl Request {
    /// Adds a message.
    pub fn message(mut self, message: Message) -> Self {
        self.messages.push(message);
        self
    }

    /// Tells a named session that the messages may repeat its history, as a framework's do.
    ///
    /// If the session ends with the earlier messages, only the new ones are added. Any other
    /// history is answered without the session and is not stored, and a notice says so. If the
    /// session waits for tool results and none come, the agent is told that.
    pub fn whole_history(mut self) -> Self {
        self.whole_history = true;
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

    /// In a stream, holds text and reasoning back until the model has finished them, as `generate`
    /// does. An answer that breaks off can then be begun again, where it would else be an error.
    pub fn whole_text(mut self) -> Self {
        self.whole_text = true;
        self
    }

    /// In a stream, gives the answer's text only as events, so that a long one takes no memory.
    /// The response's `text` is then empty, except for JSON, a forced tool call or a named session.
    pub fn discard_text(mut self) -> Self {
        self.discard_text = true;
        self
    }

    /// Makes the answer the agent's last message alone, without what it said while it worked. A
    /// stream gives that text at the end. A named session still stores all that was said.
    pub fn final_message(mut self) -> Self {
        self.final_message = true;
        self
    }

    /// In a stream, gives the arguments of an answer's first tool call in pieces too, where the
    /// agent shows them while they are written. If the model then abandons that call, the turn fails.
    pub fn stream_arguments(mut self) -> Self {
        self.stream_arguments = true;
        self
    }

    /// Ends the answer before the first of these sequences.
    pub fn stop(mut self, sequences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.stop.extend(sequences.into_iter().map(Into::into));
        self
    }

    /// Ends the answer after about this many tokens. The estimate cuts neither early nor in a word.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Chooses the model for this request.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Chooses the reasoning effort for this request.
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.effort = Some(effort.into());
        self
    }

    /// Chooses the agent's mode for this request.
    pub fn mode(mut self, mode: impl Into<String>) -> Self {
        self.mode = Some(mode.into());
        self
    }

    /// Sets one of the agent's options for this request.
    pub fn option(mut self, id: impl Into<String>, value: impl Into<String>) -> Self {
        let id = id.into();
        match Category::of(&id) {
            Some(Category::Model) => self.model(value),
            Some(Category::Effort) => self.effort(value),
            Some(Category::Mode) => self.mode(value),
            None => {
                self.options.insert(id, value.into());
                self
            }
        }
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

impl Request {
    /// The messages.
    pub fn get_messages(&self) -> &[Message] {
        &self.messages
    }

    /// Whether the messages may repeat a named session's history.
    pub fn get_whole_history(&self) -> bool {
        self.whole_history
    }

    /// The tools that the agent may call.
    pub fn get_tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Whether the agent must call a tool.
    pub fn get_tool_choice(&self) -> &ToolChoice {
        &self.tool_choice
    }

    /// The form that the answer must have.
    pub fn get_format(&self) -> &Format {
        &self.format
    }

    /// Whether a stream holds JSON back until it is whole.
    pub fn get_whole_json(&self) -> bool {
        self.whole_json
    }

    /// Whether a stream holds text back until the model has finished it.
    pub fn get_whole_text(&self) -> bool {
        self.whole_text
    }

    /// Whether a stream gives the text only as events.
    pub fn get_discard_text(&self) -> bool {
        self.discard_text
    }

    /// Whether the answer is the agent's last message alone.
    pub fn get_final_message(&self) -> bool {
        self.final_message
    }

    /// Whether a stream gives a tool call's arguments in pieces too.
    pub fn get_stream_arguments(&self) -> bool {
        self.stream_arguments
    }

    /// The stop sequences.
    pub fn get_stop(&self) -> &[String] {
        &self.stop
    }

    /// The limit on the answer's tokens.
    pub fn get_max_tokens(&self) -> Option<u64> {
        self.max_tokens
    }

    /// The model that it chooses.
    pub fn get_model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// The reasoning effort that it chooses.
    pub fn get_effort(&self) -> Option<&str> {
        self.effort.as_deref()
    }

    /// The mode that it chooses.
    pub fn get_mode(&self) -> Option<&str> {
        self.mode.as_deref()
    }

    /// The other options that it sets.
    pub fn get_options(&self) -> &BTreeMap<String, String> {
        &self.options
    }

    /// Its deadline for the whole turn.
    pub fn get_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// The name of the slash command that it runs.
    pub fn get_command(&self) -> Option<&str> {
        self.command.as_deref()
    }

    /// Leaves out what it chooses, for a fallback. Tells which choices another agent goes without.
    pub(crate) fn drop_choices(&mut self, is_same_agent: bool) -> Vec<String> {
        self.model = None;
        if is_same_agent {
            return Vec::new();
        }
        let mode = self.mode.take().map(|_| "mode".into());
        mode.into_iter().chain(std::mem::take(&mut self.options).into_keys()).collect()
    }

    pub(crate) fn tuning(&self) -> Tuning {
        let mut tuning = Tuning::default();
        let named = [("model", &self.model), ("effort", &self.effort), ("mode", &self.mode)];
        let named = named.into_iter().filter_map(|(id, value)| Some((id.into(), value.clone()?)));
        self.options.clone().into_iter().chain(named).for_each(|(id, value)| tuning.set(id, value));
        tuning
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
