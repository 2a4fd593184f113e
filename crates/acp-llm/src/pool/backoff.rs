//! Keeps an agent that dies at every start from being started again by every call.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::types::{Error, Result};
use crate::util::Digest;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Backoff(Mutex<HashMap<Digest, Failing>>);

struct Failing {
    error: Error,
    pause: Duration,
    since: Instant,
}

impl Backoff {
    /// Fails while the pause after the last failure lasts.
    pub(super) fn check(&self, process: Digest) -> Result<()> {
        let failing = self.0.lock();
        let Some(last) = failing.get(&process).filter(|it| it.since.elapsed() < it.pause) else {
            return Ok(());
        };
        let context =
            format!("the agent is not started again until {:?} after its last failure", last.pause);
        Err(last.error.clone().context(&context))
    }

    /// The pause doubles with each failure.
    pub(super) fn note_failure(&self, process: Digest, error: Error) {
        let mut failing = self.0.lock();
        failing.retain(|_, it| it.since.elapsed() < LONGEST_PAUSE * 4);
        // A single failure may have been mended by the next call.
        let doubled = |last: &Failing| (last.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let pause = failing.get(&process).map_or(Duration::ZERO, doubled);
        failing.insert(process, Failing { error, pause, since: Instant::now() });
    }

    pub(super) fn note_success(&self, process: Digest) {
        self.0.lock().remove(&process);
    }
}
