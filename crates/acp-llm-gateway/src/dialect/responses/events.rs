//! The events of a stream, numbered, and which of them tell of each kind of item.

use acp_llm::Status;
use serde::Serialize;

use super::item::{Content, Item};
use super::wire::{ContentEvent, Detail, ItemEvent, Numbered};
use crate::dialect::tool_shapes::ToolKind;
use crate::dialect::{SseBuffer, pieces};

#[derive(Default)]
pub(super) struct EventWriter {
    sent: u64,
}

impl EventWriter {
    pub(super) fn write(&mut self, name: &str, fields: impl Serialize, out: &mut SseBuffer) {
        out.event(name, Numbered { sequence_number: self.sent, fields });
        self.sent += 1;
    }

    pub(super) fn added(&mut self, item: &Item, out: &mut SseBuffer) {
        let event = ItemEvent { output_index: item.index, item: item.to_wire_as_added() };
        self.write("response.output_item.added", event, out);
        let (name, detail) = match item.content {
            Content::Text(_) => ("response.content_part.added", part(item)),
            Content::Reasoning(_) => ("response.reasoning_summary_part.added", part(item)),
            Content::Activity(_) => ("response.mcp_call.in_progress", Detail::None {}),
            Content::ToolCall(_) => return,
        };
        self.write(name, about(item, detail), out);
    }

    pub(super) fn delta(&mut self, item: &Item, delta: &str, out: &mut SseBuffer) {
        let plain = Detail::Delta { delta };
        let (name, detail) = match &item.content {
            Content::Text(_) => {
                ("response.output_text.delta", Detail::TextDelta { logprobs: [], delta })
            }
            Content::Reasoning(_) => ("response.reasoning_summary_text.delta", plain),
            Content::Activity(_) => ("response.mcp_call_arguments.delta", plain),
            Content::ToolCall(call) => match call.shape().kind {
                ToolKind::Function => ("response.function_call_arguments.delta", plain),
                ToolKind::FreeText => ("response.custom_tool_call_input.delta", plain),
                ToolKind::Search => return,
            },
        };
        self.write(name, about(item, detail), out);
    }

    pub(super) fn done(&mut self, item: &Item, out: &mut SseBuffer) {
        let arguments = &*item.arguments().unwrap_or_default();
        // An agent may change an activity's input until it ends, so it is sent only now.
        if let Content::Activity(_) = item.content {
            pieces::split(arguments).for_each(|piece| self.delta(item, piece, out));
        }
        let mut write = |name, detail| self.write(name, about(item, detail), out);
        match &item.content {
            Content::Text(text) => {
                write("response.output_text.done", Detail::Text { logprobs: [], text });
                write("response.content_part.done", part(item));
            }
            Content::Reasoning(text) => {
                write("response.reasoning_summary_text.done", Detail::Summary { text });
                write("response.reasoning_summary_part.done", part(item));
            }
            Content::Activity(activity) => {
                write("response.mcp_call_arguments.done", Detail::Arguments { arguments });
                match activity.status {
                    Status::Completed => write("response.mcp_call.completed", Detail::None {}),
                    Status::Failed => write("response.mcp_call.failed", Detail::None {}),
                    _ => {}
                }
            }
            Content::ToolCall(call) => match call.shape().kind {
                ToolKind::Function => {
                    let detail = Detail::FunctionCall { name: call.shape().name, arguments };
                    write("response.function_call_arguments.done", detail);
                }
                ToolKind::FreeText => {
                    write(
                        "response.custom_tool_call_input.done",
                        Detail::Input { input: arguments },
                    );
                }
                ToolKind::Search => {}
            },
        }
        let event = ItemEvent { output_index: item.index, item: item.to_wire() };
        self.write("response.output_item.done", event, out);
    }
}

fn part(item: &Item) -> Detail<'_> {
    Detail::Part { part: item.text_part() }
}

fn about<'a>(item: &'a Item, detail: Detail<'a>) -> ContentEvent<'a> {
    ContentEvent {
        item_id: &item.id,
        output_index: item.index,
        content_index: matches!(item.content, Content::Text(_)).then_some(0),
        summary_index: matches!(item.content, Content::Reasoning(_)).then_some(0),
        detail,
    }
}
