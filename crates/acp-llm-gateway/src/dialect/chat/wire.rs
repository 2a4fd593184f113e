//! The JSON of a reply and of its chunks.

use serde::Serialize;
use serde_json::Value;

use crate::dialect::extension::Extension;
use crate::dialect::tool_shapes::ToolKind;

/// A whole reply, or a chunk.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(flatten)]
    detail: CallDetail<'a>,
    /// Only in a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum CallDetail<'a> {
    Function {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
        arguments: String,
    },
    Custom {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
        input: String,
    },
}

impl<'a> ToolCall<'a> {
    /// `head` is the id and the name, which stays flat as this API has no namespaces. Only a call's
    /// first piece has them, since SDKs would join them.
    pub(super) fn new(
        head: Option<[&'a str; 2]>,
        kind: ToolKind,
        input: String,
        index: Option<usize>,
    ) -> Self {
        let (id, name) = head.map(|[id, name]| (id, name)).unzip();
        let (r#type, detail) = match kind {
            ToolKind::FreeText => ("custom", CallDetail::Custom { name, input }),
            _ => ("function", CallDetail::Function { name, arguments: input }),
        };
        Self { r#type: id.and(Some(r#type)), id, detail, index }
    }
}

/// The choice of a legacy completion, and of its chunks.
#[derive(Serialize)]
pub(super) struct TextChoice<'a> {
    pub index: usize,
    pub text: &'a str,
    pub logprobs: (),
    pub finish_reason: Option<&'static str>,
}
