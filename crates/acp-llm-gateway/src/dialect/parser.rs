//! A request while it is read: the limits, and the steps that all dialects share.

use std::sync::Arc;

use acp_llm::{GatewayConfig, Role};
use serde_json::{Value, json};

use super::json::JsonParser;
use super::{Fields, ModelRequest};
use crate::error::{ApiError, Result};
use crate::store::ResponseStore;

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
    json: JsonParser,
}

impl<'a> RequestParser<'a> {
    pub(super) fn new(
        config: &'a GatewayConfig,
        store: &'a Arc<ResponseStore>,
        json: JsonParser,
    ) -> Self {
        Self { request: ModelRequest::default(), config, store, json }
    }

    /// The JSON text of a call's `arguments`. Another model may have written it, and badly.
    pub(super) fn arguments(&mut self, call: &mut Fields) -> Result<Value> {
        Ok(match call.take("arguments") {
            None => json!({}),
            Some(Value::String(text)) if text.trim().is_empty() => json!({}),
            Some(Value::String(text)) => {
                self.json.parse(text.as_bytes())?.unwrap_or(Value::String(text))
            }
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
