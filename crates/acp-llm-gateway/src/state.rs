use std::sync::Arc;

use acp_llm::{GatewayConfig, Pool};

use crate::catalog::Catalog;
use crate::store::ResponseStore;
use crate::telemetry::{InFlight, Metrics};

/// What all requests of one gateway share.
pub(crate) struct GatewayState {
    pub key: String,
    pub config: GatewayConfig,
    pub refuses_children: bool,
    pub pool: Pool,
    pub catalog: Catalog,
    pub store: Arc<ResponseStore>,
    pub metrics: Arc<Metrics>,
    pub in_flight: Arc<InFlight>,
}
