//! The threads, heaps and files that a gateway's process needs.

use std::num::NonZero;

use tokio::runtime;

/// The workers leave one core to the agents and to large jobs. With a worker on each of two cores,
/// the gateway serves a third fewer requests a second.
pub(crate) fn runtime_builder() -> runtime::Builder {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let (mut builder, workers) = (runtime::Builder::new_multi_thread(), (cores - 1).max(1));
    // Tokio reads this variable itself.
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        builder.worker_threads(workers);
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    limit_heaps(workers);
    builder
}

/// A worker moves to another thread at each large job. glibc would give each of those threads a
/// heap of its own, and every heap would grow to the size that one needs.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no safe crate offers `mallopt`")]
fn limit_heaps(count: usize) {
    // SAFETY: it takes two integers, and stores one of them under the allocator's own lock.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, count.try_into().unwrap_or(libc::c_int::MAX)) };
}

/// A full queue has more connections than the usual soft limit allows. Gives a notice if the limit
/// stays too low.
#[cfg(unix)]
pub(crate) fn raise_open_file_limit() -> Option<String> {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    /// The most that macOS grants.
    const WANTED: u64 = 10_240;
    const NEEDED: u64 = 2048;
    let limit = getrlimit(Nofile);
    let raised = limit.current.map(|now| now.max(WANTED).min(limit.maximum.unwrap_or(u64::MAX)));
    _ = setrlimit(Nofile, Rlimit { current: raised, ..limit });
    let allowed = getrlimit(Nofile).current.filter(|allowed| *allowed < NEEDED)?;
    Some(format!(
        "only {allowed} files may be open, and each connection takes one; for heavy load, raise \
         `ulimit -Hn`, or LimitNOFILE under systemd"
    ))
}
