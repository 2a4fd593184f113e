use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What the requests that are being served add up to.
#[derive(Default)]
pub(crate) struct InFlight {
    turns: AtomicUsize,
    body_bytes: AtomicUsize,
}

impl InFlight {
    /// Turns that run or wait for a session.
    pub(crate) fn turns(&self) -> usize {
        self.turns.load(Relaxed)
    }

    pub(super) fn add_turn(&self) {
        self.turns.fetch_add(1, Relaxed);
    }

    pub(super) fn remove_turn(&self) {
        self.turns.fetch_sub(1, Relaxed);
    }

    pub(super) fn body_bytes(&self) -> usize {
        self.body_bytes.load(Relaxed)
    }

    /// Returns the new total.
    pub(super) fn add_body_bytes(&self, bytes: usize) -> usize {
        self.body_bytes.fetch_add(bytes, Relaxed) + bytes
    }

    pub(super) fn remove_body_bytes(&self, bytes: usize) {
        self.body_bytes.fetch_sub(bytes, Relaxed);
    }
}
