//! Keeps agents running between commands, in background processes that speak the rpc protocol.
//!
//! Each process has one of a few seats. It serves one command at a time, and only those whose
//! settings, variables, directory and sandbox are its own, so that it does what they would do.

#[cfg_attr(windows, path = "caller_windows.rs")]
mod caller;
#[cfg(unix)]
mod detach;
#[cfg(unix)]
mod greeting;
#[cfg(unix)]
mod identity;
#[cfg(unix)]
mod kept;
mod order;
#[cfg(unix)]
pub(crate) mod process;
#[cfg(unix)]
mod seats;
#[cfg(unix)]
mod stamps;
#[cfg(unix)]
mod strays;

use serde::{Deserialize, Serialize};

pub(crate) use self::caller::{Connection, connect, release_session, statuses, stop_all};
pub(crate) use self::order::{Order, WarmArgs};

/// What one background process keeps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    pub pid: u32,
    pub agent: String,
    /// None for a plain model.
    pub directory: Option<String>,
    /// How many agents run, and how many sessions they have open.
    pub processes: usize,
    pub sessions: usize,
    /// How often it has had to end its agents and start them again.
    pub restarts: usize,
    /// What is resident, in it and in all that it has started.
    pub memory_bytes: u64,
    /// None while a command uses it.
    pub seconds_left: Option<u64>,
    /// It does not answer, so only its id is known.
    pub is_stuck: bool,
}
