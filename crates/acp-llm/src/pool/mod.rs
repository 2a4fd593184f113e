//! Keeps processes and sessions warm, and finds each request the session that knows the most.

mod backoff;
mod chores;
mod eviction;
mod growth;
mod handover;
mod ledger;
mod pending;
mod queue;
mod recall;
mod results;
mod slot;

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedRwLockReadGuard, RwLock};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::backoff::Backoff;
pub(crate) use self::chores::ChorePermit;
use self::eviction::{Evicted, Urgency};
pub use self::growth::tree_memory;
pub use self::ledger::PoolStatus;
use self::ledger::{Entry, Key, Ledger, Rest};
use self::pending::{PendingSession, Purpose};
use self::queue::{AgentQueue, Room};
pub(crate) use self::recall::Branch;
pub(crate) use self::results::Awaited;
use self::slot::Seat;
use crate::account::Account;
use crate::agent::{Progress, RunningAgent};
use crate::config::{PoolLimits, Settings};
use crate::conversation::Seen;
use crate::profile::LateText;
use crate::session::{AgentSession, Origin, QUIET, SessionSpec};
use crate::tool_server::ToolServer;
use crate::turn::{Turn, Waiting};
use crate::types::{Error, ErrorKind, Result, TranscriptReason, Tuning};
use crate::util::Digest;

/// An agent that nothing is known of is listened to for a moment after its first replies. To do so
/// after every reply would slow each turn of the agents that never write late.
const TURNS_ON_TRIAL: u32 = 2;
const QUIET_ON_TRIAL: Duration = Duration::from_millis(40);
/// A process that is stuck in the kernel is not waited for.
const LONGEST_CLOSE: Duration = Duration::from_secs(5);

/// Processes and sessions, for any number of clients and agents. Clones share them; when the last
/// is dropped, every agent is ended.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    limits: PoolLimits,
    ledger: Mutex<Ledger>,
    queues: Mutex<HashMap<String, Arc<AgentQueue>>>,
    /// Told whenever a seat may have come free.
    changed: Arc<Notify>,
    closed: CancellationToken,
    /// Read by each turn that has a session to store, each chore, and each process that must not
    /// outlive us.
    unfinished: Arc<RwLock<()>>,
    /// Read by every process.
    running: Arc<RwLock<()>>,
    chores: chores::Due,
    tool_server: Arc<ToolServer>,
    backoff: Arc<Backoff>,
    accounts: Mutex<HashMap<Digest, Weak<Account>>>,
    sweeper: Mutex<Option<JoinHandle<()>>>,
    first_prompt: Mutex<Option<Instant>>,
}

/// A session that one call is using. Dropping it ends the session.
pub(crate) struct Lease {
    pub session: Box<AgentSession>,
    /// Its turn, while that is open.
    pub waiting: Option<Box<Turn>>,
    pub seen: Box<Seen>,
    seat: Seat,
}

/// Why a session's turn is still open when it is put back.
pub(crate) enum Pause {
    Calls(Awaited),
    Cut,
}

impl Default for Pool {
    fn default() -> Self {
        Self::new(PoolLimits::default())
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Pool").field(&self.status()).finish()
    }
}

impl Pool {
    /// An empty pool. It starts nothing until a client needs it.
    pub fn new(mut limits: PoolLimits) -> Self {
        (limits.processes, limits.sessions) = (limits.processes.max(1), limits.sessions.max(1));
        Self(Arc::new(Inner {
            limits,
            ledger: Mutex::default(),
            queues: Mutex::default(),
            changed: Arc::default(),
            unfinished: Arc::default(),
            running: Arc::default(),
            closed: CancellationToken::new(),
            chores: Arc::default(),
            tool_server: Arc::default(),
            backoff: Arc::default(),
            accounts: Mutex::default(),
            sweeper: Mutex::default(),
            first_prompt: Mutex::default(),
        }))
    }

    /// What it holds now.
    pub fn status(&self) -> PoolStatus {
        let queued = self.0.queues.lock().values().map(|queue| queue.queued.load(SeqCst)).sum();
        PoolStatus { queued, ..self.0.ledger.lock().status() }
    }

    /// Ends every turn and every agent, and waits until their processes have gone. Later calls
    /// fail with [`ErrorKind::Closed`].
    pub async fn close(&self) {
        self.0.shut();
        let all = async { tokio::join!(self.0.unfinished.write(), self.0.running.write()) };
        let _ = tokio::time::timeout(LONGEST_CLOSE, all).await;
    }

    /// Like [`close`](Self::close), for a program that is about to exit. It does not wait for a
    /// verified agent that has only answered, and has nothing to save: that one ends within about a
    /// second, with or without this program.
    pub async fn close_before_exit(&self) {
        self.0.shut();
        let _ = tokio::time::timeout(LONGEST_CLOSE, self.0.unfinished.write()).await;
    }

    /// Whether this agent is running, and the limit on sessions allows one more.
    pub(crate) fn has_room_beside(&self, agent: &str) -> bool {
        let ledger = self.0.ledger.lock();
        ledger.slots.iter().any(|slot| slot.agent_name == agent && slot.is_fit())
            && ledger.status().sessions < self.0.limits.sessions
    }

    pub(crate) fn delay_close(&self) -> Option<OwnedRwLockReadGuard<()>> {
        self.0.unfinished.clone().try_read_owned().ok()
    }

    /// The account that these settings spend. Clients that share a process share it too.
    pub(crate) fn account(&self, settings: &Settings) -> Arc<Account> {
        self.0.ledger.lock().agents.insert(settings.agent().into());
        let key = Account::key_of(settings);
        let place = Digest::of(&(key, &settings.call.state_dir));
        let mut accounts = self.0.accounts.lock();
        accounts.retain(|_, account| account.strong_count() > 0);
        accounts.get(&place).and_then(Weak::upgrade).unwrap_or_else(|| {
            let account = Arc::new(Account::new(settings, key));
            accounts.insert(place, Arc::downgrade(&account));
            account
        })
    }

    /// For each resting session that a fallback has answered in: that fallback, and the digest of
    /// what came before the answer.
    pub(crate) fn moved_conversations(&self) -> Vec<(Digest, Digest)> {
        self.0.ledger.lock().moved_conversations()
    }

    /// Runs `work`, unless the pool closes. What fails because of that says so.
    pub(crate) async fn while_open<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.0.closed.run_until_cancelled(work).await {
            Some(done) if done.is_ok() || !self.0.closed.is_cancelled() => done,
            _ => Err(closed_error()),
        }
    }

    /// A session that has seen nothing: the spare one, or else a new one.
    pub(crate) async fn blank(
        &self,
        spec: &Arc<SessionSpec>,
        progress: &Progress,
    ) -> Result<Lease> {
        let spare = {
            let mut ledger = self.0.ledger.lock();
            ledger.note_demand(spec.key, 1);
            ledger.take(|entry| entry.key == Key { spec: spec.key, history: None })
        };
        if let Some(spare) = spare
            && let Some(lease) = self.wake(spare).await?
        {
            return Ok(lease);
        }
        self.open(spec, Origin::New, progress).await
    }

    pub(crate) async fn open(
        &self,
        spec: &Arc<SessionSpec>,
        origin: Origin,
        progress: &Progress,
    ) -> Result<Lease> {
        spec.check()?;
        let mut may_retry = true;
        loop {
            let Room { seat, vacating } = self.room(spec, &origin).await?;
            let was_running = seat.slot.agent().is_some();
            let purpose = Purpose::Call(origin.clone(), progress.clone());
            match PendingSession::begin(self, &seat.slot, spec, purpose, vacating).session().await {
                Ok(session) => {
                    return Ok(Lease { session, waiting: None, seen: Box::default(), seat });
                }
                // A warm process had died unnoticed, and nothing was asked of it.
                Err(error)
                    if error.kind() == ErrorKind::AgentExited && was_running && may_retry =>
                {
                    tracing::debug!(agent = spec.settings.agent(), "retrying on a new process");
                    may_retry = false;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Keeps a session for the request that brings `history`; without one, as the spare.
    pub(crate) fn keep(&self, lease: Lease, history: Option<Digest>) {
        self.keep_paused(lease, history, Pause::Calls(Awaited::default()));
    }

    /// The same after an answer. `pause` says why its turn is open, if it is.
    pub(crate) fn keep_paused(&self, lease: Lease, history: Option<Digest>, pause: Pause) {
        let Lease { mut session, waiting, seen, seat } = lease;
        let key = Key { spec: session.spec.key, history };
        let is_used = session.answered.is_some() || waiting.is_some();
        seat.slot.watch_growth();
        let rest = match (waiting, pause) {
            (Some(turn), Pause::Calls(awaited)) => {
                Rest::Waiting(Waiting::new(session, turn), awaited)
            }
            _ if !session.agent.is_fit() || (is_used && session.spec.setup().one_turn) => {
                return self.note_gone(history, TranscriptReason::SessionClosed);
            }
            (Some(turn), Pause::Cut) => {
                Rest::Stopping(AbortOnDropHandle::new(tokio::spawn(async move {
                    turn.stop_after_cut(&mut session).await?;
                    session.rest();
                    Some(session)
                })))
            }
            (None, _) => {
                session.rest();
                Rest::Idle(session)
            }
        };
        self.with_ledger(|ledger, evicted| ledger.keep(Entry::new(key, seat, rest, seen), evicted));
        self.0.changed.notify_waiters();
    }

    /// Notes why the request that brings `history` will find no session.
    pub(crate) fn note_gone(&self, history: Option<Digest>, reason: TranscriptReason) {
        self.0.ledger.lock().note_gone(history, reason);
    }

    /// Marks a spec as one that should always have a spare.
    pub(crate) fn expect_more(&self, spec: &SessionSpec) {
        self.0.ledger.lock().note_demand(spec.key, 2);
    }

    /// Opens a spare if one is due. It comes after a turn, so as not to slow the turn's start.
    pub(crate) fn replenish(&self, spec: &Arc<SessionSpec>, tuning: &Tuning) {
        // One that is never used must not stay, empty, in the agent's own history.
        let would_stay = spec.is_named() && spec.settings.profile().stores_empty_sessions;
        if !self.0.limits.spares || would_stay || self.0.closed.is_cancelled() {
            return;
        }
        let key = Key { spec: spec.key, history: None };
        self.with_ledger(|ledger, evicted| {
            if ledger.wants_spare(key)
                && let Some(room) = self.place(ledger, spec, &Origin::New, Urgency::Spare, evicted)
            {
                ledger.keep(self.open_spare(room, spec, tuning.clone()), evicted);
            }
        });
    }

    fn open_spare(&self, room: Room, spec: &Arc<SessionSpec>, tuning: Tuning) -> Entry {
        let Room { seat, vacating } = room;
        let opening =
            PendingSession::begin(self, &seat.slot, spec, Purpose::Spare(tuning), vacating);
        let key = Key { spec: spec.key, history: None };
        Entry::new(key, seat, Rest::Opening(opening), Box::default())
    }

    /// How long to listen after a reply, by what this agent has done in any of its processes.
    pub(crate) fn quiet_after_reply(&self, session: &AgentSession) -> Duration {
        let (profile, mut ledger) = (session.spec.settings.profile(), self.0.ledger.lock());
        ledger.learn_of_late_writers();
        match profile.late_text {
            _ if ledger.late_writers.contains(&profile.digest) => QUIET,
            LateText::Sometimes => QUIET,
            LateText::Unknown if ledger.count_turn(profile.digest) <= TURNS_ON_TRIAL => {
                QUIET_ON_TRIAL
            }
            LateText::Unknown | LateText::Never => Duration::ZERO,
        }
    }

    /// Ends the resting sessions that have one of these ids.
    pub(crate) fn forget(&self, ids: &[&str]) {
        self.with_ledger(|ledger, evicted| ledger.forget(ids, evicted));
    }

    /// The running agent that has had this stored session open, and may still lock it.
    pub(crate) fn holder_of(&self, id: &str) -> Option<Arc<RunningAgent>> {
        self.0.ledger.lock().holder_of(id)
    }

    async fn wake(&self, Entry { seat, rest, seen, .. }: Entry) -> Result<Option<Lease>> {
        let session = match rest {
            Rest::Idle(session) => Some(session),
            Rest::Opening(opening) => match opening.session().await {
                // It would be waited for as long again.
                Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
                opened => opened.ok(),
            },
            Rest::Stopping(stopping) => stopping.await.ok().flatten(),
            Rest::Waiting(waiting, _) => {
                let lease = |(session, turn)| Lease { session, waiting: Some(turn), seen, seat };
                return Ok(waiting.recall().await.map(lease));
            }
        };
        let Some(mut session) = session else { return Ok(None) };
        Ok(session.wake().await.then(|| Lease { session, waiting: None, seen, seat }))
    }

    /// What is evicted is dropped after the lock is released: ending a session does I/O.
    fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger, &mut Evicted) -> T) -> T {
        let mut evicted = Evicted::default();
        let mut ledger = self.0.ledger.lock();
        let result = change(&mut ledger, &mut evicted);
        drop(ledger);
        result
    }

    fn keep_sweeping(&self) {
        let mut sweeper = self.0.sweeper.lock();
        // It has finished if the runtime that started it has gone.
        if sweeper.as_ref().is_none_or(JoinHandle::is_finished) {
            *sweeper = Some(tokio::spawn(sweep(Arc::downgrade(&self.0), self.0.limits)));
        }
    }
}

async fn sweep(pool: Weak<Inner>, limits: PoolLimits) {
    let interval = (limits.idle / 4).clamp(Duration::from_millis(10), Duration::from_millis(500));
    loop {
        tokio::time::sleep(interval).await;
        let Some(pool) = pool.upgrade().filter(|pool| !pool.closed.is_cancelled()) else { return };
        Pool(pool).with_ledger(|ledger, evicted| ledger.sweep(&limits, evicted));
    }
}

pub(crate) fn closed_error() -> Error {
    Error::new(ErrorKind::Closed, "the client's pool has been closed; make a client with a new one")
}

impl Inner {
    fn shut(&self) {
        self.closed.cancel();
        self.tool_server.stop();
        let ledger = std::mem::take(&mut *self.ledger.lock());
        ledger.into_agents().iter().for_each(|agent| agent.end());
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.shut();
    }
}
