//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::conversation::{Conversation, Entry, Tool, joined, texts};
use super::plan::{Finish, Piece};
use super::{CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, Writer, append, new_id};
use crate::items;

pub(super) fn read(body: &Value) -> Conversation<'_> {
    let entry = |message: &Value| match message["role"].as_str()? {
        "user" => Some(Entry::User(texts(&message["content"]))),
        "tool" => Some(Entry::Result(joined(&message["content"]))),
        "assistant" if items(&message["tool_calls"]).is_empty() => Some(Entry::Answer),
        "assistant" => Some(Entry::Call),
        _ => None,
    };
    let messages = items(&body["messages"]);
    let system = messages.first().filter(|message| message["role"] != "user");
    Conversation {
        entries: messages.iter().filter_map(entry).collect(),
        tools: items(&body["tools"]).iter().map(|t| Tool::named(&t["function"]["name"])).collect(),
        system: system.map(|message| joined(&message["content"])).unwrap_or_default(),
        schema: &body["response_format"]["json_schema"]["schema"],
    }
}

pub(super) fn writer(body: &Value, input_tokens: u64) -> Box<dyn Writer> {
    Box::new(Completion {
        head: json!({"id": new_id("chatcmpl"), "created": 1, "model": body["model"]}),
        message: json!({"role": "assistant", "content": null}),
        calls: Vec::new(),
        input_tokens,
    })
}

struct Completion {
    head: Value,
    message: Value,
    calls: Vec<Value>,
    input_tokens: u64,
}

impl Completion {
    fn object(&self, kind: &str, choices: Value) -> Value {
        let mut object = self.head.clone();
        object["object"] = kind.into();
        object["choices"] = choices;
        object
    }

    fn chunk(&self, delta: Value, reason: Option<&str>) -> Value {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
        self.object("chat.completion.chunk", json!([choice]))
    }
}

impl Writer for Completion {
    fn start(&mut self) -> Vec<Value> {
        vec![self.chunk(json!({"role": "assistant"}), None)]
    }

    fn piece(&mut self, piece: &Piece) -> Vec<Value> {
        let mut text_delta = |field: &str, text: &str| {
            append(&mut self.message[field], text);
            json!({field: text})
        };
        let delta = match piece {
            Piece::Thought(text) => text_delta("reasoning_content", text),
            Piece::Text(text) => text_delta("content", text),
            Piece::Call(tool, input) | Piece::HalfCall(tool, input) => {
                let function = json!({"name": tool.name, "arguments": input});
                let mut call =
                    json!({"id": new_id("call"), "type": "function", "function": function});
                self.calls.push(call.clone());
                call["index"] = (self.calls.len() - 1).into();
                json!({"tool_calls": [call]})
            }
        };
        vec![self.chunk(delta, None)]
    }

    fn overload(&mut self) -> Value {
        json!({"error": {"type": "server_error", "code": 503, "message": "The server is overloaded"}})
    }

    fn finish(&mut self, finish: Finish) -> (Vec<Value>, Value) {
        let reason = match finish {
            Finish::Stop => "stop",
            Finish::Calls => "tool_calls",
            Finish::Length => "length",
            Finish::Filtered => "content_filter",
        };
        if !self.calls.is_empty() {
            self.message["tool_calls"] = json!(self.calls);
        }
        let last = self.chunk(json!({}), Some(reason));
        self.head["usage"] = json!({
            "prompt_tokens": self.input_tokens, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        });
        let usage = self.object("chat.completion.chunk", json!([]));
        let choice = json!({"index": 0, "message": self.message, "finish_reason": reason});
        (vec![last, usage, "[DONE]".into()], self.object("chat.completion", json!([choice])))
    }
}
