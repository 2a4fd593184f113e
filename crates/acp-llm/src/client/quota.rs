//! The plan's limits, and who pays.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Client;
use crate::config::{KeyPlan, Login, Settings, listed};
use crate::dispatch::Fallback;
use crate::types::{Billing, Quota, Result};

impl Client {
    /// How much of the plan is used. It starts the agent to ask, and sends no prompt. An agent
    /// that learns this only from its model's replies gives the last reading of any process.
    ///
    /// ```no_run
    /// # async fn example(client: acp_llm::Client) -> acp_llm::Result<()> {
    /// for window in client.quota().await?.windows {
    ///     println!("{window}, as read {:?} ago", window.age());
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn quota(&self) -> Result<Quota> {
        if !self.account.is_silent.load(Relaxed) {
            self.dispatcher(None).refresh_quota().await?;
        }
        Ok(self.last_quota())
    }

    /// The last reading of any process. It starts nothing.
    pub fn last_quota(&self) -> Quota {
        self.account.quota(&self.settings)
    }

    /// What is set to pay, as far as that can be told without starting the agent.
    #[doc(hidden)]
    pub fn who_pays(&self) -> String {
        let of_fallback = |it: &Arc<Fallback>| {
            format!(" (for its fallback {}: {})", it.label, who_pays(&it.settings))
        };
        who_pays(&self.settings) + &self.fallbacks.iter().map(of_fallback).collect::<String>()
    }
}

fn who_pays(settings: &Settings) -> String {
    let mut keys = settings.known_keys();
    keys.retain(|name| settings.has_variable(name));
    match (settings.key_plan(), settings.login()) {
        _ if settings.process.billing == Billing::Subscription => "only its subscription".into(),
        (KeyPlan::Given(key), _) => key,
        (KeyPlan::Kept(keys, _), _) | (KeyPlan::UnlessLoggedIn(keys), Login::Absent) => {
            listed(&keys)
        }
        _ if keys.is_empty() => "its own login or settings".into(),
        (_, Login::Absent) => listed(&keys),
        _ => format!("its own login, or without one {}", listed(&keys)),
    }
}
