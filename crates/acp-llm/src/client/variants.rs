//! Clients that go on in place of another, for an interface that cannot hold a closure or a builder.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Client, ClientBuilder};
use crate::config::{PermissionCallback, Settings};
use crate::dispatch::Fallback;
use crate::types::{Decision, PermissionRequest, Result};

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
