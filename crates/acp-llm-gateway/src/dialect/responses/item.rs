//! The items of a response's output.

use std::sync::Arc;

use acp_llm::{Activity, Part, Status, ToolCall};
use axum::body::Bytes;
use serde_json::{Value, json};

use crate::dialect::SseBuffer;
use crate::dialect::extension::EXTENSION_FIELD;

pub(super) const RESPONSE_PREFIX: &str = "resp_";
pub(super) const REASONING_PREFIX: &str = "rs_";

pub(super) struct Item {
    /// It holds the response's id and the item's index, so a reference needs no table of items.
    pub id: String,
    pub index: usize,
    pub content: Content,
    /// `in_progress`, `completed` or `incomplete`.
    pub status: &'static str,
    /// The JSON of its text once that is whole, since a stream then repeats it four times.
    quoted: Option<Bytes>,
}

pub(super) enum Content {
    Text(String),
    Reasoning(String),
    Activity(Arc<Activity>),
    ToolCall(ToolCall),
}

/// The response and the index that an item's id names.
pub(super) fn locate(id: &str) -> Option<(String, usize)> {
    let (response, index) = id.split_once('_')?.1.split_once('_')?;
    Some((format!("{RESPONSE_PREFIX}{response}"), index.parse().ok()?))
}

impl Item {
    pub(super) fn new(response: &str, index: usize, content: Content) -> Self {
        let prefix = match content {
            Content::Text(_) => "msg_",
            Content::Reasoning(_) => REASONING_PREFIX,
            Content::Activity(_) => "mcp_",
            Content::ToolCall(_) => "fc_",
        };
        let id = format!("{prefix}{}_{index}", response.trim_start_matches(RESPONSE_PREFIX));
        Self { id, index, content, status: "in_progress", quoted: None }
    }

    pub(super) fn is_open(&self) -> bool {
        self.status == "in_progress"
    }

    pub(super) fn close(&mut self, status: &'static str) {
        self.status = status;
        if let Content::Text(text) | Content::Reasoning(text) = &self.content {
            self.quoted = Some(SseBuffer::default().json(text).take());
        }
    }

    /// What it is in a later request's history. Reasoning is nothing there.
    pub(super) fn into_part(self) -> Option<Part> {
        match self.content {
            Content::Text(text) => Some(Part::Text(text)),
            Content::Reasoning(_) => None,
            Content::Activity(it) => Some(Part::Activity(Box::new(Arc::unwrap_or_clone(it)))),
            Content::ToolCall(call) => Some(Part::ToolCall(call)),
        }
    }

    /// An item that is `bare` is as it was added, before any of its deltas.
    pub(super) fn write<'a>(&self, bare: bool, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        out.raw(r#"{"id":"#).json(&self.id);
        match &self.content {
            Content::Text(_) => {
                out.raw(r#","type":"message","role":"assistant""#).field("status", self.status);
                self.write_parts(bare, out.raw(r#","content":"#))
            }
            Content::Reasoning(_) => {
                self.write_parts(bare, out.raw(r#","type":"reasoning","summary":"#))
            }
            Content::Activity(activity) => {
                out.fields(&self.mcp_call(activity, bare)).field(EXTENSION_FIELD, activity)
            }
            Content::ToolCall(ToolCall { id, name, arguments }) => {
                out.raw(r#","type":"function_call""#).field("status", self.status);
                let arguments = if bare { String::new() } else { arguments.to_string() };
                out.field("call_id", id).field("name", name).field("arguments", &arguments)
            }
        }
        .raw("}")
    }

    /// The one part of a message or of a reasoning summary.
    pub(super) fn write_part<'a>(&self, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        let head = match &self.content {
            Content::Text(_) => r#"{"type":"output_text","annotations":[],"logprobs":[]"#,
            Content::Reasoning(_) => r#"{"type":"summary_text""#,
            Content::Activity(_) | Content::ToolCall(_) => return out,
        };
        self.write_text(out.raw(head)).raw("}")
    }

    /// The field `text`.
    pub(super) fn write_text<'a>(&self, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        match (&self.quoted, &self.content) {
            (Some(quoted), _) => out.raw(r#","text":"#).raw(quoted),
            (None, Content::Text(text) | Content::Reasoning(text)) => out.field("text", text),
            (None, Content::Activity(_) | Content::ToolCall(_)) => out,
        }
    }

    fn write_parts<'a>(&self, bare: bool, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        if bare { out.raw("[]") } else { self.write_part(out.raw("[")).raw("]") }
    }

    fn mcp_call(&self, activity: &Activity, bare: bool) -> Value {
        let (status, output, error) = match activity.status {
            _ if self.is_open() => (self.status, None, None),
            Status::Completed => ("completed", Some(activity.output_text()), None),
            Status::Failed => {
                let text = Some(activity.output_text()).filter(|text| !text.is_empty());
                ("failed", None, text.or_else(|| Some(activity.to_string())))
            }
            _ => ("incomplete", None, None),
        };
        json!({
            "type": "mcp_call",
            "status": status,
            "server_label": "agent",
            "name": activity.name.as_deref().unwrap_or(activity.kind.as_str()),
            "arguments": if bare { String::new() } else { activity.input.to_string() },
            "output": output,
            "error": error,
        })
    }
}
