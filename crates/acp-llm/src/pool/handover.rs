//! What a program needs that hands one pool to one user after another.

use std::time::Instant;

use super::ledger::{Entry, Rest};
use super::queue::Room;
use super::{Pool, PoolLimits};

#[doc(hidden)]
impl Pool {
    /// How much it may hold.
    pub fn limits(&self) -> PoolLimits {
        self.0.limits
    }

    /// Closes the sessions of conversations without a name, for when none will be continued. The
    /// last that can be cleared becomes the spare instead.
    pub fn close_unnamed(&self) {
        let is_unnamed = |entry: &Entry| match &entry.rest {
            Rest::Idle(session) => entry.key.history.is_some() && !session.spec.is_named(),
            Rest::Opening(_) => false,
            Rest::Waiting(..) | Rest::Stopping(_) => true,
        };
        self.with_ledger(|ledger, evicted| {
            let last = ledger.take(|entry| entry.rest.clearable().is_some());
            ledger.evict_all(is_unnamed, "it is over", evicted);
            if let Some(Entry { seat, rest: Rest::Idle(session), .. }) = last {
                let (spec, tuning) = (session.spec.clone(), session.tuning.clone());
                let room = Room { seat, vacating: Some(session) };
                ledger.keep(self.open_spare(room, &spec, tuning), evicted);
            }
        });
    }

    /// Closes the spare sessions, for when what they saw of their workspace has changed.
    pub fn close_spares(&self) {
        let is_spare = |entry: &Entry| entry.key.history.is_none();
        self.with_ledger(|ledger, evicted| ledger.evict_all(is_spare, "it is stale", evicted));
    }

    /// When it sent its first prompt since this was last called.
    pub fn take_first_prompt(&self) -> Option<Instant> {
        self.0.first_prompt.lock().take()
    }

    pub(crate) fn note_prompt(&self) {
        self.0.first_prompt.lock().get_or_insert_with(Instant::now);
    }
}
