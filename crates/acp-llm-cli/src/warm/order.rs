//! What a command asks a background process for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use acp_llm::Error;
use acp_llm::internal::parse_wait;
#[cfg(unix)]
use acp_llm::{ClientBuilder, PoolLimits};
use serde::{Deserialize, Serialize};

use crate::settings::{SessionArgs, SettingsArgs, variable};
use crate::setup::Setup;

// The flag of the commands that can keep their agent.
#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct WarmArgs {
    /// Keep the agent running in the background for this long, such as 10m, so that the next
    /// command starts at once; 0 does not [env: ACP_LLM_KEEP_WARM]
    #[arg(long, value_name = "TIME", value_parser = parse_wait, help_heading = "Agent")]
    keep_warm: Option<Duration>,
}

/// The command's own flags, from which the background process makes the same client.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(super) keep: Duration,
    config_file: Option<PathBuf>,
    settings: SettingsArgs,
    session: SessionArgs,
    /// A batch has a default of its own.
    allow_extra_usage: Option<bool>,
}

impl WarmArgs {
    /// None unless the agent is to be kept.
    pub(crate) fn order(
        self,
        setup: &Setup,
        settings: &SettingsArgs,
        config_file: Option<&Path>,
    ) -> Result<Option<Order>, Error> {
        let keep = self.keep_warm.or(variable("ACP_LLM_KEEP_WARM", parse_wait)?);
        Ok(keep.or(setup.preset.keep_warm).filter(|keep| !keep.is_zero()).map(|keep| Order {
            keep,
            config_file: config_file.map(Into::into),
            settings: settings.clone(),
            session: setup.session.clone(),
            allow_extra_usage: setup.preset.allow_extra_usage,
        }))
    }
}

#[cfg(unix)]
impl Order {
    /// The builder has no pool yet.
    pub(super) fn builder(&self) -> Result<(ClientBuilder, PoolLimits), Error> {
        let config = crate::setup::read_config(self.config_file.as_deref())?;
        // The session for the next command is opened only once this one has ended.
        let idle = config.pool.idle.max(self.keep);
        let limits = PoolLimits { idle, spares: false, ..config.pool };
        let mut setup = Setup::in_session(self.settings.preset()?, config, &self.session)?;
        setup.preset.allow_extra_usage = self.allow_extra_usage;
        Ok((setup.builder()?, limits))
    }
}
