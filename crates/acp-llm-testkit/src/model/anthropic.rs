//! Anthropic Messages.

use serde_json::{Value, json};

use super::conversation::{Conversation, Entry, Tool, joined, texts};
use super::plan::{Finish, Piece};
use super::{CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, Writer, append, new_id};
use crate::items;

const SIGNATURE: &str = "c2NyaXB0ZWQ=";

pub(super) fn read(body: &Value) -> Conversation<'_> {
    let mut entries = Vec::new();
    for message in items(&body["messages"]) {
        let content = &message["content"];
        let blocks = |kind: &'static str| items(content).iter().filter(move |b| b["type"] == kind);
        if message["role"] == "assistant" {
            entries.push(blocks("tool_use").next().map_or(Entry::Answer, |_| Entry::Call));
        } else if message["role"] == "user" {
            entries.extend(blocks("tool_result").map(|b| Entry::Result(joined(&b["content"]))));
            entries.push(Entry::User(texts(content)));
        }
    }
    Conversation {
        entries,
        tools: items(&body["tools"]).iter().map(|tool| Tool::named(&tool["name"])).collect(),
        system: joined(&body["system"]),
        schema: &body["output_config"]["format"]["schema"],
    }
}

pub(super) fn writer(body: &Value, input_tokens: u64) -> Box<dyn Writer> {
    let message = json!({
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"],
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": input_tokens - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0, "output_tokens": 0,
        },
    });
    Box::new(Message { message, blocks: Vec::new(), closed_blocks: 0 })
}

struct Message {
    message: Value,
    blocks: Vec<Value>,
    closed_blocks: usize,
}

impl Message {
    fn close_block(&mut self) -> Vec<Value> {
        let open = std::mem::replace(&mut self.closed_blocks, self.blocks.len())..self.blocks.len();
        Vec::from_iter(open.map(|index| json!({"type": "content_block_stop", "index": index})))
    }
}

impl Writer for Message {
    fn start(&mut self) -> Vec<Value> {
        vec![json!({"type": "message_start", "message": self.message})]
    }

    fn piece(&mut self, piece: &Piece) -> Vec<Value> {
        let mut events = Vec::new();
        let in_text = self.blocks.last().is_some_and(|block| block["type"] == "text");
        if !(in_text && matches!(piece, Piece::Text(_))) {
            let block = match piece {
                Piece::Thought(_) => json!({"type": "thinking", "thinking": "", "signature": ""}),
                Piece::Text(_) => json!({"type": "text", "text": ""}),
                Piece::Call(tool, _) | Piece::HalfCall(tool, _) => {
                    json!({"type": "tool_use", "id": new_id("toolu"), "name": tool.name, "input": {}})
                }
            };
            events = self.close_block();
            let index = self.blocks.len();
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            self.blocks.push(block);
        }
        let index = self.blocks.len() - 1;
        let block = &mut self.blocks[index];
        let mut send = |delta| {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        };
        match piece {
            Piece::Thought(text) => {
                append(&mut block["thinking"], text);
                append(&mut block["signature"], SIGNATURE);
                send(json!({"type": "thinking_delta", "thinking": text}));
                send(json!({"type": "signature_delta", "signature": SIGNATURE}));
            }
            Piece::Text(text) => {
                append(&mut block["text"], text);
                send(json!({"type": "text_delta", "text": text}));
            }
            Piece::Call(_, input) | Piece::HalfCall(_, input) => {
                block["input"] = serde_json::from_str(input).unwrap_or_default();
                let middle = if matches!(piece, Piece::Call(..)) { input.len() / 2 } else { 0 };
                let halves = <[_; 2]>::from(input.split_at(input.floor_char_boundary(middle)));
                for half in halves.into_iter().filter(|half| !half.is_empty()) {
                    send(json!({"type": "input_json_delta", "partial_json": half}));
                }
            }
        }
        if matches!(piece, Piece::Call(..)) {
            events.extend(self.close_block());
        }
        events
    }

    fn overload(&mut self) -> Value {
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
    }

    fn finish(&mut self, finish: Finish) -> (Vec<Value>, Value) {
        let reason = match finish {
            Finish::Stop => "end_turn",
            Finish::Calls => "tool_use",
            Finish::Length => "max_tokens",
            Finish::Filtered => "refusal",
        };
        let mut message = self.message.take();
        message["content"] = json!(self.blocks);
        message["stop_reason"] = reason.into();
        message["usage"]["output_tokens"] = OUTPUT_TOKENS.into();
        message["usage"]["output_tokens_details"] = json!({"thinking_tokens": REASONING_TOKENS});
        let delta = json!({"stop_reason": reason, "stop_sequence": null});
        let mut events = self.close_block();
        events.push(json!({"type": "message_delta", "delta": delta, "usage": message["usage"]}));
        events.push(json!({"type": "message_stop"}));
        (events, message)
    }
}
