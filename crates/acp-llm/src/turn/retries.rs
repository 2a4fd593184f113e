//! Ends the wait for an agent that would retry a failing model for minutes.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::agent::{Inbound, classify};
use crate::config::Settings;
use crate::session::AgentSession;
use crate::types::{Error, Result, plain_text};

pub(super) struct RetryWatch<'a> {
    settings: &'a Settings,
    /// The agent's stderr, and the session's id.
    log: Option<(Receiver<String>, String)>,
    /// How many model calls in a row have failed.
    failures: usize,
}

impl<'a> RetryWatch<'a> {
    pub(super) fn new(session: &AgentSession, settings: &'a Settings) -> Self {
        let is_logged = settings.profile().retries.as_ref().is_some_and(|it| it.stderr.is_some());
        let stderr = session.agent.stderr().filter(|_| is_logged);
        Self { settings, log: stderr.map(|it| (it.lines(), session.id().into())), failures: 0 }
    }

    pub(super) fn observe(&mut self, inbound: &Inbound) -> Result<()> {
        let Some(rules) = &self.settings.profile().retries else { return Ok(()) };
        match inbound {
            Inbound::Update(update) if rules.update.as_ref().is_some_and(|it| it.is_in(update)) => {
                let cause = update.pointer(&rules.cause).filter(|it| !it.is_null());
                return self.count(plain_text(cause.unwrap_or(update)));
            }
            Inbound::Update(update) if !update["toolCallId"].is_string() => {}
            _ => self.failures = 0,
        }
        Ok(())
    }

    pub(super) async fn exceeded_on_stderr(&mut self) -> Error {
        let pattern = self.settings.profile().retries.as_ref().and_then(|it| it.stderr.as_ref());
        while let Some(((lines, session_id), pattern)) = self.log.as_mut().zip(pattern) {
            let line = match lines.recv().await {
                Ok(line) if line.contains(&**session_id) => line,
                Err(RecvError::Closed) => break,
                _ => continue,
            };
            let cause =
                pattern.0.captures(&line).map(|it| it.get(1).map_or(&*line, |it| it.as_str()));
            if let Some(Err(error)) = cause.map(|cause| self.count(cause.into())) {
                return error;
            }
        }
        std::future::pending().await
    }

    fn count(&mut self, cause: String) -> Result<()> {
        let rules =
            self.settings.profile().retries.as_ref().filter(|it| !it.uncounted.any_match(&cause));
        self.failures += usize::from(rules.is_some());
        match rules {
            Some(rules) if self.failures > rules.limit => {
                Err(classify::from_words(self.settings, cause))
            }
            _ => Ok(()),
        }
    }
}
