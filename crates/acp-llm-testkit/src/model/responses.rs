//! OpenAI Responses.

use serde_json::{Value, json};

use super::conversation::{Conversation, Entry, Tool, joined, texts};
use super::plan::{Finish, Piece};
use super::{CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, Writer, new_id};
use crate::items;

pub(super) fn read(body: &Value) -> Conversation<'_> {
    let entry = |item: &Value| match (item["role"].as_str(), item["type"].as_str()) {
        (Some("user"), _) => Some(Entry::User(texts(&item["content"]))),
        (Some("assistant"), _) => Some(Entry::Answer),
        (_, Some("function_call" | "custom_tool_call")) => Some(Entry::Call),
        (_, Some("function_call_output" | "custom_tool_call_output")) => {
            Some(Entry::Result(joined(&item["output"])))
        }
        _ => None,
    };
    let input = items(&body["input"]);
    let lone_text = body["input"].as_str().map(|text| Entry::User(vec![text.to_owned()]));
    // Codex offers some tools in an item of the input.
    let offered = [body].into_iter().chain(input).flat_map(|holder| items(&holder["tools"]));
    Conversation {
        entries: lone_text.into_iter().chain(input.iter().filter_map(entry)).collect(),
        tools: offered.flat_map(|tool| tools_in(tool, None)).collect(),
        system: joined(&body["instructions"]),
        schema: &body["text"]["format"]["schema"],
    }
}

fn tools_in(tool: &Value, namespace: Option<&str>) -> Vec<Tool> {
    if tool["type"] == "namespace" {
        let members = items(&tool["tools"]).iter();
        return members.flat_map(|member| tools_in(member, tool["name"].as_str())).collect();
    }
    let (namespace, custom) = (namespace.map(str::to_owned), tool["type"] == "custom");
    vec![Tool { namespace, custom, ..Tool::named(&tool["name"]) }]
}

pub(super) fn writer(body: &Value, input_tokens: u64) -> Box<dyn Writer> {
    let response = json!({
        "id": new_id("resp"), "object": "response", "created_at": 1, "model": body["model"],
        "status": "in_progress", "output": [],
    });
    Box::new(Response { response, input_tokens, ..Response::default() })
}

#[derive(Default)]
struct Response {
    response: Value,
    output: Vec<Value>,
    /// The message that is being written, and its text.
    message: Option<(Value, String)>,
    events: Vec<Value>,
    sequence: u64,
    input_tokens: u64,
}

impl Response {
    fn emit(&mut self, kind: &str, mut event: Value) {
        event["type"] = format!("response.{kind}").into();
        event["sequence_number"] = self.sequence.into();
        self.sequence += 1;
        self.events.push(event);
    }

    fn emit_about(&mut self, item: &Value, kind: &str, mut event: Value) {
        event["item_id"] = item["id"].clone();
        event["output_index"] = self.output.len().into();
        self.emit(kind, event);
    }

    fn open(&mut self, item: Value) -> Value {
        self.close_message();
        self.emit("output_item.added", json!({"output_index": self.output.len(), "item": item}));
        item
    }

    fn close(&mut self, mut item: Value, field: &str, content: Value) {
        item[field] = content;
        item["status"] = "completed".into();
        self.emit("output_item.done", json!({"output_index": self.output.len(), "item": item}));
        self.output.push(item);
    }

    fn write_text(&mut self, delta: &str) {
        let (item, text) = self.message.take().unwrap_or_else(|| {
            let id = new_id("msg");
            let item =
                self.open(json!({"type": "message", "id": id, "role": "assistant", "content": []}));
            self.emit_about(
                &item,
                "content_part.added",
                json!({"content_index": 0, "part": text_part("")}),
            );
            (item, String::new())
        });
        self.emit_about(&item, "output_text.delta", json!({"content_index": 0, "delta": delta}));
        self.message = Some((item, text + delta));
    }

    fn close_message(&mut self) {
        let Some((item, text)) = self.message.take() else { return };
        let part = text_part(&text);
        self.emit_about(&item, "output_text.done", json!({"content_index": 0, "text": text}));
        self.emit_about(&item, "content_part.done", json!({"content_index": 0, "part": part}));
        self.close(item, "content", json!([part]));
    }

    fn write_thought(&mut self, text: &str) {
        let item = self.open(json!({"type": "reasoning", "id": new_id("rs"), "summary": []}));
        let part = |text| json!({"type": "summary_text", "text": text});
        for (kind, field, value) in [
            ("part.added", "part", part("")),
            ("text.delta", "delta", text.into()),
            ("text.done", "text", text.into()),
            ("part.done", "part", part(text)),
        ] {
            let event = json!({"summary_index": 0, field: value});
            self.emit_about(&item, &format!("reasoning_summary_{kind}"), event);
        }
        self.close(item, "summary", json!([part(text)]));
    }

    fn write_call(&mut self, tool: &Tool, input: &str, is_whole: bool) {
        let (kind, field) = if tool.custom {
            ("custom_tool_call", "input")
        } else {
            ("function_call", "arguments")
        };
        let mut item = json!({"type": kind, "id": new_id("fc"), "call_id": new_id("call"), "name": tool.name, field: ""});
        if let Some(namespace) = &tool.namespace {
            item["namespace"] = namespace.as_str().into();
        }
        let item = self.open(item);
        self.emit_about(&item, &format!("{kind}_{field}.delta"), json!({"delta": input}));
        if is_whole {
            self.emit_about(&item, &format!("{kind}_{field}.done"), json!({field: input}));
            self.close(item, field, input.into());
        }
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

impl Writer for Response {
    fn start(&mut self) -> Vec<Value> {
        self.emit("created", json!({"response": self.response}));
        std::mem::take(&mut self.events)
    }

    fn piece(&mut self, piece: &Piece) -> Vec<Value> {
        match piece {
            Piece::Thought(text) => self.write_thought(text),
            Piece::Text(text) => self.write_text(text),
            Piece::Call(tool, input) => self.write_call(tool, input, true),
            Piece::HalfCall(tool, input) => self.write_call(tool, input, false),
        }
        std::mem::take(&mut self.events)
    }

    fn overload(&mut self) -> Value {
        let mut response = self.response.clone();
        response["status"] = "failed".into();
        response["error"] = json!({"code": "server_error", "message": "The server is overloaded"});
        json!({"type": "response.failed", "sequence_number": self.sequence, "response": response})
    }

    fn finish(&mut self, finish: Finish) -> (Vec<Value>, Value) {
        self.close_message();
        let mut response = self.response.take();
        let reason = match finish {
            Finish::Length => Some("max_output_tokens"),
            Finish::Filtered => Some("content_filter"),
            Finish::Stop | Finish::Calls => None,
        };
        let status = if reason.is_some() { "incomplete" } else { "completed" };
        if let Some(reason) = reason {
            response["incomplete_details"] = json!({"reason": reason});
        }
        response["status"] = status.into();
        response["output"] = json!(self.output);
        response["usage"] = json!({
            "input_tokens": self.input_tokens, "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS, "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        });
        self.emit(status, json!({"response": response}));
        (std::mem::take(&mut self.events), response)
    }
}
