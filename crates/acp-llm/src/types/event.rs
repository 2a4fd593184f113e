use std::fmt;
use std::sync::Arc;

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Activity, Response, Result, Status, ToolCall, Usage};

/// Something that happened in a turn.
///
/// As JSON it has a `type` and one more key: `{"type": "text", "text": "Hello"}`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// More of the answer. The pieces, joined, are the response's text.
    Text(String),
    /// More of the agent's reasoning.
    Reasoning(String),
    /// The agent's plan, whole; it replaces any earlier one.
    Plan(Plan),
    /// An activity began or changed.
    Activity(Arc<Activity>),
    /// The agent asks for one of the caller's tools.
    ToolCall(ToolCall),
    /// The usage so far. Token counts come when the turn ends.
    Usage(Usage),
    /// A remark of the agent's or ours that is no part of the answer.
    Notice(String),
    /// An ACP session update that this crate has no type for.
    Raw(Value),
    /// The last event, with all the others folded into it.
    Finished(Box<Response>),
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        fn tagged<S: Serializer>(
            to: S,
            kind: &str,
            key: &str,
            value: &impl Serialize,
        ) -> Result<S::Ok, S::Error> {
            let mut map = to.serialize_map(Some(2))?;
            map.serialize_entry("type", kind)?;
            map.serialize_entry(key, value)?;
            map.end()
        }
        match self {
            Self::Text(text) => tagged(to, "text", "text", text),
            Self::Reasoning(text) => tagged(to, "reasoning", "text", text),
            Self::Plan(plan) => tagged(to, "plan", "plan", plan),
            Self::Activity(activity) => tagged(to, "activity", "activity", activity),
            Self::ToolCall(call) => tagged(to, "tool_call", "tool_call", call),
            Self::Usage(usage) => tagged(to, "usage", "usage", usage),
            Self::Notice(text) => tagged(to, "notice", "text", text),
            Self::Raw(update) => tagged(to, "raw", "update", update),
            Self::Finished(response) => tagged(to, "finished", "response", response),
        }
    }
}

/// What the agent means to do. It displays as `[Plan]` and a line for each entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The steps, in order.
    pub entries: Vec<PlanEntry>,
}

/// One step of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanEntry {
    /// What is to be done.
    pub content: String,
    /// How far it has come.
    pub status: Status,
    /// `high`, `medium` or `low`, where the agent says.
    pub priority: Option<String>,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[Plan]")?;
        self.entries.iter().try_for_each(|step| write!(f, "\n- [{}] {}", step.status, step.content))
    }
}
