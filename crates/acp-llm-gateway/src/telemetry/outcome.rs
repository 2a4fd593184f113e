use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Continuity, Usage};
use axum::http::StatusCode;

/// What became of one request.
#[derive(Default)]
pub(super) struct Outcome {
    pub status: Option<StatusCode>,
    /// The served name, if it came to a turn.
    pub model: Option<Arc<str>>,
    /// How much of its body was read.
    pub body_bytes: usize,
    pub error: Option<&'static str>,
    /// The field that a 400 is about.
    pub field: Option<String>,
    pub rpc_code: Option<i64>,
    pub cause: Option<String>,
    pub first_token: Option<Duration>,
    /// Present if the turn gave an answer.
    pub continuity: Option<Continuity>,
    pub usage: Usage,
}

impl Outcome {
    pub(super) fn continuity_name(&self) -> Option<&'static str> {
        self.continuity.map(|continuity| match continuity {
            Continuity::New => "new",
            Continuity::Transcript => "transcript",
            _ => "reused",
        })
    }
}
