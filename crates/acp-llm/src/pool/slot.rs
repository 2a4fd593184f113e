//! A place for one process, and the seats that its sessions take.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::growth::Growth;
use crate::agent::RunningAgent;
use crate::session::{AgentSession, SessionSpec};
use crate::types::Result;
use crate::util::Digest;

/// An agent that cannot close sessions only grows, so its process is replaced after this many.
const SESSIONS_WITHOUT_CLOSING: usize = 256;

pub(super) struct Slot {
    pub key: Digest,
    pub agent_name: String,
    pub profile: Digest,
    /// It takes one session, and ends with it.
    pub exclusive: bool,
    /// False for the caller's own connection, which is therefore never evicted.
    pub can_restart: bool,
    agent: OnceCell<Result<Arc<RunningAgent>>>,
    seats: AtomicUsize,
    opened: AtomicUsize,
    has_outcome: AtomicBool,
    vacated: Mutex<Instant>,
    /// The stored sessions that it has had open. It may still remember them as they were then.
    stored: Mutex<HashSet<String>>,
    growth: Arc<Mutex<Growth>>,
}

impl Slot {
    pub(super) fn new(spec: &SessionSpec) -> Self {
        Self {
            key: spec.process.key(),
            agent_name: spec.settings.agent().to_owned(),
            profile: spec.settings.profile().digest,
            exclusive: spec.needs_own_process(),
            can_restart: spec.settings.process.streams.is_none(),
            agent: OnceCell::new(),
            seats: AtomicUsize::new(0),
            opened: AtomicUsize::new(0),
            has_outcome: AtomicBool::new(false),
            vacated: Mutex::new(Instant::now()),
            stored: Mutex::default(),
            growth: Arc::default(),
        }
    }

    /// None if it is given up while it waits for another's start. Its own start always goes on.
    pub(super) async fn start(
        &self,
        start: impl Future<Output = Result<Arc<RunningAgent>>>,
        given_up: &CancellationToken,
    ) -> Option<Result<Arc<RunningAgent>>> {
        let is_starter = AtomicBool::new(false);
        let mut agent = pin!(self.agent.get_or_init(|| {
            is_starter.store(true, SeqCst);
            start
        }));
        tokio::select! {
            biased;
            agent = &mut agent => Some(agent.clone()),
            () = given_up.cancelled() => match is_starter.load(SeqCst) {
                true => Some(agent.await.clone()),
                false => None,
            },
        }
    }

    pub(super) fn agent(&self) -> Option<&Arc<RunningAgent>> {
        self.agent.get()?.as_ref().ok()
    }

    /// True once, so that a process counts as one start however many calls waited for it.
    pub(super) fn take_first_outcome(&self) -> bool {
        !self.has_outcome.swap(true, SeqCst)
    }

    pub(super) fn note_session(&self, session: &AgentSession) {
        let (agent, profile) = (&session.agent, session.spec.settings.profile());
        if session.spec.is_named() {
            self.stored.lock().insert(session.id().into());
        }
        let unclosable =
            (!agent.info.capabilities.close_session).then_some(SESSIONS_WITHOUT_CLOSING);
        let opened = self.opened.fetch_add(1, SeqCst) + 1;
        if profile.retire_after.or(unclosable).is_some_and(|limit| opened >= limit) {
            agent.retire("it has opened as many sessions as one process may");
        }
    }

    /// After a turn: retires a process that has grown with its sessions.
    pub(super) fn watch_growth(&self) {
        let opened = self.opened.load(SeqCst);
        let Some((agent, root)) = self.agent().and_then(|it| Some((it, it.process_id()?))) else {
            return;
        };
        if self.growth.try_lock().is_some_and(|mut growth| growth.take_turn(opened)) {
            let (growth, agent) = (self.growth.clone(), Arc::downgrade(agent));
            tokio::task::spawn_blocking(move || {
                let is_grown = growth.lock().is_too_much(root);
                agent
                    .upgrade()
                    .filter(|_| is_grown)
                    .inspect(|it| it.retire("its memory has grown"));
            });
        }
    }

    pub(super) fn has_held(&self, session_id: &str) -> bool {
        self.stored.lock().contains(session_id)
    }

    /// Whether it is starting, or running and fit for more sessions.
    pub(super) fn is_fit(&self) -> bool {
        self.agent.get().is_none_or(|agent| agent.as_ref().is_ok_and(|agent| agent.is_fit()))
    }

    pub(super) fn is_alive(&self) -> bool {
        self.agent.get().is_none_or(|agent| agent.as_ref().is_ok_and(|agent| agent.is_alive()))
    }

    pub(super) fn seats(&self) -> usize {
        self.seats.load(SeqCst)
    }

    /// Since when it has had no session.
    pub(super) fn vacant_since(&self) -> Option<Instant> {
        (self.seats() == 0).then(|| *self.vacated.lock())
    }
}

/// One session's share of the pool's limits.
pub(super) struct Seat {
    pub slot: Arc<Slot>,
    changed: Arc<Notify>,
}

impl Seat {
    pub(super) fn new(slot: Arc<Slot>, changed: Arc<Notify>) -> Self {
        slot.seats.fetch_add(1, SeqCst);
        Self { slot, changed }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        *self.slot.vacated.lock() = Instant::now();
        self.slot.seats.fetch_sub(1, SeqCst);
        self.changed.notify_waiters();
    }
}
