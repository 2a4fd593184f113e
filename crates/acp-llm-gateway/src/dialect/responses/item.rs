//! The items of a response's output.

use std::sync::Arc;

use acp_llm::{Activity, Part, Status, ToolCall};
use serde_json::{Value, json};

use super::wire::{OutputItem, TextPart};
use crate::dialect::tool_shapes::{ToolKind, ToolShape, ToolShapes};

pub(super) const RESPONSE_PREFIX: &str = "resp_";
pub(crate) const REASONING_PREFIX: &str = "rs_";

pub(super) struct Item {
    /// It holds the response's id and the item's index, so a reference needs no table of items.
    pub id: String,
    pub index: usize,
    pub content: Content,
    /// `in_progress`, `completed` or `incomplete`.
    pub status: &'static str,
}

pub(super) enum Content {
    Text(String),
    Reasoning(String),
    Activity(Arc<Activity>),
    ToolCall(ShapedCall),
}

/// A call, with what its tool is to the caller.
pub(super) struct ShapedCall {
    id: String,
    name: String,
    /// What the caller has been given: JSON, or free text.
    pub input: String,
    /// None until the call is whole.
    pub arguments: Option<Value>,
    shapes: Arc<ToolShapes>,
}

impl ShapedCall {
    pub(super) fn begun(id: &str, name: &str, shapes: &Arc<ToolShapes>) -> Self {
        let (id, name, shapes) = (id.into(), name.into(), shapes.clone());
        Self { id, name, input: String::new(), arguments: None, shapes }
    }

    pub(super) fn whole(call: ToolCall, shapes: &Arc<ToolShapes>) -> Self {
        let input = shapes.of(&call.name).input(&call);
        Self { input, arguments: Some(call.arguments), ..Self::begun(&call.id, &call.name, shapes) }
    }

    pub(super) fn shape(&self) -> ToolShape<'_> {
        self.shapes.of(&self.name)
    }
}

impl From<ShapedCall> for Content {
    fn from(call: ShapedCall) -> Self {
        Self::ToolCall(call)
    }
}

/// The response and the index that an item's id names.
pub(crate) fn locate(id: &str) -> Option<(String, usize)> {
    let (response, index) = id.split_once('_')?.1.split_once('_')?;
    Some((format!("{RESPONSE_PREFIX}{response}"), index.parse().ok()?))
}

impl Item {
    pub(super) fn new(response: &str, index: usize, content: Content) -> Self {
        let prefix = match &content {
            Content::Text(_) => "msg_",
            Content::Reasoning(_) => REASONING_PREFIX,
            Content::Activity(_) => "mcp_",
            Content::ToolCall(call) => match call.shape().kind {
                ToolKind::Function => "fc_",
                ToolKind::FreeText => "ctc_",
                ToolKind::Search => "tsc_",
            },
        };
        let id = format!("{prefix}{}_{index}", response.trim_start_matches(RESPONSE_PREFIX));
        Self { id, index, content, status: "in_progress" }
    }

    pub(super) fn is_open(&self) -> bool {
        self.status == "in_progress"
    }

    pub(super) fn is_cut_call(&self) -> bool {
        matches!(self.content, Content::ToolCall(ShapedCall { arguments: None, .. }))
    }

    /// What it is in a later request's history. Reasoning and half a call are nothing there.
    pub(super) fn into_part(self) -> Option<Part> {
        match self.content {
            Content::Text(text) => Some(Part::Text(text)),
            Content::Reasoning(_) => None,
            Content::Activity(it) => Some(Part::Activity(Box::new(Arc::unwrap_or_clone(it)))),
            Content::ToolCall(ShapedCall { id, name, arguments, .. }) => {
                Some(Part::ToolCall(ToolCall { id, name, arguments: arguments? }))
            }
        }
    }

    pub(super) fn to_wire(&self) -> OutputItem<'_> {
        self.wire_with(self.text_part(), self.arguments().unwrap_or_default())
    }

    /// As it is before any of its deltas.
    pub(super) fn to_wire_as_added(&self) -> OutputItem<'_> {
        self.wire_with(None, String::new())
    }

    /// The one part of a message or of a reasoning summary.
    pub(super) fn text_part(&self) -> Option<TextPart<'_>> {
        match &self.content {
            Content::Text(text) => {
                Some(TextPart::OutputText { annotations: [], logprobs: [], text })
            }
            Content::Reasoning(text) => Some(TextPart::SummaryText { text }),
            Content::Activity(_) | Content::ToolCall(_) => None,
        }
    }

    /// The input of an activity or a tool call, as JSON or free text.
    pub(super) fn arguments(&self) -> Option<String> {
        match &self.content {
            Content::Text(_) | Content::Reasoning(_) => None,
            Content::Activity(activity) => Some(activity.input.to_string()),
            Content::ToolCall(it) => Some(it.input.clone()),
        }
    }

    fn wire_with<'a>(&'a self, part: Option<TextPart<'a>>, arguments: String) -> OutputItem<'a> {
        let (id, status, parts) = (self.id.as_str(), self.status, Vec::from_iter(part));
        match &self.content {
            Content::Text(_) => {
                OutputItem::Message { id, role: "assistant", status, content: parts }
            }
            Content::Reasoning(_) => OutputItem::Reasoning { id, summary: parts },
            Content::Activity(activity) => self.mcp_call(activity, arguments),
            Content::ToolCall(it) => {
                let (ToolShape { namespace, name, kind }, call_id) = (it.shape(), &*it.id);
                match kind {
                    ToolKind::Function => {
                        OutputItem::FunctionCall { id, status, call_id, namespace, name, arguments }
                    }
                    ToolKind::FreeText => {
                        let input = arguments;
                        OutputItem::CustomToolCall { id, status, call_id, namespace, name, input }
                    }
                    ToolKind::Search => {
                        let (execution, arguments) = ("client", it.arguments.clone());
                        let arguments = arguments.unwrap_or_else(|| json!({}));
                        OutputItem::ToolSearchCall { id, status, call_id, execution, arguments }
                    }
                }
            }
        }
    }

    fn mcp_call<'a>(&'a self, activity: &'a Activity, arguments: String) -> OutputItem<'a> {
        let (status, output, error) = match activity.status {
            _ if self.is_open() => (self.status, None, None),
            Status::Completed => ("completed", Some(activity.output_text()), None),
            Status::Failed => {
                let text = Some(activity.output_text()).filter(|text| !text.is_empty());
                ("failed", None, text.or_else(|| Some(activity.to_string())))
            }
            _ => ("incomplete", None, None),
        };
        OutputItem::McpCall {
            id: &self.id,
            status,
            server_label: "agent",
            name: activity.name.as_deref().unwrap_or(activity.kind.as_str()),
            arguments,
            output,
            error,
            acp_llm: activity,
        }
    }
}
