//! The events of a stream, numbered, and which of them tell of each kind of item.

use acp_llm::Status;

use super::item::{Content, Item};
use crate::dialect::SseBuffer;

#[derive(Default)]
pub(super) struct EventWriter {
    sent: u64,
}

impl EventWriter {
    pub(super) fn begin<'a>(&mut self, kind: &str, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        self.sent += 1;
        out.event(kind).field("sequence_number", &(self.sent - 1))
    }

    pub(super) fn added(&mut self, item: &Item, out: &mut SseBuffer) {
        self.begin("response.output_item.added", out).field("output_index", &item.index);
        item.write(true, out.raw(r#","item":"#)).end();
        match item.content {
            Content::Text(_) => self.part("response.content_part.added", item, out),
            Content::Reasoning(_) => self.part("response.reasoning_summary_part.added", item, out),
            Content::Activity(_) => self.about("response.mcp_call.in_progress", item, out).end(),
            Content::ToolCall(_) => {}
        }
    }

    pub(super) fn delta(&mut self, item: &Item, more: &str, out: &mut SseBuffer) {
        match item.content {
            Content::Text(_) => {
                self.about("response.output_text.delta", item, out).raw(r#","logprobs":[]"#)
            }
            Content::Reasoning(_) => self.about("response.reasoning_summary_text.delta", item, out),
            Content::Activity(_) => self.about("response.mcp_call_arguments.delta", item, out),
            Content::ToolCall(_) => self.about("response.function_call_arguments.delta", item, out),
        }
        .field("delta", more)
        .end();
    }

    pub(super) fn done(&mut self, item: &Item, out: &mut SseBuffer) {
        match &item.content {
            Content::Text(_) => {
                self.about("response.output_text.done", item, out).raw(r#","logprobs":[]"#);
                item.write_text(out).end();
                self.part("response.content_part.done", item, out);
            }
            Content::Reasoning(_) => {
                self.about("response.reasoning_summary_text.done", item, out);
                item.write_text(out).end();
                self.part("response.reasoning_summary_part.done", item, out);
            }
            // An agent may change a call's input until it ends, so it is sent only now.
            Content::Activity(activity) => {
                let arguments = activity.input.to_string();
                self.delta(item, &arguments, out);
                self.about("response.mcp_call_arguments.done", item, out);
                out.field("arguments", &arguments).end();
                match activity.status {
                    Status::Completed => self.about("response.mcp_call.completed", item, out).end(),
                    Status::Failed => self.about("response.mcp_call.failed", item, out).end(),
                    _ => {}
                }
            }
            Content::ToolCall(call) => {
                let arguments = call.arguments.to_string();
                self.delta(item, &arguments, out);
                self.about("response.function_call_arguments.done", item, out);
                out.field("name", &call.name).field("arguments", &arguments).end();
            }
        }
        self.begin("response.output_item.done", out).field("output_index", &item.index);
        item.write(false, out.raw(r#","item":"#)).end();
    }

    fn part(&mut self, kind: &str, item: &Item, out: &mut SseBuffer) {
        item.write_part(self.about(kind, item, out).raw(r#","part":"#)).end();
    }

    fn about<'a>(&mut self, kind: &str, item: &Item, out: &'a mut SseBuffer) -> &'a mut SseBuffer {
        self.begin(kind, out).raw(r#","item_id":""#).raw(&item.id).raw("\"");
        out.field("output_index", &item.index).raw(match item.content {
            Content::Text(_) => r#","content_index":0"#,
            Content::Reasoning(_) => r#","summary_index":0"#,
            Content::Activity(_) | Content::ToolCall(_) => "",
        })
    }
}
