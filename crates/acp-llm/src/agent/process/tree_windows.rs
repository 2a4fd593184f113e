//! A job object holds the tree. Windows ends it when the last handle closes, however the host ends.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use super::command::{self, Child, Command};
use super::{Ending, Pipes};

pub(super) struct Tree {
    job: Child,
    scratch: Option<PathBuf>,
    patience: Duration,
    ending: bool,
}

impl Tree {
    pub(super) fn spawn(command: Command, ending: &Ending<'_>) -> io::Result<(Self, Pipes)> {
        let mut job = command::start(&command, [Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        let pipes = (job.stdin().take(), job.stdout().take(), job.stderr().take());
        let patience = Duration::from_secs(ending.patient.into());
        Ok((Self { job, scratch: ending.scratch.map(Into::into), patience, ending: false }, pipes))
    }

    pub(super) fn root_id(&self) -> Option<u32> {
        self.job.id()
    }

    pub(super) async fn root_exit(&mut self) -> Option<ExitStatus> {
        if self.ending {
            let _ = tokio::time::timeout(self.patience, self.job.inner_mut().wait()).await;
            let _ = self.job.start_kill();
        }
        self.job.inner_mut().wait().await.ok()
    }

    pub(super) fn end(&mut self, is_saved: bool) {
        self.ending = true;
        if is_saved {
            self.patience = Duration::ZERO;
        }
    }

    /// Nobody else would remove its temporary directory.
    pub(super) fn ends_without_us(&self) -> bool {
        self.scratch.is_none()
    }

    pub(super) async fn gone(mut self) {
        let _ = self.job.start_kill();
        let _ = self.job.wait().await;
        if let Some(scratch) = &self.scratch {
            let _ = tokio::fs::remove_dir_all(scratch).await;
        }
    }
}
