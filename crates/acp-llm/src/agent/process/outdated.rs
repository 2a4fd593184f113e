//! A program whose package does not tell its version is judged once it has been started.

use super::launch::Launcher;
use crate::agent::{Progress, install};
use crate::types::{AgentInfo, Result};

impl Launcher<'_> {
    /// Turns to the pinned agent if this one is too old, and tells whether it did. `info` is what
    /// the agent has said of itself, or None if it has failed to start.
    pub(crate) async fn replace_if_outdated(
        &mut self,
        info: Option<&AgentInfo>,
        progress: &Progress,
    ) -> Result<bool> {
        if self.located.is_vetted {
            return Ok(false);
        }
        let version = match info.and_then(|info| info.version.clone()) {
            None => install::asked_version(&self.settings, &self.located).await,
            told => told,
        };
        // It is not used in any case, and its own failure says more.
        if info.is_none() && version.is_none() {
            return Ok(false);
        }
        let pinned =
            install::replacement(&self.settings, &self.located, version.as_deref(), progress);
        let Some(pinned) = pinned.await? else { return Ok(false) };
        self.settings
            .process
            .env
            .insert("PATH".into(), pinned.search_path.to_string_lossy().into());
        self.located = pinned;
        Ok(true)
    }
}
