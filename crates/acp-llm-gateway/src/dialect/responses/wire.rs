//! The JSON of a response, and the fields of each event apart from its `type`.

use acp_llm::Activity;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::dialect::extension::Extension;

#[derive(Serialize)]
#[serde(tag = "object", rename = "response")]
pub(super) struct Response<'a> {
    pub id: &'a str,
    pub status: &'static str,
    pub created_at: u64,
    #[serde(flatten)]
    pub settings: &'a Settings,
    #[serde(flatten)]
    pub fixed_settings: &'static FixedSettings,
    pub output: Vec<OutputItem<'a>>,
    pub error: Option<Value>,
    pub completed_at: Option<u64>,
    pub incomplete_details: Option<Value>,
    pub usage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acp_llm: Option<Extension<'a>>,
}

/// What a response repeats of its request. A stream writes it several times, so what can be a
/// large tree is kept as JSON text.
#[derive(Serialize)]
pub(super) struct Settings {
    pub model: String,
    pub reasoning: Value,
    pub text: Box<RawValue>,
    pub tools: Box<RawValue>,
    pub tool_choice: Value,
    pub max_output_tokens: Option<u64>,
    pub metadata: Box<RawValue>,
    pub safety_identifier: Option<String>,
    pub prompt_cache_key: Option<String>,
    pub previous_response_id: Option<String>,
    pub instructions: Option<String>,
    pub store: bool,
}

/// Settings that a response must state, and that no request changes.
#[derive(Serialize)]
pub(super) struct FixedSettings {
    background: bool,
    truncation: &'static str,
    service_tier: &'static str,
    parallel_tool_calls: bool,
    temperature: f64,
    top_p: f64,
    presence_penalty: f64,
    frequency_penalty: f64,
    top_logprobs: u64,
    max_tool_calls: (),
}

pub(super) const FIXED_SETTINGS: &FixedSettings = &FixedSettings {
    background: false,
    truncation: "disabled",
    service_tier: "default",
    parallel_tool_calls: true,
    temperature: 1.0,
    top_p: 1.0,
    presence_penalty: 0.0,
    frequency_penalty: 0.0,
    top_logprobs: 0,
    max_tool_calls: (),
};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum OutputItem<'a> {
    Message {
        id: &'a str,
        role: &'static str,
        status: &'static str,
        content: Vec<TextPart<'a>>,
    },
    Reasoning {
        id: &'a str,
        summary: Vec<TextPart<'a>>,
    },
    McpCall {
        id: &'a str,
        status: &'static str,
        server_label: &'static str,
        name: &'a str,
        arguments: String,
        output: Option<String>,
        error: Option<String>,
        acp_llm: &'a Activity,
    },
    FunctionCall {
        id: &'a str,
        status: &'static str,
        call_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
        name: &'a str,
        arguments: String,
    },
    CustomToolCall {
        id: &'a str,
        status: &'static str,
        call_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
        name: &'a str,
        input: String,
    },
    ToolSearchCall {
        id: &'a str,
        status: &'static str,
        call_id: &'a str,
        execution: &'static str,
        arguments: Value,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum TextPart<'a> {
    OutputText { annotations: [(); 0], logprobs: [(); 0], text: &'a str },
    SummaryText { text: &'a str },
}

#[derive(Serialize)]
pub(super) struct Numbered<T> {
    pub sequence_number: u64,
    #[serde(flatten)]
    pub fields: T,
}

#[derive(Serialize)]
pub(super) struct ResponseEvent<R> {
    pub response: R,
}

/// OpenAI's reference has these fields flat; its servers, and so some clients, nest them.
#[derive(Serialize)]
pub(super) struct ErrorEvent<'a> {
    pub code: &'static str,
    pub message: &'a str,
    pub param: Option<&'a str>,
    pub error: &'a Value,
}

#[derive(Serialize)]
pub(super) struct ItemEvent<'a> {
    pub output_index: usize,
    pub item: OutputItem<'a>,
}

/// An event about what is inside an item.
#[derive(Serialize)]
pub(super) struct ContentEvent<'a> {
    pub item_id: &'a str,
    pub output_index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_index: Option<usize>,
    #[serde(flatten)]
    pub detail: Detail<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Detail<'a> {
    None {},
    Part { part: Option<TextPart<'a>> },
    Delta { delta: &'a str },
    TextDelta { logprobs: [(); 0], delta: &'a str },
    Text { logprobs: [(); 0], text: &'a str },
    Summary { text: &'a str },
    Arguments { arguments: &'a str },
    Input { input: &'a str },
    FunctionCall { name: &'a str, arguments: &'a str },
}
