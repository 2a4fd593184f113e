//! The log and the metrics.

mod in_flight;
mod metrics;
mod outcome;
mod quota;
mod request_log;

pub(crate) use in_flight::InFlight;
pub(crate) use metrics::{CONTENT_TYPE as METRICS_CONTENT_TYPE, Metrics};
pub(crate) use request_log::RequestLog;
