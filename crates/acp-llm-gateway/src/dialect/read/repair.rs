//! Puts right what clients do to a history, where it is clear what they mean.
//!
//! Each exchange is judged by itself, so it comes out the same in every later request and its
//! session is found again. What is unclear is left for the library to refuse.

use std::collections::{HashMap, VecDeque};

use acp_llm::{Message, Part, Role, ToolCall, ToolResult};
use serde_json::json;

const NO_RESULT: &str = "The client sent no result for this call.";
const UNKNOWN_TOOL: &str = "unknown_tool";

const EMPTY: &str = "an empty message was left out";
const MISSING: &str = "a tool call has no result, and the model was told so";
const REPEATED: &str = "a tool result that was sent twice counts once";
const JOINED: &str = "several results of one tool call were joined";
const SHARED_ID: &str = "tool calls with the same id were paired with their results in order";
const ORPHAN: &str = "a tool result has no call before it, and was given a call of unknown_tool";
const REASONING: &str = "reasoning that came back as <think> text was left out";

const THINK_TAGS: [&str; 2] = ["<think>", "</think>"];

/// Gives a notice for each repair.
pub(crate) fn repair(messages: &mut Vec<Message>) -> Vec<&'static str> {
    let mut notices = Vec::from_iter(drop_echoed_reasoning(messages).then_some(REASONING));
    // A placeholder for the answer that is being asked for.
    if messages.len() > 1 && messages.pop_if(|it| is_answer(it) && is_empty(it)).is_some() {
        notices.push(EMPTY);
    }
    let is_tool_use = |part: &Part| matches!(part, Part::ToolCall(_) | Part::ToolResult(_));
    if !messages.iter().any(|it| is_empty(it) || it.parts.iter().any(is_tool_use)) {
        return notices;
    }
    let mut rest = std::mem::take(messages).into_iter().peekable();
    messages.extend(std::iter::from_fn(|| rest.next_if(|it| it.role == Role::System)));
    while rest.peek().is_some() {
        let mut answer: Vec<_> = std::iter::from_fn(|| rest.next_if(is_answer)).collect();
        let mut reply: Vec<_> = std::iter::from_fn(|| rest.next_if(|it| !is_answer(it))).collect();
        if !reply.iter().all(is_empty) {
            let count = reply.len();
            reply.retain(|message| !is_empty(message));
            notices.extend((reply.len() < count).then_some(EMPTY));
            pair_results(&mut answer, &mut reply, &mut notices);
        }
        messages.extend(answer.into_iter().chain(reply));
    }
    notices
}

/// Some clients put our reasoning in tags at the start of the answer. Once a prompt has named the
/// tag, it is taken for the model's own text.
fn drop_echoed_reasoning(messages: &mut [Message]) -> bool {
    let [start, end] = THINK_TAGS;
    let mut has_dropped = false;
    for message in messages {
        if !is_answer(message) {
            match message.parts.iter().filter_map(Part::as_text).any(|text| text.contains(start)) {
                true => break,
                false => continue,
            }
        }
        for part in &mut message.parts {
            let Part::Text(text) = part else { continue };
            let mut rest = text.as_str();
            while let Some((_, after)) =
                rest.trim_start().strip_prefix(start).and_then(|it| it.split_once(end))
            {
                rest = after.trim_start();
            }
            if rest.len() < text.len() {
                (*text, has_dropped) = (rest.to_owned(), true);
            }
            if !text.trim().is_empty() {
                break;
            }
        }
    }
    has_dropped
}

/// Leaves each call of `answer` with exactly one result in `reply`.
fn pair_results(answer: &mut Vec<Message>, reply: &mut Vec<Message>, notices: &mut Vec<&str>) {
    let (ids, mut open) = open_calls(answer, notices);
    let mut orphans = Vec::new();
    // By the id that the client gave: the message and the part that hold the result.
    let mut places = HashMap::<String, (usize, usize)>::new();
    for at in 0..reply.len() {
        for part in std::mem::take(&mut reply[at].parts) {
            let Part::ToolResult(mut result) = part else {
                reply[at].parts.push(part);
                continue;
            };
            let given_id = result.call_id.clone();
            if let Some(id) = open.get_mut(&given_id).and_then(VecDeque::pop_front) {
                result.call_id = id;
            } else if let Some(&(message, part)) = places.get(&given_id) {
                if let Part::ToolResult(first) = &mut reply[message].parts[part] {
                    notices.push(join(first, result));
                }
                continue;
            } else {
                orphans.push(given_id.clone());
            }
            places.insert(given_id, (at, reply[at].parts.len()));
            reply[at].parts.push(Part::ToolResult(result));
        }
    }
    reply.retain(|message| !message.parts.is_empty());
    let mut unanswered: Vec<_> = open.into_values().flatten().collect();
    unanswered.sort_by_key(|id| ids.get(id));
    // With both faults an id is probably wrong, and to pair them would be a guess.
    match (unanswered.is_empty(), orphans.is_empty()) {
        (false, true) => {
            let results = unanswered.into_iter().map(|id| ToolResult::error(id, NO_RESULT));
            reply.insert(0, Message::tool_results(results));
            notices.push(MISSING);
        }
        // As the user's text, a tool's output would gain the user's authority.
        (true, false) => {
            let call = |id| ToolCall { id, name: UNKNOWN_TOOL.into(), arguments: json!({}) };
            let calls = orphans.into_iter().map(call).map(Part::ToolCall);
            answer.push(Message::new(Role::Assistant, calls));
            notices.push(ORPHAN);
        }
        _ => {}
    }
}

type OpenCalls = HashMap<String, VecDeque<String>>;

/// Gives each call an id of its own. Returns the place of each such id, and those ids by the one
/// that the client gave.
fn open_calls(
    answer: &mut [Message],
    notices: &mut Vec<&str>,
) -> (HashMap<String, usize>, OpenCalls) {
    let (mut places, mut open) = (HashMap::new(), OpenCalls::new());
    for part in answer.iter_mut().flat_map(|message| &mut message.parts) {
        let Part::ToolCall(call) = part else { continue };
        let same_id = open.entry(call.id.clone()).or_default();
        if !same_id.is_empty() {
            call.id = format!("{}_{}", call.id, same_id.len() + 1);
            notices.push(SHARED_ID);
        }
        same_id.push_back(call.id.clone());
        places.insert(call.id.clone(), places.len());
    }
    (places, open)
}

fn join(first: &mut ToolResult, second: ToolResult) -> &'static str {
    if first.content == second.content && first.is_error == second.is_error {
        return REPEATED;
    }
    first.is_error |= second.is_error;
    first.content.extend(second.content);
    JOINED
}

fn is_answer(message: &Message) -> bool {
    message.role == Role::Assistant
}

fn is_empty(message: &Message) -> bool {
    message.parts.iter().all(|part| part.as_text().is_some_and(|text| text.trim().is_empty()))
}
