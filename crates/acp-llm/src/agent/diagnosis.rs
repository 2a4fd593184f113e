//! What an agent's process can add to an error: how it exited, and its last words.

use std::time::Duration;

use tokio::time::timeout;

use super::RunningAgent;
use super::process::StderrTail;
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

    pub(crate) fn add_stderr(&self, error: Error, settings: &Settings) -> Error {
        match self.stderr().filter(|_| error.stderr().is_empty()) {
            Some(tail) => error.with_stderr(Secrets::of(settings).hide(&tail.text())),
            None => error,
        }
    }
}
