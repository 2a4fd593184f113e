//! What a soak's threads share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

#[derive(Default)]
pub(super) struct Tally {
    answered: AtomicU64,
    has_failed: AtomicBool,
    counts: Mutex<BTreeMap<String, u64>>,
}

impl Tally {
    pub(super) fn count_answer(&self) {
        self.answered.fetch_add(1, SeqCst);
    }

    pub(super) fn answered(&self) -> u64 {
        self.answered.load(SeqCst)
    }

    /// Whether there are more turns to take.
    pub(super) fn is_below(&self, turns: u64) -> bool {
        self.answered() < turns && !self.has_failed.load(SeqCst)
    }

    /// One thread's error ends them all.
    pub(super) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.has_failed.store(true, SeqCst))
    }

    pub(super) fn count(&self, event: &str) {
        *self.counts().entry(event.into()).or_default() += 1;
    }

    pub(super) fn of(&self, event: &str) -> u64 {
        self.counts().get(event).copied().unwrap_or(0)
    }

    fn counts(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<_> = self.counts().iter().map(|(it, n)| format!("{it} {n}")).collect();
        f.write_str(&counts.join(", "))
    }
}
