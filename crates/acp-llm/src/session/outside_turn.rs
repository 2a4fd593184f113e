//! What a session is asked, and what it says, outside any turn.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use super::idle::Barrier;
use super::{AgentSession, remarks_in};
use crate::agent::{Decoder, Inbound, Reply, Speaker, classify};
use crate::config::Settings;
use crate::profile::Meaning;
use crate::types::{Message, Part, Result, Role};
use crate::util::patient_timeout;

/// How long an agent that writes after its reply must be silent before it counts as done.
pub(crate) const QUIET: Duration = Duration::from_millis(250);
/// The longest that silence is waited for.
pub(crate) const LONGEST_QUIET_WAIT: Duration = Duration::from_secs(5);
const MAX_NOTICES: usize = 16;

impl AgentSession {
    /// A request outside any turn.
    pub(super) async fn call(
        &mut self,
        settings: &Settings,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Value> {
        let limit = settings.call.deadlines.open;
        let id = self.send(method, params);
        match patient_timeout(limit, self.reply_to(id)).await {
            Ok(Some(reply)) => reply.map_err(|error| classify::from_agent(settings, error)),
            Ok(None) => Err(self.agent.exit_error(settings).await),
            Err(_) => {
                self.agent.retire("it did not answer a request");
                Err(settings.timed_out("open", limit, &format!("answer `{method}`")))
            }
        }
    }

    pub(super) async fn reply_to(&mut self, request: u64) -> Option<Reply> {
        loop {
            match self.inbox().next().await? {
                Inbound::Reply(id, reply) if id == request => return Some(*reply),
                other => self.absorb(other),
            }
        }
    }

    /// Takes in what arrives outside a turn. None of it joins an answer.
    pub(super) fn absorb(&mut self, inbound: Inbound) {
        match inbound {
            Inbound::Update(update) | Inbound::Notification(update) => {
                self.observe(&update);
                self.totals.observe(&update);
                // A replay tells of the past.
                let remarks = remarks_in(self.spec.settings.profile(), &update);
                for remark in remarks
                    .into_iter()
                    .filter(|_| self.replayed.is_none() || self.answered.is_some())
                    .collect::<Vec<_>>()
                {
                    let notice = match remark.means {
                        Meaning::Notice => Some(remark.words),
                        Meaning::Compaction => self.note_compaction(),
                        _ => None,
                    };
                    self.notices.extend(notice.filter(|_| self.notices.len() < MAX_NOTICES));
                }
            }
            Inbound::Chunk(chunk) => {
                let text = Decoder::default().decode(chunk.text);
                if self.answered.is_some() {
                    self.spoke_unheard |= !text.is_empty();
                    if self.spoke_unheard {
                        self.agent.connection.note_late_text();
                    }
                } else if let Some(messages) = &mut self.replayed {
                    record_replay(messages, chunk.speaker, &text);
                } else if chunk.speaker == Speaker::Answer
                    && self.notices.len() < MAX_NOTICES
                    && !self.spec.settings.profile().text.ignored.any_match(&text)
                {
                    self.notices.push(text);
                }
            }
            Inbound::Reply(id, _) if self.barrier == Barrier::Sent(id) => {
                self.barrier = Barrier::Passed
            }
            Inbound::Damaged => self.spoke_unheard |= self.answered.is_some(),
            Inbound::Permission(_) | Inbound::Withdrawn(_) | Inbound::Reply(..) => {}
        }
    }

    pub(super) fn absorb_ready(&mut self) {
        while let Some(inbound) = self.inbox().ready() {
            self.absorb(inbound);
        }
    }

    /// Listens until `done`, or until the agent has been silent for `quiet`.
    pub(super) async fn absorb_until(&mut self, quiet: Duration, done: impl Fn(&Self) -> bool) {
        let listen = async {
            while !done(self) {
                let Ok(Some(inbound)) = timeout(quiet, self.inbox().next()).await else { return };
                self.absorb(inbound);
            }
        };
        let _ = timeout(LONGEST_QUIET_WAIT, listen).await;
    }

    /// Agents announce their commands a little after a session opens, and some never do.
    pub(crate) async fn await_commands(&mut self) {
        let patience = Duration::from_secs(2);
        self.absorb_until(patience, |session| session.options.commands.is_some()).await;
        self.options.commands.get_or_insert_default();
    }
}

fn record_replay(messages: &mut Vec<Message>, speaker: Speaker, text: &str) {
    let role = match speaker {
        Speaker::User => Role::User,
        Speaker::Answer => Role::Assistant,
        Speaker::Reasoning => return,
    };
    match messages
        .last_mut()
        .filter(|last| last.role == role)
        .and_then(|last| last.parts.last_mut())
    {
        Some(Part::Text(earlier)) => earlier.push_str(text),
        _ => messages.push(Message::new(role, [text.into()])),
    }
}
