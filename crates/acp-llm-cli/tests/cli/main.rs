//! Runs the built `acp-llm` as its users do: through pipes, and on a pseudo-terminal.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod ask;
mod batch;
#[cfg(unix)]
mod chat;
mod configuration;
mod listings;
mod plans;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod pty;
mod rpc;
#[cfg(unix)]
mod run;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(unix)]
mod serve;
mod sessions;
#[cfg(unix)]
mod terminal;
mod user;
#[cfg(unix)]
mod warm;
#[cfg(windows)]
mod windows;
