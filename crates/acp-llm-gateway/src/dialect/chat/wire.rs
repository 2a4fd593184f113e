//! The JSON of a reply and of its chunks.

use serde::Serialize;
use serde_json::Value;

use crate::dialect::extension::Extension;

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
#[serde(tag = "type", rename = "function")]
pub(super) struct ToolCall<'a> {
    id: &'a str,
    function: Function<'a>,
    /// Only in a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

impl<'a> ToolCall<'a> {
    pub(super) fn new(call: &'a acp_llm::ToolCall, index: Option<usize>) -> Self {
        let function = Function { name: &call.name, arguments: call.arguments.to_string() };
        Self { id: &call.id, function, index }
    }
}
