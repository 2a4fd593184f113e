//! Ctrl-C and SIGTERM. A thread of their own hears them, as the main one may be stuck in a write
//! to a reader that has stopped reading.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use acp_llm::Deadlines;
use tokio::sync::mpsc;

use crate::failure::{Failure, INTERRUPTED};

static IS_ENDING: AtomicBool = AtomicBool::new(false);
static LAST_WAS_CTRL_C: AtomicBool = AtomicBool::new(false);

/// What Ctrl-C ends. SIGTERM always ends the program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CtrlC {
    EndsProgram,
    EndsTurn,
}

pub(crate) struct Signals {
    heard: mpsc::Receiver<()>,
}

impl Signals {
    pub(crate) fn listen(ctrl_c: CtrlC) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (mut interrupt, mut terminate) = {
            let _inside = runtime.enter();
            subscribe()?
        };
        let (tell, heard) = mpsc::channel(1);
        let listen = async move {
            while !IS_ENDING.load(Relaxed) {
                let is_ctrl_c = tokio::select! {
                    _ = interrupt.recv() => true,
                    _ = terminate.recv() => false,
                };
                LAST_WAS_CTRL_C.store(is_ctrl_c, Relaxed);
                IS_ENDING.store(!is_ctrl_c || ctrl_c == CtrlC::EndsProgram, Relaxed);
                let _ = tell.try_send(());
            }
            tokio::select! {
                _ = interrupt.recv() => note_ctrl_c(),
                () = tokio::time::sleep(Deadlines::default().cancel + Duration::from_secs(2)) => {}
            }
            crate::terminal::typing::restore();
            pass_on_ctrl_c(true);
            // The library ties each agent's life to this process, so none is left.
            std::process::exit(INTERRUPTED.into())
        };
        std::thread::Builder::new().spawn(move || runtime.block_on(listen))?;
        Ok(Self { heard })
    }

    pub(crate) async fn next(&mut self) {
        if self.heard.recv().await.is_none() {
            std::future::pending().await
        }
    }

    /// Whether a signal has asked the program to end.
    pub(crate) fn is_ending(&self) -> bool {
        IS_ENDING.load(Relaxed)
    }

    /// Does `work`, unless a signal comes first.
    pub(crate) async fn unless_heard<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        tokio::select! {
            () = self.next() => Err(Failure::Interrupted),
            result = work => Ok(result),
        }
    }
}

/// For a command that hears Ctrl-C by itself.
pub(crate) fn note_ctrl_c() {
    LAST_WAS_CTRL_C.store(true, Relaxed);
}

/// Dies of Ctrl-C, if that is what ends the program. A shell takes any exit status to mean that
/// the program has dealt with the signal, and would go on with its loop or script.
pub(crate) fn pass_on_ctrl_c(is_interrupted: bool) {
    if LAST_WAS_CTRL_C.load(Relaxed) && (is_interrupted || IS_ENDING.load(Relaxed)) {
        #[cfg(unix)]
        let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
    }
}

#[cfg(unix)]
pub(crate) fn subscribe() -> io::Result<(tokio::signal::unix::Signal, tokio::signal::unix::Signal)>
{
    use tokio::signal::unix::{SignalKind, signal};
    Ok((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
}

#[cfg(windows)]
pub(crate) fn subscribe()
-> io::Result<(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlBreak)> {
    Ok((tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?))
}

/// A terminal sends Ctrl-C to a host's children too. Unlike an ignored signal, a handled one is not
/// handed down to the agents.
pub(crate) fn leave_ctrl_c_to_the_host() -> io::Result<impl Sized> {
    #[cfg(unix)]
    return tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
    #[cfg(windows)]
    return tokio::signal::windows::ctrl_c();
}
