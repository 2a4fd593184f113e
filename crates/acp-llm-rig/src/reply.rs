//! The library's events as Rig's reply.

use std::collections::HashMap;

use acp_llm::{Event, FinishReason, Response};
use rig_core::completion::{self as rig, Cost, Usage};
use rig_core::error::ProviderError;
use rig_core::message::{CallId, ToolName};
use rig_core::operation::{Block, Completion, Finish};
use rig_core::wire::document::{Reassemble, Serves};
use rig_core::wire::{Decoder, Flow, Out, WireEvent};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, ProviderError>;
type Writer<'id> = Out<'id, Completion>;

const REASONING: Block = Block::Reasoning { redacted: false };

/// Writes the events of one turn as Rig's blocks.
#[derive(Debug, Default)]
pub struct ReplyDecoder {
    /// The block that records each activity, by the activity's id.
    records: HashMap<String, usize>,
}

impl<'id> Decoder<'id, Completion, Event> for ReplyDecoder {
    type Event = Event;

    fn classify(&self, event: Event) -> WireEvent<Event> {
        WireEvent::Known(event)
    }

    fn decode(&mut self, event: Event, mut out: Writer<'id>) -> Result<Flow> {
        match &event {
            Event::Text(text) => write_text(&mut out, text)?,
            Event::Reasoning(text) => drop(out.run(REASONING, text)?),
            Event::Plan(plan) => write_whole(&mut out, REASONING, &plan.to_string())?,
            Event::ToolCall(call) => {
                let name = ToolName::new(&call.name)
                    .map_err(|cause| ProviderError::Response(cause.to_string()))?;
                let block = Block::Call { id: CallId::from_wire(&call.id), name };
                write_whole(&mut out, block, &call.arguments.to_string())?;
            }
            Event::Activity(activity) => {
                self.write_activity(&mut out, &activity.id, serde_json::to_value(&event)?)?;
            }
            Event::Finished(response) => {
                out.finish_open()?;
                return Ok(out.end(finish(response)));
            }
            _ => out.unknown(serde_json::to_value(&event)?.into()),
        }
        Ok(Flow::More)
    }

    // Rig's default, `Truncated`, invites a retry of a turn that may have acted.
    fn eof(&mut self, _out: Writer<'id>) -> Result<Flow> {
        Err(ProviderError::Response("the turn's events ended before its answer".into()))
    }
}

impl ReplyDecoder {
    /// Each update is passed on at once, and one block keeps the latest. Rig runs neither.
    fn write_activity(&mut self, out: &mut Writer<'_>, id: &str, update: Value) -> Result<()> {
        if let Some(index) = self.records.get(id) {
            out.edit(*index, |record| record.clone_from(&update))?;
        } else {
            out.end_run()?;
            let index = out.fresh_index();
            self.records.insert(id.into(), index);
            out.open(index, Block::Opaque { replay: true }, update.clone())?;
        }
        out.unknown(update.into());
        Ok(())
    }
}

fn write_text(out: &mut Writer<'_>, text: &str) -> Result<()> {
    let index = out.run(Block::Text, text)?;
    // Rig drops a blank block from the history unless it has a provider's item, and the answer
    // would then no longer match its session.
    if text.trim().is_empty() {
        out.edit(index, |item| *item = json!({ "type": "text" }))?;
    }
    Ok(())
}

fn write_whole(out: &mut Writer<'_>, block: Block, content: &str) -> Result<()> {
    out.end_run()?;
    let index = out.fresh_index();
    out.whole(index, block, Value::Null, content)
}

fn finish(response: &Response) -> Finish {
    let reason = match &response.finish_reason {
        FinishReason::EndTurn | FinishReason::StopSequence => rig::FinishReason::Stop,
        FinishReason::MaxTokens => rig::FinishReason::Length,
        FinishReason::ToolCalls => rig::FinishReason::ToolCalls,
        FinishReason::Refusal => rig::FinishReason::ContentFilter,
        other => rig::FinishReason::Other(other.to_string()),
    };
    Finish {
        usage: usage(&response.usage),
        reason: Some(reason),
        model: response.model.clone(),
        ..Finish::default()
    }
}

fn usage(used: &acp_llm::Usage) -> Usage {
    let dollars = used.cost.as_ref().filter(|cost| cost.currency == "USD");
    Usage::new()
        .input_tokens(used.input_tokens)
        .cached_input_tokens(used.cached_input_tokens)
        .cache_creation_input_tokens(used.cache_write_tokens)
        .output_tokens(used.output_tokens)
        .reasoning_tokens(used.reasoning_tokens)
        .total_tokens(used.total_tokens())
        .cost(dollars.map(|cost| Cost::from_total(cost.amount)))
}

/// Keeps the library's [`Response`] as the `raw` of Rig's.
#[derive(Debug, Default)]
pub struct RawResponse(Value);

impl Reassemble<Event> for RawResponse {
    fn absorb(&mut self, event: &Event) {
        if let Event::Finished(response) = event {
            self.0 = serde_json::to_value(response).unwrap_or_default();
        }
    }

    fn finish(self) -> Value {
        self.0
    }
}

impl Serves<Completion> for RawResponse {}
