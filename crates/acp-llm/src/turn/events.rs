//! Reads what an agent sends in a turn as events. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::activities::Activities;
use super::calls::Writing;
use super::model_call::ModelCall;
use super::paragraphs::Paragraphs;
use crate::agent::{Chunk, Speaker, classify};
use crate::profile::Meaning;
use crate::session::{AgentSession, Meter, Remark, remarks_in};
use crate::tool_server::is_call_of;
use crate::types::{
    Activity, Error, Event, FinishReason, Plan, PlanEntry, Status, list_at, text_at,
};

/// What the turn is to do with its output.
pub(super) enum Step {
    Event(Event),
    /// The text that follows is another message.
    Message,
    /// What has been said will stand.
    Checkpoint,
    /// What has been said since the checkpoint will not.
    Retry {
        has_output: bool,
        was_at_limit: bool,
    },
    Arguments(Writing),
    Cut(FinishReason),
    Fail(Error),
}

pub(super) struct EventReader {
    pub meter: Meter,
    /// Those that the turn has not taken yet.
    pub steps: Vec<Step>,
    pub call: ModelCall,
    /// Words of the agent's that it is about to repeat as answer text.
    pub expected_echo: Option<String>,
    pub expects_call: bool,
    pub has_compacted: bool,
    /// The agent's reports of the calls that it makes to the tool server and has not finished.
    pub announced_calls: Vec<String>,
    /// Whether there has been answer text or activity.
    pub has_output: bool,
    /// How many pieces of answer text there have been.
    pub pieces_said: usize,
    pub activities: Activities,
    caller_tool_calls: HashSet<String>,
    pub answer: Paragraphs,
    pub reasoning: Paragraphs,
    /// A chunk that looks like a report of a failure. Only what follows it can tell.
    pub suspect: Option<Suspect>,
    /// In a slash command's turn, the last chunk. Some agents send a command's output twice.
    pub command_output: Option<String>,
    /// The agent has said that the turn failed; this is what it has said since.
    pub failure: Option<String>,
    is_failure_untold: bool,
}

pub(super) struct Suspect {
    text: String,
    message_id: Option<String>,
    fails_the_turn: bool,
}

impl EventReader {
    pub(super) fn new(meter: Meter) -> Self {
        Self {
            meter,
            steps: Vec::new(),
            call: ModelCall::default(),
            expected_echo: None,
            expects_call: false,
            has_compacted: false,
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
            is_failure_untold: false,
        }
    }

    /// The text that follows belongs to a new response.
    pub(super) fn begin_response(&mut self) {
        (self.answer, self.reasoning) = Default::default();
        // A call of the model stays open while the caller runs the tools that it asked for.
        let has_output = self.call.has_output && !self.announced_calls.is_empty();
        self.call = ModelCall::default();
        self.call.has_output = has_output;
    }

    pub(super) fn release_activity(&mut self) {
        self.steps.extend(self.activities.release().map(Step::Event));
    }

    pub(super) fn notice(&mut self, words: String) {
        if !words.trim().is_empty() {
            self.steps.push(Step::Event(Event::Notice(words.trim().into())));
        }
    }

    pub(super) fn chunk(&mut self, chunk: Chunk, session: &mut AgentSession) {
        if let Some(meta) = &chunk.meta {
            self.meter.read_chunk_meta(meta);
        }
        let paragraphs = match chunk.speaker {
            Speaker::Answer => &mut self.answer,
            Speaker::Reasoning => &mut self.reasoning,
            Speaker::User => return,
        };
        let (text, message_id) = (paragraphs.decoder.decode(chunk.text), chunk.message_id);
        let spec = session.spec.clone();
        let (profile, marks) = (spec.settings.profile(), &spec.settings.profile().text);
        let is_reasoning = chunk.speaker == Speaker::Reasoning;
        let rest = || {
            let id = message_id.as_deref().map(|id| id.trim_matches('"'));
            let kind = if is_reasoning { "agent_thought_chunk" } else { "agent_message_chunk" };
            json!({"sessionUpdate": kind, "messageId": id, "_meta": chunk.meta})
        };
        let remark = profile
            .signals
            .iter()
            .find_map(|rule| Some(Remark::by(rule, rule.in_chunk(&text, rest)?)));
        let is_own = remark.as_ref().is_some_and(|it| it.means == Meaning::OwnText);
        let is_echo = |words: &mut String| text.trim_end().ends_with(words.trim_end());
        if text.is_empty()
            || self.expected_echo.take_if(is_echo).is_some()
            || marks.ignored.any_match(&text)
        {
        } else if let Some(remark) = remark.filter(|_| !is_own) {
            self.remark(remark, session);
        } else if is_reasoning {
            self.steps.push(Step::Event(Event::Reasoning(self.reasoning.add(text, message_id))));
        } else if let Some(failure) = &mut self.failure {
            // After a signal that had the words, this is still the answer.
            if self.is_failure_untold || failure.is_empty() {
                failure.push_str(&text);
            }
        } else if session.banner.take_if(|banner| *banner == text).is_some()
            || marks.notices.any_match(&text)
        {
            self.notice(text);
        } else {
            if let Some(last) = &mut self.command_output
                && std::mem::replace(last, text.trim().into()) == *last
                && self.answer.message_id != message_id
            {
                return;
            }
            self.clear_suspect();
            let fails_the_turn = marks.failures.any_match(&text);
            let is_echo =
                is_own || marks.echoes.any_match(&text) || classify::tells_of_limit(&text);
            if fails_the_turn || is_echo {
                self.suspect = Some(Suspect { text, message_id, fails_the_turn });
            } else {
                self.check_message(&message_id, session);
                self.say(text, message_id);
            }
        }
    }

    fn say(&mut self, text: String, message_id: Option<String>) {
        self.has_output = true;
        self.pieces_said += 1;
        (self.call.has_output, self.call.ending) = (true, None);
        if self.call.message_id != message_id {
            self.call.message_id.clone_from(&message_id);
        }
        if self.answer.is_separate(message_id.as_ref()) {
            self.steps.push(Step::Message);
        }
        self.steps.push(Step::Event(Event::Text(self.answer.add(text, message_id))));
    }

    /// The turn went on, so what was held back was answer text.
    pub(super) fn clear_suspect(&mut self) {
        if let Some(Suspect { text, message_id, .. }) = self.suspect.take() {
            self.say(text, message_id);
        }
    }

    /// Tells whether the message was a signal.
    pub(super) fn signals(&mut self, message: &Value, session: &mut AgentSession) -> bool {
        let remarks = remarks_in(session.spec.settings.profile(), message);
        let is_signal = !remarks.is_empty();
        remarks.into_iter().for_each(|remark| self.remark(remark, session));
        is_signal
    }

    pub(super) fn update(&mut self, update: Value, session: &mut AgentSession) {
        let spec = session.spec.clone();
        let profile = spec.settings.profile();
        if profile.text.failed_when.as_ref().is_some_and(|mark| mark.is_in(&update)) {
            self.failure.get_or_insert_default();
            self.is_failure_untold = true;
        }
        if self.signals(&update, session) {
            return;
        }
        let event = match update["sessionUpdate"].as_str().unwrap_or_default() {
            "tool_call" | "tool_call_update" if update["toolCallId"].is_string() => {
                self.tool_call(update, session);
                return;
            }
            "plan" => Event::Plan(plan(&update)),
            "usage_update" => {
                self.meter.read_update(&update, &mut session.totals);
                session.hearsay.read_update(&update, &profile.quota);
                Event::Usage(self.meter.context())
            }
            "session_info_update" | "compaction_update" | "compaction_summary_chunk" => return,
            _ if session.observe(&update) => return,
            _ => Event::Raw(update),
        };
        self.steps.push(Step::Event(event));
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
        mut update: Value,
        session: &AgentSession,
    ) -> Option<Arc<Activity>> {
        session.spec.settings.profile().activities.complete(&mut update);
        let id = text_at(&update, "toolCallId").unwrap_or_default();
        let is_new = !self.activities.contains(&id) && !self.caller_tool_calls.contains(&id);
        if is_new {
            self.clear_suspect();
            self.has_output = true;
            self.meter.used_tools = true;
            (self.call.has_output, self.call.message_id, self.call.ending) = (true, None, None);
            self.answer.interrupted = true;
            self.reasoning.interrupted = true;
            if is_call_of(session.spec.tools(), &session.spec.settings.profile().tools, &update) {
                self.caller_tool_calls.insert(id.clone());
                self.announced_calls.push(id.clone());
            }
        }
        let has_ended =
            text_at(&update, "status").is_some_and(|status| Status::from(status).is_final());
        if has_ended {
            self.steps.push(Step::Arguments(Writing::Done(id.clone())));
            self.begin_model_call();
        }
        if self.caller_tool_calls.contains(&id) {
            if has_ended {
                self.announced_calls.retain(|announced| *announced != id);
            }
            return None;
        }
        session.agent.work.note_programs();
        let printed = session.spec.settings.profile().printed_output.as_ref();
        let printed =
            printed.and_then(|pointer| update.pointer(pointer)?.as_str().map(str::to_owned));
        let (activity, event) = self.activities.merge(id, update, printed);
        self.steps.extend(event.map(Step::Event));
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
