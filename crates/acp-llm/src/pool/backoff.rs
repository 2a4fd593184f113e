//! Keeps an agent that dies at every start from being started again by every call.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::digest::Digest;
use crate::{Error, ErrorKind, Result};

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
    /// Runs `start`, unless it has failed lately; the pause doubles with each failure.
    pub(super) async fn attempt<T>(
        &self,
        process: Digest,
        start: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(last) = self.0.lock().get(&process).filter(|it| it.since.elapsed() < it.pause) {
            let context = format!(
                "the agent is not started again until {:?} after its last failure",
                last.pause
            );
            return Err(last.error.clone().context(&context));
        }
        let started = start.await;
        let mut failing = self.0.lock();
        failing.retain(|_, it| it.since.elapsed() < LONGEST_PAUSE * 4);
        let last = failing.remove(&process);
        if let Err(error) = &started
            && error.kind() == ErrorKind::AgentExited
        {
            // A single failure may have been mended by the next call.
            let pause =
                last.map_or(Duration::ZERO, |it| (it.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE));
            failing.insert(process, Failing { error: error.clone(), pause, since: Instant::now() });
        }
        started
    }
}
