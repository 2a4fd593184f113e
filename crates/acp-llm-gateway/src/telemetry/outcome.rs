use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Continuity, Payer, TranscriptReason};
use axum::http::StatusCode;

use crate::usage::ReplyUsage;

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
    pub transcript_reason: Option<TranscriptReason>,
    /// The agent that answered, if it was a fallback.
    pub fallback: Option<String>,
    pub paid_by: Option<Payer>,
    pub usage: Option<ReplyUsage>,
}
