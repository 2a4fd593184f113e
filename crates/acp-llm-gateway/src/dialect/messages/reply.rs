use acp_llm::{Event, FinishReason, Response, ToolCall, Usage};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::wire::{Block, Delta, Message, Stop, StreamEvent, ToolCaller};
use crate::dialect::extension::{self, Extension};
use crate::dialect::{Dialect, Fields, RequestParser, SseBuffer, Vendor};
use crate::dialect::{into_bytes, new_id, to_json};
use crate::error::{ApiError, Result};

/// Clients drop thinking that has no signature. We check none.
const SIGNATURE: &str = "acp-llm";

pub(crate) struct Messages {
    id: String,
    model: String,
    /// Off unless asked for, as with Anthropic: much code takes the first block for the answer.
    shows_thinking: bool,
    open: Option<BlockKind>,
    /// That of the open block, or else of the next.
    index: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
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
        let thoughts = self.shows_thinking.then(|| extension::reasoning_blocks(&mut response));
        let thoughts = thoughts.iter().flatten();
        let text = Some(response.text.as_str()).filter(|text| !text.is_empty());
        let content = (thoughts.map(|thinking| Block::Thinking { thinking, signature: SIGNATURE }))
            .chain(text.map(|text| Block::Text { text, citations: () }))
            .chain(response.tool_calls.iter().map(|call| tool_use(call, &call.arguments)));
        into_bytes(to_json(&Message {
            content: content.collect(),
            stop: stop(&response),
            acp_llm: Some(Extension::summary_and_activity(&response)),
            ..self.empty_message(&response.usage)
        }))
    }

    fn open(&mut self, out: &mut SseBuffer) {
        write(StreamEvent::MessageStart { message: &self.empty_message(&Usage::default()) }, out);
    }

    fn event(&mut self, event: Event, out: &mut SseBuffer) {
        match event {
            Event::Text(more) => {
                if self.open != Some(BlockKind::Text) {
                    self.start(BlockKind::Text, Block::Text { text: "", citations: () }, out);
                }
                self.delta(Delta::Text { text: &more }, out);
            }
            Event::ToolCall(call) => {
                self.start(BlockKind::ToolUse, tool_use(&call, &json!({})), out);
                self.delta(Delta::InputJson { partial_json: &call.arguments.to_string() }, out);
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
        write(StreamEvent::Ping {}, out);
    }

    fn finish(&mut self, response: Response, out: &mut SseBuffer) {
        self.close(out);
        let (delta, usage) = (stop(&response), &usage(&response.usage));
        let acp_llm = Extension::summary_and_activity(&response);
        write(StreamEvent::MessageDelta { delta, usage, acp_llm }, out);
        write(StreamEvent::MessageStop {}, out);
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        write(StreamEvent::Error { error: &Vendor::Anthropic.error(error)["error"] }, out);
    }
}

impl Messages {
    fn empty_message(&self, used: &Usage) -> Message<'_> {
        Message {
            role: "assistant",
            diagnostics: (),
            id: &self.id,
            model: &self.model,
            content: Vec::new(),
            stop: Stop::default(),
            usage: usage(used),
            acp_llm: None,
        }
    }

    fn think(&mut self, more: &str, out: &mut SseBuffer) {
        if self.open != Some(BlockKind::Thinking) {
            self.start(BlockKind::Thinking, Block::Thinking { thinking: "", signature: "" }, out);
        }
        self.delta(Delta::Thinking { thinking: more }, out);
    }

    fn think_apart(&mut self, block: &str, out: &mut SseBuffer) {
        self.close(out);
        self.think(block, out);
        self.close(out);
    }

    fn start(&mut self, kind: BlockKind, content_block: Block<'_>, out: &mut SseBuffer) {
        self.close(out);
        self.open = Some(kind);
        write(StreamEvent::BlockStart { index: self.index, content_block }, out);
    }

    fn delta(&self, delta: Delta<'_>, out: &mut SseBuffer) {
        write(StreamEvent::BlockDelta { index: self.index, delta }, out);
    }

    fn close(&mut self, out: &mut SseBuffer) {
        let Some(kind) = self.open.take() else { return };
        if kind == BlockKind::Thinking {
            self.delta(Delta::Signature { signature: SIGNATURE }, out);
        }
        write(StreamEvent::BlockStop { index: self.index }, out);
        self.index += 1;
    }
}

fn write(event: StreamEvent<'_>, out: &mut SseBuffer) {
    out.event(event.name(), event);
}

fn tool_use<'a>(ToolCall { id, name, .. }: &'a ToolCall, input: &'a Value) -> Block<'a> {
    Block::ToolUse { id, name, input, caller: ToolCaller::Direct }
}

fn stop(response: &Response) -> Stop<'_> {
    let reason = match response.finish_reason {
        _ if !response.tool_calls.is_empty() => "tool_use",
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => "max_tokens",
        FinishReason::StopSequence => "stop_sequence",
        FinishReason::Refusal => "refusal",
        _ => "end_turn",
    };
    let stop_sequence = response.stop_sequence.as_deref();
    Stop { stop_reason: Some(reason), stop_sequence, ..Stop::default() }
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
