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

    /// The version of the installed agent, where its package says. It starts nothing.
    pub fn installed_version(&self) -> Option<String> {
        install::package_version(&self.settings, &self.program()?)
    }

    /// Installs the agent unless it is there already and recent enough, and gives its program.
    pub async fn install(
        &self,
        on_progress: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<PathBuf> {
        let mut settings = Settings::clone(&self.settings);
        settings.process.never_install = false;
        let progress = Progress::new(on_progress);
        let found = install::find_or_install(&settings, &progress).await?;
        if found.is_vetted {
            return Ok(found.program);
        }
        let version = install::asked_version(&settings, &found).await;
        match install::replacement(&settings, &found, version.as_deref(), &progress).await {
            // It may yet tell its version when it starts.
            Err(_) if version.is_none() => Ok(found.program),
            pinned => Ok(pinned?.unwrap_or(found).program),
        }
    }
}
