//! One request, from its headers to the end of its reply. It ends as a log line and in the metrics.

use std::sync::Arc;
use std::time::Instant;

use acp_llm::{Continuity, Response, TranscriptReason};
use axum::extract::MatchedPath;
use axum::http::{Method, StatusCode};
use parking_lot::Mutex;

use super::outcome::Outcome;
use super::{InFlight, Metrics};
use crate::dialect::new_id;
use crate::error::ApiError;
use crate::usage::ReplyUsage;

/// What nginx logs for a caller that left before the reply.
const CALLER_LEFT: u16 = 499;

/// It holds nothing that the caller wrote, not even the path.
pub(crate) struct RequestLog {
    id: String,
    method: Method,
    route: Option<MatchedPath>,
    began: Instant,
    metrics: Arc<Metrics>,
    in_flight: Arc<InFlight>,
    outcome: Mutex<Outcome>,
}

impl RequestLog {
    pub(crate) fn begin(
        metrics: Arc<Metrics>,
        in_flight: Arc<InFlight>,
        method: Method,
        route: Option<MatchedPath>,
    ) -> Arc<Self> {
        let (id, began) = (new_id("req_"), Instant::now());
        Arc::new(Self { id, method, route, began, metrics, in_flight, outcome: Mutex::default() })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Counts a piece of its body, and tells whether there is room for that. A request that is
    /// alone always has room.
    pub(crate) fn admit_body_bytes(&self, bytes: usize, room: usize) -> bool {
        let mut outcome = self.outcome.lock();
        outcome.body_bytes += bytes;
        self.in_flight.add_body_bytes(bytes) <= room.max(outcome.body_bytes)
    }

    pub(crate) fn turn_began(&self, model: &Arc<str>) {
        self.outcome.lock().model = Some(model.clone());
        self.in_flight.add_turn();
    }

    pub(crate) fn first_token(&self) {
        self.outcome.lock().first_token = Some(self.began.elapsed());
    }

    pub(crate) fn finished(&self, response: &Response) {
        // Below even the level for debugging, since a notice can quote the caller or the agent.
        for notice in &response.notices {
            tracing::trace!(target: "acp_llm_gateway::notice", "{notice}");
        }
        let mut outcome = self.outcome.lock();
        outcome.continuity = Some(response.continuity);
        outcome.transcript_reason = response.transcript_reason;
        outcome.fallback = response.agent.clone().filter(|_| !response.passed_over.is_empty());
        outcome.paid_by = response.paid_by;
    }

    pub(crate) fn set_usage(&self, usage: Option<ReplyUsage>) {
        self.outcome.lock().usage = usage;
    }

    pub(crate) fn failed(&self, error: &ApiError) {
        let mut outcome = self.outcome.lock();
        (outcome.error, outcome.rpc_code) = (Some(error.code), error.rpc_code);
        outcome.field = error.field_at_fault().map(Into::into);
        outcome.cause = error.loggable().map(Into::into);
    }

    pub(crate) fn set_status(&self, status: StatusCode) {
        self.outcome.lock().status = Some(status);
    }
}

impl Drop for RequestLog {
    fn drop(&mut self) {
        let outcome = self.outcome.get_mut();
        let is_unfinished = outcome.model.is_some() && outcome.continuity.is_none();
        if outcome.status.is_none() || is_unfinished {
            outcome.error.get_or_insert("disconnected");
        }
        self.metrics.record(outcome);
        self.in_flight.remove_body_bytes(outcome.body_bytes);
        if outcome.model.is_some() {
            self.in_flight.remove_turn();
        }
        let has_exited = outcome.error == Some("agent_exited");
        let paid_by = serde_json::json!(outcome.paid_by);
        tracing::info!(
            target: "acp_llm_gateway",
            model = outcome.model.as_deref(),
            error = outcome.error,
            field = outcome.field.as_deref(),
            rpc_code = outcome.rpc_code,
            exit = outcome.cause.as_deref().filter(|_| has_exited),
            cause = outcome.cause.as_deref().filter(|_| !has_exited),
            agent = outcome.fallback.as_deref(),
            paid_by = paid_by.as_str(),
            session = outcome.continuity.map(Continuity::as_str),
            reason = outcome.transcript_reason.map(TranscriptReason::as_str),
            input_tokens = outcome.usage.map(|it| it.input),
            output_tokens = outcome.usage.map(|it| it.output),
            estimated = outcome.usage.and_then(|it| it.is_estimated.then_some(true)),
            ms = self.began.elapsed().as_millis() as u64,
            id = self.id,
            "{} {} {}",
            self.method,
            self.route.as_ref().map_or("(unknown)", MatchedPath::as_str),
            outcome.status.map_or(CALLER_LEFT, |status| status.as_u16()),
        );
    }
}
