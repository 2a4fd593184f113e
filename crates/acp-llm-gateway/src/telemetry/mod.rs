//! The log and the metrics.

pub(crate) mod metrics;
pub(crate) mod request_log;
