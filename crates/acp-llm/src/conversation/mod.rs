//! The caller's messages: what they mean, how they are recognised again, and how they are told
//! to a session that has not seen them. No I/O.

mod history;
mod limits;
mod overlap;
mod prompt;
mod seen;

use std::collections::{BTreeSet, HashSet};

pub(crate) use self::history::{AnswerText, History, Prefix, prefixes};
pub(crate) use self::limits::check_message;
pub(crate) use self::overlap::{Departure, adds_to, brings_history, keep_additions, set_apart};
pub(crate) use self::prompt::{Prompt, WORD_JOINER};
pub(crate) use self::seen::{Amendment, Branching, Seen};
use crate::schema::may_describe_arguments;
use crate::types::{
    Error, Media, Message, Part, Request, Result, Role, ToolChoice, ToolResult, choices,
};

/// The messages after the system prompt.
pub(crate) struct Conversation {
    messages: Vec<Message>,
    /// How many there are up to and including the last answer.
    answered: usize,
}

/// Takes the system messages that open a conversation out of it.
pub(crate) fn take_system(messages: &mut Vec<Message>) -> Result<Option<String>> {
    let count = count_system(messages);
    let mut texts = Vec::new();
    for part in messages.drain(..count).flat_map(|message| message.parts) {
        match part {
            Part::Text(text) if text.trim().is_empty() => {}
            Part::Text(text) => texts.push(text),
            _ => {
                return Err(Error::invalid(
                    "a system prompt can hold only text; put the rest in a user message",
                ));
            }
        }
    }
    Ok((!texts.is_empty()).then(|| texts.join("\n\n")))
}

/// What the last answer among a request's messages replied to.
pub(crate) fn before_last_answer(messages: &[Message]) -> &[Message] {
    let messages = &messages[count_system(messages)..];
    let earlier = &messages[..count_answered(messages)];
    &earlier[..earlier.iter().rposition(|it| it.role != Role::Assistant).map_or(0, |at| at + 1)]
}

/// Whether a request's messages end with the results of tools.
pub(crate) fn ends_with_results(messages: &[Message]) -> bool {
    let last = messages.last().and_then(|message| message.parts.last());
    matches!(last, Some(Part::ToolResult(_)))
}

pub(crate) fn count_system(messages: &[Message]) -> usize {
    messages.iter().take_while(|message| message.role == Role::System).count()
}

fn count_answered(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| message.role == Role::Assistant).map_or(0, |at| at + 1)
}

impl Conversation {
    pub(crate) fn new(messages: Vec<Message>) -> Self {
        Self { answered: count_answered(&messages), messages }
    }

    /// Up to and including the last answer.
    pub(crate) fn earlier(&self) -> &[Message] {
        &self.messages[..self.answered]
    }

    /// What follows it. If nothing does, the last answer is to be continued.
    pub(crate) fn unanswered(&self) -> &[Message] {
        &self.messages[self.answered..]
    }

    pub(crate) fn with_answer(mut self, answer: Message) -> Vec<Message> {
        self.messages.push(answer);
        self.messages
    }

    /// Refuses what no agent could answer.
    pub(crate) fn check(&self) -> Result<()> {
        let is_blank = |part: &Part| part.as_text().is_some_and(|text| text.trim().is_empty());
        let is_continuation = self.unanswered().is_empty() && !self.earlier().is_empty();
        if !is_continuation && parts(self.unanswered()).all(is_blank) {
            return Err(nothing_to_ask());
        }
        self.messages.iter().try_for_each(check_parts)?;
        self.check_results()
    }

    /// The new tool results.
    pub(crate) fn results(&self) -> Vec<&ToolResult> {
        let results = parts(self.unanswered()).filter_map(|part| match part {
            Part::ToolResult(result) => Some(result),
            _ => None,
        });
        results.collect()
    }

    /// The media type of each attachment that does not go as text.
    pub(crate) fn media_types(&self) -> BTreeSet<&str> {
        let media = contents(&self.messages).filter_map(|part| match part {
            Part::Image(media) | Part::Audio(media) => Some(media),
            Part::File(file) => matches!(file.text(), Ok(None)).then_some(&file.media),
            _ => None,
        });
        media.map(|media| media.mime_type.as_str()).collect()
    }

    /// The images that came after the last answer.
    pub(crate) fn new_images(&self) -> impl Iterator<Item = &Media> {
        contents(self.unanswered()).filter_map(|part| match part {
            Part::Image(image) => Some(image),
            _ => None,
        })
    }

    /// The new messages without their tool results.
    pub(crate) fn beside_results(&self) -> Vec<Message> {
        let without = |message: &Message| {
            let parts = message.parts.iter().filter(|part| !matches!(part, Part::ToolResult(_)));
            Message::new(message.role, parts.cloned())
        };
        self.unanswered().iter().map(without).filter(|message| !message.parts.is_empty()).collect()
    }

    pub(crate) fn brings_only_results(&self) -> bool {
        parts(self.unanswered()).next().is_some()
            && parts(self.unanswered()).all(|part| matches!(part, Part::ToolResult(_)))
    }

    /// Each call of the last answer needs exactly one result.
    fn check_results(&self) -> Result<()> {
        let asked = self.earlier().iter().rposition(|message| message.role != Role::Assistant);
        let last_answer = &self.earlier()[asked.map_or(0, |at| at + 1)..];
        let calls = parts(last_answer).filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        });
        let mut open: HashSet<&str> = calls.clone().map(|call| call.id.as_str()).collect();
        if let Some(stray) = self.results().iter().find(|it| !open.remove(it.call_id.as_str())) {
            return Err(Error::invalid(format!(
                "the tool result for {:?} answers no open call of the last assistant message; \
                 send that message before it, and one result for each call",
                stray.call_id
            )));
        }
        match calls.into_iter().find(|call| open.contains(call.id.as_str())) {
            Some(call) => Err(Error::invalid(format!(
                "the tool call {:?} ({}) has no result; send one for each call, if only an error",
                call.id, call.name
            ))),
            None => Ok(()),
        }
    }
}

pub(crate) fn nothing_to_ask() -> Error {
    Error::invalid("there is nothing to ask: give a message that is not empty")
}

/// The parts, with those of a tool's result in its place.
fn contents(messages: &[Message]) -> impl Iterator<Item = &Part> {
    parts(messages).flat_map(|part| match part {
        Part::ToolResult(result) => &result.content[..],
        other => std::slice::from_ref(other),
    })
}

fn parts(messages: &[Message]) -> impl Iterator<Item = &Part> + Clone {
    messages.iter().flat_map(|message| &message.parts)
}

fn check_parts(message: &Message) -> Result<()> {
    let is_content = |part: &Part| {
        matches!(part, Part::Text(_) | Part::Image(_) | Part::Audio(_) | Part::File(_))
    };
    for part in &message.parts {
        let fault = match part {
            Part::ToolCall(_) | Part::Activity(_) if message.role != Role::Assistant => {
                "tool calls and activity belong in an assistant message"
            }
            Part::ToolResult(_) if message.role != Role::User => {
                "tool results belong in a user message"
            }
            Part::ToolResult(result) if !result.content.iter().all(is_content) => {
                "a tool result can hold only text, images, recordings and files"
            }
            _ => continue,
        };
        return Err(Error::invalid(fault));
    }
    Ok(())
}

pub(crate) fn check_tools(request: &Request) -> Result<()> {
    let mut names = HashSet::new();
    for tool in &request.tools {
        let (name, schema) = (&tool.name, &tool.parameters);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let fault = if !(1..=128).contains(&name.len()) || !name.chars().all(is_allowed) {
            "needs a name of 1 to 128 letters, digits, \"_\", \"-\" and \".\""
        } else if !names.insert(name.as_str()) {
            "is given twice; give each tool its own name"
        } else if !may_describe_arguments(schema) {
            "needs parameters that are the JSON Schema of an object"
        } else {
            continue;
        };
        return Err(Error::invalid(format!("the tool {name:?} {fault}")));
    }
    match &request.tool_choice {
        ToolChoice::Required if names.is_empty() => {
            Err(Error::invalid("a tool call is required, but the request has no tools"))
        }
        ToolChoice::Named(name) if !names.contains(name.as_str()) => {
            let known = choices(name, request.tools.iter().map(|it| it.name.as_str()));
            Err(Error::invalid(format!("the chosen tool {name:?} is not among the tools: {known}")))
        }
        _ => Ok(()),
    }
}
