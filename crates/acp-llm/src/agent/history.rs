//! Forks and deletes the sessions that an agent has stored.

use serde_json::{Value, json};

use super::{RunningAgent, classify};
use crate::config::Settings;
use crate::types::{Result, merge, text_at};
use crate::util::patient_timeout;

/// What has become of a session that an agent was to delete.
pub(crate) enum Deletion {
    Gone,
    Archived,
    NotOffered,
}

impl RunningAgent {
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
