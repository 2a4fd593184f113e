//! The pool's bookkeeping: what rests where. No I/O.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::eviction::Evicted;
use super::pending::PendingSession;
use super::results::{Awaited, ResultRates};
use super::slot::{Seat, Slot};
use crate::agent::RunningAgent;
use crate::conversation::Seen;
use crate::session::AgentSession;
use crate::turn::Waiting;
use crate::types::TranscriptReason;
use crate::util::Digest;

const MAX_REMEMBERED_SPECS: usize = 1024;
const MAX_REMEMBERED_HISTORIES: usize = 1024;

/// What a [`Pool`](crate::Pool) holds at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatus {
    /// Agent processes.
    pub processes: usize,
    /// All live sessions.
    pub sessions: usize,
    /// Those that no call is using: idle, spare, or waiting for tool results.
    pub resting: usize,
    /// Calls that wait for a session.
    pub queued: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Key {
    pub spec: Digest,
    /// None for a spare.
    pub history: Option<Digest>,
}

pub(super) enum Rest {
    Idle(Box<AgentSession>),
    Opening(PendingSession),
    Waiting(Waiting, Awaited),
    /// Its answer was cut, and its turn is being ended. None if it cannot go on.
    Stopping(AbortOnDropHandle<Option<Box<AgentSession>>>),
}

impl Rest {
    pub(super) fn clearable(&self) -> Option<&AgentSession> {
        match self {
            Self::Idle(session) if session.can_be_cleared() => Some(session),
            _ => None,
        }
    }

    pub(super) fn into_idle(self) -> Option<Box<AgentSession>> {
        match self {
            Self::Idle(session) => Some(session),
            _ => None,
        }
    }
}

pub(super) struct Entry {
    pub key: Key,
    pub seat: Seat,
    pub rest: Rest,
    pub seen: Box<Seen>,
    pub since: Instant,
}

impl Entry {
    pub(super) fn new(key: Key, seat: Seat, rest: Rest, seen: Box<Seen>) -> Self {
        Self { key, seat, rest, seen, since: Instant::now() }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub slots: Vec<Arc<Slot>>,
    /// The oldest first.
    pub resting: VecDeque<Entry>,
    /// The agents that the pool's clients have.
    pub agents: HashSet<String>,
    pub results: ResultRates,
    /// The histories of the latest sessions that have gone, and why each has.
    pub gone: VecDeque<(Digest, TranscriptReason)>,
    /// How often, and when last, a blank session was wanted for each spec.
    pub demand: HashMap<Digest, (u8, Instant)>,
    /// The profiles whose agents have been seen to write after a reply.
    pub late_writers: HashSet<Digest>,
    /// How many turns each profile that says nothing of late text has had.
    turns: HashMap<Digest, u32>,
}

impl Ledger {
    pub(super) fn status(&self) -> PoolStatus {
        PoolStatus {
            processes: self.slots.iter().filter(|slot| slot.is_alive()).count(),
            sessions: self.seats(|_| true),
            resting: self.resting.len(),
            queued: 0,
        }
    }

    /// The newest entry for which `is_wanted` holds.
    pub(super) fn take(&mut self, is_wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let at = self.resting.iter().rposition(is_wanted)?;
        self.resting.remove(at)
    }

    pub(super) fn keep(&mut self, entry: Entry, evicted: &mut Evicted) {
        if entry.key.history.is_none() {
            self.evict_all(|other| other.key == entry.key, "a newer spare replaces it", evicted);
        }
        if let Rest::Waiting(_, awaited) = &entry.rest {
            self.results.note_calls(awaited);
        }
        self.resting.push_back(entry);
    }

    pub(super) fn note_gone(&mut self, history: Option<Digest>, reason: TranscriptReason) {
        if self.gone.len() == MAX_REMEMBERED_HISTORIES {
            self.gone.pop_front();
        }
        self.gone.extend(history.map(|history| (history, reason)));
    }

    pub(super) fn moved_conversations(&self) -> Vec<(Digest, Digest)> {
        let live = self.resting.iter().filter(|entry| entry.seat.slot.is_alive());
        live.filter_map(|entry| {
            entry.seen.fallback.zip(Some(entry.seen.last_answer.as_ref()?.prompt))
        })
        .collect()
    }

    pub(super) fn note_demand(&mut self, spec: Digest, weight: u8) {
        if self.demand.len() >= MAX_REMEMBERED_SPECS {
            // Prompts with a timestamp in them never come again.
            self.demand.retain(|_, (count, _)| *count > 1);
            if self.demand.len() >= MAX_REMEMBERED_SPECS / 2 {
                self.demand.clear();
            }
        }
        let (count, at) = self.demand.entry(spec).or_insert((0, Instant::now()));
        (*count, *at) = (count.saturating_add(weight), Instant::now());
    }

    pub(super) fn wants_spare(&self, key: Key) -> bool {
        self.demand.get(&key.spec).is_some_and(|(count, _)| *count > 1)
            && !self.resting.iter().rev().any(|entry| entry.key == key)
    }

    pub(super) fn into_agents(self) -> Vec<Arc<RunningAgent>> {
        self.slots.iter().filter_map(|slot| slot.agent().cloned()).collect()
    }

    pub(super) fn seats(&self, of: impl Fn(&Slot) -> bool) -> usize {
        self.slots.iter().filter(|slot| of(slot)).map(|slot| slot.seats()).sum()
    }

    pub(super) fn count_turn(&mut self, profile: Digest) -> u32 {
        let turns = self.turns.entry(profile).or_default();
        *turns = turns.saturating_add(1);
        *turns
    }

    pub(super) fn holder_of(&self, id: &str) -> Option<Arc<RunningAgent>> {
        self.slots.iter().rfind(|slot| slot.has_held(id) && slot.is_alive())?.agent().cloned()
    }

    pub(super) fn forget(&mut self, ids: &[&str], evicted: &mut Evicted) {
        let is_named =
            |entry: &Entry| matches!(&entry.rest, Rest::Idle(it) if ids.contains(&it.id()));
        self.evict_all(is_named, "its named session was removed", evicted);
    }

    pub(super) fn learn_of_late_writers(&mut self) {
        let is_late =
            |slot: &&Arc<Slot>| slot.agent().is_some_and(|it| it.connection.writes_late());
        self.late_writers.extend(self.slots.iter().filter(is_late).map(|slot| slot.profile));
    }
}
