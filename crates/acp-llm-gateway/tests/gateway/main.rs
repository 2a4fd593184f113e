//! Calls a gateway over HTTP on loopback, with the scripted agent behind it.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod access;
mod chat;
mod dialects;
mod failures;
mod limits;
mod messages;
mod operation;
mod ordinary;
mod responses;
mod server;
