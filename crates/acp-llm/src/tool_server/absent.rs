use std::sync::Arc;

use super::{Definitions, Endpoint, Transport};
use crate::types::{Error, Result};

/// Stands where the server would be in a build without the `tools` feature.
#[derive(Default)]
pub(crate) struct ToolServer {}

impl ToolServer {
    pub(crate) fn offer(
        &self,
        _: Arc<Definitions>,
        _: Option<String>,
        _: Transport<'_>,
    ) -> Result<Endpoint> {
        Err(Error::unsupported("tools need the \"tools\" feature of the acp-llm crate"))
    }

    pub(crate) fn stop(&self) {}
}
