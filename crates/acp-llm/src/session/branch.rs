//! Branching a live session at an earlier turn.

use serde_json::json;

use super::AgentSession;
use crate::conversation::Branching;

/// The method, and the capability of a cursor, that a profile's script can add to an agent.
pub(super) const REWIND: &str = "_acp-llm/rewind";

impl AgentSession {
    /// How it can branch after its last turn, if it can.
    pub(crate) fn branching(&self) -> Option<Branching> {
        let fork = |cursor| Branching::Fork { session: self.id().into(), cursor };
        let rewind = self.rewind_cursor.clone().map(|cursor| Branching::Rewind { cursor });
        rewind.or_else(|| self.cursor.clone().map(fork))
    }

    /// Has it forget all that came after `cursor`. Tells whether it has.
    pub(crate) async fn rewind(&mut self, cursor: &str) -> bool {
        let (settings, params) =
            (self.spec.settings.clone(), json!({"sessionId": self.id(), "cursorId": cursor}));
        self.call(&settings, REWIND, &params).await.is_ok_and(|reply| reply["rewound"] == true)
    }
}
