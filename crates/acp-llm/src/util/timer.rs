//! Deadlines that allow for the time in which this process did not run.

use std::pin::pin;
use std::time::Duration;

use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout};

use crate::types::Result;

const LONGEST_GRACE: Duration = Duration::from_secs(2);

/// How much longer to wait after a timer that fired `late`. A process that was suspended wakes
/// with its timers due, before it has read what the agent wrote in the meantime.
pub(crate) fn grace_after(late: Duration) -> Duration {
    late.min(LONGEST_GRACE)
}

/// Tokio's `timeout`, with that grace.
pub(crate) async fn patient_timeout<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Elapsed> {
    let (began, mut work) = (Instant::now(), pin!(work));
    match timeout(limit, &mut work).await {
        Err(_) => timeout(grace_after(began.elapsed().saturating_sub(limit)), work).await,
        done => done,
    }
}
