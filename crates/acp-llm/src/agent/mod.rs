//! One running agent: its process, the connection to it, and what its errors mean.

pub(crate) mod classify;
mod connection;
mod process;
mod running;

pub use connection::mend_json;
pub(crate) use connection::{
    Chunk, Connection, Decoder, Inbound, Inbox, PendingPermission, Reply, RpcError, Speaker,
};
pub(crate) use process::launch::{Launcher, Progress, check_workspace};
pub(crate) use process::{PoolLink, Process, Scratch, SessionDirectory, StderrTail, locate};
pub(crate) use running::{Refused, RunningAgent, with_stderr};
