//! Makes sure that an agent has fetched the caller's tools before its model answers without them.

use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::AgentSession;
use crate::agent::classify;
use crate::types::{Error, ErrorKind, Result};

const LONG_WAIT: Duration = Duration::from_secs(20);
/// For an agent that may be one of those that list the tools only when they are prompted.
const SHORT_WAIT: Duration = Duration::from_secs(2);

impl AgentSession {
    /// Waits for the listing, unless the agent is known to need a prompt for it.
    pub(super) async fn await_listing(&mut self) -> Result<()> {
        let Some(listed) = self.listed() else { return Ok(()) };
        let settings = self.spec.settings.clone();
        let learnt = self.agent.lists_tools_on_prompt.get().copied();
        let on_prompt = settings.profile().tools.listed_on_prompt.or(learnt);
        let patience = match on_prompt {
            Some(true) => return Ok(()),
            Some(false) => LONG_WAIT,
            None => SHORT_WAIT,
        };
        let listen = async {
            while let Some(inbound) = self.inbox().next().await {
                self.absorb(inbound);
            }
        };
        let patience = patience.min(settings.call.deadlines.open);
        match timeout(patience, listed.run_until_cancelled(listen)).await {
            Ok(None) => self.awaits_listing = false,
            Ok(Some(())) => return Err(self.agent.exit_error(&settings).await),
            Err(_) if on_prompt.is_some() => return Err(self.never_listed()),
            Err(_) => {}
        }
        Ok(())
    }

    /// For when the answer begins, with text or a call. It also shows what kind of agent this is.
    pub(crate) fn check_listing(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.awaits_listing) {
            return Ok(());
        }
        let is_listed = self.listed().is_none_or(|listed| listed.is_cancelled());
        let learnt = || *self.agent.lists_tools_on_prompt.get_or_init(|| is_listed);
        let on_prompt = self.spec.settings.profile().tools.listed_on_prompt.unwrap_or_else(learnt);
        match (is_listed, on_prompt) {
            (true, _) => Ok(()),
            // It may only be slow, and the next session will be given longer.
            (false, false) => Err(classify::as_lost_session(self.never_listed())),
            (false, true) => Err(self.never_listed()),
        }
    }

    fn listed(&mut self) -> Option<CancellationToken> {
        self.link.resources().endpoint.as_ref().map(|endpoint| endpoint.listed.clone())
    }

    fn never_listed(&self) -> Error {
        let what = if self.spec.tools().all().is_empty() { "system prompt" } else { "tools" };
        let message = format!(
            "{} never listed your {what}, which its model would then lack; check that no proxy, \
             firewall or setting of its own keeps it from an MCP server on 127.0.0.1, and if its \
             settings set NO_PROXY, add that address there",
            self.spec.settings.agent()
        );
        Error::new(ErrorKind::Agent, message)
    }
}
