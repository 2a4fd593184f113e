//! The library's behaviour, through its public interface, on the scripted agent.

#![allow(clippy::unwrap_used)]

mod answers;
mod attempts;
mod billing;
mod blocking;
mod clearing;
#[cfg(unix)]
mod cold_starts;
mod configuration;
mod content;
mod continuing;
mod controls;
mod conversations;
#[cfg(feature = "tools")]
mod definitions;
mod encodings;
mod failures;
mod fallback;
mod histories;
mod in_process;
#[cfg(unix)]
mod installing;
mod journal;
mod late_text;
mod layers;
mod logs;
mod mcp_files;
mod named;
#[cfg(feature = "schema")]
mod objects;
mod permissions;
mod plans;
mod policy;
mod pool;
mod processes;
mod profiles;
mod quota;
#[cfg(target_os = "linux")]
mod recognition;
mod requests;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(all(feature = "schema", feature = "tools"))]
mod schemas;
mod serialization;
#[cfg(all(feature = "tools", unix))]
mod stdio_tools;
mod support;
mod surroundings;
mod threads;
#[cfg(feature = "tools")]
mod tools;
#[cfg(feature = "tools")]
mod waiting_calls;
mod whole_history;
mod wire;
