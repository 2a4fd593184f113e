//! All the tests. `main.rs` includes them once for each kind of runtime.

mod access;
mod chat;
mod completions;
mod dialects;
mod failures;
mod histories;
mod limits;
mod messages;
mod models;
mod operation;
mod ordinary;
mod quota;
mod responses;
mod server;
mod streams;
mod tools;
mod usage;

use super::runtime;
