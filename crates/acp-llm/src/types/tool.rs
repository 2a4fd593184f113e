use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Part;

/// A tool of the caller's that the agent may ask for. The caller runs it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Tool {
    /// Up to 128 letters, digits, `_`, `-` and `.`.
    pub name: String,
    /// What it does, for the model.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its arguments, which are an object.
    #[serde(default)]
    pub parameters: Value,
}

impl Tool {
    /// A tool. `parameters` may be `null` for one without arguments.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

/// Whether the agent must call a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// The agent decides.
    #[default]
    Auto,
    /// No tool is offered.
    None,
    /// It must call at least one.
    Required,
    /// It must call the one with this name.
    Named(String),
}

impl ToolChoice {
    pub(crate) fn is_forced(&self) -> bool {
        matches!(self, Self::Required | Self::Named(_))
    }

    pub(crate) fn named(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            _ => None,
        }
    }
}

/// The agent asks the caller to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments, as the model gave them.
    pub arguments: Value,
}

/// A piece of a call's arguments, while the model writes them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolCallPiece {
    /// The id that the whole call will have.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The pieces of one call, joined, are the JSON of its arguments.
    pub arguments: String,
}

/// What a tool call gave.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// Text, images, recordings and files.
    pub content: Vec<Part>,
    /// Whether the tool failed.
    #[serde(default)]
    pub is_error: bool,
}

impl ToolResult {
    /// A result of one part, usually text.
    pub fn new(call_id: impl Into<String>, content: impl Into<Part>) -> Self {
        Self { call_id: call_id.into(), content: vec![content.into()], is_error: false }
    }

    /// A result that is a JSON value.
    pub fn json(call_id: impl Into<String>, value: &Value) -> Self {
        Self::new(call_id, value.to_string())
    }

    /// A failure, which the model is told of.
    pub fn error(call_id: impl Into<String>, message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(call_id, message.into()) }
    }
}
