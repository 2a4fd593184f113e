//! What a prompt's reply means: an answer, or a failure that looks like one.

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{Caller, Stop, Turn};
use crate::agent::{Reply, classify};
use crate::output::{Halt, Output};
use crate::session::{AgentSession, LONGEST_QUIET_WAIT, QUIET};
use crate::types::{FinishReason, Result, text_at};

impl Turn {
    pub(super) async fn end(
        &mut self,
        reply: Reply,
        session: &mut AgentSession,
        output: &mut Output,
        caller: &Caller<'_>,
    ) -> Result<Stop, Halt> {
        let settings = caller.settings;
        self.permissions.cancel_all();
        let was_cancelled = session.link.cancel_sent;
        if reply.is_ok() && !was_cancelled {
            self.read_late_text(session, output, caller.expects_late_text).await?;
        }
        session.answered = Some(Instant::now());
        session.inbox().note_answered();
        let reported = self.reader.end_prompt(reply.is_err());
        self.pass_on(output)?;
        self.reader.meter.read_reply(reply.as_ref().unwrap_or(&Value::Null), &mut session.totals);
        if was_cancelled {
            return Ok(Stop::Ended(FinishReason::Cancelled));
        }
        if let Err(error) = &reply
            && let Some(reason) = classify::finish_reason(settings, error)
        {
            return Ok(Stop::Ended(reason));
        }
        let reply = reply.map_err(|error| classify::from_agent(settings, error))?;
        if let Some(words) = reported {
            let reason = classify::finish_reason_in(settings, &words);
            return reason
                .map(Stop::Ended)
                .ok_or_else(|| classify::from_words(settings, words).into());
        }
        let reason = text_at(&reply, "stopReason").map(FinishReason::from).unwrap_or_default();
        if let Some((refusal, said_before)) = &self.refusal
            && (reason == FinishReason::Cancelled || *said_before == self.reader.pieces_said)
        {
            return Err(refusal.error(settings).into());
        }
        if reason == FinishReason::EndTurn && !self.reader.has_output && !caller.is_command {
            let words = "it ended its turn without an answer; check its model and settings";
            return Err(classify::from_words(settings, words.into()).into());
        }
        Ok(Stop::Ended(reason))
    }

    /// Lets text that follows the reply join its own answer.
    async fn read_late_text(
        &mut self,
        session: &mut AgentSession,
        output: &mut Output,
        expected: bool,
    ) -> Result<(), Halt> {
        let began = Instant::now();
        while began.elapsed() < LONGEST_QUIET_WAIT {
            let inbound = match session.inbox().ready() {
                None if expected || session.agent.connection.writes_late() => {
                    timeout(QUIET, session.inbox().next()).await.ok().flatten()
                }
                ready => ready,
            };
            let Some(inbound) = inbound else { break };
            let said_before = self.reader.pieces_said;
            self.read(inbound, session);
            if self.reader.pieces_said > said_before {
                session.agent.connection.note_late_text();
            }
            self.pass_on(output)?;
        }
        Ok(())
    }
}
