//! Plays the plan behind a Claude or a ChatGPT login, as each vendor's servers report it.

use std::time::SystemTime;

use axum::Json;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;

const WINDOW_MINUTES: u64 = 300;
const WARNS_FROM_PERCENT: u32 = 90;

/// The state of a plan with one window of five hours. It does not apply to a request with a key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Subscription {
    /// How much of the window is used. At 100 the plan is spent.
    pub used_percent: u32,
    /// In how many seconds the window resets, and is then unused. Without it, in an hour.
    pub resets_in: Option<u64>,
    /// A spent plan goes on, as paid extra usage.
    pub extra_usage: bool,
    /// The vendor refuses this kind of use.
    pub refused: bool,
    /// The window is the weekly one of this family of Claude's models, such as `opus`.
    pub model: Option<String>,
}

/// A subscription, from the moment that it was set.
#[derive(Clone, Debug)]
pub(super) struct Window {
    plan: Subscription,
    resets_at: u64,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Window {
    pub(super) fn begin(plan: Subscription) -> Self {
        Self { resets_at: now() + plan.resets_in.unwrap_or(3600), plan }
    }

    /// As it is now, for a request to `model`.
    pub(super) fn for_model(self, model: &str) -> Self {
        let is_other_model = self.plan.model.as_ref().is_some_and(|it| !model.contains(it));
        if now() >= self.resets_at || is_other_model {
            return Self::begin(Subscription::default());
        }
        self
    }

    fn is_spent(&self) -> bool {
        self.plan.used_percent >= 100
    }

    /// The reply to a request that the plan does not cover.
    pub(super) fn refusal(&self, api: Api) -> Option<Response> {
        let (status, error) = if self.plan.refused {
            let message = "Third-party apps now draw from your extra usage, not your plan limits.";
            (StatusCode::BAD_REQUEST, json!({"type": "invalid_request_error", "message": message}))
        } else if !self.is_spent() || self.plan.extra_usage {
            return None;
        } else if api == Api::Messages {
            let error = json!({"type": "rate_limit_error", "message": "scripted limit"});
            (StatusCode::TOO_MANY_REQUESTS, error)
        } else {
            let (kind, resets_at) = ("usage_limit_reached", self.resets_at);
            let error = json!({"type": kind, "plan_type": "plus", "resets_at": resets_at});
            (StatusCode::TOO_MANY_REQUESTS, error)
        };
        Some((status, Json(json!({"type": "error", "error": error}))).into_response())
    }

    pub(super) fn headers(&self, api: Api) -> HeaderMap {
        let (prefix, fields) = match api {
            Api::Messages => ("anthropic-ratelimit-unified-", self.anthropic_fields()),
            _ => ("x-codex-", self.codex_fields()),
        };
        let header = |(name, value): (&str, String)| {
            Some((
                HeaderName::try_from([prefix, name].concat()).ok()?,
                HeaderValue::try_from(value).ok()?,
            ))
        };
        fields.into_iter().filter_map(header).collect()
    }

    fn anthropic_fields(&self) -> Vec<(&'static str, String)> {
        let Subscription { used_percent, extra_usage, model, .. } = &self.plan;
        let is_near = (WARNS_FROM_PERCENT..100).contains(used_percent);
        let status = match self.is_spent() {
            true => "rejected",
            false if is_near => "allowed_warning",
            false => "allowed",
        };
        let claim = model.as_ref().map_or("five_hour".into(), |it| format!("seven_day_{it}"));
        let mut fields = vec![
            ("status", status.into()),
            ("reset", self.resets_at.to_string()),
            ("representative-claim", claim),
            ("overage-status", if *extra_usage { "allowed" } else { "rejected" }.into()),
        ];
        if model.is_none() {
            fields.push(("5h-reset", self.resets_at.to_string()));
            fields.push(("5h-utilization", (f64::from(*used_percent) / 100.0).to_string()));
        }
        fields.extend(is_near.then(|| ("5h-surpassed-threshold", "0.9".into())));
        let is_paid = self.is_spent() && *extra_usage;
        fields.extend(is_paid.then(|| ("overage-in-use", "true".into())));
        fields
    }

    fn codex_fields(&self) -> Vec<(&'static str, String)> {
        vec![
            ("primary-used-percent", self.plan.used_percent.to_string()),
            ("primary-window-minutes", WINDOW_MINUTES.to_string()),
            ("primary-reset-at", self.resets_at.to_string()),
            ("credits-has-credits", self.plan.extra_usage.to_string()),
            ("credits-unlimited", "false".into()),
        ]
    }

    /// What Codex reads when it is asked for its quota.
    pub(super) fn codex_usage(&self) -> Value {
        let window = json!({
            "used_percent": self.plan.used_percent,
            "limit_window_seconds": WINDOW_MINUTES * 60,
            "reset_after_seconds": self.resets_at.saturating_sub(now()),
            "reset_at": self.resets_at,
        });
        let is_spent = self.is_spent();
        json!({
            "plan_type": "plus",
            "rate_limit": {"allowed": !is_spent, "limit_reached": is_spent, "primary_window": window},
            "credits": {"has_credits": self.plan.extra_usage, "unlimited": false},
        })
    }
}
