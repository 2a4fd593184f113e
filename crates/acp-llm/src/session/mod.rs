//! One ACP session: opening it, setting it up, and ending it.

mod configure;
mod idle;
mod open;
mod options;
mod spec;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    CancelNotification, CloseSessionRequest, ContentBlock, PromptRequest,
};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use self::idle::Barrier;
pub(crate) use self::open::Origin;
pub(crate) use self::options::Options;
pub(crate) use self::spec::{SessionSpec, SystemPrompt, join};
pub(crate) use self::usage::{Meter, Totals};
use crate::agent::{
    Decoder, Inbound, Inbox, Reply, RunningAgent, SessionDirectory, Speaker, classify,
};
use crate::config::{Settings, Tuning};
use crate::tool_server::Endpoint;
use crate::types::{AgentInfo, Message, Result};

/// How long an agent that writes after its reply must be silent before it counts as done.
pub(crate) const QUIET: Duration = Duration::from_millis(250);
/// The longest that silence is waited for.
pub(crate) const LONGEST_QUIET_WAIT: Duration = Duration::from_secs(5);

/// Dropping it cancels any running prompt, then closes the session.
pub(crate) struct AgentSession {
    pub agent: Arc<RunningAgent>,
    pub spec: Arc<SessionSpec>,
    pub options: Options,
    pub totals: Totals,
    /// What it was last brought to.
    pub tuning: Tuning,
    /// The greeting that the agent sends as if it were an answer.
    pub banner: Option<String>,
    /// Remarks made outside any turn, for the next one to report.
    pub notices: Vec<String>,
    /// What the agent replayed on loading, if it was asked for.
    pub replayed: Option<Vec<Message>>,
    /// When the last prompt was answered.
    pub answered: Option<Instant>,
    /// Whether it has said anything that no caller heard.
    spoke_unheard: bool,
    barrier: Barrier,
    /// Whether it has needed a barrier before.
    has_gone_on: bool,
    pub link: Link,
}

/// The parts of a session that must outlive it until the agent has stopped.
pub(crate) struct Link {
    parts: Option<Parts>,
    /// The id of the prompt that has not been answered yet.
    pub prompt: Option<u64>,
    pub cancel_sent: bool,
    pub cancel_deadline: Duration,
}

pub(crate) struct Parts {
    pub inbox: Inbox,
    pub endpoint: Option<Endpoint>,
    agent: Arc<RunningAgent>,
    directory: Option<Arc<SessionDirectory>>,
}

impl Link {
    pub(crate) fn parts(&mut self) -> &mut Parts {
        self.parts.as_mut().expect("they are taken only on drop")
    }

    pub(crate) fn id(&self) -> &str {
        self.parts.as_ref().map_or("", |parts| &parts.inbox.session_id)
    }

    pub(crate) fn cancel(&mut self) {
        if self.prompt.is_some() && !std::mem::replace(&mut self.cancel_sent, true) {
            let cancel = CancelNotification::new(self.id().to_owned());
            self.parts().agent.connection.notify("session/cancel", &cancel);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.cancel();
        let (Some(mut parts), Some(prompt)) = (self.parts.take(), self.prompt) else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return parts.agent.retire();
        };
        let limit = self.cancel_deadline;
        runtime.spawn(async move {
            let stopped = async {
                while let Some(inbound) = parts.inbox.next().await {
                    if matches!(inbound, Inbound::Reply(id, _) if id == prompt) {
                        break;
                    }
                }
            };
            // An agent that ignores a cancel would go on working unwatched.
            if timeout(limit, stopped).await.is_err() {
                parts.agent.retire();
            }
        });
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if self.agent.info.capabilities.close_session {
            let close = CloseSessionRequest::new(self.inbox.session_id.clone());
            self.agent.connection.send_and_forget("session/close", &close);
        }
    }
}

impl AgentSession {
    pub(crate) fn id(&self) -> &str {
        self.link.id()
    }

    pub(crate) fn inbox(&mut self) -> &mut Inbox {
        &mut self.link.parts().inbox
    }

    pub(crate) fn info(&self) -> AgentInfo {
        let commands = self.options.commands.clone().unwrap_or_default();
        AgentInfo { options: self.options.all.clone(), commands, ..self.agent.info.clone() }
    }

    pub(crate) fn prompt(&mut self, blocks: Vec<ContentBlock>) -> u64 {
        let request = PromptRequest::new(self.id().to_owned(), blocks);
        let id = self.send("session/prompt", &request);
        *self.link.prompt.insert(id)
    }

    fn send(&mut self, method: &str, params: &impl Serialize) -> u64 {
        self.agent.connection.send(&self.link.parts().inbox, method, params)
    }

    /// A request outside any turn.
    async fn call(
        &mut self,
        settings: &Settings,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Value> {
        let limit = settings.deadlines.open;
        let id = self.send(method, params);
        match timeout(limit, self.reply_to(id)).await {
            Ok(Some(reply)) => reply.map_err(|error| classify::from_agent(settings, error)),
            Ok(None) => Err(self.agent.exit_error(settings).await),
            Err(_) => {
                self.agent.retire();
                Err(settings.timed_out("open", limit, &format!("answer `{method}`")))
            }
        }
    }

    async fn reply_to(&mut self, request: u64) -> Option<Reply> {
        loop {
            match self.inbox().next().await? {
                Inbound::Reply(id, reply) if id == request => return Some(*reply),
                other => self.absorb(other),
            }
        }
    }

    /// Takes in what arrives outside a turn. None of it joins an answer.
    fn absorb(&mut self, inbound: Inbound) {
        match inbound {
            Inbound::Update(update) => {
                self.options.observe(&update);
                self.totals.observe(&update);
            }
            Inbound::Chunk(chunk) => {
                let text = Decoder::default().decode(chunk.text);
                if self.answered.is_some() {
                    self.spoke_unheard |= !text.is_empty();
                    if self.spoke_unheard {
                        self.agent.connection.note_late_text();
                    }
                } else if let Some(messages) = &mut self.replayed {
                    open::record_replay(messages, chunk.speaker, &text);
                } else if chunk.speaker == Speaker::Answer
                    && self.notices.len() < 16
                    && !self.spec.settings.profile.text.ignored.any_match(&text)
                {
                    self.notices.push(text);
                }
            }
            Inbound::Reply(id, _) if self.barrier == Barrier::Sent(id) => {
                self.barrier = Barrier::Passed
            }
            Inbound::Damaged => self.spoke_unheard |= self.answered.is_some(),
            Inbound::Permission(_) | Inbound::Reply(..) => {}
        }
    }

    fn absorb_ready(&mut self) {
        while let Some(inbound) = self.inbox().ready() {
            self.absorb(inbound);
        }
    }

    /// Listens until `done`, or until the agent has been silent for `quiet`.
    async fn absorb_until(&mut self, quiet: Duration, done: impl Fn(&Self) -> bool) {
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
