//! What an agent's process can add to an error: how it exited, and its last words.

use std::time::Duration;

use tokio::time::timeout;

use super::process::StderrTail;
use super::{Confinement, RunningAgent};
use crate::config::{Secrets, Settings};
use crate::types::{Error, ErrorKind};

impl RunningAgent {
    /// Why the connection has closed.
    pub(crate) async fn exit_error(&self, settings: &Settings) -> Error {
        let mut cause = self.connection.fault().map(str::to_owned);
        if let (None, Some(process)) = (&cause, &self.process) {
            let status = timeout(Duration::from_millis(500), process.exited()).await;
            cause = status.ok().flatten().map(|status| match status.success() {
                // It may have done so only because we then closed its input.
                true => format!("closed its output and exited ({status})"),
                false => format!("exited ({status})"),
            });
            process.stderr.settle().await;
        }
        self.end();
        let cause = cause.as_deref().unwrap_or("closed its output");
        let error = Error::new(ErrorKind::AgentExited, format!("{} {cause}", settings.agent()));
        self.add_stderr(error, settings)
    }

    pub(crate) fn stderr(&self) -> Option<&StderrTail> {
        self.process.as_ref().map(|process| &process.stderr)
    }

    pub(crate) fn add_stderr(&self, mut error: Error, settings: &Settings) -> Error {
        if self.process.is_some()
            && (matches!(error.kind(), ErrorKind::AgentExited | ErrorKind::LoginNeeded)
                || error.to_string().contains("Read-only file system"))
        {
            error = blame_unwritable_home(error, settings);
        }
        error = self.name_withheld_key(Confinement::add_to(error, settings), settings);
        match self.stderr().filter(|_| error.stderr().is_empty()) {
            Some(tail) => error.with_stderr(Secrets::of(settings).hide(&tail.text())),
            None => error,
        }
    }
}

/// Most agents cannot start without writing there, and they report a missing file or login.
pub(super) fn blame_unwritable_home(error: Error, settings: &Settings) -> Error {
    let Some(home) = settings.variable("HOME").filter(|home| is_unwritable(home)) else {
        return error;
    };
    let cause =
        format!("HOME ({home}) is not writable; make it so, or set it to another directory");
    if error.to_string().contains(&cause) { error } else { error.context(&cause) }
}

#[cfg(unix)]
fn is_unwritable(directory: &str) -> bool {
    use rustix::fs::{Access, access};
    // An agent creates a home that is missing, if it may.
    let existing = std::path::Path::new(directory).ancestors().find(|it| it.exists());
    existing.is_some_and(|it| access(it, Access::WRITE_OK).is_err())
}

#[cfg(windows)]
fn is_unwritable(_: &str) -> bool {
    false
}
