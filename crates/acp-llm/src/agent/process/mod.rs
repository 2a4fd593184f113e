//! An agent's program and everything that it starts.

#[cfg(windows)]
mod batch_file;
mod cache;
pub(super) mod command;
mod directories;
mod disposal;
mod files;
mod launch;
mod outdated;
mod probe_key;
mod probes;
mod proxy;
mod scratch;
mod shims;
mod stderr;
#[cfg_attr(unix, path = "tree_unix.rs")]
#[cfg_attr(windows, path = "tree_windows.rs")]
mod tree;
mod work;

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedRwLockReadGuard, watch};
use tokio_util::sync::CancellationToken;

pub(super) use self::cache::StartCache;
use self::command::Command;
pub(crate) use self::directories::SessionDirectory;
pub(super) use self::files::find_marker;
pub(super) use self::launch::Launcher;
pub(crate) use self::scratch::{Scratch, temporary_in};
pub(crate) use self::stderr::StderrTail;
pub(super) use self::work::Work;
use crate::config::Streams;

/// Dropping it ends the whole tree.
pub(crate) struct Process {
    pub id: Option<u32>,
    pub stderr: StderrTail,
    pub work: Arc<Work>,
    end: CancellationToken,
    stage: watch::Receiver<Stage>,
}

#[derive(Clone, Copy)]
enum Stage {
    Running,
    Exited(Option<ExitStatus>),
    TreeGone(Option<ExitStatus>),
}

/// Ties a process to a pool, which may have let go of it by the time that it closes.
#[derive(Clone)]
pub(crate) struct PoolLink {
    pub closed: CancellationToken,
    /// The pool's `close` waits until both are dropped, and `close_before_exit` only for the second.
    pub _close_delay: Option<Arc<OwnedRwLockReadGuard<()>>>,
    pub exit_delay: Option<Arc<OwnedRwLockReadGuard<()>>>,
}

/// How a tree is to end.
pub(crate) struct Ending<'a> {
    pub agent: &'a str,
    pub pool_link: Option<PoolLink>,
    /// Removed once the tree has gone.
    pub scratch: Option<&'a Path>,
    /// The agent first gets a second to exit by itself, and so to save its sessions.
    pub patient: bool,
    /// It needs no such second once it has finished its prompts.
    pub saves_before_reply: bool,
    /// What has left the agent's process group lives on: a login starts the user's browser.
    #[cfg_attr(windows, expect(dead_code))]
    pub spares_detached: bool,
}

impl Process {
    pub(crate) fn spawn(command: Command, ending: &Ending<'_>) -> io::Result<(Self, Streams)> {
        let (mut tree, pipes) = tree::Tree::spawn(command, ending)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::Error::other("its pipes were not opened"));
        };
        let id = tree.root_id();
        let (report, stage) = watch::channel(Stage::Running);
        let (agent, pool_link) = (ending.agent.to_owned(), ending.pool_link.clone());
        let end = pool_link.as_ref().map(|it| it.closed.child_token()).unwrap_or_default();
        let ended = end.clone();
        let Ending { patient, saves_before_reply, .. } = *ending;
        let work = Arc::new(Work::default());
        let process =
            Self { id, stderr: StderrTail::follow(stderr), work: work.clone(), end, stage };
        tokio::spawn(async move {
            let mut pool_link = pool_link;
            let mut exit = ended.run_until_cancelled(tree.root_exit()).await;
            if let Some(status) = exit.flatten() {
                tracing::warn!("{agent} exited ({status}); `acp-llm doctor` shows a failing start");
            }
            if exit.is_none() {
                // Its input has closed too. A quick agent exits by itself, and needs no signal.
                exit = tokio::time::timeout(Duration::from_millis(5), tree.root_exit()).await.ok();
            }
            let is_saved = !patient || (saves_before_reply && work.is_finished());
            tree.end(is_saved);
            if is_saved && work.has_left_nothing() && tree.ends_without_us() {
                pool_link.iter_mut().for_each(|link| link.exit_delay = None);
            }
            let status = match exit {
                Some(status) => status,
                None => tree.root_exit().await,
            };
            report.send_replace(Stage::Exited(status));
            tree.gone().await;
            report.send_replace(Stage::TreeGone(status));
        });
        Ok((process, (Box::new(stdout), Box::new(stdin))))
    }

    /// Waits for the program itself to exit, whatever its children do.
    pub(crate) fn exited(&self) -> impl Future<Output = Option<ExitStatus>> + use<> {
        let mut stage = self.stage.clone();
        async move {
            match *stage.wait_for(|stage| !matches!(stage, Stage::Running)).await.ok()? {
                Stage::Exited(status) | Stage::TreeGone(status) => status,
                Stage::Running => None,
            }
        }
    }

    pub(crate) fn has_exited(&self) -> bool {
        !matches!(*self.stage.borrow(), Stage::Running)
    }

    pub(crate) fn end(&self) {
        self.end.cancel();
    }

    /// Waits until the tree has gone. A process stuck in the kernel is not waited for.
    pub(crate) async fn gone(&self) {
        let mut stage = self.stage.clone();
        let gone = stage.wait_for(|stage| matches!(stage, Stage::TreeGone(_)));
        let _ = tokio::time::timeout(Duration::from_secs(5), gone).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

type Pipes = (
    Option<tokio::process::ChildStdin>,
    Option<tokio::process::ChildStdout>,
    Option<tokio::process::ChildStderr>,
);
