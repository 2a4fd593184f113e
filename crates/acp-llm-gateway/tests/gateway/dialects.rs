//! Each dialect's spelling of the same things, so that one test covers all three.

use serde_json::{Value, json};

use super::server::{Reply, Server, list, strings, with};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Messages,
}

use Api::{Chat, Messages, Responses};

pub(crate) const ALL: [Api; 3] = [Chat, Responses, Messages];
pub(crate) const WORK: &str = "@@think hm\n@@plan\n@@activity\n@@echo hello";

pub(crate) fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

pub(crate) fn streamed() -> Value {
    json!({"stream": true})
}

impl Api {
    pub(crate) fn pick<T>(self, chat: T, responses: T, messages: T) -> T {
        match self {
            Chat => chat,
            Responses => responses,
            Messages => messages,
        }
    }

    pub(crate) fn path(self) -> &'static str {
        self.pick("/v1/chat/completions", "/v1/responses", "/v1/messages")
    }

    pub(crate) fn body(self, messages: &[Value], more: Value) -> Value {
        with(
            json!({"model": "scripted", self.pick("messages", "input", "messages"): messages}),
            more,
        )
    }

    pub(crate) fn send(self, server: &Server, messages: &[Value], more: Value) -> Reply {
        server.post(self.path(), &self.body(messages, more))
    }

    pub(crate) fn ask(self, server: &Server, prompt: &str, more: Value) -> Reply {
        self.send(server, &[user(prompt)], more)
    }

    pub(crate) fn text(self, reply: &Value) -> String {
        match self {
            Chat => reply["choices"][0]["message"]["content"].as_str().unwrap_or("").into(),
            Responses => strings(list(&reply["output"]), "/content/0/text").concat(),
            Messages => strings(list(&reply["content"]), "/text").concat(),
        }
    }

    pub(crate) fn streamed_text(self, events: &[Value]) -> String {
        let mut events = events.to_vec();
        events.retain(|event| self != Responses || event["type"] == "response.output_text.delta");
        strings(&events, self.pick("/choices/0/delta/content", "/delta", "/delta/text")).concat()
    }

    /// A reply as it is sent back.
    pub(crate) fn echo(self, reply: &Value) -> Vec<Value> {
        match self {
            Chat => vec![reply["choices"][0]["message"].clone()],
            Responses => list(&reply["output"]).to_vec(),
            Messages => vec![json!({"role": "assistant", "content": reply["content"]})],
        }
    }

    pub(crate) fn tool(self, name: &str) -> Value {
        let schema = json!({"type": "object"});
        self.pick(
            json!({"type": "function", "function": {"name": name, "parameters": schema}}),
            json!({"type": "function", "name": name, "parameters": schema}),
            json!({"name": name, "input_schema": schema}),
        )
    }

    /// The id and the name of each tool call, in the order of the names.
    pub(crate) fn calls(self, reply: &Value) -> Vec<(String, String)> {
        let (items, id, name) = self.pick(
            (&reply["choices"][0]["message"]["tool_calls"], "/id", "/function/name"),
            (&reply["output"], "/call_id", "/name"),
            (&reply["content"], "/id", "/name"),
        );
        let pairs = strings(list(items), id).into_iter().zip(strings(list(items), name));
        let mut calls: Vec<(String, String)> =
            pairs.map(|(id, it)| (id.into(), it.into())).collect();
        calls.sort_by(|a, b| a.1.cmp(&b.1));
        calls
    }

    pub(crate) fn result(self, id: &str, text: &str) -> Value {
        self.pick(
            json!({"role": "tool", "tool_call_id": id, "content": text}),
            json!({"type": "function_call_output", "call_id": id, "output": text}),
            user(json!([{"type": "tool_result", "tool_use_id": id, "content": text}])),
        )
    }
}
