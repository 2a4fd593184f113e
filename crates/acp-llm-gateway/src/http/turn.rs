//! What the gateway adds to a turn's answer, and what it notes of it.

use std::sync::Arc;

use acp_llm::{Error, Response};

use crate::catalog::ServedModel;
use crate::dialect::answer_or_error;
use crate::error::Result;
use crate::telemetry::RequestLog;
use crate::usage::{Estimate, ReplyUsage};

pub(super) struct Turn {
    pub log: Arc<RequestLog>,
    pub served: Arc<ServedModel>,
    pub is_default_model: bool,
    /// The gateway's own.
    pub notices: Vec<String>,
    pub estimate: Estimate,
}

impl Turn {
    pub(super) fn end(
        &mut self,
        outcome: acp_llm::Result<Response>,
    ) -> Result<(Response, ReplyUsage)> {
        // An answer that failed has used tokens too.
        let answer = outcome.as_ref().map_or_else(Error::partial, Some);
        let usage = answer.map(|answer| self.estimate.usage_of(answer));
        self.log.set_usage(usage);
        let mut response = answer_or_error(outcome)?;
        response.notices.splice(..0, std::mem::take(&mut self.notices));
        self.served.learn_from(&response, self.is_default_model);
        self.log.finished(&response);
        Ok((response, usage.unwrap_or_default()))
    }
}
