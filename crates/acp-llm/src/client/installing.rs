//! Finding and installing a client's agent.

use std::path::PathBuf;

use super::Client;
use crate::agent::{Progress, install};
use crate::config::Settings;
use crate::types::Result;

impl Client {
    /// The agent's program, if it is on PATH or in the cache. It starts and installs nothing.
    pub fn program(&self) -> Option<PathBuf> {
        install::find(&self.settings).map(|located| located.program)
    }

    /// The version of the installed agent, where its npm package says. It starts nothing.
    pub fn installed_version(&self) -> Option<String> {
        install::package_version(&self.settings, &self.program()?)
    }

    /// Installs the agent unless it is there already, and gives its program.
    pub async fn install(
        &self,
        on_progress: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<PathBuf> {
        let mut settings = Settings::clone(&self.settings);
        settings.process.never_install = false;
        Ok(install::find_or_install(&settings, &Progress::new(on_progress)).await?.program)
    }
}
