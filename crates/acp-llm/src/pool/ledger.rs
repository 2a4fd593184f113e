//! The pool's bookkeeping: what rests where, and what must go to make room. No I/O.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::PoolLimits;
use super::pending::PendingSession;
use super::slot::{Seat, Slot};
use crate::agent::RunningAgent;
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::turn::Waiting;
use crate::util::Digest;

const MAX_REMEMBERED_SPECS: usize = 1024;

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
    Waiting(Waiting),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Urgency {
    Call,
    /// A spare displaces neither a waiting turn nor the conversation that has just been answered.
    Spare,
}

#[derive(Default)]
pub(super) struct Evicted {
    rests: Vec<Rest>,
    slots: Vec<Arc<Slot>>,
}

impl Evicted {
    fn add_session(&mut self, entry: Entry, reason: &str) {
        tracing::debug!(agent = entry.seat.slot.agent_name, reason, "evicting a session");
        self.rests.push(entry.rest);
    }

    fn add_processes(&mut self, slots: impl IntoIterator<Item = Arc<Slot>>, reason: &str) {
        for slot in slots {
            tracing::debug!(agent = slot.agent_name, reason, "evicting a process");
            self.slots.push(slot);
        }
    }
}

struct Entry {
    key: Key,
    seat: Seat,
    rest: Rest,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Ledger {
    slots: Vec<Arc<Slot>>,
    /// The oldest first.
    resting: VecDeque<Entry>,
    /// How often, and when last, a blank session was wanted for each spec.
    demand: HashMap<Digest, (u8, Instant)>,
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

    pub(super) fn take(&mut self, key: Key) -> Option<(Seat, Rest)> {
        let at = self.resting.iter().rposition(|entry| entry.key == key)?;
        self.resting.remove(at).map(|entry| (entry.seat, entry.rest))
    }

    pub(super) fn keep(&mut self, key: Key, seat: Seat, rest: Rest, evicted: &mut Evicted) {
        if key.history.is_none() {
            self.evict_all(|entry| entry.key == key, "a newer spare replaces it", evicted);
        }
        self.resting.push_back(Entry { key, seat, rest, since: Instant::now() });
    }

    pub(super) fn moved_conversations(&self) -> Vec<(Digest, Digest)> {
        let live = self.resting.iter().filter(|entry| entry.seat.slot.is_alive());
        live.filter_map(|entry| entry.seat.fallback.zip(entry.key.history)).collect()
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

    /// The process for one more session, evicting what must go. None if all is in use.
    pub(super) fn place(
        &mut self,
        spec: &SessionSpec,
        origin: &Origin,
        limits: &PoolLimits,
        urgency: Urgency,
        evicted: &mut Evicted,
    ) -> Option<Arc<Slot>> {
        let settings = &spec.settings;
        if let Origin::Stored(id) | Origin::Adopted(id) = origin {
            let stale = self.slots.iter().filter(|slot| slot.has_held(id));
            stale.filter_map(|slot| slot.agent()).for_each(|agent| {
                agent.retire("it may remember an older state of a stored session")
            });
        }
        self.remove_unfit(evicted);
        let is_same_agent = |slot: &Slot| slot.agent_name == settings.agent();
        while self.seats(is_same_agent)
            >= settings.profile().max_sessions.unwrap_or(usize::MAX).max(1)
        {
            self.evict_oldest(is_same_agent, urgency, evicted)?;
        }
        while self.seats(|_| true) >= limits.sessions {
            self.evict_oldest(|_| true, urgency, evicted)?;
        }
        let key = spec.process.key();
        let can_share = |slot: &&Arc<Slot>| slot.key == key && !slot.exclusive && slot.is_fit();
        if let Some(slot) = self.slots.iter().find(can_share).filter(|_| !spec.needs_own_process())
        {
            return Some(slot.clone());
        }
        while self.slots.iter().filter(|slot| slot.can_restart).count() >= limits.processes {
            self.evict_process(urgency, evicted)?;
        }
        self.slots.push(Arc::new(Slot::new(spec)));
        self.slots.last().cloned()
    }

    pub(super) fn sweep(&mut self, idle: Duration, evicted: &mut Evicted) {
        let is_over = |rest: &Rest| matches!(rest, Rest::Waiting(waiting) if waiting.is_over());
        // A process is as old as the last session that it had.
        let expired = self.resting.iter().filter(|entry| entry.since.elapsed() >= idle);
        let emptied: Vec<_> = expired.map(|entry| entry.seat.slot.clone()).collect();
        self.evict_all(|entry| entry.since.elapsed() >= idle, "it lay unused", evicted);
        self.evict_all(
            |entry| is_over(&entry.rest),
            "its agent stopped waiting for results",
            evicted,
        );
        self.remove_unfit(evicted);
        self.demand.retain(|_, (_, at)| at.elapsed() < idle);
        let unused = self.slots.extract_if(.., |slot| {
            let was_emptied = emptied.iter().any(|emptied| Arc::ptr_eq(emptied, slot));
            let is_old =
                slot.vacant_since().is_some_and(|since| was_emptied || since.elapsed() >= idle);
            is_old && slot.can_restart
        });
        evicted.add_processes(unused, "it lay unused");
    }

    pub(super) fn into_agents(self) -> Vec<Arc<RunningAgent>> {
        self.slots.iter().filter_map(|slot| slot.agent().cloned()).collect()
    }

    fn seats(&self, of: impl Fn(&Slot) -> bool) -> usize {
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

    fn remove_unfit(&mut self, evicted: &mut Evicted) {
        self.learn_of_late_writers();
        if self.slots.iter().any(|slot| !slot.is_fit()) {
            let is_lost = |entry: &Entry| match entry.rest {
                Rest::Waiting(_) => !entry.seat.slot.is_alive(),
                _ => !entry.seat.slot.is_fit(),
            };
            self.evict_all(is_lost, "its process has exited or is retired", evicted);
        }
        let is_spent =
            |slot: &mut Arc<Slot>| slot.seats() == 0 && (slot.exclusive || !slot.is_fit());
        evicted.add_processes(self.slots.extract_if(.., is_spent), "it takes no more sessions");
    }

    fn evict_all(&mut self, doomed: impl Fn(&Entry) -> bool, reason: &str, evicted: &mut Evicted) {
        while let Some(entry) =
            self.resting.iter().position(&doomed).and_then(|at| self.resting.remove(at))
        {
            evicted.add_session(entry, reason);
        }
    }

    /// The entries that may go, the oldest first.
    fn evictable(&self, urgency: Urgency) -> impl Iterator<Item = (usize, &Entry)> {
        self.resting.iter().enumerate().filter(move |(at, entry)| {
            let is_idle = matches!(entry.rest, Rest::Idle(_)) && entry.key.history.is_some();
            urgency == Urgency::Call || (is_idle && at + 1 < self.resting.len())
        })
    }

    fn evict_oldest(
        &mut self,
        of: impl Fn(&Slot) -> bool,
        urgency: Urgency,
        evicted: &mut Evicted,
    ) -> Option<()> {
        let (at, _) = self.evictable(urgency).find(|(_, entry)| of(&entry.seat.slot))?;
        evicted.add_session(self.resting.remove(at)?, "the limit on sessions was reached");
        Some(())
    }

    /// Ends the process that has been unused the longest, with the sessions that rest in it.
    fn evict_process(&mut self, urgency: Urgency, evicted: &mut Evicted) -> Option<()> {
        let unused_since = |slot: &Arc<Slot>| {
            let resting =
                self.evictable(urgency).filter(|(_, entry)| Arc::ptr_eq(&entry.seat.slot, slot));
            let times: Vec<_> = resting.map(|(_, entry)| entry.since).collect();
            slot.vacant_since().or(times.last().copied().filter(|_| times.len() == slot.seats()))
        };
        let restartable = self.slots.iter().enumerate().filter(|(_, slot)| slot.can_restart);
        let (_, at) = restartable.filter_map(|(at, slot)| Some((unused_since(slot)?, at))).min()?;
        let (slot, reason) = (self.slots.remove(at), "the limit on processes was reached");
        self.evict_all(|entry| Arc::ptr_eq(&entry.seat.slot, &slot), reason, evicted);
        evicted.add_processes([slot], reason);
        Some(())
    }
}
