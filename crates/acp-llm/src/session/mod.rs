//! One ACP session: opening it, setting it up, and ending it.

mod attachments;
mod branch;
mod clearing;
mod configure;
mod free_models;
mod idle;
pub(crate) mod inputs;
mod link;
mod listing;
mod mentions;
mod open;
mod options;
mod outside_turn;
mod readiness;
mod remarks;
mod rule_files;
mod servers;
mod spec;
mod system_prompt;
mod usage;

use std::sync::Arc;

use agent_client_protocol_schema::v1::{ContentBlock, PromptRequest};
use serde::Serialize;
use tokio::sync::broadcast;
use tokio::time::Instant;

use self::idle::Barrier;
use self::link::Link;
pub(crate) use self::open::Origin;
pub(crate) use self::options::Options;
pub(crate) use self::outside_turn::{LONGEST_QUIET_WAIT, QUIET};
pub(crate) use self::remarks::{Remark, remarks_in};
pub(crate) use self::rule_files::RuleFiles;
use self::rule_files::imported_names;
pub(crate) use self::spec::SessionSpec;
pub(crate) use self::system_prompt::SystemRoutes;
pub(crate) use self::usage::{Meter, Totals};
use crate::account::Hearsay;
use crate::agent::{Inbox, RunningAgent};
use crate::types::{AgentInfo, Message, Tuning};
use crate::util::Digest;

/// Dropping it cancels any running prompt, then closes the session.
pub(crate) struct AgentSession {
    pub agent: Arc<RunningAgent>,
    pub spec: Arc<SessionSpec>,
    pub options: Options,
    pub totals: Totals,
    pub hearsay: Hearsay,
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
    /// The suffix of the tags of the transcript that it was sent, if any.
    pub transcript_suffix: Option<String>,
    /// Where the agent can fork it after its last turn.
    pub cursor: Option<String>,
    /// Where a script of its profile can rewind it to, after its last turn.
    pub rewind_cursor: Option<String>,
    /// Its last answer was cancelled, and the agent may not have kept the text.
    pub has_lost_answer: bool,
    /// Its history is no longer the conversation's.
    pub divergence: Option<Divergence>,
    /// A summary may have taken the place of the project's rule files.
    pub has_lost_rule_files: bool,
    /// The agent's stderr, if its profile looks for anything there.
    pub stderr: Option<broadcast::Receiver<String>>,
    /// Whether it has said anything that no caller heard.
    spoke_unheard: bool,
    /// Whether the agent has yet to be seen fetching what the tool server offers it.
    awaits_listing: bool,
    barrier: Barrier,
    /// Whether it has needed a barrier before.
    has_gone_on: bool,
    /// What it was opened on, for as long as it could be cleared for another conversation.
    ground: Option<Digest>,
    /// The agent's id for its conversation, once it has been cleared.
    conversation_id: Option<String>,
    pub link: Link,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Divergence {
    /// The agent has put a summary in place of a plain model's history.
    Compacted,
    /// It holds an attempt that was dropped from the answer.
    FailedAttempt,
}

impl AgentSession {
    /// One of which nothing is known yet.
    fn unused(agent: Arc<RunningAgent>, spec: Arc<SessionSpec>, link: Link) -> Self {
        Self {
            agent,
            spec,
            options: Options::default(),
            totals: Totals::new(true),
            hearsay: Hearsay::default(),
            tuning: Tuning::default(),
            banner: None,
            notices: Vec::new(),
            replayed: None,
            answered: None,
            transcript_suffix: None,
            cursor: None,
            rewind_cursor: None,
            has_lost_answer: false,
            divergence: None,
            has_lost_rule_files: false,
            stderr: None,
            spoke_unheard: false,
            awaits_listing: false,
            barrier: Barrier::Due,
            has_gone_on: false,
            ground: None,
            conversation_id: None,
            link,
        }
    }

    pub(crate) fn id(&self) -> &str {
        self.link.id()
    }

    /// The id that callers get, which no other conversation has.
    pub(crate) fn shown_id(&self) -> &str {
        self.conversation_id.as_deref().unwrap_or(self.id())
    }

    pub(crate) fn inbox(&mut self) -> &mut Inbox {
        &mut self.link.resources().inbox
    }

    pub(crate) fn info(&self) -> AgentInfo {
        let commands = self.options.commands.clone().unwrap_or_default();
        AgentInfo { options: self.options.all.clone(), commands, ..self.agent.info.clone() }
    }

    pub(crate) fn prompt(&mut self, blocks: Vec<ContentBlock>) -> u64 {
        let request = PromptRequest::new(self.id().to_owned(), blocks);
        (self.cursor, self.rewind_cursor, self.has_lost_answer) = (None, None, false);
        self.agent.work.begin_prompt();
        let id = self.send("session/prompt", &request);
        *self.link.prompt.insert(id)
    }

    fn send(&mut self, method: &str, params: &impl Serialize) -> u64 {
        self.agent.connection.send(&self.link.resources().inbox, method, params)
    }
}
