//! Reads what an agent sends in a turn as events. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::activities::Activities;
use crate::agent::{Chunk, Decoder, Speaker};
use crate::profile::Rules;
use crate::session::{AgentSession, Meter};
use crate::tool_server::is_call_of;
use crate::types::{Activity, Event, Plan, PlanEntry, Status, list_at, text_at};

pub(super) struct EventReader {
    pub meter: Meter,
    /// Events that the turn has not passed on yet.
    pub events: Vec<Event>,
    /// The agent's reports of the calls that it makes to the tool server and has not finished.
    pub announced_calls: Vec<String>,
    /// Whether there has been answer text or activity.
    pub has_output: bool,
    /// How many pieces of answer text there have been.
    pub pieces_said: usize,
    pub activities: Activities,
    caller_tool_calls: HashSet<String>,
    answer: Paragraphs,
    reasoning: Paragraphs,
    /// A chunk that looks like a report of a failure. Only what follows it can tell.
    suspect: Option<Suspect>,
    /// In a slash command's turn, the last chunk. Some agents send a command's output twice.
    pub command_output: Option<String>,
    /// The agent has said that the turn failed; this is what it has said since.
    failure: Option<String>,
}

struct Suspect {
    text: String,
    message_id: Option<String>,
    fails_the_turn: bool,
}

impl EventReader {
    pub(super) fn new(meter: Meter) -> Self {
        Self {
            meter,
            events: Vec::new(),
            announced_calls: Vec::new(),
            has_output: false,
            pieces_said: 0,
            activities: Activities::default(),
            caller_tool_calls: HashSet::new(),
            answer: Paragraphs::default(),
            reasoning: Paragraphs::default(),
            suspect: None,
            command_output: None,
            failure: None,
        }
    }

    /// The text that follows belongs to a new response.
    pub(super) fn begin_response(&mut self) {
        (self.answer, self.reasoning) = Default::default();
    }

    pub(super) fn release_activity(&mut self) {
        self.events.extend(self.activities.release());
    }

    pub(super) fn chunk(&mut self, chunk: Chunk, profile: &Rules, banner: &mut Option<String>) {
        if let Some(meta) = &chunk.meta {
            self.meter.read_chunk_meta(meta);
        }
        let paragraphs = match chunk.speaker {
            Speaker::Answer => &mut self.answer,
            Speaker::Reasoning => &mut self.reasoning,
            Speaker::User => return,
        };
        let (text, message_id) = (paragraphs.decoder.decode(chunk.text), chunk.message_id);
        let marks = &profile.text;
        if text.is_empty() || marks.ignored.any_match(&text) {
        } else if chunk.speaker == Speaker::Reasoning {
            self.events.push(Event::Reasoning(self.reasoning.add(text, message_id)));
        } else if let Some(failure) = &mut self.failure {
            failure.push_str(&text);
        } else if banner.take_if(|banner| *banner == text).is_some()
            || marks.notices.any_match(&text)
        {
            self.events.push(Event::Notice(text.trim().into()));
        } else {
            if let Some(last) = &mut self.command_output
                && std::mem::replace(last, text.trim().into()) == *last
                && self.answer.message_id != message_id
            {
                return;
            }
            self.clear_suspect();
            let fails_the_turn = marks.failures.any_match(&text);
            if fails_the_turn || marks.echoes.any_match(&text) {
                self.suspect = Some(Suspect { text, message_id, fails_the_turn });
            } else {
                self.say(text, message_id);
            }
        }
    }

    fn say(&mut self, text: String, message_id: Option<String>) {
        self.has_output = true;
        self.pieces_said += 1;
        self.events.push(Event::Text(self.answer.add(text, message_id)));
    }

    /// The turn went on, so what was held back was answer text.
    fn clear_suspect(&mut self) {
        if let Some(Suspect { text, message_id, .. }) = self.suspect.take() {
            self.say(text, message_id);
        }
    }

    pub(super) fn update(&mut self, update: Value, session: &mut AgentSession) {
        let spec = session.spec.clone();
        let profile = spec.settings.profile();
        if profile.text.failed_when.as_ref().is_some_and(|mark| mark.is_in(&update)) {
            self.failure.get_or_insert_default();
        }
        let event = match update["sessionUpdate"].as_str().unwrap_or_default() {
            "tool_call" | "tool_call_update" if update["toolCallId"].is_string() => {
                self.tool_call(update, session);
                return;
            }
            "plan" => Event::Plan(plan(&update)),
            "usage_update" => {
                self.meter.read_update(&update, &mut session.totals);
                Event::Usage(self.meter.context())
            }
            "notice" if update["title"].is_string() => {
                let words = ["title", "description"].map(|key| text_at(&update, key));
                Event::Notice(words.into_iter().flatten().collect::<Vec<_>>().join(": "))
            }
            "session_info_update" | "user_message_chunk" => return,
            _ if session.options.observe(&update) => return,
            kind => {
                self.has_output |= kind == "agent_message_chunk";
                Event::Raw(update)
            }
        };
        self.events.push(event);
    }

    /// This call is the agent's own, whatever it is named: the model can choose a command's title.
    pub(super) fn take_for_activity(&mut self, call: &Value) {
        let id = text_at(call, "toolCallId").unwrap_or_default();
        self.caller_tool_calls.remove(&id);
        self.announced_calls.retain(|announced| *announced != id);
        self.activities.add(id);
    }

    /// Merges a tool call or an update of one. None if it is a call of one of the caller's tools.
    pub(super) fn tool_call(
        &mut self,
        update: Value,
        session: &AgentSession,
    ) -> Option<Arc<Activity>> {
        let id = text_at(&update, "toolCallId").unwrap_or_default();
        let is_new = !self.activities.contains(&id) && !self.caller_tool_calls.contains(&id);
        if is_new {
            self.clear_suspect();
            self.has_output = true;
            self.meter.used_tools = true;
            self.answer.interrupted = true;
            self.reasoning.interrupted = true;
            if is_call_of(&session.spec.tools, &session.spec.settings.profile().tools, &update) {
                self.caller_tool_calls.insert(id.clone());
                self.announced_calls.push(id.clone());
            }
        }
        if self.caller_tool_calls.contains(&id) {
            if text_at(&update, "status").is_some_and(|status| Status::from(status).is_final()) {
                self.announced_calls.retain(|announced| *announced != id);
            }
            return None;
        }
        let printed = session.spec.settings.profile().printed_output.as_ref();
        let printed =
            printed.and_then(|pointer| update.pointer(pointer)?.as_str().map(str::to_owned));
        let (activity, event) = self.activities.merge(id, update, printed);
        self.events.extend(event);
        Some(activity)
    }

    /// The prompt has its reply. Returns the failure that the agent reported in words, if any.
    pub(super) fn end_prompt(&mut self, reply_is_error: bool) -> Option<String> {
        let suspect = self.suspect.take_if(|suspect| suspect.fails_the_turn || reply_is_error);
        self.clear_suspect();
        self.failure.take().or(suspect.map(|suspect| suspect.text))
    }
}

fn plan(update: &Value) -> Plan {
    let entries = list_at(update, "entries").iter().map(|entry| PlanEntry {
        content: text_at(entry, "content").unwrap_or_default(),
        status: text_at(entry, "status").map(Status::from).unwrap_or_default(),
        priority: text_at(entry, "priority"),
    });
    Plan { entries: entries.collect() }
}

/// Keeps a blank line between separate messages.
#[derive(Default)]
struct Paragraphs {
    decoder: Decoder,
    message_id: Option<String>,
    /// Activity has begun since the last text; without ids, that is what ends a message.
    interrupted: bool,
    /// How many line breaks the text ends in; None before any text.
    ending: Option<usize>,
}

impl Paragraphs {
    fn add(&mut self, mut text: String, message_id: Option<String>) -> String {
        let interrupted = std::mem::take(&mut self.interrupted);
        let is_separate = match (&self.message_id, &message_id) {
            (Some(last), Some(next)) => last != next,
            _ => interrupted,
        };
        if let Some(ending) = self.ending.filter(|_| is_separate) {
            let beginning = text.len() - text.trim_start_matches('\n').len();
            text.insert_str(0, &"\n\n"[(ending + beginning).min(2)..]);
        }
        let kept = text.trim_end_matches('\n').len();
        let earlier = if kept == 0 { self.ending.unwrap_or(0) } else { 0 };
        self.ending = Some(earlier + text.len() - kept);
        self.message_id = message_id.or(self.message_id.take());
        text
    }
}
