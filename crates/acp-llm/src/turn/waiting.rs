//! Watches a turn while the caller runs its tools.

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::events::Step;
use super::{Turn, next_call};
use crate::agent::Inbound;
use crate::session::AgentSession;
use crate::types::Event;

/// A turn that waits for tool results. Dropping it cancels the turn.
pub(crate) struct Waiting {
    recall: oneshot::Sender<()>,
    watcher: JoinHandle<Option<(Box<AgentSession>, Box<Turn>)>>,
}

impl Waiting {
    pub(crate) fn new(mut session: Box<AgentSession>, mut turn: Box<Turn>) -> Self {
        let (recall, mut recalled) = oneshot::channel();
        let watcher = tokio::spawn(async move {
            loop {
                let resources = session.link.resources();
                tokio::select! {
                    biased;
                    () = turn.calls.abandoned() => return None,
                    inbound = resources.inbox.next() => if turn.moves_on(inbound?, &mut session) {
                        return None;
                    },
                    held = next_call(&mut resources.endpoint) => turn.calls.untold.push(held),
                    recalled = &mut recalled => return recalled.ok().map(|()| (session, turn)),
                }
            }
        });
        Self { recall, watcher }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.watcher.is_finished()
    }

    /// None if the agent has given up or moved on; its turn has then been cancelled.
    pub(crate) async fn recall(self) -> Option<(Box<AgentSession>, Box<Turn>)> {
        // Once the results are handed over, a death can no longer be taken as harmless. So the
        // runtime first looks at the pipes, which it has not done if the caller's tool blocked it.
        tokio::task::yield_now().await;
        self.recall.send(()).ok()?;
        self.watcher.await.ok().flatten().filter(|(session, _)| session.agent.is_alive())
    }
}

impl Turn {
    /// Whether this shows the agent at work without the results. Reports on what had already
    /// begun are kept for the next response.
    fn moves_on(&mut self, inbound: Inbound, session: &mut AgentSession) -> bool {
        const MAX_KEPT_EVENTS: usize = 256;
        let (announced, known) = (self.reader.announced_calls.len(), self.reader.activities.len());
        let replied = self.read(inbound, session).is_some();
        let steps = &self.reader.steps;
        let is_final =
            |step: &Step| matches!(step, Step::Retry { .. } | Step::Cut(_) | Step::Fail(_));
        replied
            || steps.iter().any(is_final)
            || self.permissions.is_busy()
            || self.reader.announced_calls.len() < announced
            || self.reader.activities.len() > known
            || matches!(steps.last(), Some(Step::Event(Event::Text(_) | Event::Reasoning(_))))
            || steps.len() > MAX_KEPT_EVENTS
    }
}
