//! Use any coding agent that speaks the Agent Client Protocol as a language model, on the login
//! that its user already has.
//!
//! ```no_run
//! # async fn example() -> acp_llm::Result<()> {
//! let client = acp_llm::Client::new("claude")?;
//! let mut answer = client.stream("Summarize this repo");
//! while let Some(text) = answer.next_text().await? {
//!     print!("{text}");
//! }
//! # Ok(()) }
//! ```
//!
//! Start at [`Client`]. A [`Request`] adds history, tools and a [`Format`]; a [`Session`] keeps
//! the history for you.

#![deny(clippy::disallowed_methods)]

// These are the layers, from the top. Each imports only from those below it, and names the layer
// in every import; `tests/library/layers.rs` reads this list and checks that.
mod client;

mod dispatch;

mod pool;

mod turn;

mod session;

mod policy;

mod output;

mod conversation;

mod tool_server;

mod schema;

mod account;

mod agent;

mod config;

mod profile;

mod util;

mod types;

/// What the other crates of acp-llm share with this one. It is no part of the API, and any release
/// may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::agent::{Command, start_users_program, users_program};
    #[cfg(unix)]
    pub use crate::agent::{start_again, start_in_background, start_keeper};
    pub use crate::config::{Hints, anchored, parse_duration, parse_percent, parse_wait, places};
    pub use crate::pool::tree_memory;
    pub use crate::types::{roughly, upcoming};
    pub use crate::util::repository::Repository;
    pub use crate::util::text_file::{read as read_text, toml as parse_toml};
}

pub use client::{
    Agent, CancelHandle, Client, ClientBuilder, EventStream, KnownAgent, OwnSession, Report,
    Session, blocking,
};
#[cfg(feature = "schema")]
pub use client::{Object, ObjectStream};
pub use config::{Config, Deadlines, GatewayConfig, PoolLimits, Preset};
pub use dispatch::{Removal, SessionStore, StoredSession};
pub use pool::{Pool, PoolStatus};
pub use profile::Profile;
/// The version of `schemars` whose `JsonSchema` typed answers need. To derive it through this
/// path, add `#[schemars(crate = "acp_llm::schemars")]` to the type.
#[cfg(feature = "schema")]
pub use schemars;
pub use types::{
    Activity, ActivityContent, ActivityKind, AgentInfo, AuthMethod, Billing, Capabilities, Choice,
    Continuity, Cost, Coverage, Decision, Error, ErrorKind, Event, File, FinishReason, Format,
    HeldBy, Location, McpServer, Media, Message, Part, PassedOver, Payer, PermissionRequest, Plan,
    PlanEntry, Policy, Quota, QuotaWindow, Request, Response, Result, Role, Sandbox, SessionOption,
    Signal, SlashCommand, Status, Tool, ToolCall, ToolCallPiece, ToolChoice, ToolResult,
    TranscriptReason, Usage, WindowState,
};
