//! The JSON of a message, and the fields of each event apart from its `type`.

use serde::Serialize;
use serde_json::Value;

use crate::dialect::extension::Extension;

#[derive(Serialize)]
#[serde(tag = "type", rename = "message")]
pub(super) struct Message<'a> {
    pub role: &'static str,
    pub diagnostics: (),
    pub id: &'a str,
    pub model: &'a str,
    pub content: Vec<Block<'a>>,
    #[serde(flatten)]
    pub stop: Stop<'a>,
    pub usage: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acp_llm: Option<Extension<'a>>,
}

/// Why a message ended. By default it has not.
#[derive(Serialize, Default)]
pub(super) struct Stop<'a> {
    pub stop_reason: Option<&'static str>,
    pub stop_sequence: Option<&'a str>,
    pub stop_details: (),
    pub container: (),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block<'a> {
    Text { text: &'a str, citations: () },
    Thinking { thinking: &'a str, signature: &'static str },
    ToolUse { id: &'a str, name: &'a str, input: &'a Value, caller: ToolCaller },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ToolCaller {
    Direct,
}

#[derive(Serialize)]
#[serde(tag = "type")]
pub(super) enum Delta<'a> {
    #[serde(rename = "text_delta")]
    Text { text: &'a str },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: &'a str },
    #[serde(rename = "signature_delta")]
    Signature { signature: &'static str },
    #[serde(rename = "input_json_delta")]
    InputJson { partial_json: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum StreamEvent<'a> {
    MessageStart { message: &'a Message<'a> },
    BlockStart { index: usize, content_block: Block<'a> },
    BlockDelta { index: usize, delta: Delta<'a> },
    BlockStop { index: usize },
    MessageDelta { delta: Stop<'a>, usage: &'a Value, acp_llm: Extension<'a> },
    MessageStop {},
    Ping {},
    Error { error: &'a Value },
}

impl StreamEvent<'_> {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::MessageStart { .. } => "message_start",
            Self::BlockStart { .. } => "content_block_start",
            Self::BlockDelta { .. } => "content_block_delta",
            Self::BlockStop { .. } => "content_block_stop",
            Self::MessageDelta { .. } => "message_delta",
            Self::MessageStop {} => "message_stop",
            Self::Ping {} => "ping",
            Self::Error { .. } => "error",
        }
    }
}
