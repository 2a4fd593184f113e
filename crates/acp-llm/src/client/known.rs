use std::path::PathBuf;

use serde::Serialize;

use crate::agent::install;
use crate::config::{Config, Settings};
use crate::profile::Rules;
use crate::types::Result;

/// An agent that has a profile, and whether this machine has its program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KnownAgent {
    /// The name that chooses it.
    pub name: String,
    /// Its name for people.
    pub title: Option<String>,
    /// Whether it is on PATH or in the cache.
    pub installed: bool,
    /// Whether acp-llm can install it, as it does on first use.
    pub installable: bool,
    /// Whether the agent's own command is on PATH, and only its ACP adapter is yet to be fetched.
    pub needs_adapter: bool,
    /// Its program, if it is installed.
    pub program: Option<PathBuf>,
    /// The installed version, where its npm package says.
    pub version: Option<String>,
    /// The version that its profile has been run against, if any.
    pub verified: Option<String>,
}

impl Config {
    /// Every known agent, the verified first. It starts and installs nothing.
    pub fn known_agents(&self) -> impl Iterator<Item = Result<KnownAgent>> {
        self.agent_names().into_iter().map(|name| {
            let mut settings = Settings::default();
            settings.process.profile = self.profile(name)?.rules()?;
            let program = install::find(&settings).map(|located| located.program);
            let version = program.as_ref().and_then(|it| install::package_version(&settings, it));
            let installable = install::is_possible(&settings);
            let needs_adapter =
                installable && program.is_none() && install::find_adapted(&settings).is_some();
            let Rules { title, verified, .. } = settings.process.profile;
            Ok(KnownAgent {
                name: name.into(),
                title,
                installed: program.is_some(),
                installable,
                needs_adapter,
                program,
                version,
                verified,
            })
        })
    }
}
