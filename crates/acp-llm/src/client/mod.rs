//! What callers hold.

mod access;
mod agent;
pub mod blocking;
mod build;
mod builder;
mod doctor;
mod fallback;
mod files;
mod installing;
mod kept;
mod known;
mod login;
mod named;
#[cfg(feature = "schema")]
mod object;
mod own_sessions;
mod preset;
mod quota;
mod recognition;
mod stream;
mod variants;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::agent::Agent;
pub use self::builder::ClientBuilder;
pub use self::doctor::Report;
pub use self::known::KnownAgent;
pub use self::named::Session;
#[cfg(feature = "schema")]
pub use self::object::{Object, ObjectStream};
pub use self::own_sessions::OwnSession;
pub use self::stream::{CancelHandle, EventStream};
use crate::account::Account;
use crate::config::{Forbidden, Settings};
use crate::dispatch::{Choices, Dispatcher, Fallback, SessionName};
use crate::pool::Pool;
use crate::session::SessionSpec;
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
    account: Arc<Account>,
    fallbacks: Arc<[Arc<Fallback>]>,
    pool: Pool,
    /// What `Session::set_option` has set, by the session's name.
    set_for_sessions: Arc<Mutex<HashMap<String, Choices>>>,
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
        self.settings.agent()
    }

    /// Its fallbacks, in order and as they were named.
    pub fn fallbacks(&self) -> impl Iterator<Item = &str> {
        self.fallbacks.iter().map(|fallback| fallback.label.as_str())
    }

    /// The pool that it uses.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Asks, and waits for the whole answer. Dropping the future cancels the turn.
    pub async fn generate(&self, request: impl Into<Request>) -> Result<Response> {
        self.dispatcher(None).generate(request.into()).await
    }

    /// Asks, and gives the events as they happen. The turn begins at once.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn stream(&self, request: impl Into<Request>) -> EventStream {
        EventStream::new(self.dispatcher(None).stream(request.into()))
    }

    /// Starts the agent and opens a session, so that the next conversation begins at once.
    /// It sends no prompt.
    pub async fn prepare(&self) -> Result<()> {
        self.prepare_for(Request::default()).await.map(drop)
    }

    /// Like [`prepare`](Self::prepare), for requests with the system prompt and tools of this one.
    /// It gives the options as they are with the request's model; commands may be missing yet.
    pub async fn prepare_for(&self, request: impl Into<Request>) -> Result<AgentInfo> {
        self.dispatcher(None).prepare(request.into(), false).await
    }

    /// What the agent can do: capabilities, models, modes, options and slash commands.
    /// It sends no prompt.
    pub async fn info(&self) -> Result<AgentInfo> {
        self.dispatcher(None).prepare(Request::default(), true).await
    }

    /// Closes the pool, for every client that shares it; see [`Pool::close`].
    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// The same for a program that is about to exit; see [`Pool::close_before_exit`].
    pub async fn close_before_exit(&self) {
        self.pool.close_before_exit().await;
    }

    fn dispatcher(&self, name: Option<SessionName>) -> Dispatcher {
        let Self { settings, account, fallbacks, pool, .. } = self.clone();
        Dispatcher { settings, account, fallbacks, pool, name }
    }

    /// The spec of this client's sessions, with changed settings, for an agent that no pool holds.
    fn spec_outside_pool(
        &self,
        named: bool,
        change: impl FnOnce(&mut Settings),
    ) -> Arc<SessionSpec> {
        let mut settings = Settings::clone(&self.settings);
        change(&mut settings);
        let (system, tuning) = (settings.call.system.clone(), settings.call.tuning.clone());
        let forbidden = Forbidden::nothing(&settings);
        SessionSpec::new(&Arc::new(settings), system, Vec::new(), &tuning, named, forbidden)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("agent", &self.agent()).finish_non_exhaustive()
    }
}
