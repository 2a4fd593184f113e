use std::sync::Arc;

use acp_llm::{Client, Config, Error, ErrorKind, GatewayConfig, Pool, Result};
use axum::Router;
use tokio::net::TcpListener;

use crate::catalog::{Catalog, ServedModel};
use crate::http;
use crate::state::GatewayState;
use crate::store::ResponseStore;
use crate::telemetry::Metrics;

/// Named clients behind the model APIs. Clones share their stored responses and metrics.
#[derive(Clone)]
pub struct Gateway(Arc<GatewayState>);

/// The settings of a [`Gateway`].
#[must_use]
pub struct GatewayBuilder {
    pool: Pool,
    key: String,
    config: GatewayConfig,
    served: Vec<ServedModel>,
    profiles: Config,
    default_model: Option<String>,
    refuses_children: bool,
}

impl Gateway {
    /// A gateway whose clients share `pool`, and whose callers must send `key`.
    pub fn builder(pool: Pool, key: impl Into<String>) -> GatewayBuilder {
        GatewayBuilder {
            pool,
            key: key.into(),
            config: GatewayConfig::default(),
            served: Vec::new(),
            profiles: Config::default(),
            default_model: None,
            refuses_children: false,
        }
    }

    /// The endpoints, to mount in a server of your own. That server should set `TCP_NODELAY` and
    /// a deadline for headers, as [`serve`](Self::serve) does.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        http::router(&self.0)
    }

    /// Serves until `stop` is ready. It then takes no more requests, lets running turns finish
    /// for the grace period, and closes the pool.
    pub async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) {
        http::serve(&self.0, listener, stop).await;
    }
}

impl GatewayBuilder {
    /// Serves a client as the models `NAME` and `NAME/MODEL`, and under its models' own names. Build
    /// it with [`install(false)`](acp_llm::ClientBuilder::install), so that no request installs
    /// anything.
    pub fn agent(mut self, name: impl Into<String>, client: Client) -> Self {
        let profile = self.profiles.profile(client.agent()).unwrap_or_default();
        self.served.push(ServedModel::agent(name.into(), client, profile));
        self
    }

    /// Serves a client as the model `NAME` alone, so that callers cannot choose another model.
    /// It wins over an agent of the same name. A name with `*` is a pattern, such as `gpt-4*`.
    pub fn alias(mut self, name: impl Into<String>, client: Client) -> Self {
        self.served.push(ServedModel::alias(name.into(), client));
        self
    }

    /// Sends every model name that would be a 404 to `name`, which is an agent, `AGENT/MODEL` or
    /// an alias. The reply has a notice that says so.
    pub fn default_model(mut self, name: impl Into<String>) -> Self {
        self.default_model = Some(name.into());
        self
    }

    /// Takes the `[models]` tables of the agents that are added after this from `config`, and not
    /// from the built-in profiles alone.
    pub fn profiles(mut self, config: &Config) -> Self {
        self.profiles = config.clone();
        self
    }

    /// Limits, deadlines, hosts and origins. Its `host`, `port` and `agents` are not read.
    pub fn config(mut self, config: GatewayConfig) -> Self {
        self.config = config;
        self
    }

    /// Refuses model calls from the processes that this one started, so that an agent which has
    /// the gateway's address and key cannot loop. It works in [`Gateway::serve`], on Linux.
    pub fn refuse_child_processes(mut self) -> Self {
        self.refuses_children = true;
        self
    }

    /// Checks the settings. It starts nothing.
    pub fn build(self) -> Result<Gateway> {
        let Self { pool, key, config, served, default_model, refuses_children, .. } = self;
        if key.trim().is_empty() || key.trim() != key || key.contains(char::is_control) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the gateway's key must be one line that is not empty, with no space at its ends",
            ));
        }
        Ok(Gateway(Arc::new(GatewayState {
            metrics: Arc::new(Metrics::new(served.iter().map(|it| it.name.clone()).collect())),
            catalog: Catalog::new(served, default_model)?,
            store: Arc::new(ResponseStore::new(&config)),
            in_flight: Arc::default(),
            pool,
            key,
            config,
            refuses_children,
        })))
    }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for GatewayBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GatewayBuilder").finish_non_exhaustive()
    }
}
