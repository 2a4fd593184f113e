use acp_llm::{FinishReason, Response};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::wire::{Block, Delta, Message, Stop, StreamEvent, ToolCaller};
use crate::dialect::extension::{self, Extension};
use crate::dialect::{Dialect, Fields, Piece, RequestParser, SseBuffer, Vendor};
use crate::dialect::{into_bytes, new_id, to_json};
use crate::error::{ApiError, Result};
use crate::usage::{Estimate, ReplyUsage};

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
        let model = parser.request.model_name();
        Ok(Self { id: new_id("msg_"), model, shows_thinking, open: None, index: 0 })
    }

    fn body(self, mut response: Response, usage: &ReplyUsage) -> Bytes {
        let thoughts = self.shows_thinking.then(|| extension::reasoning_blocks(&mut response));
        let thoughts = thoughts.iter().flatten();
        let text = Some(response.text.as_str()).filter(|text| !text.is_empty());
        let content = (thoughts.map(|thinking| Block::Thinking { thinking, signature: SIGNATURE }))
            .chain(text.map(|text| Block::Text { text, citations: () }))
            .chain(response.tool_calls.iter().map(|it| tool_use(&it.id, &it.name, &it.arguments)));
        into_bytes(to_json(&Message {
            content: content.collect(),
            stop: stop(&response),
            acp_llm: Some(Extension::summary_and_activity(&response)),
            ..self.empty_message(usage)
        }))
    }

    /// Some clients read the input tokens only here.
    fn open(&mut self, estimate: &Estimate, out: &mut SseBuffer) {
        let usage = ReplyUsage { input: estimate.input, ..ReplyUsage::default() };
        write(StreamEvent::MessageStart { message: &self.empty_message(&usage) }, out);
    }

    fn piece(&mut self, piece: Piece<'_>, out: &mut SseBuffer) {
        match piece {
            Piece::Text(text) => {
                if self.open != Some(BlockKind::Text) {
                    self.start(BlockKind::Text, Block::Text { text: "", citations: () }, out);
                }
                self.delta(Delta::Text { text }, out);
            }
            Piece::Arguments { id, name, text, is_first } => {
                if is_first {
                    self.start(BlockKind::ToolUse, tool_use(id, name, &json!({})), out);
                }
                self.delta(Delta::InputJson { partial_json: text }, out);
            }
            Piece::CallEnd(_) => self.close(out),
            _ if !self.shows_thinking => {}
            Piece::Reasoning(more) => self.think(more, out),
            Piece::Plan(plan) => self.think_apart(&plan.to_string(), out),
            Piece::Activity(activity) => self.think_apart(&activity.to_string(), out),
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        write(StreamEvent::Ping {}, out);
    }

    fn finish(&mut self, response: Response, usage: &ReplyUsage, out: &mut SseBuffer) {
        self.close(out);
        let (delta, usage) = (stop(&response), &figures(usage));
        let acp_llm = Extension::summary_and_activity(&response);
        write(StreamEvent::MessageDelta { delta, usage, acp_llm }, out);
        write(StreamEvent::MessageStop {}, out);
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        write(StreamEvent::Error { error: &Vendor::Anthropic.error(error)["error"] }, out);
    }
}

impl Messages {
    fn empty_message(&self, usage: &ReplyUsage) -> Message<'_> {
        Message {
            role: "assistant",
            diagnostics: (),
            id: &self.id,
            model: &self.model,
            content: Vec::new(),
            stop: Stop::default(),
            usage: figures(usage),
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

fn tool_use<'a>(id: &'a str, name: &'a str, input: &'a Value) -> Block<'a> {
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
fn figures(usage: &ReplyUsage) -> Value {
    let (read, written) = (usage.cached_input.unwrap_or(0), usage.cache_write.unwrap_or(0));
    let figures = json!({
        "input_tokens": usage.input.saturating_sub(read).saturating_sub(written),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": usage.output,
        "output_tokens_details": usage.reasoning.map(|it| json!({"thinking_tokens": it})),
        "cache_creation": null, "inference_geo": null, "server_tool_use": null, "service_tier": null,
    });
    extension::marked(figures, usage)
}
