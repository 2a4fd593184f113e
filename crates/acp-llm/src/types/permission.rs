use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Activity, Error, Result, choices};

/// What the agent may do with its own tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Policy {
    /// Nothing: its tools are off.
    DenyAll,
    /// Read, list and search inside the working directory, and look at its git history. Nothing is
    /// changed.
    #[default]
    ApproveReads,
    /// The same, and change files there, apart from those that would later run unasked.
    ApproveEdits,
    /// Anything. The project's own agent settings load too.
    ApproveAll,
}

impl Policy {
    const ALL: [Self; 4] =
        [Self::DenyAll, Self::ApproveReads, Self::ApproveEdits, Self::ApproveAll];

    /// Its name in flags and files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DenyAll => "deny-all",
            Self::ApproveReads => "approve-reads",
            Self::ApproveEdits => "approve-edits",
            Self::ApproveAll => "approve-all",
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|policy| policy.as_str() == name).ok_or_else(|| {
            let choices = choices(name, Self::ALL.map(Self::as_str));
            Error::invalid(format!("there is no policy {name:?}: {choices}"))
        })
    }
}

/// The agent asks whether it may use one of its own tools.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// The agent's id for the session.
    pub session_id: String,
    /// The named session that the turn adds to, if it adds to one.
    pub session_name: Option<String>,
    /// The use, merged with all that the agent has said of it before.
    pub activity: Activity,
    /// Whether the policy would approve it.
    pub approved_by_policy: bool,
    /// Set if it may show or change what the agent's own rules guard, and says what.
    pub guard: Option<String>,
    /// The parameters of the ACP request.
    pub raw: Value,
    /// Fires when an answer is no longer wanted: the turn was cancelled or the pool closed.
    #[serde(skip)]
    pub signal: Signal,
}

/// Tells a permission callback that its answer is no longer wanted.
#[derive(Debug, Clone, Default)]
pub struct Signal(pub(crate) CancellationToken);

impl Signal {
    /// Waits until it fires.
    pub async fn fired(&self) {
        self.0.cancelled().await;
    }

    /// Whether it has fired.
    pub fn has_fired(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// A permission callback's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Allow this use.
    AllowOnce,
    /// Allow it, and every use of its kind until the turn ends.
    AllowAlways,
    /// Refuse this use.
    RejectOnce,
    /// Refuse it, and every use of its kind until the turn ends.
    RejectAlways,
    /// Cancel the turn.
    Cancel,
}
