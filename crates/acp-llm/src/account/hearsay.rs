//! What a model's replies say of the plan, where an agent passes that on within a session. No I/O.

use serde_json::Value;

use super::reading::{percentage, this_second, time_of};
use crate::profile::QuotaRules;
use crate::types::{Coverage, QuotaWindow};

#[derive(Default)]
pub(crate) struct Hearsay {
    /// Whether extra usage pays. An agent says so only when it changes.
    pub(super) is_extra_usage: Option<bool>,
    /// Those that the account has not taken in yet.
    pub(super) windows: Vec<QuotaWindow>,
}

impl Hearsay {
    pub(crate) fn read_update(&mut self, update: &Value, rules: &QuotaRules) {
        let Some(places) = &rules.replies else { return };
        let Some(told) = update.pointer(&places.at) else { return };
        let is_extra_usage = told.pointer(&places.extra_usage).and_then(Value::as_bool);
        self.is_extra_usage = is_extra_usage.or(self.is_extra_usage);
        let window = |(id, window): (&String, &Value)| {
            Some(QuotaWindow {
                pool: rules.plan_pool().into(),
                id: id.clone(),
                label: id.replace('_', "-") + " limit",
                covers: Coverage::Plan,
                used_percent: Some(percentage(window.pointer(&places.used)?.as_f64()? * 100.0)?),
                state: None,
                resets_at: window.pointer(&places.resets_at).and_then(time_of),
                read_at: this_second(),
            })
        };
        let windows = told.pointer(&places.windows).and_then(Value::as_object);
        self.windows = windows.into_iter().flatten().filter_map(window).collect();
    }
}
