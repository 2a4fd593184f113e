//! Makes calls wait, in order, until there is room for their session.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::time::timeout;

use super::Pool;
use super::eviction::{Evicted, Urgency};
use super::ledger::Ledger;
use super::slot::Seat;
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::types::{Error, ErrorKind, Result};

const GRACE_CHECK: Duration = Duration::from_millis(100);

/// One agent's queue. Each agent has its own, so that a busy one does not hold up the others.
#[derive(Default)]
pub(super) struct AgentQueue {
    front: tokio::sync::Mutex<()>,
    pub queued: AtomicUsize,
}

/// Room for one more session.
pub(super) struct Room {
    pub seat: Seat,
    /// The session that had to go for it, if that one can be cleared instead.
    pub vacating: Option<Box<AgentSession>>,
}

struct InQueue<'a>(&'a AgentQueue);

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.0.queued.fetch_sub(1, SeqCst);
    }
}

impl Pool {
    /// Calls get it in the order of asking.
    pub(super) async fn room(&self, spec: &SessionSpec, origin: &Origin) -> Result<Room> {
        self.keep_sweeping();
        let place = || {
            self.with_ledger(|ledger, evicted| {
                self.place(ledger, spec, origin, Urgency::Call, evicted)
            })
        };
        let agent = spec.settings.agent();
        let queue = self.0.queues.lock().entry(agent.into()).or_default().clone();
        if let Some(room) = (queue.queued.load(SeqCst) == 0).then(place).flatten() {
            return Ok(room);
        }
        let ahead = queue.queued.fetch_add(1, SeqCst);
        let _queued = InQueue(&queue);
        if ahead >= self.0.limits.queue {
            return Err(Error::new(
                ErrorKind::Overloaded,
                format!(
                    "all of {agent}'s sessions are busy and the queue is at its limit of {} (pool.queue); try again later",
                    self.0.limits.queue
                ),
            ));
        }
        let _front = queue.front.lock().await;
        loop {
            let changed = self.0.changed.notified();
            match place() {
                Some(room) => return Ok(room),
                // Nothing tells when the grace of a waiting turn runs out.
                None => _ = timeout(GRACE_CHECK, changed).await,
            }
        }
    }

    pub(super) fn place(
        &self,
        ledger: &mut Ledger,
        spec: &SessionSpec,
        origin: &Origin,
        urgency: Urgency,
        evicted: &mut Evicted,
    ) -> Option<Room> {
        let slot = ledger.place(spec, origin, &self.0.limits, urgency, evicted)?;
        let vacating = (*origin == Origin::New).then(|| evicted.take_to_clear(spec, &slot));
        Some(Room { seat: Seat::new(slot, self.0.changed.clone()), vacating: vacating.flatten() })
    }
}
