//! What a client of each HTTP API sends and reads.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::turn::{Rows, TOOL_RESULT, Turn};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Chat,
    Responses,
    Messages,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn of_type<'a>(list: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).filter(move |item| item["type"] == kind)
}

impl Dialect {
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    fn history_key(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }

    pub(super) fn request(self, model: &str, turn: &Turn) -> Value {
        let message = |role, content: Value| json!({"role": role, "content": content});
        let earlier = turn.history.iter().flat_map(|(asked, said)| {
            [message("user", json!(asked)), message("assistant", json!(said))]
        });
        let system = turn.system.iter().map(|text| message("system", json!(text)));
        let earlier = system.chain(earlier);
        let mut body = json!({"model": model, "stream": turn.stream});
        body[self.history_key()] = earlier.chain([message("user", self.content(turn))]).collect();
        if turn.tools > 0 {
            body["tools"] = turn.tools().map(|tool| self.tool(tool)).collect();
        }
        if !turn.stop.is_empty() {
            body[if self == Self::Messages { "stop_sequences" } else { "stop" }] = json!(turn.stop);
        }
        if turn.object {
            self.ask_for_object(&mut body);
        }
        match self {
            Self::Messages => body["max_tokens"] = json!(100_000_000),
            Self::Responses if turn.details => body["reasoning"] = json!({"summary": "auto"}),
            _ => {}
        }
        if self == Self::Messages && turn.details {
            body["thinking"] = json!({"type": "adaptive"});
        }
        body
    }

    fn content(self, turn: &Turn) -> Value {
        let Some(png) = turn.png() else { return json!(turn.prompt) };
        let (text, data) = (&turn.prompt, BASE64_STANDARD.encode(png));
        let url = || format!("data:image/png;base64,{data}");
        match self {
            Self::Chat => json!([
                {"type": "text", "text": text},
                {"type": "image_url", "image_url": {"url": url()}},
            ]),
            Self::Responses => json!([
                {"type": "input_text", "text": text},
                {"type": "input_image", "image_url": url()},
            ]),
            Self::Messages => json!([
                {"type": "text", "text": text},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
            ]),
        }
    }

    fn tool(self, (name, about, schema): (String, &str, Value)) -> Value {
        match self {
            Self::Chat => json!({
                "type": "function",
                "function": {"name": name, "description": about, "parameters": schema},
            }),
            Self::Responses => {
                json!({"type": "function", "name": name, "description": about, "parameters": schema})
            }
            Self::Messages => json!({"name": name, "description": about, "input_schema": schema}),
        }
    }

    fn ask_for_object(self, body: &mut Value) {
        let (kind, schema) = ("json_schema", schemars::schema_for!(Rows));
        let (key, value) = match self {
            Self::Chat => {
                ("response_format", json!({"type": kind, kind: {"name": "rows", "schema": schema}}))
            }
            Self::Responses => {
                ("text", json!({"format": {"type": kind, "name": "rows", "schema": schema}}))
            }
            Self::Messages => {
                ("output_config", json!({"format": {"type": kind, "schema": schema}}))
            }
        };
        body[key] = value;
    }

    /// The text of an answer that was not streamed.
    pub(super) fn text(self, answer: &Value) -> String {
        let text = |part: &Value| part["text"].as_str().unwrap_or_default().to_owned();
        match self {
            Self::Chat => {
                answer["choices"][0]["message"]["content"].as_str().unwrap_or_default().into()
            }
            Self::Responses => {
                let messages = of_type(&answer["output"], "message");
                messages.flat_map(|message| items(&message["content"])).map(text).collect()
            }
            Self::Messages => of_type(&answer["content"], "text").map(text).collect(),
        }
    }

    /// The text and the reasoning that an event of a stream adds.
    pub(super) fn delta(self, event: &Value) -> Result<(&str, &str)> {
        let failed = !event["error"].is_null() || event["type"] == "response.failed";
        ensure!(!failed, "the stream failed: {:.400}", event.to_string());
        let (delta, nothing) = (&event["delta"], &Value::Null);
        let (text, reasoning) = match (self, event["type"].as_str().unwrap_or_default()) {
            (Self::Chat, _) => {
                let delta = &event["choices"][0]["delta"];
                (&delta["content"], &delta["reasoning_content"])
            }
            (Self::Responses, "response.output_text.delta") => (delta, nothing),
            (Self::Responses, _) => (nothing, delta),
            (Self::Messages, _) => (&delta["text"], &delta["thinking"]),
        };
        Ok((text.as_str().unwrap_or_default(), reasoning.as_str().unwrap_or_default()))
    }

    /// Adds an answer's tool calls and their results to the request; false if it has none.
    pub(super) fn answer_calls(self, answer: &Value, request: &mut Value) -> bool {
        let (said, results): (Vec<Value>, Vec<Value>) = match self {
            Self::Chat => {
                let message = &answer["choices"][0]["message"];
                let result = |call: &Value| json!({"role": "tool", "tool_call_id": call["id"], "content": TOOL_RESULT});
                (vec![message.clone()], items(&message["tool_calls"]).map(result).collect())
            }
            Self::Responses => {
                let (output, kind) = (&answer["output"], "function_call_output");
                let result = |call: &Value| json!({"type": kind, "call_id": call["call_id"], "output": TOOL_RESULT});
                let results = of_type(output, "function_call").map(result);
                (items(output).cloned().collect(), results.collect())
            }
            Self::Messages => {
                let content = &answer["content"];
                let result = |call: &Value| {
                    json!({"role": "user", "content": [
                        {"type": "tool_result", "tool_use_id": call["id"], "content": TOOL_RESULT},
                    ]})
                };
                let said = json!({"role": "assistant", "content": content});
                (vec![said], of_type(content, "tool_use").map(result).collect())
            }
        };
        let has_calls = !results.is_empty();
        if let Some(history) = request[self.history_key()].as_array_mut() {
            history.extend(said.into_iter().chain(results));
        }
        has_calls
    }
}
