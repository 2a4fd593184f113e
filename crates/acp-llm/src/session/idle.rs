//! A session between two turns.

use std::time::Duration;

use serde_json::json;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{AgentSession, QUIET};
use crate::profile::LateText;

/// Text that comes this soon after a reply is the barrier's to find.
const NO_PAUSE: Duration = Duration::from_micros(500);

impl AgentSession {
    pub(crate) fn rest(&mut self) {
        self.inbox().set_resting(true);
        self.absorb_ready();
        // A conversation that has gone on once will again, and should not have to wait then.
        if self.has_gone_on {
            self.agent.connection.defer_next_write();
            self.send_barrier();
        }
    }

    /// Ends a rest. False if the session is no longer what the pool took it for.
    pub(crate) async fn wake(&mut self) -> bool {
        self.inbox().set_resting(false);
        if self.may_write_late() {
            self.has_gone_on = true;
            // A lone thread has not looked at the pipes if the caller blocked it in the meantime.
            let has_paused = self.answered.is_some_and(|at| at.elapsed() > NO_PAUSE);
            if has_paused && Handle::current().metrics().num_workers() == 1 {
                tokio::task::yield_now().await;
            }
            self.send_barrier();
            self.absorb_ready();
            if let Barrier::Sent(id) = self.barrier {
                let _ = timeout(QUIET, self.reply_to(id)).await;
            }
        }
        self.barrier = Barrier::Due;
        self.absorb_ready();
        let has_directory = self.link.resources().directory.as_ref().is_none_or(|it| it.is_whole());
        if !self.agent.has_its_files() {
            self.agent.retire("its files have gone");
        }
        has_directory
            && self.agent.is_fit()
            && self.divergence.is_none()
            && !self.spoke_unheard
            && !self.inbox().has_missed_anything()
    }

    fn may_write_late(&self) -> bool {
        self.answered.is_some() && self.spec.settings.profile().late_text == LateText::Unknown
    }

    fn send_barrier(&mut self) {
        if self.answered.is_none_or(|at| at.elapsed() >= QUIET * 4) {
            self.barrier = Barrier::Passed;
        } else if self.barrier == Barrier::Due {
            self.barrier = Barrier::Sent(self.send("_acp-llm/ping", &json!({})));
        }
    }
}

/// A request between two prompts. An agent that works through its input in order finishes the last
/// answer before it replies, if only to say that it knows no such method.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Barrier {
    Due,
    Sent(u64),
    Passed,
}
