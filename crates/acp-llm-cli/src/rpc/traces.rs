//! What a host's calls have left in the agents, for a server that goes on after that host.

use acp_llm::{FinishReason, Response, Result, Session};

#[derive(Default)]
#[cfg_attr(windows, allow(dead_code, reason = "no agent is kept warm there"))]
pub(crate) struct Traces {
    /// The turns that are running, or that used a tool or ended badly, and so may have left a
    /// process behind.
    unclean_turns: usize,
    pub has_set_options: bool,
    pub has_answered: bool,
    /// The named session of the last turn, if that was answered.
    pub last_session: Option<String>,
}

impl Traces {
    /// Whether the next host could not tell that the agents have been used.
    #[cfg(unix)]
    pub(crate) fn are_none(&self) -> bool {
        self.unclean_turns == 0 && !self.has_set_options
    }

    pub(super) fn note_start(&mut self) {
        (self.unclean_turns, self.last_session) = (self.unclean_turns + 1, None);
    }

    pub(super) fn note_end(&mut self, session: Option<&Session>, answer: &Result<Response>) {
        let Ok(response) = answer else { return };
        if response.activity.is_empty() && response.finish_reason != FinishReason::Cancelled {
            self.unclean_turns -= 1;
        }
        self.has_answered = true;
        self.last_session = session.map(|it| it.name().into());
    }
}
