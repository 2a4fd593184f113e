//! All of a completion but its choices.

use acp_llm::{FinishReason, Response};
use axum::body::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use super::wire::Completion;
use crate::dialect::extension::{self, Extension};
use crate::dialect::{Fields, ModelRequest, SseBuffer, into_bytes, new_id, to_json, unix_time};
use crate::error::Result;
use crate::usage::ReplyUsage;

pub(super) struct Envelope {
    id: String,
    object: &'static str,
    created: u64,
    model: String,
    has_usage_chunk: bool,
}

impl Envelope {
    pub(super) fn read(
        body: &mut Fields,
        request: &ModelRequest,
        id_prefix: &str,
        object: &'static str,
    ) -> Result<Self> {
        let includes_usage = body.object("stream_options", |mut it| it.flag("include_usage"))?;
        Ok(Self {
            id: new_id(id_prefix),
            object,
            created: unix_time(),
            model: request.model_name(),
            has_usage_chunk: includes_usage.flatten().unwrap_or(false),
        })
    }

    pub(super) fn around<'a, C>(&'a self, choices: &'a [C]) -> Completion<'a, C> {
        let Self { id, object, created, model, .. } = self;
        Completion { object, id, created: *created, model, choices, usage: None, acp_llm: None }
    }

    pub(super) fn body(
        &self,
        choice: impl Serialize,
        response: &Response,
        usage: &ReplyUsage,
    ) -> Bytes {
        into_bytes(to_json(&Completion {
            usage: Some(figures(usage, response)),
            acp_llm: Some(Extension::summary(response)),
            ..self.around(&[choice])
        }))
    }

    /// Only a client that asked for it can be trusted with a chunk that has no choice.
    pub(super) fn finish(
        &self,
        choice: impl Serialize,
        response: &Response,
        usage: &ReplyUsage,
        out: &mut SseBuffer,
    ) {
        let mut usage = Some(figures(usage, response));
        out.data(Completion {
            usage: usage.take_if(|_| !self.has_usage_chunk),
            acp_llm: Some(Extension::summary(response)),
            ..self.around(&[choice])
        });
        if usage.is_some() {
            out.data(Completion { usage, ..self.around::<()>(&[]) });
        }
        out.done();
    }
}

pub(super) fn finish_reason(response: &Response) -> &'static str {
    match response.finish_reason {
        _ if !response.tool_calls.is_empty() => "tool_calls",
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => "length",
        FinishReason::Refusal => "content_filter",
        _ => "stop",
    }
}

fn figures(usage: &ReplyUsage, Response { usage: told, .. }: &Response) -> Value {
    let mut figures = json!({
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.total(),
    });
    let further = [
        ("prompt_tokens_details", usage.cached_input.map(|it| json!({"cached_tokens": it}))),
        ("completion_tokens_details", usage.reasoning.map(|it| json!({"reasoning_tokens": it}))),
        ("context_used", told.context_used.map(Value::from)),
        ("context_size", told.context_size.map(Value::from)),
        ("cost", told.cost.as_ref().map(|cost| cost.amount.into())),
        ("cost_currency", told.cost.as_ref().map(|cost| cost.currency.as_str().into())),
    ];
    for (key, value) in further {
        if let Some(value) = value {
            figures[key] = value;
        }
    }
    extension::marked(figures, usage)
}
