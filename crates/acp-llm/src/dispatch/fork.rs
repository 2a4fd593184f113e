//! Begins a named session from another.

use super::{SessionStore, StoredSession};
use crate::types::{Error, Result};

impl SessionStore {
    /// Copies the session `from`, as its last finished turn left it, to the new name `to`. Neither
    /// then sees the other's turns. No agent is started: the copy's first turn has the agent fork
    /// its own session, or else sends a transcript.
    pub async fn fork(&self, from: &str, to: &str) -> Result<()> {
        let source = self.existing(from)?;
        // The agent's sessions stay the source's alone, to continue and to delete.
        let copy =
            StoredSession { agent_session: None, copies: Vec::new(), adopted: None, ..source };
        self.create(to, copy).await
    }

    /// Begins the new session `to` with no messages, and with the agent, model, effort and system
    /// prompt that were chosen for `from`.
    pub async fn copy_settings(&self, from: &str, to: &str) -> Result<()> {
        let StoredSession { agent, directory, model, effort, system, moved_from, .. } =
            self.existing(from)?;
        let (agent, model) = moved_from.map_or((agent, model), |home| (home.agent, home.model));
        let copy = StoredSession { agent, directory, model, effort, system, ..Default::default() };
        self.create(to, copy).await
    }

    fn existing(&self, name: &str) -> Result<StoredSession> {
        self.get(name)?.ok_or_else(|| Error::invalid(format!("there is no session {name:?}")))
    }

    async fn create(&self, name: &str, session: StoredSession) -> Result<()> {
        let check_is_free = || match self.get(name)? {
            None => Ok(()),
            Some(_) => Err(Error::invalid(format!(
                "the session {name:?} exists already; choose another name, or remove it"
            ))),
        };
        // Before the lock too, which a long turn of that session may hold.
        check_is_free()?;
        let lock = self.lock(name, || ()).await?;
        check_is_free()?;
        lock.write(&mut StoredSession { name: name.into(), ..session }, &mut None).await
    }
}
