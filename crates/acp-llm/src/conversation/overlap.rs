//! Fits a whole conversation, as a framework sends it in each call, to a named session.

use super::{count_answered, count_system};
use crate::types::{Message, Part, Role, ToolResult};

const NO_RESULT: &str = "The caller sent no result. It may or may not have run the tool.";

/// Whether a request's messages hold an earlier answer.
pub(crate) fn brings_history(messages: &[Message]) -> bool {
    count_answered(messages) > 0
}

/// Whether `messages` add to a session that has `stored`: they bring no history, or one that it
/// ends with. The session has no use for a request to go on with its last answer.
pub(crate) fn adds_to(stored: &[Message], messages: &[Message]) -> bool {
    let messages = &messages[count_system(messages)..];
    let (earlier, new) = messages.split_at(count_answered(messages));
    let mut pairs = earlier.iter().rev().zip(stored.iter().rev());
    earlier.is_empty()
        || (!new.is_empty()
            && earlier.len() <= stored.len()
            && pairs.all(|(given, stored)| gist(given) == gist(stored)))
}

/// Leaves of `messages`, which [add to](adds_to) `stored`, the system prompt and what is to be added.
pub(crate) fn keep_additions(stored: &[Message], messages: &mut Vec<Message>) {
    let start = count_system(messages);
    let end = count_answered(messages).max(start);
    let ending = end_of_open_calls(stored, &messages[end..]);
    messages.splice(start..end, ending.into_iter().flatten());
}

/// A framework may never send a call's result, as when it stops after one step. Without an end to
/// that turn, the new message would reach the agent as a part of it.
fn end_of_open_calls(stored: &[Message], new: &[Message]) -> Option<[Message; 2]> {
    let unanswered = |part: &Part| match part {
        Part::ToolCall(call) => Some(ToolResult::error(&call.id, NO_RESULT)),
        _ => None,
    };
    let results: Vec<_> = stored.last()?.parts.iter().filter_map(unanswered).collect();
    let has_results = super::parts(new).any(|part| matches!(part, Part::ToolResult(_)));
    let ending = Message { cancelled: true, ..Message::new(Role::Assistant, []) };
    (!results.is_empty() && !has_results && !new.is_empty())
        .then(|| [Message::tool_results(results), ending])
}

/// What is left of a message after it has been through a framework, or an app's own storage.
fn gist(message: &Message) -> (Role, String, Vec<&str>) {
    let others = message.parts.iter().filter_map(|part| match part {
        Part::Text(_) | Part::Activity(_) => None,
        Part::Image(media) | Part::Audio(media) => Some(media.base64.as_str()),
        Part::File(file) => Some(&file.media.base64),
        Part::ToolCall(call) => Some(&call.id),
        Part::ToolResult(result) => Some(&result.call_id),
    });
    let mut others: Vec<_> = others.collect();
    others.sort_unstable();
    (message.role, message.text().trim().into(), others)
}
