//! Checks of the `acp-llm` binary under load, faults and limits. `interop/load/run` runs them.

mod checks;
mod conversation;
mod gateway;
mod http;
mod model;
mod processes;
mod reply;
mod soak;

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};

use checks::{container, disk, lifetime, limits, logs, replicas, scaling, stalls};

#[derive(Clone, Copy)]
struct Options {
    is_full: bool,
    seed: u64,
}

type Check = fn(Options) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("soak::scripted", soak::scripted),
    ("soak::claude", |options| soak::real("claude", options)),
    ("soak::codex", |options| soak::real("codex", options)),
    ("limits::requests", |_| limits::oversized_requests_are_refused()),
    ("limits::queue", |_| limits::a_full_queue_refuses_and_recovers()),
    ("limits::pending", |_| limits::large_requests_do_not_add_up()),
    ("limits::store", |_| limits::stored_responses_make_room()),
    ("limits::slow_callers", |_| limits::slow_callers_are_cut_off()),
    ("limits::unread", |_| limits::a_caller_that_reads_nothing_is_cut_off()),
    ("limits::silence", |_| limits::a_silent_stream_is_kept_alive()),
    ("limits::floods", limits::an_agents_flood_fails_its_turn),
    ("limits::scaling", |_| scaling::cost_follows_size()),
    ("stalls::requests", |_| stalls::reading_large_requests()),
    ("stalls::replies", |_| stalls::writing_large_replies()),
    ("stalls::turns", |_| stalls::running_large_turns()),
    ("lifetime::sigterm", |_| lifetime::sigterm_drains()),
    ("lifetime::backoff", |_| lifetime::failing_starts_are_spaced_out()),
    ("lifetime::abandoned", |_| lifetime::abandoned_directories_are_cleared()),
    ("lifetime::claude", |_| lifetime::an_agent_outlives_its_children_and_files("claude")),
    ("lifetime::codex", |_| lifetime::an_agent_outlives_its_children_and_files("codex")),
    ("lifetime::keeper", |_| lifetime::a_killed_keeper_is_replaced()),
    ("lifetime::retiring", lifetime::codex_is_retired),
    ("disk::full", |_| disk::a_full_disk_loses_nothing()),
    ("disk::read_only", |_| disk::a_read_only_disk_loses_nothing()),
    ("disk::temporary", |_| disk::the_gateway_outlasts_a_full_temporary_directory()),
    ("container::first_process", |_| {
        container::the_first_process_waits_for_orphans_and_passes_signals_on()
    }),
    ("container::busybox", |_| container::under_busybox_an_agent_has_time_to_save()),
    ("container::no_shell", |_| container::a_missing_shell_is_named()),
    ("container::noexec", |_| container::scripts_go_where_they_can_run()),
    ("logs::secrets", |_| logs::no_secret_or_content_is_logged()),
    ("replicas::failover", |_| replicas::conversations_outlive_their_replica()),
    ("replicas::restart", |_| replicas::a_rolling_restart_refuses_nothing()),
    ("replicas::affinity", |_| replicas::stored_responses_are_found()),
    ("replicas::streaming", |_| replicas::streams_pass_at_once()),
    ("replicas::connections", |_| replicas::no_connection_to_a_replica_is_kept()),
    ("replicas::no_retry", |_| replicas::a_sent_request_is_not_sent_again()),
];

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [name, size, seed] = &args[..] else {
        CHECKS.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(());
    };
    ensure!(env::var_os("ACP_LLM_SANDBOX").is_some(), "run this through interop/load/run");
    let (_, check) = CHECKS.iter().find(|(it, _)| it == name).context("there is no such check")?;
    check(Options { is_full: size == "full", seed: seed.parse()? })
}

/// A program that `run` has put beside this one.
fn program(name: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}

/// Polls until `check` passes, and gives its last complaint if it never does.
fn eventually<T>(mut check: impl FnMut() -> Result<T>) -> Result<T> {
    // A stopped agent may last until its 60 s for starting are over.
    const PATIENCE: Duration = Duration::from_secs(90);
    let began = Instant::now();
    loop {
        match check() {
            Ok(value) => return Ok(value),
            Err(cause) if began.elapsed() > PATIENCE => bail!("after {PATIENCE:?}: {cause:#}"),
            Err(_) => thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().ok().context("a thread panicked")?
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
