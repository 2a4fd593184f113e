//! The plans' windows as gauges. What is unknown has no sample.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use acp_llm::{Quota, QuotaWindow, WindowState};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Measure = fn(&QuotaWindow) -> Option<f64>;

const GAUGES: [(&str, &str, Measure); 4] = [
    ("quota_used_ratio", "How much of a plan's window is used", |it| {
        Some(it.used_percent? / 100.0)
    }),
    ("quota_spent", "1 if the window's limit is reached", |it| {
        Some(f64::from(it.state == Some(WindowState::Spent)))
    }),
    ("quota_reset_timestamp_seconds", "When the window resets", |it| seconds(it.resets_at?)),
    ("quota_read_timestamp_seconds", "When its agent told this", |it| seconds(it.read_at)),
];

pub(super) fn register(registry: &mut Registry, quotas: &[(Arc<str>, Quota)]) {
    for (name, help, measure) in GAUGES {
        let gauges = Family::<_, Gauge<f64, AtomicU64>>::default();
        for (model, quota) in quotas {
            for (window, value) in quota.windows.iter().filter_map(|it| Some((it, measure(it)?))) {
                let names = [("pool", plain(&window.pool)), ("window", plain(&window.id))];
                gauges.get_or_create(&([("model", model.clone())], names)).set(value);
            }
        }
        registry.register(name, help, gauges);
    }
}

/// The ids are an agent's text, which must not end a label or a line.
fn plain(id: &str) -> String {
    id.replace(|it: char| it.is_control() || it == '"' || it == '\\', "_")
}

fn seconds(time: SystemTime) -> Option<f64> {
    Some(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64())
}
