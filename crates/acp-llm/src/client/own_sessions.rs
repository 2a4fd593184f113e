//! The sessions in an agent's own history.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::Client;
use crate::agent::{Progress, Refused, RunningAgent};
use crate::types::{Error, ErrorKind, Result, text_at};

/// A session that an agent has stored itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OwnSession {
    /// The id that [`Client::resume`] takes.
    pub id: String,
    /// The agent's title for it.
    pub title: Option<String>,
    /// When it was last used, as the agent writes that: in ISO 8601.
    pub updated: Option<String>,
}

impl Client {
    /// The sessions that the agent has stored for this client's directory, the newest first. It
    /// starts the agent apart from the pool, and sends no prompt.
    pub async fn own_sessions(&self) -> Result<Vec<OwnSession>> {
        let directory = self.settings.workspace().ok_or_else(|| {
            Error::invalid("a plain model has no stored sessions; list those of a workspace")
        })?;
        let spec = self.spec_outside_pool(true, |_| ());
        spec.check()?;
        spec.process.check_workspace()?;
        let (settings, progress) = (&spec.settings, Progress::default());
        let agent = RunningAgent::start(&spec.process, &progress, None).await?;
        let mut entries = agent.list(settings, directory).await;
        if entries.as_ref().is_err_and(|error| error.kind() == ErrorKind::LoginNeeded)
            && agent.authenticate(settings, Refused::Session).await
        {
            entries = agent.list(settings, directory).await;
        }
        let entries = entries.map_err(|error| agent.add_stderr(error, settings));
        agent.shut_down().await;
        let mut sessions: Vec<_> = entries?.iter().filter_map(|it| read(it, directory)).collect();
        sessions.sort_by(|one, other| other.updated.cmp(&one.updated));
        Ok(sessions)
    }
}

/// None for a session of another directory, where alone it could be resumed.
fn read(entry: &Value, directory: &Path) -> Option<OwnSession> {
    let is_here = |path: &str| same_file::is_same_file(path, directory).unwrap_or(false);
    let id = text_at(entry, "sessionId").filter(|_| entry["cwd"].as_str().is_none_or(is_here))?;
    Some(OwnSession { id, title: text_at(entry, "title"), updated: text_at(entry, "updatedAt") })
}
