//! What the gateway adds to a turn's answer, and what it notes of it.

use std::sync::Arc;

use acp_llm::Response;

use crate::catalog::ServedModel;
use crate::dialect::answer_or_error;
use crate::error::Result;
use crate::telemetry::RequestLog;

pub(super) struct Turn {
    pub log: Arc<RequestLog>,
    pub served: Arc<ServedModel>,
    pub is_default_model: bool,
    /// The gateway's own.
    pub notices: Vec<String>,
}

impl Turn {
    pub(super) fn end(&mut self, outcome: acp_llm::Result<Response>) -> Result<Response> {
        let mut response = answer_or_error(outcome)?;
        response.notices.splice(..0, std::mem::take(&mut self.notices));
        self.served.learn_from(&response, self.is_default_model);
        self.log.finished(&response);
        Ok(response)
    }
}
