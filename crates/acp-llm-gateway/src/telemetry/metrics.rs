//! Counts what requests come to, and writes it in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Continuity, PoolStatus, Usage};
use axum::http::StatusCode;
use parking_lot::Mutex;

/// In seconds.
const BUCKETS: [f64; 11] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];

/// What became of one request.
#[derive(Default)]
pub(crate) struct Outcome {
    pub status: Option<StatusCode>,
    /// The served name, if it came to a turn.
    pub model: Option<Arc<str>>,
    /// How much of its body was read.
    pub bytes: usize,
    pub error: Option<&'static str>,
    pub rpc_code: Option<i64>,
    pub cause: Option<String>,
    pub first_token: Option<Duration>,
    /// Present if the turn gave an answer.
    pub continuity: Option<Continuity>,
    pub usage: Usage,
}

impl Outcome {
    pub(crate) fn continuity_name(&self) -> Option<&'static str> {
        self.continuity.map(|continuity| match continuity {
            Continuity::New => "new",
            Continuity::Transcript => "transcript",
            _ => "reused",
        })
    }
}

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default, Clone)]
struct Counts {
    running: usize,
    pending_bytes: usize,
    errors: BTreeMap<&'static str, u64>,
    models: BTreeMap<Arc<str>, ModelCounts>,
}

#[derive(Default, Clone)]
struct ModelCounts {
    turns: BTreeMap<&'static str, u64>,
    tokens: BTreeMap<&'static str, u64>,
    first_tokens_within: [u64; BUCKETS.len()],
    first_tokens: u64,
    first_token_seconds: f64,
}

impl Metrics {
    pub(crate) fn turn_began(&self) {
        self.0.lock().running += 1;
    }

    /// Returns the size of all the bodies that are pending now.
    pub(crate) fn add_pending(&self, bytes: usize) -> usize {
        let mut counts = self.0.lock();
        counts.pending_bytes += bytes;
        counts.pending_bytes
    }

    pub(crate) fn has_running_turns(&self) -> bool {
        self.0.lock().running > 0
    }

    pub(crate) fn count(&self, outcome: &Outcome) {
        let mut counts = self.0.lock();
        counts.pending_bytes -= outcome.bytes;
        if let Some(kind) = outcome.error {
            *counts.errors.entry(kind).or_default() += 1;
        }
        let Some(model) = &outcome.model else { return };
        counts.running -= 1;
        let model = counts.models.entry(model.clone()).or_default();
        *model.turns.entry(outcome.continuity_name().unwrap_or("failed")).or_default() += 1;
        let usage = &outcome.usage;
        for (kind, tokens) in [
            ("input", usage.input_tokens),
            ("cached_input", usage.cached_input_tokens),
            ("output", usage.output_tokens),
        ] {
            let total = model.tokens.entry(kind).or_default();
            *total = total.saturating_add(tokens.unwrap_or(0));
        }
        if let Some(seconds) = outcome.first_token.map(|wait| wait.as_secs_f64()) {
            model.first_tokens += 1;
            model.first_token_seconds += seconds;
            for (count, bound) in model.first_tokens_within.iter_mut().zip(BUCKETS) {
                *count += u64::from(seconds <= bound);
            }
        }
    }

    pub(crate) fn render(
        &self,
        pool: PoolStatus,
        (stored, stored_bytes): (usize, usize),
    ) -> String {
        let counts = self.0.lock().clone();
        let models: Vec<_> = counts.models.iter().map(|(name, it)| (label(name), it)).collect();
        let mut page = Page::default();

        page.family(
            "turns_total",
            "counter",
            "Turns, by how they found a session or that they failed.",
        );
        for (model, counts) in &models {
            for (outcome, turns) in &counts.turns {
                page.sample(format_args!("{{{model},outcome=\"{outcome}\"}}"), turns);
            }
        }
        page.family("errors_total", "counter", "Refused requests and failed turns.");
        for (kind, errors) in &counts.errors {
            page.sample(format_args!("{{kind=\"{kind}\"}}"), errors);
        }
        page.family("tokens_total", "counter", "Tokens, as the agents report them.");
        for (model, counts) in &models {
            for (kind, tokens) in &counts.tokens {
                page.sample(format_args!("{{{model},type=\"{kind}\"}}"), tokens);
            }
        }
        page.family(
            "session_reuse_ratio",
            "gauge",
            "Of turns with a history, those that found it live.",
        );
        for (model, counts) in &models {
            let turns = |outcome| counts.turns.get(outcome).copied().unwrap_or(0) as f64;
            let with_history = turns("reused") + turns("transcript");
            if with_history > 0.0 {
                page.sample(format_args!("{{{model}}}"), turns("reused") / with_history);
            }
        }
        page.family(
            "time_to_first_token_seconds",
            "histogram",
            "From a streamed request to its first output.",
        );
        for (model, counts) in &models {
            for (count, bound) in counts.first_tokens_within.iter().zip(BUCKETS) {
                page.sample(format_args!("_bucket{{{model},le=\"{bound}\"}}"), count);
            }
            page.sample(format_args!("_bucket{{{model},le=\"+Inf\"}}"), counts.first_tokens);
            page.sample(format_args!("_sum{{{model}}}"), counts.first_token_seconds);
            page.sample(format_args!("_count{{{model}}}"), counts.first_tokens);
        }
        for (name, help, value) in [
            ("turns_running", "Turns that run or wait for a session.", counts.running),
            ("pending_bytes", "The size of the requests being served.", counts.pending_bytes),
            ("pool_processes", "Agent processes.", pool.processes),
            ("pool_sessions", "Live sessions.", pool.sessions),
            ("pool_resting_sessions", "Live sessions that no request is using.", pool.resting),
            ("pool_queued", "Requests that wait for a session.", pool.queued),
            ("stored_responses", "Stored responses.", stored),
            ("stored_bytes", "The size of the stored responses.", stored_bytes),
        ] {
            page.family(name, "gauge", help);
            page.sample("", value);
        }
        page.text
    }
}

fn label(model: &str) -> String {
    format!("model=\"{}\"", model.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        _ = writeln!(self.text, "# HELP acp_llm_{name} {help}\n# TYPE acp_llm_{name} {kind}");
    }

    fn sample(&mut self, labels: impl Display, value: impl Display) {
        _ = writeln!(self.text, "acp_llm_{}{labels} {value}", self.family);
    }
}
