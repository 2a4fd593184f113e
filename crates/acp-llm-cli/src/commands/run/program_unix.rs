//! The running program. It stays in our process group, so the terminal is its own and signals it
//! directly. To whoever signals or waits for this process, we stand in for it.

use std::ffi::c_int;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use acp_llm::internal::{Command, start_keeper, start_users_program};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, kill_process, setrlimit, waitid,
};
use signal_hook::consts::signal::*;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};
use signal_hook::low_level::emulate_default_handler;
use tokio::process::Child;

const PASSED_ON: [c_int; 9] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT];
/// A terminal sends these to the whole group, and a second Ctrl-C often means "quit".
const OF_KEYS: [c_int; 3] = [SIGINT, SIGQUIT, SIGTSTP];

pub(super) struct Program {
    child: Child,
    signals: Handle,
    /// The keeper ends the program if this closes without a word.
    lifeline: PipeWriter,
}

impl Program {
    /// `files` is removed if this process is killed.
    pub(super) fn start(command: &Command, files: &Path) -> io::Result<Self> {
        let (_, mut lifeline) = start_keeper(include_str!("keeper.sh"), &[files.into()])?;
        // What is ignored, as under `nohup`, must stay so for the program to inherit that.
        let heard = PASSED_ON.into_iter().filter(|signal| !is_ignored(*signal)).chain([SIGCHLD]);
        let mut heard = SignalsInfo::<WithRawSiginfo>::new(heard)?;
        let child = start_users_program(command)?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let pid = pid.ok_or_else(|| io::Error::other("it has no process id"))?;
        lifeline.write_all(format!("{}\n", pid.as_raw_nonzero()).as_bytes())?;
        let signals = heard.handle();
        std::thread::Builder::new()
            .spawn(move || heard.forever().for_each(|signal| relay(&signal, pid)))?;
        Ok(Self { child, signals, lifeline })
    }

    pub(super) async fn wait(mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await?;
        // Its id may now become another process's.
        self.signals.close();
        _ = self.lifeline.write_all(b"ended\n");
        Ok(status)
    }
}

/// A shell tells death by a signal from an exit status: only the first breaks a loop at Ctrl-C.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // Our core file would replace the program's.
        _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        _ = emulate_default_handler(signal);
    }
    (status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8).into()
}

fn relay(heard: &libc::siginfo_t, program: Pid) {
    if heard.si_signo == SIGCHLD {
        // A shell takes its terminal back only when its own child stops.
        let stopped = waitid(WaitId::Pid(program), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        if matches!(stopped, Ok(Some(_))) && terminal().is_ok() {
            _ = emulate_default_handler(SIGTSTP);
        }
    } else if !(OF_KEYS.contains(&heard.si_signo) && is_from_terminal(heard)) {
        _ = Signal::from_named_raw(heard.si_signo).map(|signal| kill_process(program, signal));
    }
}

fn terminal() -> io::Result<std::fs::File> {
    std::fs::File::open("/dev/tty")
}

#[cfg(target_os = "linux")]
fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    signal.si_code == libc::SI_KERNEL
}

/// The sender is not told here, so it is taken to be the terminal whenever it could be.
#[cfg(not(target_os = "linux"))]
fn is_from_terminal(_: &libc::siginfo_t) -> bool {
    terminal().is_ok_and(|it| rustix::termios::tcgetpgrp(it) == Ok(rustix::process::getpgrp()))
}

#[expect(unsafe_code, reason = "no safe crate reads a signal's action without setting it")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
