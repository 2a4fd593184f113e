//! Bounded polling, for things that happen in other processes.

use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

/// How long a `wait_for` lasts: long enough for a real agent on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_millis(5);

pub(crate) fn blocking<T>(within: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match check() {
            None if start.elapsed() < within => thread::sleep(INTERVAL),
            outcome => return outcome,
        }
    }
}

/// Uses no runtime's timer, so it works under any executor and with a paused clock.
pub(crate) async fn yielding<T>(
    within: Duration,
    mut check: impl FnMut() -> Option<T>,
) -> Option<T> {
    let start = Instant::now();
    let mut due = start;
    std::future::poll_fn(|context| {
        match check() {
            None if start.elapsed() < within => {}
            outcome => return Poll::Ready(outcome),
        }
        if Instant::now() >= due {
            due = Instant::now() + INTERVAL;
            let waker = context.waker().clone();
            thread::spawn(move || {
                thread::sleep(INTERVAL);
                waker.wake();
            });
        }
        Poll::Pending
    })
    .await
}
