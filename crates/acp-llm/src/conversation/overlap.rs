//! Fits a whole conversation, as a framework sends it in each call, to a named session.

use super::{count_answered, count_system};
use crate::types::{Message, Part, Role, ToolResult};

const NO_RESULT: &str = "The caller sent no result. It may or may not have run the tool.";

/// Whether a request's messages hold an earlier answer.
pub(crate) fn brings_history(messages: &[Message]) -> bool {
    count_answered(messages) > 0
}

/// Why a request's messages cannot be added to a session.
pub(crate) enum Departure {
    /// The session has no use for a request to go on with its last answer.
    NothingNew,
    /// Another call came while the caller ran its tools, and ended their turn.
    Overtaken,
    /// The session has their start, and goes on otherwise.
    Branched,
    Unrelated,
}

/// Whether `messages` add to a session that has `stored`: they bring no history, or one that it
/// ends with.
pub(crate) fn adds_to(stored: &[Message], messages: &[Message]) -> bool {
    let messages = &messages[count_system(messages)..];
    let (earlier, new) = messages.split_at(count_answered(messages));
    let is_end = |rest: &[Message]| follow(rest, earlier) == (rest.len(), earlier.len());
    let starts = 0..(stored.len() + 1).saturating_sub(earlier.len());
    earlier.is_empty() || (!new.is_empty() && starts.rev().any(|at| is_end(&stored[at..])))
}

/// Puts before `messages`, which do not [add to](adds_to) `stored`, the stored messages that they
/// were built on. The caller may never have had those.
pub(crate) fn set_apart(stored: &[Message], messages: &mut Vec<Message>) -> Departure {
    let system = count_system(messages);
    let given = &messages[system..];
    let runs = (0..stored.len()).map(|start| (start, follow(&stored[start..], given)));
    let longest = runs.filter(|(_, (_, shared))| *shared > 0).max_by_key(|(_, run)| run.1);
    let Some((start, (length, shared))) = longest else { return Departure::Unrelated };
    let departure = if stored.get(start + length).is_some_and(gives_up_on_calls) {
        Departure::Overtaken
    } else if shared == given.len() {
        Departure::NothingNew
    } else {
        Departure::Branched
    };
    messages.splice(system..system, stored[..start].iter().cloned());
    departure
}

/// How many messages of `stored` and of `given` there are up to the last answer of the start that
/// they share. `given` may leave out rounds of tool calls, since an agent framework often hands
/// its user only the final answer.
fn follow(stored: &[Message], given: &[Message]) -> (usize, usize) {
    let (mut at, mut shared) = (0, (0, 0));
    for (index, message) in given.iter().enumerate() {
        loop {
            match &stored[at..] {
                [next, ..] if next.role == message.role && gist(next) == gist(message) => break,
                [_, results, ..] if index > 0 && has_only_results(results) => at += 2,
                _ => return shared,
            }
        }
        at += 1;
        if message.role == Role::Assistant {
            shared = (at, index + 1);
        }
    }
    shared
}

fn has_only_results(message: &Message) -> bool {
    let is_result = |part: &Part| matches!(part, Part::ToolResult(_));
    !message.parts.is_empty() && message.parts.iter().all(is_result)
}

fn gives_up_on_calls(message: &Message) -> bool {
    matches!(message.parts.first(), Some(Part::ToolResult(result))
        if result.content.first().and_then(Part::as_text) == Some(NO_RESULT))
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
