//! What a profile says about its agent's quota, and about who pays.

use std::time::Duration;

use serde::Deserialize;

use super::Source;
use super::matching::{Pattern, Patterns};
use super::sandbox::Places;
use crate::types::{Coverage, Payer};

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct QuotaRules {
    /// The pools that limit every model.
    plan_pools: Vec<String>,
    extra_usage_pools: Vec<String>,
    /// Any other pool limits one model, which the first group of this names, or else its whole id.
    model_pools: Option<Pattern>,
    /// The agent knows only what its model's replies have told it.
    pub replies: Option<ReplyQuota>,
    /// How often a call is let through to a plan that is spent.
    #[serde(with = "humantime_serde")]
    pub recheck: Duration,
}

/// Where an update has what the model's last reply said of the plan.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ReplyQuota {
    pub at: String,
    /// Points, from there, to whether extra usage pays.
    pub extra_usage: String,
    /// Points, from there, to a table of the plan's windows by their ids.
    pub windows: String,
    /// These point, in a window, to its use from 0 to 1 and to its reset.
    pub used: String,
    pub resets_at: String,
}

impl Default for QuotaRules {
    fn default() -> Self {
        Self {
            plan_pools: vec!["plan".into()],
            extra_usage_pools: vec!["extra_usage".into(), "credits".into()],
            model_pools: None,
            replies: None,
            recheck: Duration::from_secs(180),
        }
    }
}

impl QuotaRules {
    pub(crate) fn coverage_of(&self, pool: &str) -> Coverage {
        if self.plan_pools.iter().any(|it| it == pool) {
            return Coverage::Plan;
        }
        if self.extra_usage_pools.iter().any(|it| it == pool) {
            return Coverage::ExtraUsage;
        }
        let named = self.model_pools.as_ref().and_then(|it| it.0.captures(pool)?.get(1));
        Coverage::Model(named.map_or(pool, |model| model.as_str()).to_lowercase())
    }

    pub(crate) fn plan_pool(&self) -> &str {
        self.plan_pools.first().map_or("plan", String::as_str)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct BillingRules {
    /// Variables that hold an API key, beside those that other rules name.
    pub keys: Vec<String>,
    /// Variables that send its requests to another address or to a cloud provider.
    pub addresses: Vec<String>,
    /// Values of those that mean the vendor's own address.
    pub own_addresses: Patterns,
    /// The table of variables in its own settings, which can have such an address too.
    pub settings: Option<Source>,
    /// Variables that hold a subscription's login.
    pub login_variables: Vec<String>,
    /// Without one of these files, it has stored no login. They are never opened.
    pub login_files: Option<Places>,
    /// On macOS the login is in the keychain instead.
    pub uses_keychain: bool,
    /// How `auth/status` labels an account of each kind, beside the plain words for it.
    subscription_labels: Patterns,
    api_labels: Patterns,
}

impl BillingRules {
    pub(crate) fn payer_of(&self, label: &str) -> Option<Payer> {
        let words = label.to_lowercase();
        if words.contains("api key") || self.api_labels.any_match(label) {
            return Some(Payer::ApiKey);
        }
        let is_subscription =
            words.contains("subscription") || self.subscription_labels.any_match(label);
        is_subscription.then_some(Payer::Subscription)
    }
}
