//! Gemini `generateContent`, also in the wrapping of Code Assist, which serves a Google login.

use serde_json::{Value, json};

use super::conversation::{Conversation, Entry, Tool, joined, texts};
use super::plan::{Finish, Piece};
use super::{CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, Writer};
use crate::items;

pub(super) fn read(body: &Value) -> Conversation<'_> {
    let mut entries = Vec::new();
    for content in items(&body["contents"]) {
        let parts = &content["parts"];
        let fields =
            |name: &'static str| items(parts).iter().filter_map(move |part| part.get(name));
        if content["role"] == "model" {
            entries.push(fields("functionCall").next().map_or(Entry::Answer, |_| Entry::Call));
        } else {
            entries.extend(fields("functionResponse").map(|result| {
                let response = &result["response"];
                Entry::Result(response["output"].as_str().map_or(response.to_string(), Into::into))
            }));
            entries.push(Entry::User(texts(parts)));
        }
    }
    let functions = items(&body["tools"]).iter().flat_map(|t| items(&t["functionDeclarations"]));
    let config = &body["generationConfig"];
    Conversation {
        entries,
        tools: functions.map(|function| Tool::named(&function["name"])).collect(),
        system: joined(&body["systemInstruction"]["parts"]),
        schema: config.get("responseJsonSchema").unwrap_or(&config["responseSchema"]),
    }
}

pub(super) fn writer(input_tokens: u64, is_code_assist: bool) -> Box<dyn Writer> {
    Box::new(Parts { sent: Vec::new(), input_tokens, is_code_assist })
}

struct Parts {
    sent: Vec<Value>,
    input_tokens: u64,
    is_code_assist: bool,
}

impl Parts {
    fn wrap(&self, response: Value) -> Value {
        if self.is_code_assist { json!({"response": response}) } else { response }
    }
}

fn response(parts: &[Value]) -> Value {
    json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}]})
}

impl Writer for Parts {
    fn start(&mut self) -> Vec<Value> {
        Vec::new()
    }

    fn piece(&mut self, piece: &Piece) -> Vec<Value> {
        let part = match piece {
            Piece::Thought(text) => json!({"text": text, "thought": true}),
            Piece::Text(text) => json!({"text": text}),
            // This API sends a call in one piece.
            Piece::HalfCall(..) => return Vec::new(),
            Piece::Call(tool, input) => {
                let args: Value = serde_json::from_str(input).unwrap_or_default();
                json!({"functionCall": {"name": tool.name, "args": args}})
            }
        };
        self.sent.push(part.clone());
        vec![self.wrap(response(&[part]))]
    }

    fn overload(&mut self) -> Value {
        json!({"error": {"code": 503, "status": "UNAVAILABLE", "message": "The model is overloaded"}})
    }

    fn finish(&mut self, finish: Finish) -> (Vec<Value>, Value) {
        let finished = |parts: &[Value]| {
            let mut response = response(parts);
            let reason = match finish {
                Finish::Length => "MAX_TOKENS",
                Finish::Filtered => "SAFETY",
                Finish::Stop | Finish::Calls => "STOP",
            };
            response["candidates"][0]["finishReason"] = reason.into();
            // Gemini counts thoughts apart from the answer.
            response["usageMetadata"] = json!({
                "promptTokenCount": self.input_tokens, "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS - REASONING_TOKENS,
                "thoughtsTokenCount": REASONING_TOKENS, "totalTokenCount": self.input_tokens + OUTPUT_TOKENS,
            });
            self.wrap(response)
        };
        (vec![finished(&[json!({"text": ""})])], finished(&self.sent))
    }
}
