use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Result, choices};

/// What may pay for a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Billing {
    /// The agent chooses, but a key that was merely inherited does not replace a subscription.
    #[default]
    Auto,
    /// Only a subscription: no key is used, and no turn starts once extra usage is reported.
    Subscription,
    /// A key is used wherever there is one.
    Api,
}

impl Billing {
    const ALL: [Self; 3] = [Self::Auto, Self::Subscription, Self::Api];

    /// Its name in flags and files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Subscription => "subscription",
            Self::Api => "api",
        }
    }
}

impl fmt::Display for Billing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Billing {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|billing| billing.as_str() == name).ok_or_else(|| {
            let choices = choices(name, Self::ALL.map(Self::as_str));
            Error::invalid(format!("there is no billing {name:?}: {choices}"))
        })
    }
}

/// What paid for a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Payer {
    /// A plan, within its limits.
    Subscription,
    /// A plan that is spent, whose vendor charges for further use.
    ExtraUsage,
    /// An API key, or an account with a cloud provider.
    ApiKey,
}

impl fmt::Display for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Subscription => "subscription",
            Self::ExtraUsage => "paid extra usage",
            Self::ApiKey => "API key",
        })
    }
}
