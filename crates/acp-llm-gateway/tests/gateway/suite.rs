//! All the tests. `main.rs` includes them once for each kind of runtime.

mod access;
mod chat;
mod dialects;
mod failures;
mod limits;
mod messages;
mod operation;
mod ordinary;
mod quota;
mod responses;
mod server;

use super::runtime;
