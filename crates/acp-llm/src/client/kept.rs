//! What a program needs that keeps a client's agents from one command to the next.

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Client;
use crate::config::Settings;
use crate::session::inputs;
use crate::types::{Decision, PermissionRequest, Policy, Result, Signal};
use crate::util::Digest;

#[doc(hidden)]
impl Client {
    /// Equal for clients that can use each other's processes and spare sessions.
    pub fn sharing_key(&self) -> String {
        let key = |settings: &Arc<Settings>| {
            let call = &settings.call;
            Digest::of(&(settings.keys(), &call.system, &call.tuning, call.on_permission.is_some()))
        };
        Digest::of(&self.all_settings().map(key).collect::<Vec<_>>()).hex()
    }

    /// Equal for clients whose calls are the same in every way.
    pub fn whole_key(&self) -> String {
        let calls: Vec<_> = self.all_settings().map(|settings| &settings.call).collect();
        Digest::of(&(self.sharing_key(), calls)).hex()
    }

    /// None for a plain model.
    pub fn workspace(&self) -> Option<&Path> {
        self.settings.workspace()
    }

    /// Whether a turn can run the user's or the project's hooks, of which no activity tells.
    pub fn may_run_hooks(&self) -> bool {
        self.settings.session.trusted || self.settings.session.policy == Policy::ApproveAll
    }

    /// Whether its agents are known to report each use of a tool.
    pub fn is_verified(&self) -> bool {
        self.all_settings().all(|settings| settings.profile().verified.is_some())
    }

    /// Whether it has a permission callback.
    pub fn asks_permission(&self) -> bool {
        self.settings.call.on_permission.is_some()
    }

    /// Puts to its callback a request that was made in another process.
    pub async fn decide(
        &self,
        request: PermissionRequest,
        withdrawn: CancellationToken,
    ) -> Option<Decision> {
        let request = PermissionRequest { signal: Signal(withdrawn), ..request };
        self.settings.call.on_permission.as_ref()?(request).await
    }

    /// Changes with the programs, logins, settings and rules of its agent and of its fallbacks.
    pub fn stamp_of_inputs(&self) -> Result<String> {
        let stamps = self.all_settings().map(|settings| inputs::stamp(settings));
        Ok(Digest::of(&stamps.collect::<Result<Vec<_>>>()?).hex())
    }

    fn all_settings(&self) -> impl Iterator<Item = &Arc<Settings>> {
        [&self.settings].into_iter().chain(self.fallbacks.iter().map(|it| &it.settings))
    }
}
