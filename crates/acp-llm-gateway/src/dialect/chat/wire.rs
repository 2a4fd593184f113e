//! The JSON of a reply and of its chunks.

use serde::Serialize;
use serde_json::Value;

use crate::dialect::extension::Extension;
use crate::dialect::tool_shapes::{ToolKind, ToolShapes};

/// A whole reply if its choices are [`Choice`]s, and a chunk if they are [`ChunkChoice`]s.
#[derive(Serialize)]
pub(super) struct Completion<'a, C> {
    pub object: &'static str,
    pub id: &'a str,
    pub created: u64,
    pub model: &'a str,
    pub choices: &'a [C],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acp_llm: Option<Extension<'a>>,
}

#[derive(Serialize)]
pub(super) struct Choice<'a> {
    pub index: usize,
    pub message: Message<'a>,
    pub logprobs: (),
    pub finish_reason: &'static str,
}

#[derive(Serialize)]
pub(super) struct Message<'a> {
    pub role: &'static str,
    pub refusal: (),
    pub annotations: [(); 0],
    pub content: Option<&'a str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acp_llm: Option<Extension<'a>>,
}

#[derive(Serialize)]
pub(super) struct ChunkChoice<'a> {
    pub index: usize,
    pub delta: Delta<'a>,
    pub finish_reason: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Delta<'a> {
    Empty {},
    First { role: &'static str, content: &'static str },
    Text { content: &'a str },
    Reasoning { reasoning_content: &'a str },
    ToolCall { tool_calls: [ToolCall<'a>; 1] },
}

#[derive(Serialize)]
pub(super) struct ToolCall<'a> {
    r#type: &'static str,
    id: &'a str,
    #[serde(flatten)]
    detail: CallDetail<'a>,
    /// Only in a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum CallDetail<'a> {
    Function { name: &'a str, arguments: String },
    Custom { name: &'a str, input: String },
}

impl<'a> ToolCall<'a> {
    /// This API has no namespaces, so the name stays flat.
    pub(super) fn new(
        call: &'a acp_llm::ToolCall,
        shapes: &ToolShapes,
        index: Option<usize>,
    ) -> Self {
        let (name, shape) = (&call.name, shapes.of(&call.name));
        let (r#type, detail) = match shape.kind {
            ToolKind::FreeText => ("custom", CallDetail::Custom { name, input: shape.input(call) }),
            _ => ("function", CallDetail::Function { name, arguments: shape.input(call) }),
        };
        Self { r#type, id: &call.id, detail, index }
    }
}
