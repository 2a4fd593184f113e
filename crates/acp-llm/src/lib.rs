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

mod agent;
mod client;
mod config;
mod conversation;
mod dispatch;
mod output;
mod pool;
mod profile;
mod session;
mod tool_server;
mod turn;
mod types;
mod util;

pub use agent::mend_json;
pub use client::{
    Agent, CancelHandle, Client, ClientBuilder, EventStream, KnownAgent, Report, Session, blocking,
};
#[cfg(feature = "schema")]
pub use client::{Object, ObjectStream};
pub use config::{Config, Deadlines, GatewayConfig, PoolLimits, Preset, parse_duration, places};
pub use dispatch::{SessionStore, StoredSession};
pub use pool::{Pool, PoolStatus};
pub use profile::Profile;
pub use types::{
    Activity, ActivityContent, ActivityKind, AgentInfo, AuthMethod, Capabilities, Choice,
    Continuity, Cost, Decision, Error, ErrorKind, Event, File, FinishReason, Format, Location,
    McpServer, Media, Message, Part, PermissionRequest, Plan, PlanEntry, Policy, Request, Response,
    Result, Role, SessionOption, Signal, SlashCommand, Status, Tool, ToolCall, ToolChoice,
    ToolResult, Usage,
};
