use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{list_at, text_at};

/// What a running agent says of itself and of a session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentInfo {
    /// The agent's name for itself.
    pub name: Option<String>,
    /// Its version.
    pub version: Option<String>,
    /// What it can take and do.
    pub capabilities: Capabilities,
    /// The ways to log in that it offers.
    pub auth_methods: Vec<AuthMethod>,
    /// What can be set, model, effort and mode among them.
    pub options: Vec<SessionOption>,
    /// Its slash commands.
    pub commands: Vec<SlashCommand>,
}

impl AgentInfo {
    /// The models, with the current one.
    pub fn models(&self) -> Option<&SessionOption> {
        Category::Model.find(&self.options)
    }

    /// The levels of reasoning effort, with the current one.
    pub fn efforts(&self) -> Option<&SessionOption> {
        Category::Effort.find(&self.options)
    }

    /// The modes, with the current one.
    pub fn modes(&self) -> Option<&SessionOption> {
        Category::Mode.find(&self.options)
    }

    /// Reads the reply to `initialize`.
    pub(crate) fn read(reply: &Value) -> Self {
        let has = |pointer: &str| {
            let found = reply["agentCapabilities"].pointer(pointer);
            found.is_some_and(|value| value.is_object() || *value == true)
        };
        let method = |method: &Value| {
            let Choice { id, name, description } = Choice::read(method, "id")?;
            Some(AuthMethod { id, name, description, raw: method.clone() })
        };
        Self {
            name: text_at(&reply["agentInfo"], "name"),
            version: text_at(&reply["agentInfo"], "version"),
            capabilities: Capabilities {
                images: has("/promptCapabilities/image"),
                audio: has("/promptCapabilities/audio"),
                embedded_files: has("/promptCapabilities/embeddedContext"),
                mcp_http: has("/mcpCapabilities/http"),
                mcp_sse: has("/mcpCapabilities/sse"),
                load_session: has("/loadSession"),
                resume_session: has("/sessionCapabilities/resume"),
                close_session: has("/sessionCapabilities/close"),
                list_sessions: has("/sessionCapabilities/list"),
                delete_session: has("/sessionCapabilities/delete"),
                append_system_prompt: has("/sessionCapabilities/systemPrompt"),
                replace_system_prompt: has("/sessionCapabilities/systemPrompt/mode/override"),
                quota: has("/quota"),
                auth_status: has("/auth/status"),
            },
            auth_methods: list_at(reply, "authMethods").iter().filter_map(method).collect(),
            ..Self::default()
        }
    }
}

/// What an agent advertises.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Capabilities {
    /// It takes images.
    pub images: bool,
    /// It takes recordings.
    pub audio: bool,
    /// It takes files with their content.
    pub embedded_files: bool,
    /// It connects to MCP servers over HTTP, and so can call the caller's tools.
    pub mcp_http: bool,
    /// It connects to MCP servers over SSE.
    pub mcp_sse: bool,
    /// It reopens a stored session and replays it.
    pub load_session: bool,
    /// It reopens a stored session without replaying it.
    pub resume_session: bool,
    /// It frees a session when told to.
    pub close_session: bool,
    /// It lists the sessions that it has stored.
    pub list_sessions: bool,
    /// It removes a stored session when told to.
    pub delete_session: bool,
    /// It adds a session's system prompt to its own.
    pub append_system_prompt: bool,
    /// It can also use that prompt instead of its own.
    pub replace_system_prompt: bool,
    /// It reports its plan's quota.
    pub quota: bool,
    /// It reports which account it uses.
    pub auth_status: bool,
}

/// A way to log in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AuthMethod {
    /// What [`ClientBuilder::auth_method`](crate::ClientBuilder::auth_method) takes.
    pub id: String,
    /// Its name for people.
    pub name: String,
    /// More about it.
    pub description: Option<String>,
    /// The method as the agent sent it.
    #[serde(skip)]
    pub raw: Value,
}

/// A setting of a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionOption {
    /// What [`ClientBuilder::option`](crate::ClientBuilder::option) takes.
    pub id: String,
    /// Its name for people.
    pub name: String,
    /// ACP's category, such as `model`, `mode` or `thought_level`.
    pub category: Option<String>,
    /// The id of the present value.
    pub current: String,
    /// The values that it takes.
    pub choices: Vec<Choice>,
    #[serde(skip)]
    pub(crate) setter: Setter,
}

/// The request that changes an option.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Setter {
    #[default]
    Select,
    Boolean,
    SetModel,
    SetMode,
}

/// A value of an option.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Choice {
    /// What to ask for.
    pub id: String,
    /// Its name for people, which can be asked for too.
    pub name: String,
    /// More about it.
    pub description: Option<String>,
}

impl Choice {
    pub(crate) fn read(value: &Value, id_key: &str) -> Option<Self> {
        let id = text_at(value, id_key)?;
        let name = text_at(value, "name").unwrap_or_else(|| id.clone());
        Some(Self { id, name, description: text_at(value, "description") })
    }
}

/// A command that [`Request::command`](crate::Request::command) can run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SlashCommand {
    /// Its name, without the slash.
    pub name: String,
    /// What it does.
    pub description: Option<String>,
    /// What it takes as arguments.
    pub hint: Option<String>,
}

/// The options that have one name here, whatever each agent calls them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Category {
    Model,
    Effort,
    Mode,
}

impl Category {
    pub(crate) fn of(name: &str) -> Option<Self> {
        match name {
            "model" => Some(Self::Model),
            "effort" | "reasoning_effort" | "thought_level" => Some(Self::Effort),
            "mode" => Some(Self::Mode),
            _ => None,
        }
    }

    /// Prefers the option with one of this category's names: several may share the category.
    pub(crate) fn find(self, options: &[SessionOption]) -> Option<&SessionOption> {
        let in_category =
            |option: &&SessionOption| option.category.as_deref().and_then(Self::of) == Some(self);
        let named = options.iter().find(|option| Self::of(&option.id) == Some(self));
        named.or_else(|| options.iter().find(in_category))
    }
}
