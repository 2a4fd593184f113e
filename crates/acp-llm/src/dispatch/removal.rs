//! Removes a named session, and the copies that its agent has stored.

use tokio::sync::OnceCell;

use super::SessionName;
use super::store::AgentCopy;
use crate::agent::{Deletion, ProcessSpec, Progress, RunningAgent};
use crate::pool::Pool;
use crate::types::Result;

/// What [`Session::remove`](crate::Session::remove) did.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Removal {
    /// Whether there was such a session.
    pub existed: bool,
    /// Says of each copy that stays in an agent's own history why it does.
    pub notices: Vec<String>,
}

impl SessionName {
    /// `spec` is that of an agent which finds the stored sessions.
    pub(crate) async fn remove(&self, pool: &Pool, spec: &ProcessSpec) -> Result<Removal> {
        let lock = self.store.clone()?.lock(&self.name, || ()).await?;
        // A damaged file can be removed too.
        let (stored, _) = lock.read().unwrap_or_default();
        let mut copies = stored.all_copies();
        pool.forget(&Vec::from_iter(copies.iter().map(|copy| copy.id.as_str())));
        copies.retain(|copy| stored.adopted.as_ref() != Some(&copy.id));
        let (ours, others): (Vec<_>, _) =
            copies.into_iter().partition(|copy| copy.agent == spec.settings.agent());
        let mut notices = delete(pool, spec, &ours).await;
        notices.extend(
            others.iter().map(|copy| stays(copy, &"the session has moved to another agent")),
        );
        Ok(Removal { existed: lock.remove()?, notices })
    }
}

async fn delete(pool: &Pool, spec: &ProcessSpec, copies: &[AgentCopy]) -> Vec<String> {
    let (started, progress) = (OnceCell::new(), Progress::default());
    let mut notices = Vec::new();
    // The newest first, as an agent may refuse to delete a session that has a fork.
    for copy in copies.iter().rev() {
        let delete = async {
            let agent = match pool.holder_of(&copy.id) {
                Some(holder) => holder,
                None => started
                    .get_or_init(|| RunningAgent::start(spec, &progress, None))
                    .await
                    .clone()?,
            };
            agent.delete(&spec.settings, &copy.id).await
        };
        notices.push(match delete.await {
            Ok(Deletion::Gone) => continue,
            Ok(Deletion::Archived) => {
                stays(copy, &"it only moves a deleted session to its archive")
            }
            Ok(Deletion::NotOffered) => stays(copy, &"it has no way to delete a session"),
            Err(error) => stays(copy, &error),
        });
    }
    if let Some(Ok(agent)) = started.get() {
        agent.shut_down().await;
    }
    notices
}

fn stays(AgentCopy { agent, id }: &AgentCopy, why: &dyn std::fmt::Display) -> String {
    format!("the session {id} stays in {agent}'s own history: {why}")
}
