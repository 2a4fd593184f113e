//! Serves the tools to an agent whose MCP works only over stdio.
//!
//! Such an agent must start a program, and a library has none to offer. So it starts the system's
//! shell, which joins its input and output to two named pipes. An agent may do that many times,
//! even once for each call, so each shell makes its own pair and says so on a third pipe, the door.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rmcp::ServiceExt;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::Offer;
use super::handler::Handler;
use crate::types::McpServer;

const RELAY: &str = include_str!("relay.sh");
const LONGEST_KNOCK: u64 = 32;
const MAX_CONNECTIONS: usize = 256;

/// Dropping it ends every connection, and removes the pipes.
pub(super) struct Pipes {
    _task: AbortOnDropHandle<()>,
    _directory: TempDir,
}

/// `parent` is a directory in which the agent may write.
pub(super) fn serve(offer: Arc<Offer>, parent: &Path) -> io::Result<(McpServer, Pipes)> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let directory = builder.prefix("tools-").tempdir_in(parent)?;
    let path = directory.path();
    let door = path.join("door");
    make_pipe(&door)?;
    let knocks = pipe::OpenOptions::new().open_receiver(&door)?;
    // With a writer of our own, the door does not reach its end between two shells.
    let held_open = pipe::OpenOptions::new().open_sender(&door)?;
    let server = McpServer::Stdio {
        command: "/bin/sh".into(),
        args: ["-c", RELAY, "relay", &path.to_string_lossy()].map(Into::into).into(),
        env: Default::default(),
    };
    let task = tokio::spawn(accept(knocks, held_open, path.into(), offer));
    Ok((server, Pipes { _task: AbortOnDropHandle::new(task), _directory: directory }))
}

async fn accept(knocks: pipe::Receiver, _door: pipe::Sender, folder: PathBuf, offer: Arc<Offer>) {
    let (mut knocks, mut connections) = (BufReader::new(knocks), JoinSet::new());
    loop {
        let mut knock = String::new();
        if !(&mut knocks).take(LONGEST_KNOCK).read_line(&mut knock).await.is_ok_and(|it| it > 0) {
            return;
        }
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        // A number, so that it cannot lead out of the folder.
        if let Ok(shell) = knock.trim().parse::<u32>() {
            connections.spawn(connect(folder.join(shell.to_string()), offer.clone()));
        }
    }
}

async fn connect(stem: PathBuf, offer: Arc<Offer>) -> io::Result<()> {
    let mut replies = pipe::OpenOptions::new().open_sender(stem.with_extension("replies"))?;
    let requests = pipe::OpenOptions::new().open_receiver(stem.with_extension("requests"))?;
    replies.write_all(b"\n").await?;
    offer.note_contact();
    let service = Handler(Arc::new(offer.for_new_connection())).serve((requests, replies)).await;
    service.map_err(io::Error::other)?.waiting().await.map(drop).map_err(io::Error::other)
}

fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU)?)
}
