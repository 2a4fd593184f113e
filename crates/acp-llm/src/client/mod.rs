//! What callers hold.

mod agent;
pub mod blocking;
mod builder;
mod known;
mod named;
#[cfg(feature = "schema")]
mod object;
mod stream;
mod upkeep;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::agent::Agent;
pub use self::builder::ClientBuilder;
pub use self::known::KnownAgent;
pub use self::named::Session;
#[cfg(feature = "schema")]
pub use self::object::{Object, ObjectStream};
pub use self::stream::{CancelHandle, EventStream};
pub use self::upkeep::Report;
use crate::config::{Settings, Tuning};
use crate::dispatch::{Exchange, Name};
use crate::output::queue;
use crate::pool::Pool;
use crate::types::{AgentInfo, Request, Response, Result};

/// One agent with its settings. Clones are cheap and share their [`Pool`].
///
/// ```no_run
/// # async fn example() -> acp_llm::Result<()> {
/// let client = acp_llm::Client::new("claude")?;
/// println!("{}", client.generate("Summarize this repo").await?.text);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    settings: Arc<Settings>,
    pool: Pool,
    /// What `Session::set_option` has set, by the session's name.
    set_for_sessions: Arc<Mutex<HashMap<String, Tuning>>>,
}

impl Client {
    /// A client that works in the current directory and changes nothing there. The agent is
    /// started by the first call.
    pub fn new(agent: impl Into<Agent>) -> Result<Self> {
        Self::builder(agent).build()
    }

    /// A client with other settings.
    pub fn builder(agent: impl Into<Agent>) -> ClientBuilder {
        ClientBuilder::new(agent.into())
    }

    /// The agent's name; `custom` for one given by a command or a connection.
    pub fn agent(&self) -> &str {
        &self.settings.agent
    }

    /// The pool that it uses.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Asks, and waits for the whole answer. Dropping the future cancels the turn.
    pub async fn generate(&self, request: impl Into<Request>) -> Result<Response> {
        self.answer(request.into(), None).await
    }

    /// Asks, and gives the events as they happen. The turn begins at once.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn stream(&self, request: impl Into<Request>) -> EventStream {
        self.start(request.into(), None)
    }

    /// Starts the agent and opens a session, so that the next conversation begins at once.
    /// It sends no prompt.
    pub async fn prepare(&self) -> Result<()> {
        self.prepare_for(Request::default()).await.map(drop)
    }

    /// Like [`prepare`](Self::prepare), for requests with the system prompt and tools of this one.
    /// It gives the options as they are with the request's model; commands may be missing yet.
    pub async fn prepare_for(&self, request: impl Into<Request>) -> Result<AgentInfo> {
        self.exchange(None).prepare(request.into(), false).await
    }

    /// What the agent can do: capabilities, models, modes, options and slash commands.
    /// It sends no prompt.
    pub async fn info(&self) -> Result<AgentInfo> {
        self.exchange(None).prepare(Request::default(), true).await
    }

    /// Closes the pool, for every client that shares it; see [`Pool::close`].
    pub async fn close(&self) {
        self.pool.close().await;
    }

    fn exchange(&self, name: Option<Name>) -> Exchange {
        Exchange::new(
            self.settings.clone(),
            self.pool.clone(),
            name,
            CancellationToken::new(),
            None,
        )
    }

    async fn answer(&self, request: Request, name: Option<Name>) -> Result<Response> {
        // Boxed, so that callers' futures stay small.
        Box::pin(self.exchange(name).answer(request)).await
    }

    fn start(&self, request: Request, name: Option<Name>) -> EventStream {
        let (sender, receiver) = queue::channel();
        let cancel = CancellationToken::new();
        let (settings, pool) = (self.settings.clone(), self.pool.clone());
        let exchange = Exchange::new(settings, pool, name, cancel.clone(), Some(sender));
        tokio::spawn(Box::pin(exchange.stream(request)));
        EventStream::new(receiver, cancel)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("agent", &self.settings.agent).finish_non_exhaustive()
    }
}
