//! A request while it is read: the limits, and the steps that all dialects share.

use std::sync::Arc;

use acp_llm::internal::mend_json;
use acp_llm::{GatewayConfig, Role};
use serde_json::{Value, json};

use super::responses::ResponseStore;
use super::{Fields, ModelRequest};
use crate::error::{ApiError, Result};

/// Below serde_json's 128, so that a schema can still be wrapped in an MCP message.
const MAX_NESTING: usize = 100;
const MAX_STOP_SEQUENCES: usize = 64;
const MAX_STOP_SEQUENCE_BYTES: usize = 1024;
/// Sampling settings, in any dialect. ACP has no way to carry them.
const SAMPLING: [&str; 9] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "logit_bias",
];

pub(crate) struct RequestParser<'a> {
    pub request: ModelRequest,
    pub config: &'a GatewayConfig,
    pub store: &'a Arc<ResponseStore>,
    json_values: usize,
}

impl<'a> RequestParser<'a> {
    pub(super) fn new(config: &'a GatewayConfig, store: &'a Arc<ResponseStore>) -> Self {
        Self { request: ModelRequest::default(), config, store, json_values: 0 }
    }

    /// Parses JSON. The outer failure is a limit: parsed, a value takes fifty times the two bytes
    /// that it can be written in, so they are counted first.
    pub(super) fn json(&mut self, text: &[u8]) -> Result<serde_json::Result<Value>> {
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(byte) = text.get(at) {
            at += 1;
            match byte {
                b'"' => at = end_of_string(text, at),
                b'[' | b'{' => (depth, self.json_values) = (depth + 1, self.json_values + 1),
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => self.json_values += 1,
                _ => {}
            }
            if depth > MAX_NESTING {
                let message =
                    format!("the request's JSON is nested deeper than {MAX_NESTING} levels");
                return Err(ApiError::limit(message));
            }
        }
        if self.json_values > self.config.max_json_values {
            let limit = self.config.max_json_values;
            return Err(ApiError::too_many("JSON values", limit, "max-json-values"));
        }
        // JavaScript's `slice` leaves half an emoji, which serde_json refuses.
        Ok(serde_json::from_slice(text).or_else(|cause| {
            serde_json::from_str(&mend_json(str::from_utf8(text).map_err(|_| cause)?))
        }))
    }

    /// The JSON text of a call's `arguments`. Another model may have written it, and badly.
    pub(super) fn arguments(&mut self, call: &mut Fields) -> Result<Value> {
        Ok(match call.take("arguments") {
            None => json!({}),
            Some(Value::String(text)) if text.trim().is_empty() => json!({}),
            Some(Value::String(text)) => self.json(text.as_bytes())?.unwrap_or(Value::String(text)),
            Some(value) => value,
        })
    }

    /// Notes the sampling settings, and those of `others`, that the request has.
    pub(super) fn ignore(&mut self, body: &Fields, others: &[&'static str]) {
        self.request.ignored.extend(SAMPLING.iter().chain(others).filter(|key| body.is_set(key)));
    }

    pub(super) fn effort(&mut self, field: &'static str, level: Option<String>) {
        self.request.effort = level.filter(|level| !level.is_empty()).map(|level| (field, level));
    }

    pub(super) fn stop(&mut self, body: &mut Fields, key: &str) -> Result<()> {
        let mut stop = body.texts(key)?;
        stop.retain(|sequence| !sequence.is_empty());
        if stop.len() > MAX_STOP_SEQUENCES
            || stop.iter().any(|sequence| sequence.len() > MAX_STOP_SEQUENCE_BYTES)
        {
            return Err(ApiError::limit(format!(
                "{key} can have {MAX_STOP_SEQUENCES} sequences of {MAX_STOP_SEQUENCE_BYTES} bytes \
                 at most"
            )));
        }
        self.request.stop = stop;
        Ok(())
    }

    pub(super) fn finish(self) -> Result<ModelRequest> {
        let Self { mut request, config, .. } = self;
        if request.messages.len() > config.max_messages {
            return Err(ApiError::too_many("messages", config.max_messages, "max-messages"));
        }
        if request.tools.len() > config.max_tools {
            return Err(ApiError::too_many("tools", config.max_tools, "max-tools"));
        }
        // OpenAI answers a system prompt alone, and an agent needs a user's message.
        if request.messages.iter().all(|message| message.role == Role::System)
            && let Some(last) = request.messages.last_mut()
        {
            last.role = Role::User;
        }
        Ok(request)
    }
}

fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    text.len()
}
