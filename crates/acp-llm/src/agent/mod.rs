//! One running agent: its process, the connection to it, and what its errors mean.

pub(crate) mod classify;
mod connection;
pub(crate) mod install;
mod process;
mod running;

pub use self::connection::mend_json;
pub(crate) use self::connection::{
    Chunk, Connection, Decoder, Inbound, Inbox, PendingPermission, Reply, RpcError, Speaker,
};
pub(crate) use self::process::launch::{Launcher, Progress, check_workspace};
pub(crate) use self::process::{PoolLink, Process, Scratch, SessionDirectory, StderrTail};
pub(crate) use self::running::{Refused, RunningAgent, with_stderr};
