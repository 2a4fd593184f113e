//! Keeps work that blocks, or that grows with its input, from holding up a runtime's other tasks.
//!
//! Only a multi-threaded runtime has another thread to carry on with them.

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;

/// Below this, handing the thread's other tasks over costs about as much as the work.
const LARGE_BYTES: usize = 128 << 10;

tokio::task_local! {
    /// A caller's task may be part of a `LocalSet`, where Tokio panics at `block_in_place`.
    static IS_OUR_TASK: ();
}

/// Starts a task in which [`blocking`] and [`sized`] take effect.
pub(crate) fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    tokio::spawn(IS_OUR_TASK.scope((), Box::pin(task)))
}

pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    let has_other_threads =
        || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    match IS_OUR_TASK.try_with(|()| has_other_threads()) {
        Ok(true) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Work whose time follows `bytes`.
pub(crate) fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE_BYTES { work() } else { blocking(work) }
}
