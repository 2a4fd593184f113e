//! The Prometheus metrics of one gateway.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use acp_llm::{Continuity, PoolStatus, Quota};
use prometheus_client::encoding::prometheus_text;
pub(crate) use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::in_flight::InFlight;
use super::outcome::Outcome;
use crate::error::FAILURE_CODES;

const FIRST_TOKEN_SECONDS: [f64; 11] =
    [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];
/// The ways in which a turn with a history does without a full transcript.
const FROM_SESSION: [Continuity; 3] = [Continuity::Reused, Continuity::Amended, Continuity::Forked];
const FAILED: &str = "failed";

type Label = [(&'static str, &'static str); 1];
type ModelLabel = [(&'static str, Arc<str>); 1];

pub(crate) struct Metrics {
    models: Vec<Arc<str>>,
    turns: Family<(ModelLabel, Label), Counter>,
    tokens: Family<(ModelLabel, Label), Counter>,
    errors: Family<Label, Counter>,
    first_tokens: Family<ModelLabel, Histogram>,
}

impl Metrics {
    pub(crate) fn new(models: Vec<Arc<str>>) -> Self {
        let (turns, tokens, errors) = Default::default();
        let histogram: fn() -> Histogram = || Histogram::new(FIRST_TOKEN_SECONDS);
        let first_tokens = Family::new_with_constructor(histogram);
        let metrics = Self { models, turns, tokens, errors, first_tokens };
        // A rate misses the first count of a series that was not there at zero.
        FAILURE_CODES.iter().for_each(|kind| _ = metrics.errors.get_or_create(&[("kind", kind)]));
        for model in &metrics.models {
            let ways = [Continuity::New, Continuity::Transcript].into_iter().chain(FROM_SESSION);
            let outcomes = ways.map(Continuity::as_str).chain([FAILED]);
            outcomes.for_each(|outcome| _ = metrics.turns(model, outcome));
            metrics.record_answer(model, &Outcome::default());
        }
        metrics
    }

    pub(super) fn record(&self, outcome: &Outcome) {
        if let Some(kind) = outcome.error {
            self.errors.get_or_create(&[("kind", kind)]).inc();
        }
        if let Some(model) = &outcome.model {
            self.turns(model, outcome.continuity.map_or(FAILED, Continuity::as_str)).inc();
            self.record_answer(model, outcome);
        }
    }

    /// The text that Prometheus scrapes: the counts so far, and the sizes now.
    pub(crate) fn render(
        &self,
        in_flight: &InFlight,
        pool: PoolStatus,
        (stored, stored_bytes): (usize, usize),
        quotas: &[(Arc<str>, Quota)],
    ) -> String {
        let mut registry = Registry::with_prefix("acp_llm");
        let help = "Turns, by how they found a session or that they failed";
        registry.register("turns", help, self.turns.clone());
        registry.register("errors", "Refused requests and failed turns", self.errors.clone());
        registry.register("tokens", "Tokens, as the replies give them", self.tokens.clone());
        let help = "Of turns with a history, those that needed no full transcript";
        registry.register("session_reuse_ratio", help, self.reuse_ratios());
        let help = "From a streamed request to its first output";
        registry.register("time_to_first_token_seconds", help, self.first_tokens.clone());
        for (name, help, size) in [
            ("turns_running", "Turns that run or wait for a session", in_flight.turns()),
            ("pending_bytes", "The size of the requests being served", in_flight.body_bytes()),
            ("pool_processes", "Agent processes", pool.processes),
            ("pool_sessions", "Live sessions", pool.sessions),
            ("pool_resting_sessions", "Live sessions that no request is using", pool.resting),
            ("pool_queued", "Requests that wait for a session", pool.queued),
            ("stored_responses", "Stored responses", stored),
            ("stored_bytes", "The size of the stored responses", stored_bytes),
        ] {
            registry.register(name, help, ConstGauge::new(size));
        }
        super::quota::register(&mut registry, quotas);
        let mut text = String::new();
        // A `String` takes every write.
        _ = prometheus_text::encode(&mut text, &registry);
        text
    }

    fn turns(&self, model: &Arc<str>, outcome: &'static str) -> Counter {
        self.turns.get_or_create_owned(&(model_label(model), [("outcome", outcome)]))
    }

    fn record_answer(&self, model: &Arc<str>, Outcome { usage, first_token, .. }: &Outcome) {
        let usage = usage.unwrap_or_default();
        let cached = usage.cached_input.unwrap_or(0);
        for (kind, count) in
            [("input", usage.input), ("cached_input", cached), ("output", usage.output)]
        {
            let labels = (model_label(model), [("type", kind)]);
            self.tokens.get_or_create(&labels).inc_by(count);
        }
        let histogram = self.first_tokens.get_or_create(&model_label(model));
        first_token.iter().for_each(|wait| histogram.observe(wait.as_secs_f64()));
    }

    fn reuse_ratios(&self) -> Family<ModelLabel, Gauge<f64, AtomicU64>> {
        let ratios = Family::<_, Gauge<_, _>>::default();
        for model in &self.models {
            let count = |way: Continuity| self.turns(model, way.as_str()).get();
            let reused: u64 = FROM_SESSION.into_iter().map(count).sum();
            let with_history = reused + count(Continuity::Transcript);
            if with_history > 0 {
                ratios.get_or_create(&model_label(model)).set(reused as f64 / with_history as f64);
            }
        }
        ratios
    }
}

fn model_label(model: &Arc<str>) -> ModelLabel {
    [("model", model.clone())]
}
