//! The duty of a container's first process. It inherits every orphan, and an agent leaves many,
//! which stay as zombies until it waits for them. So it runs the command in a second process.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Failure;

pub(crate) fn is_first_process() -> bool {
    std::process::id() == 1
}

/// Passes signals on to the second process, and ends with its status.
pub(crate) async fn supervise() -> Result<ExitCode, Failure> {
    let (mut interrupt, mut terminate) = crate::signals::subscribe()?;
    let (mut hangup, mut ended) = (signal(SignalKind::hangup())?, signal(SignalKind::child())?);
    let second = acp_llm::internal::start_again()?;
    let pid = second.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let pid = pid.ok_or_else(|| io::Error::other("the second process has no id"))?;
    // A terminal sends its Ctrl-C to both, and a second one would mean "at once".
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    loop {
        let heard = tokio::select! {
            _ = interrupt.recv() => Some(Signal::INT).filter(|_| !has_terminal),
            _ = terminate.recv() => Some(Signal::TERM),
            _ = hangup.recv() => Some(Signal::HUP),
            _ = ended.recv() => None,
        };
        if let Some(signal) = heard {
            let _ = kill_process(pid, signal);
        }
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            if child == pid {
                let by_signal = status.terminating_signal().map(|number| 128 + number);
                return Ok((status.exit_status().or(by_signal).unwrap_or(1) as u8).into());
            }
        }
    }
}
