//! A conversation as its client holds it, and its request in each dialect.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::http::Post;
use crate::reply::{self, Answer, Call, Outcome};

pub(crate) const TOOL: &str = "lookup";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Chat,
    Responses,
    Messages,
}

#[derive(Debug, Clone)]
pub(crate) enum Entry {
    User(String),
    Assistant(String),
    Calls(Vec<Call>),
    /// Each with its call's id.
    Results(Vec<(String, String)>),
}

#[derive(Debug, Clone)]
pub(crate) struct Conversation {
    pub dialect: Dialect,
    pub model: String,
    pub system: Option<String>,
    /// How many tools it offers. The first is [`TOOL`].
    pub tools: usize,
    pub is_streamed: bool,
    /// Whether it sends `previous_response_id` in place of its history.
    pub is_chained: bool,
    /// The last stored response, and how many entries it stands for.
    pub stored: Option<(String, usize)>,
    pub entries: Vec<Entry>,
}

impl Dialect {
    pub(crate) const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    fn tool(self, index: usize) -> Value {
        let name = if index == 0 { TOOL.into() } else { format!("other{index}") };
        let schema = json!({"type": "object", "properties": {"key": {"type": "string"}}});
        match self {
            Self::Chat => {
                json!({"type": "function", "function": {"name": name, "parameters": schema}})
            }
            Self::Responses => json!({"type": "function", "name": name, "parameters": schema}),
            Self::Messages => json!({"name": name, "input_schema": schema}),
        }
    }

    fn messages(self, entry: &Entry) -> Vec<Value> {
        match (entry, self) {
            (Entry::User(text), _) => vec![json!({"role": "user", "content": text})],
            (Entry::Assistant(text), _) => vec![json!({"role": "assistant", "content": text})],
            (Entry::Calls(calls), _) => {
                let calls: Vec<_> = calls.iter().map(|call| self.call(call)).collect();
                match self {
                    Self::Chat => vec![json!({"role": "assistant", "tool_calls": calls})],
                    Self::Responses => calls,
                    Self::Messages => vec![json!({"role": "assistant", "content": calls})],
                }
            }
            (Entry::Results(results), _) => {
                let results = results.iter().map(|(id, text)| self.result(id, text)).collect();
                match self {
                    Self::Messages => {
                        vec![json!({"role": "user", "content": Value::Array(results)})]
                    }
                    _ => results,
                }
            }
        }
    }

    fn call(self, Call { id, name, arguments }: &Call) -> Value {
        let text = arguments.to_string();
        match self {
            Self::Chat => {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}})
            }
            Self::Responses => {
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": text})
            }
            Self::Messages => {
                json!({"type": "tool_use", "id": id, "name": name, "input": arguments})
            }
        }
    }

    fn result(self, id: &str, text: &str) -> Value {
        match self {
            Self::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
            Self::Responses => {
                json!({"type": "function_call_output", "call_id": id, "output": text})
            }
            Self::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
        }
    }
}

impl Conversation {
    pub(crate) fn new(dialect: Dialect, model: &str) -> Self {
        Self {
            dialect,
            model: model.into(),
            system: None,
            tools: 0,
            is_streamed: false,
            is_chained: false,
            stored: None,
            entries: Vec::new(),
        }
    }

    pub(crate) fn streamed(self, is_streamed: bool) -> Self {
        Self { is_streamed, ..self }
    }

    pub(crate) fn with_tools(self, tools: usize) -> Self {
        Self { tools, ..self }
    }

    /// A copy that has one more message from the user.
    pub(crate) fn and(&self, prompt: &str) -> Self {
        let mut longer = self.clone();
        longer.entries.push(Entry::User(prompt.into()));
        longer
    }

    pub(crate) fn body(&self) -> Value {
        let dialect = self.dialect;
        let mut body = json!({"model": self.model, "stream": self.is_streamed});
        let unsent = &self.entries[self.stored.as_ref().map_or(0, |(_, count)| *count)..];
        let mut messages: Vec<_> = unsent.iter().flat_map(|it| dialect.messages(it)).collect();
        if let Some((id, _)) = &self.stored {
            body["previous_response_id"] = json!(id);
        }
        match (&self.system, dialect) {
            (None, _) => {}
            (Some(it), Dialect::Chat) => {
                messages.insert(0, json!({"role": "system", "content": it}))
            }
            (Some(it), Dialect::Responses) => body["instructions"] = json!(it),
            (Some(it), Dialect::Messages) => body["system"] = json!(it),
        }
        if self.tools > 0 {
            body["tools"] = (0..self.tools).map(|index| dialect.tool(index)).collect();
        }
        if dialect == Dialect::Messages {
            body["max_tokens"] = json!(1 << 30);
        }
        body[if dialect == Dialect::Responses { "input" } else { "messages" }] = messages.into();
        body
    }

    /// Sends it as it stands. An answer joins it.
    pub(crate) fn send(&mut self, to: &impl Post) -> Result<Outcome> {
        let outcome = reply::read(self, &to.post(self.dialect.path(), &self.body())?)?;
        if let Outcome::Answered(answer) = &outcome {
            self.entries.push(match answer.calls.is_empty() {
                true => Entry::Assistant(answer.text.clone()),
                false => Entry::Calls(answer.calls.clone()),
            });
            if self.is_chained {
                self.stored = Some((answer.id.clone(), self.entries.len()));
            }
        }
        Ok(outcome)
    }

    pub(crate) fn ask(&mut self, to: &impl Post, prompt: &str) -> Result<Answer> {
        self.entries.push(Entry::User(prompt.into()));
        self.send(to)?.answer()
    }

    /// A turn in which the agent must say `text`.
    pub(crate) fn echo(&mut self, to: &impl Post, text: &str) -> Result<Answer> {
        let answer = self.ask(to, &format!("@@echo {text}"))?;
        ensure!(answer.text == text, "the answer is {:?}, not {text:?}", answer.text);
        Ok(answer)
    }
}
