//! All that a client has been told, in the form that the layers below read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Recorder;
use crate::profile::Rules;
use crate::session::SystemPrompt;
use crate::types::{Category, Decision, Error, ErrorKind, McpServer, PermissionRequest, Policy};
use crate::util::Digest;

/// The name of an agent that is given by a command or a connection.
pub(crate) const CUSTOM_AGENT: &str = "custom";

pub(crate) type PermissionCallback =
    Arc<dyn Fn(PermissionRequest) -> BoxFuture<'static, Option<Decision>> + Send + Sync>;

pub(crate) type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// The caller's own connection to an agent. It can be opened once.
pub(crate) struct GivenStreams {
    pub unopened: Mutex<Option<Streams>>,
    pub identity: String,
}

/// How long to wait for the agent. [`Duration::MAX`] means for ever.
///
/// ```
/// # use std::time::Duration;
/// let deadlines = acp_llm::Deadlines { turn: Duration::from_secs(90), ..Default::default() };
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadlines {
    /// For a new process to answer `initialize`. 60 s.
    pub start: Duration,
    /// For a session to open, or a setting to be confirmed. 60 s.
    pub open: Duration,
    /// For any sign of life during a turn. Waiting for the caller does not count. 10 min.
    pub silence: Duration,
    /// For a whole call, from the queue to the last event. 1 h.
    pub turn: Duration,
    /// For the agent to stop after a cancel, or to show life while it opens a session whose caller
    /// has gone. Its process is then ended. 5 s.
    pub cancel: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            start: seconds(60),
            open: seconds(60),
            silence: seconds(600),
            turn: seconds(3600),
            cancel: seconds(5),
        }
    }
}

/// What can change on a live session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tuning {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<String>,
    pub options: BTreeMap<String, String>,
}

impl Tuning {
    pub(crate) fn set(&mut self, id: String, value: String) {
        match Category::of(&id) {
            Some(Category::Model) => self.model = Some(value),
            Some(Category::Effort) => self.effort = Some(value),
            Some(Category::Mode) => self.mode = Some(value),
            None => drop(self.options.insert(id, value)),
        }
    }

    /// Fills what is not set from `fallback`.
    pub(crate) fn or(mut self, fallback: &Self) -> Self {
        self.model = self.model.or_else(|| fallback.model.clone());
        self.effort = self.effort.or_else(|| fallback.effort.clone());
        self.mode = self.mode.or_else(|| fallback.mode.clone());
        for (id, value) in &fallback.options {
            self.options.entry(id.clone()).or_insert_with(|| value.clone());
        }
        self
    }
}

/// The fields that serialize are those that define a session.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Settings {
    pub agent: String,
    #[serde(skip)]
    pub profile: Rules,
    #[serde(skip)]
    pub streams: Option<Arc<GivenStreams>>,
    /// None for a plain model.
    pub workspace: Option<PathBuf>,
    pub trusted: bool,
    pub policy: Policy,
    pub env: BTreeMap<String, String>,
    pub removed_env: BTreeSet<String>,
    pub credentials: BTreeMap<String, String>,
    pub auth_method: Option<String>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub allowed_tools: Option<Vec<String>>,
    pub max_turns: Option<u32>,
    pub record: Option<PathBuf>,
    #[serde(skip)]
    pub recorder: Option<Arc<Recorder>>,
    /// A person is there to log in, so the agent may offer methods that need a terminal.
    #[serde(skip)]
    pub logs_in: bool,
    #[serde(skip)]
    pub system: SystemPrompt,
    #[serde(skip)]
    pub tuning: Tuning,
    #[serde(skip)]
    pub on_permission: Option<PermissionCallback>,
    #[serde(skip)]
    pub fail_on_refusal: bool,
    #[serde(skip)]
    pub deadlines: Deadlines,
    #[serde(skip)]
    pub never_install: bool,
    #[serde(skip)]
    pub state_dir: Option<PathBuf>,
    #[serde(skip)]
    pub cache_dir: Option<PathBuf>,
    #[serde(skip)]
    pub digest: OnceLock<Digest>,
}

impl Settings {
    pub(crate) fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            let asks = self.on_permission.is_some();
            Digest::of(&(self, &self.profile.digest, asks, self.streams_identity()))
        })
    }

    pub(crate) fn streams_identity(&self) -> Option<&str> {
        self.streams.as_ref().map(|streams| streams.identity.as_str())
    }

    /// Whether the agent may be put in a mode that acts without asking.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.policy == Policy::ApproveAll && self.on_permission.is_none()
    }

    pub(crate) fn has_own_tools(&self) -> bool {
        self.policy != Policy::DenyAll || self.on_permission.is_some()
    }

    /// A variable as the agent would get it from the user.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        if self.removed_env.contains(name) {
            return None;
        }
        let given = [&self.credentials, &self.env, &self.profile.env];
        given.iter().find_map(|set| set.get(name).cloned()).or_else(|| std::env::var(name).ok())
    }

    pub(crate) fn timed_out(&self, deadline: &str, limit: Duration, failed_to: &str) -> Error {
        let agent = &self.agent;
        let message =
            format!("{agent} did not {failed_to} within {limit:?} (the {deadline} deadline)");
        Error::new(ErrorKind::TimedOut, message)
    }
}
