use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Result, choices};

/// Which agents the kernel confines. Under [`Policy::ApproveAll`](super::Policy), none is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sandbox {
    /// Those whose profile does not hold the policy.
    #[default]
    Auto,
    /// All, but for one that works in a sandbox of its own.
    Always,
    /// None.
    Off,
}

impl Sandbox {
    const ALL: [Self; 3] = [Self::Auto, Self::Always, Self::Off];

    /// Its name in flags and files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Always => "always",
            Self::Off => "off",
        }
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Sandbox {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|sandbox| sandbox.as_str() == name).ok_or_else(|| {
            let choices = choices(name, Self::ALL.map(Self::as_str));
            Error::invalid(format!("there is no sandbox setting {name:?}: {choices}"))
        })
    }
}

/// What keeps an agent to its policy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HeldBy {
    /// The settings that its profile gives it.
    Profile,
    /// The kernel, which confines it.
    Sandbox,
    /// Nothing: the policy covers only what the agent asks about.
    #[default]
    Nothing,
    /// The policy allows everything, so there is nothing to hold.
    NotNeeded,
}
