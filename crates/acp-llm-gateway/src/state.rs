use std::sync::Arc;

use acp_llm::{GatewayConfig, Pool};

use crate::catalog::Catalog;
use crate::dialect::responses::Store;
use crate::telemetry::metrics::Metrics;

/// What all requests of one gateway share.
pub(crate) struct Shared {
    pub key: String,
    pub config: GatewayConfig,
    pub refuses_children: bool,
    pub pool: Pool,
    pub catalog: Catalog,
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
}
