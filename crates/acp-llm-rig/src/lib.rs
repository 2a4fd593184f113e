//! A [Rig](https://docs.rs/rig-core) model that is any coding agent that speaks the Agent Client
//! Protocol.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = rig_agent::AgentBuilder::new(acp_llm_rig::model("claude")?).build();
//! println!("{}", agent.prompt("Why is the sky blue?").await?.output());
//! # Ok(()) }
//! ```
//!
//! Calls must run inside a Tokio runtime.

#![deny(clippy::disallowed_methods)]
#![allow(clippy::result_large_err, reason = "Rig's traits fix the error types")]

mod activity;
mod error;
mod messages;
mod options;
mod reply;
mod request;
mod wire;

use std::path::PathBuf;

pub use acp_llm;
use acp_llm::{Agent, Client, Result};
pub use activity::{activity_record, activity_update};
pub use error::cause;
pub use wire::AcpWire;

/// An agent as a Rig model. Its `transport` is the [`Client`]. Clones share processes and sessions.
pub type AcpModel = rig_core::driver::Model<AcpWire, Client>;

/// The agent as a plain model: in an empty directory, without its own tools and prompt.
pub fn model(agent: impl Into<Agent>) -> Result<AcpModel> {
    Client::builder(agent).plain().build().map(from_client)
}

/// The agent with its own tools and prompt, in a directory that it may read but not change.
pub fn workspace(agent: impl Into<Agent>, directory: impl Into<PathBuf>) -> Result<AcpModel> {
    Client::builder(agent).cwd(directory).build().map(from_client)
}

/// A client with any settings. Unless it was built [`plain`](acp_llm::ClientBuilder::plain), it
/// has a workspace.
pub fn from_client(client: Client) -> AcpModel {
    AcpModel::new(AcpWire::new(&client), client)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/rig.md")]
struct Guide;
