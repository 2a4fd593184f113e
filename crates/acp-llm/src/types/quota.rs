use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// How much of a plan is used, as far as its agent has told. What it has not told is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Quota {
    /// The agent's name.
    pub agent: String,
    /// The limits that have not reset since they were read. Without any, the quota is unknown.
    pub windows: Vec<QuotaWindow>,
    /// Whether the vendor would go on past a spent plan, and charge for that.
    pub has_extra_usage: Option<bool>,
}

/// One limit of a plan, such as that on five hours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct QuotaWindow {
    /// The agent's id for the group of limits that it is in.
    pub pool: String,
    /// The agent's id for it within that group.
    pub id: String,
    /// Its name for people.
    pub label: String,
    /// What it limits.
    pub covers: Coverage,
    /// How much of it is used, from 0 to 100.
    pub used_percent: Option<f64>,
    /// What the agent makes of that.
    pub state: Option<WindowState>,
    /// When it begins anew.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(default, with = "humantime_serde")]
    pub resets_at: Option<SystemTime>,
    /// When the agent told this.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(with = "humantime_serde")]
    pub read_at: SystemTime,
}

/// What a window limits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coverage {
    /// Every model.
    Plan,
    /// The models that have this in their names.
    Model(String),
    /// What is spent on extra usage.
    ExtraUsage,
}

/// How near a window is to its limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WindowState {
    /// There is room.
    Ok,
    /// The agent warns of it.
    Warning,
    /// The limit is reached.
    Spent,
}

impl QuotaWindow {
    /// How long ago the agent told this.
    pub fn age(&self) -> Duration {
        self.read_at.elapsed().unwrap_or_default()
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.state == Some(WindowState::Spent)
    }
}

/// Such as `5-hour limit: 93% used, resets in 2h 13m (at 2027-01-02 16:23 UTC)`.
impl fmt::Display for QuotaWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.used_percent {
            _ if self.is_spent() => write!(f, "{}: spent", self.label)?,
            Some(used) => write!(f, "{}: {used}% used", self.label)?,
            None if self.state == Some(WindowState::Warning) => {
                write!(f, "{}: nearly spent", self.label)?
            }
            None => write!(f, "{}: use unknown", self.label)?,
        }
        self.resets_at.map_or(Ok(()), |time| write!(f, ", resets {}", upcoming(time)))
    }
}

/// Such as `in 2h 13m (at 2027-01-02 16:23 UTC)`.
pub fn upcoming(time: SystemTime) -> String {
    let left = time.duration_since(SystemTime::now()).unwrap_or_default();
    let stamp = humantime::format_rfc3339_seconds(time).to_string();
    format!("in {} (at {} {} UTC)", roughly(left), &stamp[..10], &stamp[11..16])
}

/// A length of time in its two largest units, such as `2h 13m`.
pub fn roughly(length: Duration) -> String {
    let seconds = length.as_secs_f64().round() as u64;
    match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0, seconds) => format!("{seconds}s"),
        (0, 0, minutes, seconds) => format!("{minutes}m {seconds}s"),
        (0, hours, minutes, _) => format!("{hours}h {minutes}m"),
        (days, hours, ..) => format!("{days}d {hours}h"),
    }
}
