//! The first line that each side writes on a socket. After `Ready`, the rpc protocol follows.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::{Order, Status};

const MOST_BYTES: u64 = 16 << 20;

/// Every version understands `Status` and `Stop`, as it may meet another's process.
#[derive(Serialize, Deserialize)]
pub(super) enum Greeting {
    Use(Box<Wish>),
    Status,
    Stop,
    /// It is answered by closing the connection.
    Ping,
    /// Stop, if it is idle and may have this named session open.
    Release(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wish {
    pub key: String,
    /// The client that `order` must give.
    pub client: String,
    pub secret: String,
    pub order: Order,
    pub asks_permission: bool,
    /// How many processes, sessions and waiting calls the command's pool may have.
    pub room: [usize; 3],
    pub session: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Ready,
    Refused(String),
    Status(Status),
}

pub(super) async fn write(socket: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line).await
}

/// The other side waits for an answer to this line, so nothing after it is read along.
pub(super) async fn read<T: DeserializeOwned>(socket: &mut UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    if BufReader::new(socket.take(MOST_BYTES)).read_until(b'\n', &mut line).await? == 0 {
        return Err(io::Error::other("the background process has ended"));
    }
    Ok(serde_json::from_slice(&line)?)
}
