//! Lists, forks and deletes the sessions that an agent has stored.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::{RunningAgent, classify};
use crate::config::Settings;
use crate::types::{Error, Result, list_at, merge, text_at};
use crate::util::patient_timeout;

const MOST_PAGES: usize = 1000;

/// What has become of a session that an agent was to delete.
pub(crate) enum Deletion {
    Gone,
    Archived,
    NotOffered,
}

impl RunningAgent {
    /// Its entries for the sessions that it has stored for a directory.
    pub(crate) async fn list(&self, settings: &Settings, directory: &Path) -> Result<Vec<Value>> {
        if !self.info.capabilities.list_sessions {
            return Err(Error::unsupported(format!(
                "{} cannot list its sessions; look for a session's id with its own command",
                settings.agent()
            )));
        }
        let mut params = json!({"cwd": directory.to_string_lossy()});
        let (mut entries, mut cursors) = (Vec::new(), HashSet::new());
        while cursors.len() < MOST_PAGES {
            let page = self.call_in_time(settings, "session/list", &params).await?;
            entries.extend_from_slice(list_at(&page, "sessions"));
            match text_at(&page, "nextCursor").filter(|cursor| !cursor.is_empty()) {
                None => return Ok(entries),
                Some(cursor) if !cursors.insert(cursor.clone()) => break,
                Some(cursor) => params["cursor"] = cursor.into(),
            }
        }
        Err(classify::from_words(settings, "its list of sessions does not end".into()))
    }

    /// Copies a session as it was at `cursor`, and gives the copy's id. `params` are those that
    /// would open it.
    pub(crate) async fn fork(
        &self,
        settings: &Settings,
        params: &Value,
        id: &str,
        cursor: &str,
    ) -> Result<(String, Value)> {
        let mut params = params.clone();
        merge(&mut params, json!({"sessionId": id, "cursorId": cursor}));
        let reply = self.call_in_time(settings, "session/fork", &params).await?;
        let id = text_at(&reply, "sessionId")
            .ok_or_else(|| classify::from_words(settings, "its fork has no session id".into()))?;
        Ok((id, reply))
    }

    pub(crate) async fn delete(&self, settings: &Settings, id: &str) -> Result<Deletion> {
        if !self.info.capabilities.delete_session {
            return Ok(Deletion::NotOffered);
        }
        match self.call_in_time(settings, "session/delete", &json!({"sessionId": id})).await {
            Err(error) if !classify::is_lost_session(settings, &error) => Err(error),
            Ok(_) if settings.profile().archives_deleted_sessions => Ok(Deletion::Archived),
            _ => Ok(Deletion::Gone),
        }
    }

    async fn call_in_time(
        &self,
        settings: &Settings,
        method: &str,
        params: &Value,
    ) -> Result<Value> {
        let limit = settings.call.deadlines.open;
        let timed_out = |_| Err(settings.timed_out("open", limit, &format!("answer `{method}`")));
        patient_timeout(limit, self.call(settings, method, params)).await.unwrap_or_else(timed_out)
    }
}
