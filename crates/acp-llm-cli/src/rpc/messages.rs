//! The protocol's own types. Their comments are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use acp_llm::{
    Activity, AgentInfo, Decision, Error, Event, PermissionRequest, Preset, Profile, Request,
    SessionOption,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::hints::GivenHints;
use crate::settings::invalid;

pub(crate) const PROTOCOL: u32 = 1;
const FAILED_CALL: i32 = -32000;

/// The id of a request.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "an id must be a whole number or a string")]
pub(crate) enum Id {
    Number(i64),
    Text(String),
}

/// The parameters of `initialize`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Initialize {
    /// The version of the protocol that the host speaks.
    pub protocol: u32,
    #[serde(default)]
    pub hints: GivenHints,
}

/// The result of `initialize`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Initialized {
    pub protocol: u32,
    /// The version of acp-llm.
    pub version: &'static str,
}

/// The parameters of `client/open`.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Open {
    pub settings: Preset,
    /// More profiles, by the agent's name.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, BTreeMap<String, Value>>"))]
    pub agents: BTreeMap<String, Profile>,
    /// Whether the host answers `permission` requests.
    pub asks_permission: bool,
    /// A client whose agents and sessions this one shares.
    pub shares_pool_with: Option<u64>,
    /// Where named sessions are kept.
    pub state_dir: Option<PathBuf>,
    /// Where agents are installed.
    pub cache_dir: Option<PathBuf>,
    /// A file for the messages that are exchanged with the agent.
    pub record: Option<PathBuf>,
    /// Whether a missing agent is installed. The default is true.
    pub install: Option<bool>,
}

/// The result of `client/open`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Opened {
    pub client: u64,
    pub agent: String,
    pub notices: Vec<String>,
}

/// The parameters of a method that needs only a client.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct OfClient {
    pub client: u64,
}

/// A named session.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SessionChoice {
    /// Without it, the name is `resume`, or else that of the agent's and directory's default session.
    pub name: Option<String>,
    /// The id of a session that the agent stored itself.
    pub resume: Option<String>,
}

/// The parameters of `prepare` and `info`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct OfTarget {
    pub client: u64,
    pub session: Option<SessionChoice>,
}

/// The result of `info`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Info {
    /// The option that chooses the model, if there is one.
    models: Option<SessionOption>,
    #[serde(flatten)]
    agent: AgentInfo,
}

impl From<AgentInfo> for Info {
    fn from(agent: AgentInfo) -> Self {
        Self { models: agent.models().cloned(), agent }
    }
}

/// The parameters of `session/history` and `session/remove`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct OfSession {
    pub client: u64,
    pub session: SessionChoice,
}

/// The parameters of `generate` and `stream`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Turn {
    pub client: u64,
    pub session: Option<SessionChoice>,
    pub request: Request,
    /// How many `events` notifications may be sent without an `ack`. The default is any number.
    pub window: Option<u32>,
    /// Whether events wait for a notice or the reply, for a host that needs only their order.
    #[serde(default)]
    pub gather: bool,
}

/// The parameters of `set_option`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct SetOption {
    pub client: u64,
    pub session: Option<SessionChoice>,
    pub id: String,
    pub value: String,
}

/// The parameters of the notification `events`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Events {
    pub id: Id,
    pub events: Vec<Event>,
}

/// The parameters of the notification `ack`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Ack {
    pub id: Id,
    /// How many more `events` notifications the host has taken.
    pub count: u32,
}

/// The parameters of the notification `cancel`, in either direction.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Cancel {
    pub id: Id,
}

/// The parameters of the request `permission`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Permission {
    /// The id of the request whose turn asks.
    pub turn: Id,
    /// The agent's id of the session.
    pub session_id: String,
    /// The named session that the turn adds to, if it adds to one.
    pub session_name: Option<String>,
    /// What the agent wants to do.
    pub activity: Activity,
    /// What a decision of null would come to.
    pub approved_by_policy: bool,
    /// The user's own rule that guards it, if one does.
    pub guard: Option<String>,
    /// The parameters of the agent's ACP request.
    pub raw: Value,
}

impl Permission {
    pub(super) fn new(turn: Id, request: PermissionRequest) -> Self {
        let PermissionRequest {
            session_id,
            session_name,
            activity,
            approved_by_policy,
            guard,
            raw,
            ..
        } = request;
        Self { turn, session_id, session_name, activity, approved_by_policy, guard, raw }
    }
}

/// The result of `permission`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct PermissionReply {
    /// Null leaves it to the policy.
    pub decision: Option<Decision>,
}

/// The `error` of a reply.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Fault {
    code: i32,
    message: String,
    data: Error,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { code: FAILED_CALL, message: error.to_string(), data: error }
    }
}

impl Fault {
    /// The library's error, unless the message itself was at fault.
    pub(super) fn into_error(self) -> Option<Error> {
        (self.code == FAILED_CALL).then_some(self.data)
    }

    pub(super) fn of_message(cause: &serde_json::Error) -> Self {
        let code = if cause.is_data() { -32600 } else { -32700 };
        Self::with_code(code, format!("the message cannot be read: {cause}"))
    }

    pub(super) fn invalid_request(message: &str) -> Self {
        Self::with_code(-32600, message.into())
    }

    pub(super) fn unknown_method(method: &str) -> Self {
        let method = &method[..method.floor_char_boundary(100)];
        Self::with_code(-32601, format!("there is no method {method:?} in protocol {PROTOCOL}"))
    }

    pub(super) fn of_params(cause: &impl Display) -> Self {
        Self::with_code(-32602, format!("the parameters are wrong: {cause}"))
    }

    pub(super) fn of_result(cause: &impl Display) -> Self {
        Self::with_code(-32603, format!("the result cannot be written as JSON: {cause}"))
    }

    fn with_code(code: i32, message: String) -> Self {
        Self { code, ..invalid(message).into() }
    }
}
