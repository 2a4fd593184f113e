//! The running program. It shares our console, and its job ends with this process.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::process::{ExitCode, ExitStatus};

use acp_llm::internal::{Command, start_users_program};

pub(super) struct Program(Pin<Box<dyn Future<Output = io::Result<ExitStatus>>>>);

impl Program {
    pub(super) fn start(command: &Command, _files: &Path) -> io::Result<Self> {
        // The console sends Ctrl-C to the program too, and a listener keeps it from ending us.
        let listeners = crate::signals::subscribe()?;
        let mut child = start_users_program(command)?;
        Ok(Self(Box::pin(async move {
            let _listeners = listeners;
            // The job would also wait for what the program has left running.
            child.inner_mut().wait().await
        })))
    }

    pub(super) async fn wait(self) -> io::Result<ExitStatus> {
        self.0.await
    }
}

/// An `ExitCode` holds only eight of the status's 32 bits.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    std::process::exit(status.code().unwrap_or(1))
}
