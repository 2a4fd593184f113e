//! The shapes that go by the vendor rather than by the API: errors and lists of models.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::error::ApiError;

/// The code on which Anthropic's SDKs send a thread's whole history again.
pub(super) const THREAD_NOT_FOUND: &str = "thread_not_found";

#[derive(Clone, Copy)]
pub(crate) enum Vendor {
    OpenAi,
    Anthropic,
}

pub(crate) struct ListedModel {
    pub id: String,
    pub context_length: Option<u64>,
}

impl Vendor {
    pub(crate) fn of(path: &str, headers: &HeaderMap) -> Self {
        let is_openai = path.ends_with("/completions") || path.contains("/responses");
        if !is_openai && (path.contains("/messages") || headers.contains_key("anthropic-version")) {
            Self::Anthropic
        } else {
            Self::OpenAi
        }
    }

    pub(crate) fn request_id_header(self) -> &'static str {
        match self {
            Self::OpenAi => "x-request-id",
            Self::Anthropic => "request-id",
        }
    }

    pub(crate) fn error(self, error: &ApiError) -> Value {
        let kind = match (error.status.as_u16(), self) {
            (401, _) => "authentication_error",
            (403, _) => "permission_error",
            (429, _) => "rate_limit_error",
            (500.., Self::OpenAi) => "server_error",
            (404, Self::Anthropic) => "not_found_error",
            (413, Self::Anthropic) => "request_too_large",
            (504, Self::Anthropic) => "timeout_error",
            (500.., Self::Anthropic) => "api_error",
            _ => "invalid_request_error",
        };
        let (message, ApiError { param, code, .. }) = (error.message(), error);
        match self {
            Self::OpenAi => {
                json!({"error": {"message": message, "type": kind, "param": param, "code": code}})
            }
            Self::Anthropic => {
                let mut inner = json!({"type": kind, "message": message});
                if *code == THREAD_NOT_FOUND {
                    inner["details"] = json!({"error_code": code});
                }
                json!({"type": "error", "error": inner, "request_id": null})
            }
        }
    }

    pub(crate) fn model(self, ListedModel { id, context_length }: &ListedModel) -> Value {
        let mut model = match self {
            Self::OpenAi => {
                json!({"id": id, "object": "model", "created": 0, "owned_by": "acp-llm"})
            }
            Self::Anthropic => json!({
                "id": id, "type": "model", "display_name": id, "created_at": "1970-01-01T00:00:00Z",
                "lifecycle": "active", "max_input_tokens": context_length,
            }),
        };
        if let (Self::OpenAi, Some(length)) = (self, *context_length) {
            model["context_length"] = length.into();
        }
        if id.contains('/') {
            model["aliases"] = json!([id.replace('/', ":")]);
        }
        model
    }

    pub(crate) fn models(self, models: &[ListedModel]) -> Value {
        let data: Value = models.iter().map(|model| self.model(model)).collect();
        let (first, last) = (models.first().map(|it| &it.id), models.last().map(|it| &it.id));
        match self {
            Self::OpenAi => json!({"object": "list", "data": data}),
            Self::Anthropic => {
                json!({"data": data, "has_more": false, "first_id": first, "last_id": last})
            }
        }
    }
}
