//! About how much memory values hold, for budgets and for telling large work from small.

use serde_json::Value;

use super::{Activity, ActivityContent, Event, Message, Part, Plan, Request, Response};

const OVERHEAD: usize = size_of::<Event>();

impl Event {
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        OVERHEAD
            + match self {
                Self::Text(text) | Self::Reasoning(text) | Self::Notice(text) => text.len(),
                Self::Plan(plan) => plan.size(),
                Self::Activity(activity) => activity.size(),
                Self::ToolCallPiece(piece) => piece.arguments.len(),
                Self::ToolCall(call) => json_size(&call.arguments),
                Self::Raw(update) => json_size(update),
                Self::Usage(_) | Self::Waiting(_) | Self::Finished(_) => 0,
            }
    }
}

impl Response {
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let texts = [&self.text, &self.reasoning].into_iter().chain(&self.notices).map(String::len);
        let calls = self.tool_calls.iter().map(|call| json_size(&call.arguments));
        let activity = self.activity.iter().map(Activity::size);
        texts.chain(calls).chain(activity).chain(self.plan.as_ref().map(Plan::size)).sum()
    }
}

impl Plan {
    fn size(&self) -> usize {
        self.entries.iter().map(|entry| OVERHEAD + entry.content.len()).sum()
    }
}

impl Activity {
    fn size(&self) -> usize {
        let content = self.content.iter().map(|content| match content {
            ActivityContent::Text { text } => text.len(),
            ActivityContent::Diff { old_text, new_text, .. } => {
                old_text.as_ref().map_or(0, String::len) + new_text.len()
            }
            ActivityContent::Other(value) => json_size(value),
        });
        let values = [&self.input, &self.output].into_iter().chain(self.meta.values());
        size_of_val(self) + self.title.len() + content.chain(values.map(json_size)).sum::<usize>()
    }
}

impl Request {
    pub(crate) fn size(&self) -> usize {
        let tools = self.tools.iter().map(|it| it.description.len() + json_size(&it.parameters));
        self.messages.iter().map(Message::size).chain(tools).sum()
    }
}

impl Message {
    pub(crate) fn size(&self) -> usize {
        self.parts.iter().map(Part::size).sum()
    }
}

impl Part {
    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Image(media) | Self::Audio(media) => media.base64.len(),
                Self::File(file) => file.media.base64.len(),
                Self::Activity(activity) => activity.size(),
                Self::ToolCall(call) => json_size(&call.arguments),
                Self::ToolResult(result) => result.content.iter().map(Self::size).sum(),
            }
    }
}

pub(crate) fn json_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(json_size).sum(),
            Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + json_size(it)).sum(),
            _ => 0,
        }
}
