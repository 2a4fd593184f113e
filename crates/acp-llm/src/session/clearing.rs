//! Empties a session for another conversation, where that is cheaper than to open one.

use std::sync::Arc;

use serde_json::json;

use super::{AgentSession, SessionSpec, inputs};
use crate::types::text_at;
use crate::util::repository::Repository;
use crate::util::{Digest, offload};

/// A method that a profile's script can add to an agent.
const CLEAR: &str = "_acp-llm/clear";

/// Stands for what a new session would read and a cleared one would not. None if sessions of this
/// spec are not cleared.
pub(super) fn ground(spec: &SessionSpec) -> Option<Digest> {
    if !spec.setup().clears || spec.is_named() || spec.has_mcp() {
        return None;
    }
    offload::blocking(|| {
        let repository = spec.settings.workspace().and_then(Repository::around);
        let read = |it: Repository<'_>| {
            ["HEAD", "config", "refs/remotes/origin/HEAD"]
                .map(|name| std::fs::read(it.git.join(name)).ok())
        };
        Some(Digest::of(&(inputs::stamp(&spec.settings).ok()?, repository.map(read))))
    })
}

impl AgentSession {
    pub(crate) fn forbid_clearing(&mut self) {
        self.ground = None;
    }

    pub(crate) fn can_be_cleared(&self) -> bool {
        self.ground.is_some() && self.answered.is_some()
    }

    /// None unless it is now what a new session would be, apart from its tuning.
    pub(crate) async fn cleared(mut self: Box<Self>, spec: &Arc<SessionSpec>) -> Option<Self> {
        if !self.wake().await || ground(spec)? != self.ground? {
            return None;
        }
        let params = json!({"sessionId": self.id()});
        let reply = self.call(&spec.settings, CLEAR, &params).await.ok()?;
        let conversation_id = Some(text_at(&reply, "conversationId")?);
        if self.spoke_unheard || !self.notices.is_empty() {
            return None;
        }
        let Self { agent, options, hearsay, tuning, stderr, ground, link, .. } = *self;
        let unused = Self::unused(agent, spec.clone(), link);
        Some(Self { options, hearsay, tuning, stderr, ground, conversation_id, ..unused })
    }
}
