//! Prompts the session, and decides what may be tried again.

use std::pin::pin;

use super::{Call, Exchange};
use crate::agent::{Refused, classify};
use crate::conversation::{Conversation, History, Prompt};
use crate::pool::Lease;
use crate::profile::LateText;
use crate::session::AgentSession;
use crate::turn::{Caller, Stop, Turn};
use crate::types::{Error, ErrorKind, FinishReason, Result, Usage};

/// How often an agent is shown what is wrong with its JSON and asked again.
const JSON_RETRIES: u8 = 2;

pub(super) struct Answered {
    pub lease: Lease,
    /// Whether the session has seen exactly what the caller has.
    pub is_intact: bool,
}

impl Exchange {
    /// None if the call was cancelled before anything was sent.
    pub(super) async fn deliver(
        &mut self,
        call: &mut Call,
        conversation: &Conversation<'_>,
        history: &History,
    ) -> Result<Option<Answered>> {
        let cancel = self.cancel.clone();
        let mut may_retry = true;
        loop {
            let ready =
                cancel.run_until_cancelled(pin!(self.ready(call, conversation, history))).await;
            let Some((mut lease, blocks)) = ready.transpose()? else { return Ok(None) };
            let blocks = match blocks {
                Err(error) => {
                    if !self.note_loss(&lease.session, &error) {
                        // A misspelt model or command should not cost the conversation its session.
                        self.put_back(lease, call, history, self.output.response.continuity);
                    } else if std::mem::take(&mut may_retry) {
                        continue;
                    }
                    return Err(error);
                }
                Ok(blocks) => blocks,
            };
            if let Some(memory) = &mut call.memory {
                memory.begin_turn().await?;
            }
            let session = &mut lease.session;
            let mut turn = lease.waiting.take().unwrap_or_else(|| Box::new(Turn::new(session)));
            let prompt = blocks.map(|blocks| turn.prompt(session, blocks));
            self.delivered = true;
            let error = match self.converse(session, &mut turn, call).await {
                Ok(is_intact) => {
                    lease.waiting = session.link.prompt.map(|_| turn);
                    return Ok(Some(Answered { lease, is_intact }));
                }
                Err(error) => error,
            };
            // Only a prompt that cannot have been acted on is sent again.
            let agent = &session.agent;
            let needs_login = error.kind() == ErrorKind::LoginNeeded;
            let was_unread =
                prompt.map_or(turn.results_unheard, |id| !agent.connection.may_have_read(id));
            self.note_loss(session, &error);
            let is_harmless = ((needs_login || self.needs_new_session) && !turn.has_output())
                || (error.kind() == ErrorKind::AgentExited && was_unread);
            self.delivered = !is_harmless;
            may_retry &= is_harmless
                && (!needs_login || agent.authenticate(&self.settings, Refused::Prompt).await);
            if !std::mem::take(&mut may_retry) {
                if needs_login {
                    agent.retire();
                }
                return Err(error);
            }
        }
    }

    /// Whether the error has cost the session, or its whole process.
    fn note_loss(&mut self, session: &AgentSession, error: &Error) -> bool {
        self.needs_new_session = classify::is_lost_session(&self.settings, error);
        if error.kind() == ErrorKind::AgentExited {
            session.agent.retire();
        }
        self.needs_new_session || error.kind() == ErrorKind::AgentExited
    }

    /// Runs the turn, asking again where the answer is not what was required. Tells whether the
    /// session has seen exactly what the caller has.
    async fn converse(
        &mut self,
        session: &mut AgentSession,
        turn: &mut Turn,
        call: &Call,
    ) -> Result<bool> {
        let (settings, request) = (&*self.settings, &call.request);
        let caller = Caller {
            settings,
            cancel: &self.cancel,
            only_tool: request.tool_choice.named(),
            expects_late_text: settings.profile.late_text == LateText::Sometimes
                || self.pool.expects_late_text(session),
            is_command: request.command.is_some(),
        };
        let output = &mut self.output;
        let (mut retries, mut first_shortfall) = (0, None);
        loop {
            let stop = turn.run(session, output, &caller).await;
            output.response.model = session.options.model().or_else(|| call.spec.model_at_launch());
            output.response.usage =
                if session.link.prompt.is_none() { turn.usage() } else { Usage::default() };
            let (reason, was_cut) = match stop? {
                Stop::Calls(calls) => return output.end_with_calls(calls).map(|()| retries == 0),
                Stop::Ended(reason) => (reason, false),
                Stop::Cut(reason) => (reason, true),
            };
            let Some(shortfall) = output.end(reason)? else {
                let is_whole = !was_cut && output.response.finish_reason != FinishReason::Cancelled;
                return Ok(is_whole && retries == 0);
            };
            let limit = if request.tool_choice.is_forced() { 1 } else { JSON_RETRIES };
            if retries == limit || !output.can_retry() {
                let wanted = match request.tool_choice.named() {
                    Some(tool) => format!("a call of {tool}"),
                    None => "what was required".into(),
                };
                let mut message = format!("{} did not give {wanted}: {shortfall}", settings.agent);
                if let Some(first) = first_shortfall.filter(|first| *first != shortfall) {
                    message += &format!(" (and at first: {first})");
                }
                return Err(Error::new(ErrorKind::InvalidOutput, message));
            }
            retries += 1;
            output.expect(request)?;
            let again = Prompt::write(settings, session.agent.info.capabilities, |prompt| {
                prompt.again(&shortfall, request);
                Ok(())
            })?;
            turn.prompt(session, again);
            first_shortfall.get_or_insert(shortfall);
        }
    }
}
