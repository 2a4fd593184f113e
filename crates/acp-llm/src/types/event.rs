use std::borrow::Cow::{self, Borrowed};
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Activity, Response, Result, Status, ToolCall, ToolCallPiece, Usage};

/// Something that happened in a turn.
///
/// As JSON it has a `type` and one more key: `{"type": "text", "text": "Hello"}`.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "Tagged<'static>"))]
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
    /// More of a call's arguments; see [`Request::stream_arguments`](super::Request::stream_arguments).
    ToolCallPiece(ToolCallPiece),
    /// The agent asks for one of the caller's tools.
    ToolCall(ToolCall),
    /// The usage so far. Token counts come when the turn ends.
    Usage(Usage),
    /// A remark of the agent's or ours that is no part of the answer.
    Notice(String),
    /// The call waits for a limit to reset. It is tried again at this time, or before.
    Waiting(SystemTime),
    /// An ACP session update that this crate has no type for.
    Raw(Value),
    /// The last event, with all the others folded into it.
    Finished(Box<Response>),
}

/// An event as JSON has it, with a name for what it holds.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tagged<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Reasoning {
        text: Cow<'a, str>,
    },
    Plan {
        plan: Cow<'a, Plan>,
    },
    Activity {
        activity: Cow<'a, Arc<Activity>>,
    },
    ToolCallPiece {
        piece: Cow<'a, ToolCallPiece>,
    },
    ToolCall {
        tool_call: Cow<'a, ToolCall>,
    },
    Usage {
        usage: Cow<'a, Usage>,
    },
    Notice {
        text: Cow<'a, str>,
    },
    Waiting {
        #[cfg_attr(feature = "schema", schemars(with = "String"))]
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    Raw {
        update: Cow<'a, Value>,
    },
    Finished {
        response: Box<Cow<'a, Response>>,
    },
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let tagged = match self {
            Self::Text(text) => Tagged::Text { text: Borrowed(text) },
            Self::Reasoning(text) => Tagged::Reasoning { text: Borrowed(text) },
            Self::Plan(plan) => Tagged::Plan { plan: Borrowed(plan) },
            Self::Activity(activity) => Tagged::Activity { activity: Borrowed(activity) },
            Self::ToolCallPiece(piece) => Tagged::ToolCallPiece { piece: Borrowed(piece) },
            Self::ToolCall(call) => Tagged::ToolCall { tool_call: Borrowed(call) },
            Self::Usage(usage) => Tagged::Usage { usage: Borrowed(usage) },
            Self::Notice(text) => Tagged::Notice { text: Borrowed(text) },
            Self::Waiting(until) => Tagged::Waiting { until: *until },
            Self::Raw(update) => Tagged::Raw { update: Borrowed(update) },
            Self::Finished(response) => Tagged::Finished { response: Box::new(Borrowed(response)) },
        };
        tagged.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(match Tagged::deserialize(from)? {
            Tagged::Text { text } => Self::Text(text.into_owned()),
            Tagged::Reasoning { text } => Self::Reasoning(text.into_owned()),
            Tagged::Plan { plan } => Self::Plan(plan.into_owned()),
            Tagged::Activity { activity } => Self::Activity(activity.into_owned()),
            Tagged::ToolCallPiece { piece } => Self::ToolCallPiece(piece.into_owned()),
            Tagged::ToolCall { tool_call } => Self::ToolCall(tool_call.into_owned()),
            Tagged::Usage { usage } => Self::Usage(usage.into_owned()),
            Tagged::Notice { text } => Self::Notice(text.into_owned()),
            Tagged::Waiting { until } => Self::Waiting(until),
            Tagged::Raw { update } => Self::Raw(update.into_owned()),
            Tagged::Finished { response } => Self::Finished(Box::new(response.into_owned())),
        })
    }
}

/// What the agent means to do. It displays as `[Plan]` and a line for each entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Plan {
    /// The steps, in order.
    pub entries: Vec<PlanEntry>,
}

/// One step of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
