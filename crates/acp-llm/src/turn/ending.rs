//! What a prompt's reply means: an answer, or a failure that looks like one.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::model_call::CallEnding;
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
            session.agent.work.finish_prompt();
            self.read_late_text(session, output, caller.quiet).await?;
        }
        session.answered = Some(Instant::now());
        session.inbox().note_answered();
        while let Some(line) = session.stderr.as_mut().and_then(|lines| lines.try_recv().ok()) {
            self.read_stderr(&line, session);
        }
        let reported = self.reader.end_prompt(reply.is_err());
        self.pass_on(session, output)?;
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
        let reason = match (reason, self.reader.call.ending.take()) {
            (FinishReason::Other(word), _) if names_a_failure(&word) => {
                let words = format!("it ended its turn with the reason {word:?}");
                return Err(classify::from_words(settings, words).into());
            }
            (FinishReason::EndTurn, Some(CallEnding::Broken(words))) => {
                return Err(classify::interruption(settings, words).into());
            }
            (FinishReason::EndTurn, Some(CallEnding::Finished(reason))) => reason,
            // An agent that stops at a limit before its model has written a token means the context's.
            (FinishReason::MaxTokens, None)
                if !self.reader.has_output && self.usage().output_tokens == Some(0) =>
            {
                return Err(
                    classify::context_exceeded(settings, "it did not call its model").into()
                );
            }
            (reason, _) => reason,
        };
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
        expected_quiet: Duration,
    ) -> Result<(), Halt> {
        let began = Instant::now();
        while began.elapsed() < LONGEST_QUIET_WAIT {
            let quiet = if session.agent.connection.writes_late() { QUIET } else { expected_quiet };
            let inbound = match session.inbox().ready() {
                None if !quiet.is_zero() => {
                    timeout(quiet, session.inbox().next()).await.ok().flatten()
                }
                ready => ready,
            };
            let Some(inbound) = inbound else { break };
            let said_before = self.reader.pieces_said;
            self.read(inbound, session);
            if self.reader.pieces_said > said_before {
                session.agent.connection.note_late_text();
            }
            self.pass_on(session, output)?;
        }
        Ok(())
    }
}

/// ACP has no stop reason for a failure, so agents make up their own.
fn names_a_failure(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    ["error", "fail", "timeout", "timed_out", "abort", "crash"]
        .iter()
        .any(|word| reason.contains(word))
}
