//! A person's login to an agent.

use std::sync::Arc;

use super::Client;
use crate::agent::{Progress, RunningAgent, log_in};
use crate::session::SessionSpec;
use crate::types::{AuthMethod, Result};

impl Client {
    /// The ways in which a person can log in, those that need a terminal among them.
    pub async fn login_methods(&self) -> Result<Vec<AuthMethod>> {
        let spec = self.spec_for_login();
        let agent = RunningAgent::start(&spec.process, &Progress::default(), None).await?;
        agent.shut_down().await;
        Ok(agent.info.auth_methods.clone())
    }

    /// Runs the agent's own login. It may open a browser or take over the terminal.
    pub async fn login(&self, method: &AuthMethod) -> Result<()> {
        Box::pin(log_in(&self.spec_for_login().process, method)).await?;
        self.account.forget();
        Ok(())
    }

    /// Without the profile's setup, so that the login goes where the agent itself looks for it.
    fn spec_for_login(&self) -> Arc<SessionSpec> {
        self.spec_outside_pool(false, |settings| {
            settings.process.profile.setup.clear();
            settings.process.logs_in = true;
        })
    }
}
