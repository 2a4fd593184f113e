//! A request while it is read: the limits, and the steps that all dialects share.

use std::sync::Arc;

use acp_llm::{Format, GatewayConfig, Role};
use serde_json::{Value, json};

use super::json::JsonParser;
use super::{Fields, ModelRequest, read};
use crate::error::{ApiError, Result};
use crate::size::json_length;
use crate::store::ResponseStore;
use crate::usage::Estimate;

pub(crate) struct RequestParser<'a> {
    pub request: ModelRequest,
    pub config: &'a GatewayConfig,
    pub store: &'a Arc<ResponseStore>,
    /// The definitions of tools that the conversation holds.
    pub added_tools: Vec<Value>,
    json: JsonParser,
}

impl<'a> RequestParser<'a> {
    pub(super) fn new(
        config: &'a GatewayConfig,
        store: &'a Arc<ResponseStore>,
        json: JsonParser,
    ) -> Self {
        Self { request: ModelRequest::default(), config, store, added_tools: Vec::new(), json }
    }

    /// The JSON text of a call's arguments. Another model may have written it, and badly.
    pub(super) fn arguments(&mut self, call: &mut Fields, key: &str) -> Result<Value> {
        Ok(match call.take(key) {
            None => json!({}),
            Some(Value::String(text)) if text.trim().is_empty() => json!({}),
            Some(Value::String(text)) => {
                self.json.parse(text.as_bytes())?.unwrap_or(Value::String(text))
            }
            Some(value) => value,
        })
    }

    /// A conversation that refers to stored responses may be as large as one that is sent whole.
    pub(super) fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.config.max_request_bytes;
        if bytes > limit {
            let what = "the conversation, with what is stored of it,";
            return Err(ApiError::too_large(what, limit, "max-request-bytes"));
        }
        Ok(())
    }

    /// Reads the system prompt, the conversation and the tools of a request that stores nothing.
    pub(super) fn read_whole_conversation(&mut self, body: &mut Fields) -> Result<()> {
        read::system_prompt(body, self)?;
        let messages = read::conversation(body, "messages", self)?;
        self.request.messages.extend(messages);
        read::tools(body, self)
    }

    pub(super) fn finish(self) -> Result<ModelRequest> {
        let Self { mut request, config, .. } = self;
        if request.messages.len() > config.max_messages {
            return Err(ApiError::too_many(
                request.conversation_field,
                "messages",
                config.max_messages,
                "max-messages",
            ));
        }
        if request.tools.len() > config.max_tools {
            return Err(ApiError::too_many("tools", "tools", config.max_tools, "max-tools"));
        }
        read::repair(&mut request.messages).into_iter().for_each(|notice| request.notice(notice));
        // OpenAI answers a system prompt alone, and an agent needs a user's message.
        if request.messages.iter().all(|message| message.role == Role::System)
            && let Some(last) = request.messages.last_mut()
        {
            last.role = Role::User;
        }
        let schema_bytes = match &request.format {
            Format::Schema(schema) => json_length(schema),
            _ => 0,
        };
        let other_bytes = request.tools.iter().map(json_length).sum::<usize>() + schema_bytes;
        request.estimate = Estimate::new(&request.messages, other_bytes, request.max_tokens);
        Ok(request)
    }
}
