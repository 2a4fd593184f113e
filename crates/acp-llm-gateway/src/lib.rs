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

// Each module imports only from those below it.
mod gateway;
mod server;

mod guard;
mod routes;

mod turn;

mod catalog;
mod intake;
mod metrics;
mod peer;
mod shared;
mod visit;

mod dialect;
mod failure;

pub use gateway::{Gateway, GatewayBuilder};
