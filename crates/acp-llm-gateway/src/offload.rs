//! Keeps work that grows with the input off the async workers, on either kind of runtime.

use std::num::NonZero;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// Less than this is a millisecond's work at most, and not worth a hop to another thread.
const SMALL_BYTES: usize = 64 << 10;
/// Work from this size on has a queue of its own, so that an ordinary long chat never waits for it.
pub(crate) const LARGE_BYTES: usize = 1 << 20;

/// More jobs than cores would finish no sooner, and parsing takes many times its input in memory.
/// The cores belong to the process, so its gateways share these.
static MEDIUM_JOBS: LazyLock<Semaphore> = LazyLock::new(permit_for_each_core);
static LARGE_JOBS: LazyLock<Semaphore> = LazyLock::new(permit_for_each_core);

fn permit_for_each_core() -> Semaphore {
    Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get))
}

pub(crate) fn is_small(bytes: usize) -> bool {
    bytes < SMALL_BYTES
}

/// Does work on that many bytes: here if they are few, and else on a blocking thread.
pub(crate) async fn run<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if is_small(bytes) {
        return work();
    }
    let work = OffloadDrop::new(work, bytes);
    let permit = if bytes < LARGE_BYTES { &MEDIUM_JOBS } else { &LARGE_JOBS }.acquire().await;
    let job = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work.into_inner()()
    });
    match job.await.map_err(|cause| cause.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Drops a value of that many bytes: here if they are few, and else on a blocking thread.
pub(crate) fn discard(value: impl Send + 'static, bytes: usize) {
    if !is_small(bytes)
        && let Ok(runtime) = Handle::try_current()
    {
        runtime.spawn_blocking(move || drop(value));
    }
}

/// A value that goes to [`discard`] if its request is refused or its caller leaves.
pub(crate) struct OffloadDrop<T: Send + 'static> {
    value: Option<T>,
    bytes: usize,
}

const PRESENT: &str = "only `into_inner` and `drop` take the value";

impl<T: Send + 'static> OffloadDrop<T> {
    pub(crate) fn new(value: T, bytes: usize) -> Self {
        Self { value: Some(value), bytes }
    }

    pub(crate) fn add_bytes(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub(crate) fn into_inner(mut self) -> T {
        self.value.take().expect(PRESENT)
    }
}

impl<T: Send + 'static> Deref for OffloadDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect(PRESENT)
    }
}

impl<T: Send + 'static> DerefMut for OffloadDrop<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect(PRESENT)
    }
}

impl<T: Send + 'static> Drop for OffloadDrop<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            discard(value, self.bytes);
        }
    }
}
