//! One running agent: its process, the connection to it, and what its errors mean.

mod auth;
mod billing;
pub(crate) mod classify;
mod connection;
mod diagnosis;
mod git;
mod history;
mod inquiry;
pub(crate) mod install;
mod process;
mod progress;
mod running;
mod sandbox;
mod spec;
mod start;

pub(crate) use self::auth::{Refused, log_in};
pub(crate) use self::billing::KeyUse;
pub(crate) use self::connection::{
    Chunk, Connection, Decoder, Inbound, Inbox, PendingPermission, Reply, RpcError, Speaker,
};
pub(crate) use self::git::{Git, GitGuard};
pub(crate) use self::history::Deletion;
pub use self::process::command::{Command, start_users_program, users_program};
#[cfg(unix)]
pub use self::process::command::{start_again, start_in_background, start_keeper};
pub(crate) use self::process::{PoolLink, SessionDirectory};
pub(crate) use self::progress::Progress;
pub(crate) use self::running::RunningAgent;
pub(crate) use self::sandbox::{Confinement, held_by};
pub(crate) use self::spec::ProcessSpec;
