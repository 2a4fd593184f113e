//! Starts an agent with the keys that it is to have, and asks it about its account.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{PoolLink, ProcessSpec, Progress, RunningAgent};
use crate::config::{KeyPlan, Login, Settings, listed};
use crate::types::{Billing, Error, ErrorKind, Payer, Result};
use crate::util::offload;

/// Claude's adapter takes up to five seconds for either answer.
const PATIENCE: Duration = Duration::from_secs(8);

/// What became of the keys that would pay in place of a subscription.
#[derive(Clone)]
pub(crate) enum KeyUse {
    NoKey,
    Withheld(BTreeSet<String>),
    Pays,
    /// These inherited ones pay although there is a login, for the reason that follows.
    ReplacesLogin(BTreeSet<String>, String),
}

impl KeyUse {
    pub(crate) fn notice(&self, settings: &Settings) -> Option<String> {
        let (agent, billing_api) = (settings.agent(), settings.call.hints.billing_api);
        match self {
            Self::NoKey | Self::Pays => None,
            Self::Withheld(keys) if settings.process.billing == Billing::Subscription => {
                let flag = settings.call.hints.billing_subscription;
                Some(format!("{} from {agent}, as {flag} asks", withheld(keys)))
            }
            Self::Withheld(keys) => Some(format!(
                "{} from {agent}, so that its subscription is used; to pay with a key, use {billing_api}",
                withheld(keys)
            )),
            Self::ReplacesLogin(keys, why) => Some(format!(
                "{} from the environment pays in place of {agent}'s subscription, because {why}",
                listed(keys)
            )),
        }
    }
}

impl RunningAgent {
    pub(crate) fn start<'a>(
        spec: &'a ProcessSpec,
        progress: &'a Progress,
        pool_link: Option<PoolLink>,
    ) -> BoxFuture<'a, Result<Arc<Self>>> {
        Box::pin(async move {
            let (mut agent, keys) = Self::start_with_keys(spec, progress, pool_link).await?;
            agent.keys = keys;
            Ok(Arc::new(agent))
        })
    }

    async fn start_with_keys(
        spec: &ProcessSpec,
        progress: &Progress,
        pool_link: Option<PoolLink>,
    ) -> Result<(Self, KeyUse)> {
        let settings = &spec.settings;
        let start = async |spec: &ProcessSpec| {
            Box::pin(Self::start_as(spec, progress, pool_link.clone())).await
        };
        if let Some(refusal) = &settings.process.refusal {
            return Err(Error::invalid(refusal.clone()));
        }
        if settings.process.streams.is_some() || settings.process.logs_in {
            return Ok((start(spec).await?, KeyUse::NoKey));
        }
        // Only the agent may look at its login, and it names the key for as long as it has one.
        let logged_in_without = async |keys| {
            let agent = start(&spec.without_keys(keys)).await.ok()?;
            (agent.payer(settings).await == Some(Payer::Subscription)).then_some(agent)
        };
        let withheld = &settings.process.withheld_keys;
        let keys = match offload::blocking(|| (settings.key_plan(), settings.login())) {
            (KeyPlan::NoKey, _) if withheld.is_empty() => KeyUse::NoKey,
            (KeyPlan::NoKey, _) => KeyUse::Withheld(withheld.clone()),
            (KeyPlan::Given(_), _) | (KeyPlan::Kept(..), Login::Unknown) | (_, Login::Absent) => {
                KeyUse::Pays
            }
            (KeyPlan::Kept(keys, why), Login::Present) => KeyUse::ReplacesLogin(keys, why),
            (KeyPlan::Kept(keys, why), Login::Possible) => {
                let (agent, other) = tokio::join!(start(spec), logged_in_without(keys.clone()));
                return Ok((
                    agent?,
                    other.map_or(KeyUse::Pays, |_| KeyUse::ReplacesLogin(keys, why)),
                ));
            }
            (KeyPlan::UnlessLoggedIn(keys), Login::Present) => {
                let agent = start(&spec.without_keys(keys.clone())).await?;
                return Ok((agent, KeyUse::Withheld(keys)));
            }
            (KeyPlan::UnlessLoggedIn(keys), Login::Possible | Login::Unknown) => {
                let agent = start(&spec.without_keys(keys.clone())).await?;
                if agent.may_have_subscription(settings).await {
                    return Ok((agent, KeyUse::Withheld(keys)));
                }
                KeyUse::Pays
            }
        };
        Ok((start(spec).await?, keys))
    }

    /// An agent that can tell, and has not, may have one: no key is spent on a guess.
    async fn may_have_subscription(&self, settings: &Settings) -> bool {
        let payer = self.payer(settings).await;
        let has_told = || self.connection.announced().login.as_ref().is_some_and(is_known);
        payer == Some(Payer::Subscription) || (self.info.capabilities.auth_status && !has_told())
    }

    /// A subscription or a key, where the agent tells.
    pub(crate) async fn payer(&self, settings: &Settings) -> Option<Payer> {
        // Claude takes the token of another provider for a subscription's.
        if matches!(self.keys, KeyUse::Pays | KeyUse::ReplacesLogin(..))
            && settings.has_overriding_key()
        {
            return Some(Payer::ApiKey);
        }
        if self.info.capabilities.auth_status && self.connection.announced().login.is_none() {
            let ask = || Box::pin(self.ask(settings, "auth/status"));
            let mut status = ask().await.unwrap_or_default();
            // Codex does not know while it is still reading its account.
            if status["state"] == "unknown" {
                status = ask().await.unwrap_or_default();
            }
            self.connection.announced().login.get_or_insert(status);
        }
        let announced = self.connection.announced();
        let accounts = announced.login.as_ref()?["accounts"].as_array()?;
        let active = accounts.iter().find(|it| it["active"] == true).or(accounts.first())?;
        settings.profile().billing.payer_of(active["label"].as_str()?)
    }

    /// Asks for the quota. The answer is then what [`take_quota`](Self::take_quota) gives.
    pub(crate) async fn ask_quota(&self, settings: &Settings) -> Result<()> {
        if self.info.capabilities.quota {
            let status = self.ask(settings, "quota/status").await?;
            let mut announced = self.connection.announced();
            // An agent that only repeats what a reply once told it has no news.
            let is_repeated =
                settings.profile().quota.replies.is_some() && status == announced.quota;
            announced.is_quota_new |= !is_repeated;
            announced.quota = status;
        }
        Ok(())
    }

    /// What the agent has said of its quota since this was last called.
    pub(crate) fn take_quota(&self) -> Option<Value> {
        let mut announced = self.connection.announced();
        std::mem::take(&mut announced.is_quota_new).then(|| announced.quota.clone())
    }

    async fn ask(&self, settings: &Settings, method: &str) -> Result<Value> {
        let reply = timeout(PATIENCE, self.call(settings, method, &json!({}))).await;
        reply.unwrap_or_else(|_| {
            let message = format!("{} did not answer {method} in time", settings.agent());
            Err(Error::new(ErrorKind::TimedOut, message))
        })
    }

    /// Tells of a key that could have paid where the login has failed.
    pub(crate) fn name_withheld_key(&self, error: Error, settings: &Settings) -> Error {
        use ErrorKind::{LoginNeeded, RateLimited, UseRefused};
        match (&self.keys, error.kind()) {
            (KeyUse::Withheld(keys), LoginNeeded | UseRefused | RateLimited) => {
                let (keys, hint) = (withheld(keys), settings.call.hints.billing_api);
                error.with_remark(&format!("{keys}; to pay with a key, use {hint}"))
            }
            _ => error,
        }
    }
}

fn withheld(keys: &BTreeSet<String>) -> String {
    format!("{} {} withheld", listed(keys), if keys.len() == 1 { "was" } else { "were" })
}

fn is_known(login: &Value) -> bool {
    login["state"].as_str().is_some_and(|state| state != "unknown")
}
