//! A client for programs without an async runtime. It must not be called from async code.
//!
//! ```no_run
//! let client = acp_llm::blocking::Client::new("claude")?;
//! println!("{}", client.generate("Summarize this repo")?.text);
//! # Ok::<(), acp_llm::Error>(())
//! ```

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Agent, CancelHandle, ClientBuilder, Report};
use crate::types::{AgentInfo, Error, ErrorKind, Event, Message, Quota, Request, Response, Result};

/// A thread that tends the agents between calls too. It ends when this is dropped.
#[derive(Debug)]
struct Runtime {
    handle: Handle,
    _alive: oneshot::Sender<()>,
}

impl Runtime {
    fn start() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, (alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new()
            .name("acp-llm".into())
            .spawn(move || runtime.block_on(dropped))?;
        Ok(Self { handle, _alive: alive })
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle.block_on(work)
    }
}

/// The blocking form of [`crate::Client`], whose methods it mirrors.
#[derive(Debug, Clone)]
pub struct Client {
    client: super::Client,
    runtime: Arc<Runtime>,
}

/// The blocking form of [`crate::Session`].
#[derive(Debug, Clone)]
pub struct Session {
    session: super::Session,
    runtime: Arc<Runtime>,
}

/// The events of a turn, as an iterator. Dropping it cancels the turn.
#[derive(Debug)]
#[must_use = "dropping the events cancels the turn"]
pub struct Events {
    events: super::EventStream,
    runtime: Arc<Runtime>,
}

impl ClientBuilder {
    /// Like [`build`](Self::build), for a [`blocking::Client`](Client).
    pub fn build_blocking(self) -> Result<Client> {
        let client = self.build()?;
        let runtime = Runtime::start().map_err(|cause| {
            Error::new(ErrorKind::Overloaded, format!("cannot start a thread: {cause}"))
                .with_source(cause)
        })?;
        Ok(Client { client, runtime: Arc::new(runtime) })
    }
}

impl Client {
    /// A client with the default settings; for others, see [`ClientBuilder::build_blocking`].
    pub fn new(agent: impl Into<Agent>) -> Result<Self> {
        super::Client::builder(agent).build_blocking()
    }

    /// Asks, and waits for the whole answer.
    pub fn generate(&self, request: impl Into<Request>) -> Result<Response> {
        self.stream(request.into().whole_text()).response()
    }

    /// Asks for a `T`.
    #[cfg(feature = "schema")]
    pub fn generate_object<T>(&self, request: impl Into<Request>) -> Result<super::Object<T>>
    where
        T: serde::de::DeserializeOwned + schemars::JsonSchema,
    {
        self.runtime.wait(self.client.generate_object(request))
    }

    /// Asks, and gives the events as they happen.
    pub fn stream(&self, request: impl Into<Request>) -> Events {
        Events::start(&self.runtime, || self.client.stream(request))
    }

    /// Starts the agent and opens a session, without a prompt.
    pub fn prepare(&self) -> Result<()> {
        self.runtime.wait(self.client.prepare())
    }

    /// What the agent can do.
    pub fn info(&self) -> Result<AgentInfo> {
        self.runtime.wait(self.client.info())
    }

    /// How much of the plan is used.
    pub fn quota(&self) -> Result<Quota> {
        self.runtime.wait(self.client.quota())
    }

    /// Finds out whether the agent is usable.
    pub fn doctor(&self) -> Report {
        self.runtime.wait(self.client.doctor())
    }

    /// The named session `name`.
    pub fn session(&self, name: impl Into<String>) -> Session {
        Session { session: self.client.session(name), runtime: self.runtime.clone() }
    }

    /// The session that is named by this client's agent and directory.
    pub fn default_session(&self) -> Session {
        Session { session: self.client.default_session(), runtime: self.runtime.clone() }
    }

    /// Takes over a session that the agent itself stored.
    pub fn resume(&self, session_id: &str) -> Session {
        Session { session: self.client.resume(session_id), runtime: self.runtime.clone() }
    }

    /// Ends every turn and every agent.
    pub fn close(&self) {
        self.runtime.wait(self.client.close());
    }
}

impl Session {
    /// Sends new messages and waits for the whole answer.
    pub fn generate(&self, request: impl Into<Request>) -> Result<Response> {
        self.runtime.wait(self.session.generate(request))
    }

    /// Sends new messages and gives the events as they happen.
    pub fn stream(&self, request: impl Into<Request>) -> Events {
        Events::start(&self.runtime, || self.session.stream(request))
    }

    /// Changes `model`, `effort`, `mode` or another option from the next turn on.
    pub fn set_option(&self, id: &str, value: &str) -> Result<()> {
        self.runtime.wait(self.session.set_option(id, value))
    }

    /// The messages so far.
    pub fn history(&self) -> Result<Vec<Message>> {
        self.session.history()
    }
}

impl Events {
    fn start(runtime: &Arc<Runtime>, start: impl FnOnce() -> super::EventStream) -> Self {
        let _entered = runtime.handle.enter();
        Self { events: start(), runtime: runtime.clone() }
    }

    /// Passes over the remaining events and gives the response.
    pub fn response(self) -> Result<Response> {
        self.runtime.wait(self.events.response())
    }

    /// A handle with which another thread can cancel the turn.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.events.cancel_handle()
    }
}

impl Iterator for Events {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        self.runtime.wait(self.events.next())
    }
}
