//! How large values are. The `of_` functions are rough and quick: they read no text, and stop
//! counting once it is clear that work on the value is large.

use std::io;

use acp_llm::{Activity, ActivityContent, Event, Plan, Response, Result};
use serde::Serialize;
use serde_json::Value;

use crate::offload::LARGE_BYTES;

/// What a value costs apart from its text.
const OVERHEAD: usize = 16;

pub(crate) fn of_event(event: &Event) -> usize {
    match event {
        Event::Text(text) | Event::Reasoning(text) => text.len(),
        Event::Plan(plan) => of_plan(plan),
        Event::Activity(activity) => of_activity(activity),
        Event::ToolCall(call) => of_value(&call.arguments),
        Event::Raw(update) => of_value(update),
        _ => 0,
    }
}

/// The response, or as much of it as there was before the error.
pub(crate) fn of_outcome(outcome: &Result<Response>) -> usize {
    outcome.as_ref().map_or_else(|error| error.partial().map_or(0, of_response), of_response)
}

fn of_response(response: &Response) -> usize {
    let Response { text, reasoning, plan, activity, tool_calls, notices, .. } = response;
    (text.len() + reasoning.len())
        + plan.as_ref().map_or(0, of_plan)
        + total(activity, of_activity)
        + total(tool_calls, |call| of_value(&call.arguments))
        + total(notices, String::len)
}

fn of_plan(plan: &Plan) -> usize {
    total(&plan.entries, |entry| entry.content.len())
}

fn of_activity(
    Activity { title, input, output, locations, content, meta, .. }: &Activity,
) -> usize {
    let of_content = |content: &ActivityContent| match content {
        ActivityContent::Text { text } => text.len(),
        ActivityContent::Diff { old_text, new_text, .. } => {
            total(old_text, String::len) + new_text.len()
        }
        ActivityContent::Other(value) => of_value(value),
        _ => 0,
    };
    title.len()
        + total([input, output].into_iter().chain(meta.values()), of_value)
        + total(locations, |location| location.path.len())
        + total(content, of_content)
}

fn of_value(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => total(items, of_value),
        Value::Object(fields) => total(fields, |(key, value)| key.len() + of_value(value)),
        _ => 0,
    }
}

fn total<T>(items: impl IntoIterator<Item = T>, size: impl Fn(T) -> usize) -> usize {
    let mut sum = 0;
    for item in items {
        sum += OVERHEAD + size(item);
        if sum >= LARGE_BYTES {
            break;
        }
    }
    sum
}

/// The length of a value's JSON, without making it.
pub(crate) fn json_length(value: &(impl Serialize + ?Sized)) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    _ = serde_json::to_writer(&mut counter, value);
    counter.0
}
