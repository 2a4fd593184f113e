//! Ends a turn whose answer is no longer wanted, so that its session can go on.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Turn;
use super::events::Step;
use crate::agent::Reply;
use crate::profile::AfterCancel;
use crate::session::AgentSession;

/// How long a plain model may take to end by itself. It then holds its answer on every agent.
const TIME_TO_END: Duration = Duration::from_millis(100);

impl Turn {
    /// Stops a turn whose answer has been cut. None if the session cannot be relied on afterwards.
    pub(crate) async fn stop_after_cut(mut self, session: &mut AgentSession) -> Option<()> {
        let mut reply = None;
        if session.spec.settings.workspace().is_none() {
            reply = timeout(TIME_TO_END, self.skip_to_reply(session)).await.ok();
        }
        match reply {
            Some(reply) => self.settle(reply?, session),
            None if session.spec.settings.profile().after_cancel == AfterCancel::Unknown => None,
            None => self.cancel_and_wait(session).await,
        }
    }

    /// None if the agent has not stopped in good order.
    pub(crate) async fn cancel_and_wait(mut self, session: &mut AgentSession) -> Option<()> {
        session.link.cancel();
        self.permissions.cancel_all();
        let reply =
            timeout(session.link.cancel_deadline, self.skip_to_reply(session)).await.ok()??;
        self.settle(reply, session)
    }

    /// None if the agent does anything that a word about the cut could not undo.
    async fn skip_to_reply(&mut self, session: &mut AgentSession) -> Option<Reply> {
        let activities = self.reader.activities.len();
        loop {
            let inbound = session.inbox().next().await?;
            let reply = self.read(inbound, session);
            let is_fault = |step| matches!(step, Step::Retry { .. } | Step::Fail(_));
            if self.reader.steps.drain(..).any(is_fault)
                || self.reader.activities.len() > activities
            {
                return None;
            }
            if reply.is_some() {
                return reply;
            }
        }
    }

    fn settle(mut self, reply: Reply, session: &mut AgentSession) -> Option<()> {
        let reply = reply.ok().filter(|_| self.reader.end_prompt(false).is_none())?;
        self.reader.meter.read_reply(&reply, &mut session.totals);
        let keeps_answer = session.spec.settings.profile().after_cancel == AfterCancel::KeepsAnswer;
        session.has_lost_answer = std::mem::take(&mut session.link.cancel_sent) && !keeps_answer;
        session.answered = Some(Instant::now());
        session.inbox().note_answered();
        // A call that the model made after the cut would be taken for one of the next turn.
        let calls = session.link.resources().endpoint.as_mut().map(|it| &mut it.calls);
        calls.into_iter().for_each(|calls| while calls.try_recv().is_ok() {});
        Some(())
    }
}
