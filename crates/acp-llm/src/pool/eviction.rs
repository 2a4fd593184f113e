//! What must go to make room, and what has lain unused. No I/O.

use std::sync::Arc;

use super::PoolLimits;
use super::ledger::{Entry, Ledger, Rest};
use super::slot::Slot;
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::types::TranscriptReason;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Urgency {
    Call,
    /// A spare displaces neither a waiting turn nor the conversation that has just been answered.
    Spare,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Little,
    Usual,
}

#[derive(Default)]
pub(super) struct Evicted {
    rests: Vec<Rest>,
    slots: Vec<Arc<Slot>>,
}

impl Evicted {
    /// Saves a session that could become a blank one of this spec, in this process.
    pub(super) fn take_to_clear(
        &mut self,
        spec: &SessionSpec,
        slot: &Slot,
    ) -> Option<Box<AgentSession>> {
        let agent = slot.agent()?;
        let fits = |rest: &mut Rest| {
            rest.clearable()
                .is_some_and(|it| it.spec.key == spec.key && Arc::ptr_eq(&it.agent, agent))
        };
        self.rests.extract_if(.., fits).next()?.into_idle()
    }

    fn add_processes(&mut self, slots: impl IntoIterator<Item = Arc<Slot>>, reason: &str) {
        for slot in slots {
            tracing::debug!(agent = slot.agent_name, reason, "evicting a process");
            self.slots.push(slot);
        }
    }
}

impl Ledger {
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
        self.note_abandoned_calls(limits);
        let is_in_vain = |entry: &Entry| {
            matches!(&entry.rest, Rest::Waiting(_, awaited) if self.results.are_given_up(awaited))
                && is_same_agent(&entry.seat.slot)
        };
        // One at a time, so that callers who work side by side each find theirs for a retry.
        let older = self.resting.len().saturating_sub(usize::from(urgency == Urgency::Spare));
        if let Some(at) = self.resting.iter().take(older).position(is_in_vain) {
            self.evict(at, "its call is unlikely to get a result", evicted);
        }
        while self.seats(is_same_agent)
            >= settings.profile().max_sessions.unwrap_or(usize::MAX).max(1)
        {
            self.evict_session(is_same_agent, urgency, limits, evicted)?;
        }
        while self.seats(|_| true) >= limits.sessions {
            self.evict_session(|_| true, urgency, limits, evicted)?;
        }
        let key = spec.process.key();
        let can_share = |slot: &&Arc<Slot>| slot.key == key && !slot.exclusive && slot.is_fit();
        if let Some(slot) = self.slots.iter().find(can_share).filter(|_| !spec.needs_own_process())
        {
            return Some(slot.clone());
        }
        let has_others = self.agents.iter().any(|agent| agent != settings.agent());
        let own_share = (limits.processes - usize::from(has_others)).max(1);
        while self.processes(is_same_agent) >= own_share {
            self.evict_process(is_same_agent, urgency, limits, evicted)?;
        }
        while self.processes(|_| true) >= limits.processes {
            self.evict_process(|_| true, urgency, limits, evicted)?;
        }
        self.slots.push(Arc::new(Slot::new(spec)));
        self.slots.last().cloned()
    }

    pub(super) fn sweep(&mut self, limits: &PoolLimits, evicted: &mut Evicted) {
        let idle = limits.idle;
        self.note_abandoned_calls(limits);
        let is_late = |entry: &Entry| entry.since.elapsed() >= limits.grace.saturating_mul(2);
        while let Some(at) =
            self.resting.iter().position(|it| is_late(it) && self.waits_in_vain(it))
        {
            self.evict(at, "its call is unlikely to get a result", evicted);
        }
        let is_over = |rest: &Rest| matches!(rest, Rest::Waiting(waiting, _) if waiting.is_over());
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

    fn remove_unfit(&mut self, evicted: &mut Evicted) {
        self.learn_of_late_writers();
        if self.slots.iter().any(|slot| !slot.is_fit()) {
            let is_lost = |entry: &Entry| match entry.rest {
                Rest::Waiting(..) => !entry.seat.slot.is_alive(),
                _ => !entry.seat.slot.is_fit(),
            };
            self.evict_all(is_lost, "its process has exited or is retired", evicted);
        }
        let is_spent =
            |slot: &mut Arc<Slot>| slot.seats() == 0 && (slot.exclusive || !slot.is_fit());
        evicted.add_processes(self.slots.extract_if(.., is_spent), "it takes no more sessions");
    }

    pub(super) fn evict_all(
        &mut self,
        doomed: impl Fn(&Entry) -> bool,
        reason: &str,
        evicted: &mut Evicted,
    ) {
        while let Some(at) = self.resting.iter().position(&doomed) {
            self.evict(at, reason, evicted);
        }
    }

    fn evict(&mut self, at: usize, reason: &str, evicted: &mut Evicted) {
        if let Some(entry) = self.resting.remove(at) {
            tracing::debug!(agent = entry.seat.slot.agent_name, reason, "evicting a session");
            self.note_gone(entry.key.history, TranscriptReason::SessionClosed);
            evicted.rests.push(entry.rest);
        }
    }

    fn processes(&self, of: impl Fn(&Slot) -> bool) -> usize {
        self.slots.iter().filter(|slot| slot.can_restart && of(slot)).count()
    }

    fn note_abandoned_calls(&mut self, limits: &PoolLimits) {
        for entry in &self.resting {
            match &entry.rest {
                Rest::Waiting(_, awaited) if entry.since.elapsed() >= limits.grace => {
                    self.results.note_abandoned(awaited)
                }
                _ => {}
            }
        }
    }

    fn waits_in_vain(&self, entry: &Entry) -> bool {
        matches!(&entry.rest, Rest::Waiting(_, awaited)
            if awaited.was_forced && self.results.are_seldom_answered(awaited))
    }

    /// How much would be lost with an entry. None if it may not go.
    fn worth(&self, at: usize, urgency: Urgency, limits: &PoolLimits) -> Option<Worth> {
        let entry = &self.resting[at];
        match (&entry.rest, urgency) {
            _ if self.waits_in_vain(entry) && urgency == Urgency::Call => Some(Worth::Little),
            (Rest::Waiting(..), Urgency::Spare) => None,
            (Rest::Waiting(..), _) if entry.since.elapsed() < limits.grace => None,
            (Rest::Waiting(_, awaited), _) if self.results.are_seldom_answered(awaited) => {
                Some(Worth::Little)
            }
            (_, Urgency::Spare) if entry.key.history.is_none() || at + 1 == self.resting.len() => {
                None
            }
            _ => Some(Worth::Usual),
        }
    }

    /// Closes the session that is worth the least, and of those the oldest.
    fn evict_session(
        &mut self,
        of: impl Fn(&Slot) -> bool,
        urgency: Urgency,
        limits: &PoolLimits,
        evicted: &mut Evicted,
    ) -> Option<()> {
        let ours = (0..self.resting.len()).filter(|at| of(&self.resting[*at].seat.slot));
        let (worth, at) =
            ours.clone().filter_map(|at| Some((self.worth(at, urgency, limits)?, at))).min()?;
        // A conversation stays if the grace of a call that seldom gets a result will soon make room.
        let is_doubtful = |at: usize| matches!(&self.resting[at].rest, Rest::Waiting(_, it) if self.results.are_seldom_answered(it));
        if worth == Worth::Usual
            && self.resting[at].key.history.is_some()
            && ours.clone().any(is_doubtful)
        {
            return None;
        }
        self.evict(at, "the limit on sessions was reached", evicted);
        Some(())
    }

    /// Ends the process that has been unused the longest, with the sessions that rest in it.
    fn evict_process(
        &mut self,
        of: impl Fn(&Slot) -> bool,
        urgency: Urgency,
        limits: &PoolLimits,
        evicted: &mut Evicted,
    ) -> Option<()> {
        let loss = |slot: &Arc<Slot>| {
            let inside =
                self.resting.iter().enumerate().filter(|(_, it)| Arc::ptr_eq(&it.seat.slot, slot));
            let losses =
                inside.map(|(at, entry)| Some((self.worth(at, urgency, limits)?, entry.since)));
            let losses: Vec<_> = losses.collect::<Option<_>>()?;
            let vacant = slot.vacant_since().map(|since| (Worth::Little, since));
            vacant.or(losses.iter().max().copied().filter(|_| losses.len() == slot.seats()))
        };
        let restartable =
            self.slots.iter().enumerate().filter(|(_, slot)| slot.can_restart && of(slot));
        let (_, at) = restartable.filter_map(|(at, slot)| Some((loss(slot)?, at))).min()?;
        let (slot, reason) = (self.slots.remove(at), "the limit on processes was reached");
        self.evict_all(|entry| Arc::ptr_eq(&entry.seat.slot, &slot), reason, evicted);
        evicted.add_processes([slot], reason);
        Some(())
    }
}
