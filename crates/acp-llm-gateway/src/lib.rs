//! Any agent behind OpenAI's Chat Completions and Responses APIs and Anthropic's Messages API.
//!
//! ```no_run
//! use acp_llm::{Client, Pool};
//! use acp_llm_gateway::Gateway;
//!
//! # fn example() -> acp_llm::Result<()> {
//! let pool = Pool::default();
//! let claude = Client::builder("claude").plain().install(false).pool(pool.clone()).build()?;
//! let gateway = Gateway::builder(pool, "a long random key").agent("claude", claude).build()?;
//! let app = axum::Router::<()>::new().nest("/llm", gateway.router());
//! # Ok(()) }
//! ```

#![deny(clippy::disallowed_methods)]

// Each module imports only from those below it.
mod gateway;

mod http;

mod state;

mod catalog;
mod telemetry;

mod dialect;

mod store;
mod usage;

mod error;
mod size;

mod offload;

pub use gateway::{Gateway, GatewayBuilder};
