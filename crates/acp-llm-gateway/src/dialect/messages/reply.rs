use acp_llm::{Event, FinishReason, Response, ToolCall, Usage};
use axum::body::Bytes;
use serde_json::{Value, json};

use crate::dialect::extension::{self, EXTENSION_FIELD};
use crate::dialect::{Dialect, Fields, RequestParser, SseBuffer, Vendor, new_id};
use crate::error::{ApiError, Result};

/// Clients drop thinking that has no signature. We check none.
const SIGNATURE: &str = "acp-llm";

pub(crate) struct Messages {
    id: String,
    model: String,
    /// Off unless asked for, as with Anthropic: much code takes the first block for the answer.
    shows_thinking: bool,
    open: Option<Block>,
    /// That of the open block, or else of the next.
    index: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Text,
    Thinking,
    ToolUse,
}

impl Dialect for Messages {
    fn read(body: Fields, parser: &mut RequestParser<'_>) -> Result<Self> {
        let shows_thinking = super::request::read(body, parser)?;
        let model = parser.request.model.clone();
        Ok(Self { id: new_id("msg_"), model, shows_thinking, open: None, index: 0 })
    }

    fn body(self, mut response: Response) -> Bytes {
        let mut content = Vec::new();
        if self.shows_thinking {
            let blocks = extension::reasoning_blocks(&mut response).into_iter();
            content.extend(blocks.map(|text| thinking(&text, SIGNATURE)));
        }
        if !response.text.is_empty() {
            content.push(text(std::mem::take(&mut response.text)));
        }
        content.extend(response.tool_calls.iter().map(|call| tool_use(call, &call.arguments)));
        let mut out = SseBuffer::default();
        self.head(&mut out).field("content", &content).fields(&stop(&response));
        out.field("usage", &usage(&response.usage));
        out.field(EXTENSION_FIELD, &summary(&response)).raw("}").take()
    }

    fn open(&mut self, out: &mut SseBuffer) {
        self.head(out.event("message_start").raw(r#","message":"#));
        out.raw(r#","content":[],"stop_reason":null,"stop_sequence":null"#);
        out.raw(r#","stop_details":null,"container":null"#);
        out.field("usage", &usage(&Usage::default())).raw("}").end();
    }

    fn event(&mut self, event: Event, out: &mut SseBuffer) {
        match event {
            Event::Text(more) => {
                if self.open != Some(Block::Text) {
                    self.start(Block::Text, &text(String::new()), out);
                }
                self.delta("text_delta", "text", &more, out);
            }
            Event::ToolCall(call) => {
                self.start(Block::ToolUse, &tool_use(&call, &json!({})), out);
                self.delta("input_json_delta", "partial_json", &call.arguments.to_string(), out);
                self.close(out);
            }
            _ if !self.shows_thinking => {}
            Event::Reasoning(more) => self.think(&more, out),
            Event::Plan(plan) => self.think_apart(&plan.to_string(), out),
            Event::Activity(activity) => self.think_apart(&activity.to_string(), out),
            _ => {}
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        out.event("ping").end();
    }

    fn finish(&mut self, response: Response, out: &mut SseBuffer) {
        self.close(out);
        out.event("message_delta").field("delta", &stop(&response));
        out.field("usage", &usage(&response.usage))
            .field(EXTENSION_FIELD, &summary(&response))
            .end();
        out.event("message_stop").end();
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        out.event("error").field("error", &Vendor::Anthropic.error(error)["error"]).end();
    }
}

impl Messages {
    fn head<'a>(&self, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        out.raw(r#"{"type":"message","role":"assistant","diagnostics":null"#);
        out.field("id", &self.id).field("model", &self.model)
    }

    fn think(&mut self, more: &str, out: &mut SseBuffer) {
        if self.open != Some(Block::Thinking) {
            self.start(Block::Thinking, &thinking("", ""), out);
        }
        self.delta("thinking_delta", "thinking", more, out);
    }

    fn think_apart(&mut self, block: &str, out: &mut SseBuffer) {
        self.close(out);
        self.think(block, out);
        self.close(out);
    }

    fn start(&mut self, block: Block, empty: &Value, out: &mut SseBuffer) {
        self.close(out);
        self.open = Some(block);
        out.event("content_block_start").field("index", &self.index);
        out.field("content_block", empty).end();
    }

    fn delta(&self, kind: &str, key: &str, more: &str, out: &mut SseBuffer) {
        out.event("content_block_delta").field("index", &self.index);
        out.raw(r#","delta":{"type":""#).raw(kind).raw("\"").field(key, more).raw("}").end();
    }

    fn close(&mut self, out: &mut SseBuffer) {
        let Some(block) = self.open.take() else { return };
        if block == Block::Thinking {
            self.delta("signature_delta", "signature", SIGNATURE, out);
        }
        out.event("content_block_stop").field("index", &self.index).end();
        self.index += 1;
    }
}

fn text(text: String) -> Value {
    let mut block = json!({"type": "text", "text": null, "citations": null});
    block["text"] = text.into();
    block
}

fn thinking(text: &str, signature: &str) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": signature})
}

fn tool_use(ToolCall { id, name, .. }: &ToolCall, input: &Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input, "caller": {"type": "direct"}})
}

fn stop(response: &Response) -> Value {
    let reason = match response.finish_reason {
        _ if !response.tool_calls.is_empty() => "tool_use",
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => "max_tokens",
        FinishReason::StopSequence => "stop_sequence",
        FinishReason::Refusal => "refusal",
        _ => "end_turn",
    };
    json!({
        "stop_reason": reason, "stop_sequence": response.stop_sequence,
        "stop_details": null, "container": null,
    })
}

/// Here `input_tokens` leaves out what was read from and written to the cache.
fn usage(usage: &Usage) -> Value {
    let read = usage.cached_input_tokens.unwrap_or(0);
    let written = usage.cache_write_tokens.unwrap_or(0);
    json!({
        "input_tokens": usage.input_tokens.unwrap_or(0).saturating_sub(read).saturating_sub(written),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": usage.output_tokens.unwrap_or(0),
        "output_tokens_details": usage.reasoning_tokens.map(|it| json!({"thinking_tokens": it})),
        "cache_creation": null, "inference_geo": null, "server_tool_use": null, "service_tier": null,
    })
}

fn summary(response: &Response) -> Value {
    let mut summary = extension::summary(response);
    summary["activity"] = json!(response.activity);
    summary
}
