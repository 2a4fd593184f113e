//! Decides which API keys an agent gets. A subscription's login must not be replaced by a key that
//! nobody meant to use, and must not be sent to an address that was meant for a key.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Settings, values_of};
use crate::types::{Billing, Error, Result, plain_text};

/// What becomes of the keys that would pay in place of a subscription.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum KeyPlan {
    /// There is none.
    NoKey,
    /// This one was given to acp-llm itself.
    Given(String),
    /// These were inherited, and stay for the reason that follows.
    Kept(BTreeSet<String>, String),
    /// These were inherited, and are withheld if the agent has a subscription's login.
    UnlessLoggedIn(BTreeSet<String>),
}

/// Whether the agent has a login, as far as that can be told without asking it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Login {
    Present,
    Possible,
    Absent,
    /// Its profile does not say where it would be.
    Unknown,
}

impl Settings {
    pub(crate) fn key_plan(&self) -> KeyPlan {
        let mut keys = match self.process.billing {
            Billing::Api => self.known_keys(),
            _ => self.profile().overrides_subscription.iter().cloned().collect(),
        };
        keys.retain(|name| self.is_on(name));
        if keys.is_empty() {
            return KeyPlan::NoKey;
        }
        if let Some(given) = keys.iter().find(|name| self.is_given(name)) {
            return KeyPlan::Given(given.clone());
        }
        let why = match self.process.billing {
            Billing::Api => format!("{} asks for that", self.call.hints.billing_api),
            _ if self.process.is_shared => "the gateway may have other callers".into(),
            _ => match self.other_address(&keys) {
                Some(address) => format!("{address} sends its requests elsewhere"),
                None => return KeyPlan::UnlessLoggedIn(keys),
            },
        };
        KeyPlan::Kept(keys, why)
    }

    /// Whether a key is set that the agent prefers to any login.
    pub(crate) fn has_overriding_key(&self) -> bool {
        self.profile().overrides_subscription.iter().any(|name| self.is_on(name))
    }

    /// The keys to withhold where only a subscription may pay.
    pub(crate) fn keys_to_withhold(&self) -> Result<BTreeSet<String>> {
        let mut keys = self.known_keys();
        if keys.is_empty() {
            // Such an agent may take the key of any provider.
            let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            let given = self.given_variables().into_iter().flat_map(|set| set.keys().cloned());
            let is_key = |name: &String| name.ends_with("_API_KEY") && name != "ACP_LLM_API_KEY";
            keys.extend(inherited.chain(given).filter(is_key));
        }
        keys.retain(|name| self.is_on(name));
        match self.other_address(&keys).zip(keys.first()) {
            None => Ok(keys),
            Some((address, key)) => Err(Error::invalid(format!(
                "{} would send {}'s login to where {address} sends requests for an API key; unset \
                 {}, or use {}",
                self.call.hints.billing_subscription,
                self.agent(),
                if keys.contains(&address) { "it".into() } else { format!("that and {key}") },
                self.call.hints.billing_api
            ))),
        }
    }

    /// Whether the user has given acp-llm itself a key for this agent.
    pub(crate) fn is_given_a_key(&self) -> bool {
        self.known_keys().iter().any(|name| self.is_given(name) && self.is_on(name))
    }

    /// Refuses a fallback that has the address of the first agent's key, but no key to send there.
    pub(crate) fn check_address_against(&self, first: &Self) -> Result<()> {
        let keys = self.known_keys();
        let has_key = |it: &Self| keys.iter().any(|name| it.is_on(name));
        let is_shared = |name: &String| self.variable(name) == first.variable(name);
        let address = (has_key(first) && !has_key(self)).then(|| self.other_address(&keys));
        match address.flatten().filter(is_shared) {
            None => Ok(()),
            Some(address) => Err(Error::invalid(format!(
                "{}'s login would be sent to where {address} sends requests for an API key; set \
                 that in the alias that has the key",
                self.agent()
            ))),
        }
    }

    /// The variables that its profile names as keys, whether or not they outrank a login.
    pub(crate) fn known_keys(&self) -> BTreeSet<String> {
        let profile = self.profile();
        let to_log_in = profile.auth.iter().flat_map(|method| &method.env);
        let keys = profile.overrides_subscription.iter().chain(&profile.billing.keys);
        keys.chain(to_log_in).cloned().collect()
    }

    pub(crate) fn login(&self) -> Login {
        let rules = &self.profile().billing;
        if rules.login_variables.iter().any(|name| self.has_variable(name)) {
            return Login::Present;
        }
        let is_in_keychain = rules.uses_keychain && cfg!(target_os = "macos");
        match &rules.login_files {
            Some(files) if !is_in_keychain => {
                let files = files.filled(&|name| self.variable(name));
                if files.iter().any(|it| it.exists()) { Login::Possible } else { Login::Absent }
            }
            Some(_) => Login::Possible,
            None => Login::Unknown,
        }
    }

    /// The variable that sends the agent's requests to another address than its vendor's.
    fn other_address(&self, keys: &BTreeSet<String>) -> Option<String> {
        let rules = &self.profile().billing;
        let beside_keys = keys.iter().filter_map(|key| key.strip_suffix("_API_KEY"));
        let beside_keys = beside_keys.map(|vendor| format!("{vendor}_BASE_URL"));
        let names: Vec<_> = rules.addresses.iter().cloned().chain(beside_keys).collect();
        let leads_away = |value: &str| is_on(value) && !rules.own_addresses.any_match(value.trim());
        let is_set = |name: &&String| self.variable(name).is_some_and(|it| leads_away(&it));
        if let Some(name) = names.iter().find(is_set) {
            return Some(name.clone());
        }
        let mut own = self.clone();
        own.process.workspace.take_if(|_| !self.session.trusted);
        let Ok(tables) = values_of(rules.settings.as_ref()?, &own) else {
            return Some("a settings file that cannot be read".into());
        };
        let has =
            |table: &Value, name| table.get(name).is_some_and(|it| leads_away(&plain_text(it)));
        let name = names.iter().find(|name| tables.iter().any(|table| has(table, *name)))?;
        Some(format!("{name} in its settings"))
    }

    fn is_given(&self, name: &str) -> bool {
        self.given_variable(name).is_some()
    }

    fn is_on(&self, name: &str) -> bool {
        self.variable(name).is_some_and(|value| is_on(&value))
    }
}

fn is_on(value: &str) -> bool {
    !["", "0", "false"].iter().any(|off| value.trim().eq_ignore_ascii_case(off))
}

/// Such as "A and B".
pub(crate) fn listed(names: &BTreeSet<String>) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(" and ")
}
