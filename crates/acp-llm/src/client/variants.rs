//! Clients that go on in place of another, for an interface that cannot hold a closure or a builder.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Client, ClientBuilder};
use crate::config::{PermissionCallback, Settings};
use crate::dispatch::Fallback;
use crate::pool::Pool;
use crate::types::{AgentInfo, Decision, PermissionRequest, Result};

impl Client {
    /// The same client with another permission callback, if it has one.
    #[doc(hidden)]
    #[must_use]
    pub fn with_callback(
        mut self,
        callback: impl Fn(PermissionRequest) -> BoxFuture<'static, Option<Decision>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        if self.settings.call.on_permission.is_none() {
            return self;
        }
        let callback: PermissionCallback = Arc::new(callback);
        let with_it = |settings: &Settings| {
            let mut settings = settings.clone();
            settings.call.on_permission = Some(callback.clone());
            Arc::new(settings)
        };
        let fallback = |it: &Arc<Fallback>| {
            Arc::new(Fallback { settings: with_it(&it.settings), ..Fallback::clone(it) })
        };
        self.fallbacks = self.fallbacks.iter().map(fallback).collect();
        self.settings = with_it(&self.settings);
        self
    }

    /// Like [`info`](Self::info), for an agent that may never be called. Unless the pool has it
    /// running, it runs outside the pool, and only until it has answered.
    #[doc(hidden)]
    pub async fn info_in_passing(&self) -> Result<AgentInfo> {
        // A caller's own connection cannot be opened twice.
        if self.settings.process.streams.is_some() || self.pool.has_room_beside(self.agent()) {
            return self.info().await;
        }
        let apart = Self { pool: Pool::new(self.pool.limits()), ..self.clone() };
        let info = apart.info().await;
        apart.close().await;
        info
    }
}

impl ClientBuilder {
    /// Builds a client that keeps the record of `earlier`, and what was set for its sessions.
    #[doc(hidden)]
    pub fn build_like(mut self, earlier: &Client) -> Result<Client> {
        self.record = None;
        self.settings.process.recorder.clone_from(&earlier.settings.process.recorder);
        Ok(Client { set_for_sessions: earlier.set_for_sessions.clone(), ..self.build()? })
    }
}
