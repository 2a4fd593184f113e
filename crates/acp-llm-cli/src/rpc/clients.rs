//! The clients that a host has opened.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use acp_llm::internal::{Hints, anchored};
use acp_llm::{Client, ClientBuilder, Config, Pool, Result, Session};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::messages::{Initialize, Initialized, Open, Opened, PROTOCOL, SessionChoice};
use super::traces::Traces;
use crate::settings::{SessionArgs, invalid};
use crate::setup;

pub(super) const FIRST_CLIENT: u64 = 1;

pub(crate) struct Clients {
    config_file: Option<PathBuf>,
    /// Set by `initialize`.
    hints: OnceLock<Hints>,
    count: AtomicU64,
    open: Mutex<HashMap<u64, Entry>>,
    pub traces: Mutex<Traces>,
}

struct Entry {
    handle: Handle,
    /// What it was built from, and all the options that were set since.
    builder: Arc<tokio::sync::Mutex<ClientBuilder>>,
    /// The clients of one pool hold the same one.
    pool: Arc<Pool>,
}

#[derive(Clone)]
pub(super) struct Handle {
    pub client: Client,
    pub closed: CancellationToken,
}

impl Handle {
    pub(super) fn session(&self, SessionChoice { name, resume }: SessionChoice) -> Session {
        let use_default = name.is_none() && resume.is_none();
        let choice = SessionArgs { session: name, use_default, resume };
        choice.open(&self.client).unwrap_or_else(|| self.client.default_session())
    }
}

impl Clients {
    pub(crate) fn new(config_file: Option<PathBuf>) -> Self {
        let (hints, open, traces) = Default::default();
        Self { config_file, hints, count: AtomicU64::new(FIRST_CLIENT), open, traces }
    }

    /// With the first client open already. Its pool stays open for as long as the caller holds it.
    #[cfg(unix)]
    pub(crate) fn of_one(client: Client, builder: ClientBuilder, pool: Arc<Pool>) -> Self {
        let clients = Self::new(None);
        clients.add(client, builder, pool);
        clients
    }

    pub(super) fn initialize(
        &self,
        Initialize { protocol, hints }: Initialize,
    ) -> Result<Initialized> {
        let version = env!("CARGO_PKG_VERSION");
        if protocol != PROTOCOL {
            return Err(invalid(format!(
                "acp-llm {version} speaks protocol {PROTOCOL}, and its host speaks {protocol}; \
                 install the same version of both"
            )));
        }
        self.hints.get_or_init(|| hints.leak());
        Ok(Initialized { protocol, version })
    }

    pub(super) fn config(&self) -> Result<Config> {
        setup::read_config(self.config_file.as_deref())
    }

    pub(super) fn open(&self, open: Open) -> Result<Opened> {
        let hints = self.hints.get().ok_or_else(|| invalid("call initialize first"))?;
        let mut config = self.config()?;
        open.agents.into_iter().for_each(|(name, profile)| config.set_agent(&name, profile));
        let pool = match open.shares_pool_with {
            Some(other) => self.with_entry(other, |entry| entry.pool.clone())?,
            None => Arc::new(Pool::new(config.pool)),
        };
        let preset = setup::with_default_agent(setup::with_alias(open.settings, &config), &config)?;
        let mut builder = preset.builder(&config)?.hints(*hints).pool(Pool::clone(&pool));
        let at_home = |path: PathBuf| anchored(&path, "".as_ref());
        builder = open.state_dir.map(at_home).into_iter().fold(builder, ClientBuilder::state_dir);
        builder = open.cache_dir.map(at_home).into_iter().fold(builder, ClientBuilder::cache_dir);
        builder = open.record.map(at_home).into_iter().fold(builder, ClientBuilder::record);
        builder = open.install.into_iter().fold(builder, ClientBuilder::install);
        if open.asks_permission {
            builder = Self::asking_the_host(builder);
        }
        let (client, notices) = (builder.clone().build()?, builder.notices().to_vec());
        let agent = client.agent().into();
        Ok(Opened { client: self.add(client, builder, pool), agent, notices })
    }

    /// Each turn brings the callback that knows its request.
    pub(crate) fn asking_the_host(builder: ClientBuilder) -> ClientBuilder {
        builder.on_permission(|_| async { Err("no turn is running".into()) })
    }

    fn add(&self, client: Client, builder: ClientBuilder, pool: Arc<Pool>) -> u64 {
        let id = self.count.fetch_add(1, Relaxed);
        let handle = Handle { client, closed: CancellationToken::new() };
        self.open.lock().insert(id, Entry { handle, builder: Arc::new(builder.into()), pool });
        id
    }

    pub(super) fn get(&self, id: u64) -> Result<Handle> {
        self.with_entry(id, |entry| entry.handle.clone())
    }

    /// It holds only once the agent has taken it.
    pub(super) async fn set_option(&self, id: u64, option: String, value: String) -> Result<()> {
        let builder = self.with_entry(id, |entry| entry.builder.clone())?;
        let mut builder = builder.lock().await;
        let changed = builder.clone().option(option, value);
        let client = changed.clone().build_like(&self.get(id)?.client)?;
        client.prepare().await?;
        *builder = changed;
        self.with_entry(id, |entry| entry.handle.client = client)
    }

    pub(super) async fn close(&self, id: u64) -> Result<()> {
        let Entry { handle, pool, .. } = self.open.lock().remove(&id).ok_or_else(|| unknown(id))?;
        handle.closed.cancel();
        if let Some(pool) = Arc::into_inner(pool) {
            pool.close().await;
        }
        Ok(())
    }

    pub(super) async fn close_all(&self) {
        let ids: Vec<_> = self.open.lock().keys().copied().collect();
        join_all(ids.into_iter().map(|id| self.close(id))).await;
    }

    fn with_entry<T>(&self, id: u64, look: impl FnOnce(&mut Entry) -> T) -> Result<T> {
        self.open.lock().get_mut(&id).map(look).ok_or_else(|| unknown(id))
    }
}

fn unknown(id: u64) -> acp_llm::Error {
    acp_llm::Error::new(acp_llm::ErrorKind::Closed, format!("no client {id} is open; open one"))
}
