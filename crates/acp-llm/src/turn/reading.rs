//! Takes in what the agent sends during a turn, and passes its outcome on.

use serde_json::Value;

use super::events::Step;
use super::retries::RetryWatch;
use super::{Turn, permissions};
use crate::agent::{Inbound, PendingPermission, Reply, Speaker, classify};
use crate::output::{Halt, Output};
use crate::session::{AgentSession, Divergence};
use crate::types::{FinishReason, Result};
use crate::util::offload;

impl Turn {
    /// Reads `first` and what is ready behind it. Returns the prompt's reply if it is among them.
    pub(super) fn read_batch(
        &mut self,
        first: Inbound,
        session: &mut AgentSession,
        output: &mut Output,
        retries: &mut RetryWatch<'_>,
    ) -> Result<Option<Reply>, Halt> {
        let mut next = Some(first);
        // A bound, so that a flood cannot keep a cancel or a deadline waiting.
        for left in (0..256).rev() {
            let Some(inbound) = next else { break };
            retries.observe(&inbound)?;
            if is_answer_text(&inbound) && self.reader.command_output.is_none() {
                session.check_listing()?;
            }
            let reply = offload::sized(inbound.size(), || match self.read(inbound, session) {
                None => self.pass_on(session, output).map(|()| None),
                reply => Ok(reply),
            })?;
            if reply.is_some() {
                return Ok(reply);
            }
            next = if left > 0 { session.inbox().ready() } else { None };
        }
        Ok(None)
    }

    pub(super) fn read(&mut self, inbound: Inbound, session: &mut AgentSession) -> Option<Reply> {
        self.results_unheard = false;
        match inbound {
            Inbound::Chunk(chunk) => self.reader.chunk(chunk, session),
            Inbound::Notification(message) => _ = self.reader.signals(&message, session),
            Inbound::Withdrawn(id) => self.permissions.withdraw(&id),
            Inbound::Update(update) => {
                self.reader.update(*update, session);
                self.permissions.catch_up(&self.reader.activities);
            }
            Inbound::Permission(question) => self.question(question, session),
            Inbound::Damaged => {
                let words = "it wrote a damaged message, so a part of its answer may be missing";
                self.reader
                    .steps
                    .push(Step::Fail(classify::from_words(&session.spec.settings, words.into())));
            }
            Inbound::Reply(id, reply) => {
                return session.link.prompt.take_if(|prompt| *prompt == id).map(|_| *reply);
            }
        }
        None
    }

    fn question(&mut self, question: Box<PendingPermission>, session: &AgentSession) {
        if session.link.cancel_sent || session.link.prompt.is_none() {
            return;
        }
        let mut call = question.params["toolCall"].clone();
        session.spec.settings.profile().activities.complete(&mut call);
        // Some agents ask with less than they have already said, and the paths must not be lost.
        let known = call["toolCallId"].as_str().and_then(|id| self.reader.activities.title(id));
        let is_shortened = call["kind"] == "other"
            && known
                .zip(call["title"].as_str())
                .is_some_and(|(known, title)| known.ends_with(title));
        if let Some(fields) = call.as_object_mut() {
            fields.retain(|key, _| key != "title" || !is_shortened);
            fields.retain(|_, it| *it != serde_json::json!([]) && *it != serde_json::json!({}));
        }
        let id_at = session.spec.settings.profile().permission_call_id.as_ref();
        if let Some(id) =
            id_at.and_then(|pointer| call.pointer(pointer)).filter(|id| id.is_string())
        {
            let whole = id.as_str().and_then(|text| serde_json::from_str(text).ok());
            call = whole.filter(Value::is_object).unwrap_or(serde_json::json!({"toolCallId": id}));
        }
        session.spec.settings.profile().policy.complete(&mut call);
        if session.spec.settings.profile().tools.never_asks {
            self.reader.take_for_activity(&call);
        }
        match self.reader.tool_call(call, session) {
            Some(activity) => {
                self.reader.release_activity();
                self.permissions.push(question, activity);
            }
            // The caller decides whether to run its own tools.
            None => _ = permissions::grant(*question, true),
        }
    }

    pub(super) fn read_stderr(&mut self, line: &str, session: &mut AgentSession) {
        for remark in session.remarks_on_stderr(line) {
            self.reader.remark(remark, session);
        }
    }

    pub(super) fn pass_on(
        &mut self,
        session: &mut AgentSession,
        output: &mut Output,
    ) -> Result<(), Halt> {
        self.reader.steps.drain(..).try_for_each(|step| match step {
            Step::Event(event) => output.emit(event),
            Step::Message => output.begin_message(),
            Step::Checkpoint => Ok(output.checkpoint()?),
            Step::Retry { has_output, was_at_limit } => {
                self.calls.written.take_streamed();
                drop_attempt(session, output, has_output, was_at_limit)
            }
            Step::Arguments(writing) => {
                let tools = session.spec.tools();
                let piece = self.calls.written.follow(writing, tools, self.only_tool.as_deref());
                piece.map_or(Ok(()), |piece| output.emit_piece(piece))
            }
            Step::Cut(reason) => Err(Halt::Cut(reason)),
            Step::Fail(error) => Err(error.into()),
        })
    }
}

/// The agent has begun its model's call again.
fn drop_attempt(
    session: &mut AgentSession,
    output: &mut Output,
    has_output: bool,
    was_at_limit: bool,
) -> Result<(), Halt> {
    let settings = &session.spec.settings;
    // A model that sees its own failed attempt may go on from it, or may repeat it.
    let leaves_remains = has_output && settings.profile().text.keeps_failed_attempts;
    let fault = if leaves_remains && output.can_begin_again() {
        "it broke off"
    } else if output.rewind() {
        session.divergence =
            session.divergence.or(leaves_remains.then_some(Divergence::FailedAttempt));
        return Ok(());
    } else if was_at_limit {
        return Err(Halt::Cut(FinishReason::MaxTokens));
    } else {
        "it broke off and was begun again, after a part of it had been passed on"
    };
    Err(classify::interruption(settings, fault.into()).into())
}

fn is_answer_text(inbound: &Inbound) -> bool {
    matches!(inbound, Inbound::Chunk(it) if it.speaker == Speaker::Answer && !it.text.is_empty())
}
