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

// Each module imports only from those below it, and from the plain data in `types`.
pub mod blocking;
mod client;

mod exchange;

mod pool;
mod store;

mod turn;

mod conversation;
mod output;
mod session;

mod bridge;
mod running;
mod usage;

mod connection;
mod failure;
mod process;

mod config;
mod definition;
mod profile;
mod recorder;
mod secrets;
mod settings;

mod cut;
mod digest;
mod error;
#[cfg(feature = "schema")]
mod json;
mod merge;
pub mod places;
mod text_file;
mod types;

pub use client::{
    Agent, CancelHandle, Client, ClientBuilder, EventStream, KnownAgent, Report, Session,
};
#[cfg(feature = "schema")]
pub use client::{Object, ObjectStream};
pub use config::{Config, GatewayConfig, Preset, parse_duration};
pub use connection::mend_json;
pub use error::{Error, ErrorKind, Result};
pub use pool::{Pool, PoolLimits, PoolStatus};
pub use profile::Profile;
pub use settings::Deadlines;
pub use store::{SessionStore, StoredSession};
pub use types::activity::{Activity, ActivityContent, ActivityKind, Location, Status};
pub use types::event::{Event, Plan, PlanEntry};
pub use types::info::{AgentInfo, AuthMethod, Capabilities, Choice, SessionOption, SlashCommand};
pub use types::mcp::McpServer;
pub use types::message::{File, Media, Message, Part, Role};
pub use types::permission::{Decision, PermissionRequest, Policy, Signal};
pub use types::request::{Format, Request};
pub use types::response::{Continuity, Cost, FinishReason, Response, Usage};
pub use types::tool::{Tool, ToolCall, ToolChoice, ToolResult};
