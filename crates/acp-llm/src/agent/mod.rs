//! One running agent: its process, the connection to it, and what its errors mean.

pub(crate) mod classify;
mod connection;
mod process;
mod running;

pub use connection::mend_json;
pub(crate) use connection::{
    Chunk, Connection, Decoder, Inbound, Inbox, Question, Reply, RpcError, Speaker,
};
pub(crate) use process::launch::{Launcher, Progress, check_workspace};
pub(crate) use process::{Process, Scratch, SessionDirectory, StderrTail, Tether, locate};
pub(crate) use running::{Refused, Running, with_stderr};
