//! Keeps the tags of our transcripts out of an answer.
//!
//! A model that has read a transcript may write its own message in that form, and go on to write
//! the user's next one.

use super::cut::{Cut, Cutter};

#[derive(Clone)]
pub(super) struct StrayTags {
    suffix: String,
    state: State,
}

#[derive(Clone)]
enum State {
    /// What has come may still be the start of the tag that opens an assistant's message.
    Start(String),
    /// That tag has come, and the line break that follows it may not have.
    Opened,
    Message(Cutter),
    /// Only white space may follow the tag that closes the message.
    Closed,
}

/// What the model wrote after its own message.
pub(super) enum Excess {
    Conversation,
    /// A call of a tool, written as a transcript shows one. No agent would make it.
    ToolCall,
}

impl StrayTags {
    pub(super) fn new(suffix: String) -> Self {
        Self { suffix, state: State::Start(String::new()) }
    }

    /// Returns the text to pass on.
    pub(super) fn push(&mut self, text: String) -> (String, Option<Excess>) {
        let suffix = &self.suffix;
        let tag = |name: &str| format!("<{name}{suffix}>");
        let (call, close) = (format!("<tool-call{suffix} "), tag("/assistant"));
        let ends = || vec![format!("\n{close}"), format!("\n{}", tag("user")), format!("\n{call}")];
        match &mut self.state {
            State::Start(held) => {
                held.push_str(&text);
                let (start, open) = (held.trim_start(), tag("assistant"));
                let (state, text) = match start.strip_prefix(&open) {
                    Some(rest) => (State::Opened, rest.into()),
                    None if start.starts_with(&call) => {
                        return (String::new(), Some(Excess::ToolCall));
                    }
                    None if held.len() < 64
                        && (open.starts_with(start) || call.starts_with(start)) =>
                    {
                        return (String::new(), None);
                    }
                    None => (State::Message(Cutter::new(ends(), None)), std::mem::take(held)),
                };
                self.state = state;
                self.push(text)
            }
            State::Opened if text.is_empty() => (text, None),
            State::Opened => {
                let anywhere = vec![close.clone(), call.clone()];
                self.state = State::Message(Cutter::new([ends(), anywhere].concat(), None));
                self.push(text.strip_prefix('\n').unwrap_or(&text).into())
            }
            State::Message(cutter) => {
                let ends_with_tag =
                    text.trim_end().ends_with('>') && text.matches('>').count() == 1;
                match cutter.push(text) {
                    (text, Some(Cut::Stop(stop))) if stop.ends_with(&call) => {
                        (text, Some(Excess::ToolCall))
                    }
                    (text, Some(Cut::Stop(stop))) if stop.ends_with(&close) && ends_with_tag => {
                        self.state = State::Closed;
                        (text, None)
                    }
                    (text, cut) => (text, cut.map(|_| Excess::Conversation)),
                }
            }
            State::Closed => {
                (String::new(), (!text.trim().is_empty()).then_some(Excess::Conversation))
            }
        }
    }

    /// Releases the text that was held back.
    pub(super) fn flush(&mut self) -> String {
        match &mut self.state {
            State::Start(held) => std::mem::take(held),
            State::Message(cutter) => cutter.flush(),
            State::Opened | State::Closed => String::new(),
        }
    }
}
