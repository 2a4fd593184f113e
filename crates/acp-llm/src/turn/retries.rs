//! Ends the wait for an agent that would retry a failing model for minutes.

use crate::agent::{Inbound, classify};
use crate::config::Settings;
use crate::types::{Result, plain_text};

pub(super) struct RetryWatch<'a> {
    settings: &'a Settings,
    /// How many model calls in a row have failed.
    failures: usize,
}

impl<'a> RetryWatch<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self { settings, failures: 0 }
    }

    pub(super) fn observe(&mut self, inbound: &Inbound) -> Result<()> {
        let Some(rules) = &self.settings.profile().retries else { return Ok(()) };
        match inbound {
            Inbound::Update(update) if rules.update.as_ref().is_some_and(|it| it.is_in(update)) => {
                let cause = update.pointer(&rules.cause).filter(|it| !it.is_null());
                return self.count(plain_text(cause.unwrap_or(update)));
            }
            Inbound::Update(update) if !update["toolCallId"].is_string() => {}
            Inbound::Notification(_) => {}
            _ => self.failures = 0,
        }
        Ok(())
    }

    pub(super) fn observe_stderr(&mut self, line: &str, session_id: &str) -> Result<()> {
        let pattern = self.settings.profile().retries.as_ref().and_then(|it| it.stderr.as_ref());
        let found =
            pattern.filter(|_| line.contains(session_id)).and_then(|it| it.0.captures(line));
        found.map_or(Ok(()), |found| self.count(found.get(1).map_or(line, |it| it.as_str()).into()))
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
