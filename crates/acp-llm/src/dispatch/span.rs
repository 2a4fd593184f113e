//! One `tracing` span for each call, with OpenTelemetry's GenAI attributes and no content.
//!
//! The operation is `invoke_agent`, so that it is not counted twice under a framework's `chat`.

use tracing::Span;
use tracing::field::Empty;

use crate::config::Settings;
use crate::types::{Request, Response, Result};

pub(super) fn begin(settings: &Settings, request: &Request) -> Span {
    tracing::info_span!(
        "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.provider.name = "acp",
        gen_ai.agent.name = settings.agent(),
        gen_ai.request.model = request.get_model().or(settings.call.tuning.model.as_deref()),
        gen_ai.response.model = Empty,
        gen_ai.conversation.id = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        "error.type" = Empty,
    )
}

pub(super) fn end(span: &Span, answer: &Result<Response>) {
    match answer {
        Ok(response) => span
            .record("gen_ai.response.model", response.model.as_deref())
            .record("gen_ai.conversation.id", response.session_id.as_deref())
            .record("gen_ai.response.finish_reasons", response.finish_reason.as_str())
            .record("gen_ai.usage.input_tokens", response.usage.input_tokens)
            .record("gen_ai.usage.cache_read.input_tokens", response.usage.cached_input_tokens)
            .record("gen_ai.usage.output_tokens", response.usage.output_tokens),
        Err(error) => span.record("error.type", tracing::field::debug(error.kind())),
    };
}
