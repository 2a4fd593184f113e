//! Tells whether a connection comes from a process that this one started, other than the program
//! of `acp-llm run`. It reads `/proc`, so elsewhere than on Linux the answer is always no.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

/// The other end of a connection from this machine.
pub(crate) struct LocalCaller {
    its_port: u16,
    our_port: u16,
    is_child: OnceCell<bool>,
}

impl LocalCaller {
    pub(crate) fn of(socket: &TcpStream) -> Option<Self> {
        let (its, ours) = (socket.peer_addr().ok()?, socket.local_addr().ok()?);
        let is_local = its.ip() == ours.ip() || its.ip().to_canonical().is_loopback();
        let (its_port, our_port) = (its.port(), ours.port());
        is_local.then(|| Self { its_port, our_port, is_child: OnceCell::new() })
    }

    /// Takes some milliseconds, once for each connection.
    pub(crate) async fn is_child(&self) -> bool {
        let (its_port, our_port) = (self.its_port, self.our_port);
        let look =
            move || socket_between(its_port, our_port).is_some_and(|it| is_held_by_descendant(&it));
        let find = || async move { tokio::task::spawn_blocking(look).await.unwrap_or(false) };
        *self.is_child.get_or_init(find).await
    }
}

/// The socket, as the link of a file descriptor names it.
fn socket_between(from: u16, to: u16) -> Option<PathBuf> {
    let (from, to) = (format!(":{from:04X}"), format!(":{to:04X}"));
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok)).find_map(|row| {
        let mut columns = row.split_whitespace();
        let is_it = columns.nth(1)?.ends_with(&from) && columns.next()?.ends_with(&to);
        let inode = columns.nth(6).filter(|inode| is_it && *inode != "0")?;
        Some(format!("socket:[{inode}]").into())
    })
}

fn is_held_by_descendant(socket: &Path) -> bool {
    let mut unseen = children(Path::new("/proc/self"));
    if let Some(program) = acp_llm::internal::users_program() {
        unseen.retain(|process| !process.ends_with(program.to_string()));
    }
    while let Some(process) = unseen.pop() {
        if entries(process.join("fd")).flat_map(fs::read_link).any(|open| open == socket) {
            return true;
        }
        unseen.extend(children(&process));
    }
    false
}

fn children(process: &Path) -> Vec<PathBuf> {
    let threads = entries(process.join("task"));
    let ids: String = threads.flat_map(|it| fs::read_to_string(it.join("children"))).collect();
    ids.split_whitespace().map(|id| Path::new("/proc").join(id)).collect()
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
