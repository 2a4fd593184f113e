//! All that a client has been told, grouped by how much each setting defines.
//!
//! The keys that decide what may be shared are digests of these whole groups, so a new setting
//! needs only to be put in the right one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::{Deadlines, GivenStreams, Hints, Recorder};
use crate::profile::Rules;
use crate::types::{
    Billing, Decision, Error, ErrorKind, McpServer, McpTool, PermissionRequest, Policy, Sandbox,
    SystemPrompt, Tuning,
};
use crate::util::{Digest, variables};

/// The name of an agent that is given by a command or a connection.
pub(crate) const CUSTOM_AGENT: &str = "custom";

pub(crate) type PermissionCallback =
    Arc<dyn Fn(PermissionRequest) -> BoxFuture<'static, Option<Decision>> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub process: ProcessSettings,
    pub session: SessionSettings,
    pub call: CallSettings,
    keys: Keys,
}

/// Digests of the groups. A clone has none, as it is made in order to be changed.
#[derive(Default)]
struct Keys(OnceLock<[Digest; 2]>);

impl Clone for Keys {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Clients share a process only if these are equal.
#[derive(Clone, Default, Serialize)]
pub(crate) struct ProcessSettings {
    pub agent: String,
    pub profile: Rules,
    pub streams: Option<Arc<GivenStreams>>,
    /// None for a plain model.
    pub workspace: Option<PathBuf>,
    pub sandbox: Sandbox,
    /// What a confined agent may write beside its state.
    pub writable: BTreeSet<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub removed_env: BTreeSet<String>,
    pub credentials: BTreeMap<String, String>,
    pub auth_method: Option<String>,
    pub billing: Billing,
    /// Other people may be calling, so an inherited key is not held back for a subscription.
    pub is_shared: bool,
    /// The keys that are kept from the agent, so that they cannot pay.
    pub withheld_keys: BTreeSet<String>,
    /// Why this fallback must not be started.
    pub refusal: Option<String>,
    pub recorder: Option<Arc<Recorder>>,
    pub cache_dir: Option<PathBuf>,
    pub never_install: bool,
    /// A person is there to log in, so the agent may offer methods that need a terminal.
    pub logs_in: bool,
}

/// Clients share a session only if these are equal too.
#[derive(Clone, Default, Serialize)]
pub(crate) struct SessionSettings {
    pub trusted: bool,
    pub policy: Policy,
    /// The words that a command may begin with, whatever the policy.
    pub allowed_commands: Vec<Vec<String>>,
    /// Tools of MCP servers that may be called, whatever the policy.
    pub allowed_mcp_tools: Vec<McpTool>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub allowed_tools: Option<Vec<String>>,
    pub max_turns: Option<u32>,
}

/// What each call brings along. Where one of these shapes a session, it does so as a fact that the
/// profile's rules see, and the facts are part of the session's key.
#[derive(Clone, Default, Serialize)]
pub(crate) struct CallSettings {
    pub system: SystemPrompt,
    pub tuning: Tuning,
    #[serde(skip)]
    pub on_permission: Option<PermissionCallback>,
    pub fail_on_refusal: bool,
    pub deadlines: Deadlines,
    /// The use of the plan, in percent, from which no turn starts.
    pub max_quota: Option<f64>,
    pub refuses_extra_usage: bool,
    /// How long a call may wait for a limit to reset.
    pub wait: Option<Duration>,
    pub has_fallbacks: bool,
    /// The alias by which the user has named the agent.
    pub alias: Option<String>,
    pub state_dir: Option<PathBuf>,
    #[serde(skip)]
    pub hints: Hints,
}

impl SessionSettings {
    /// Whether some command or tool is allowed beside the policy.
    pub(crate) fn allows_more(&self) -> bool {
        !self.allowed_commands.is_empty() || !self.allowed_mcp_tools.is_empty()
    }
}

impl Settings {
    /// What stands for `process`, and what for `session`.
    pub(crate) fn keys(self: &Arc<Self>) -> [Digest; 2] {
        *self.keys.0.get_or_init(|| [Digest::of(&self.process), Digest::of(&self.session)])
    }

    pub(crate) fn agent(&self) -> &str {
        &self.process.agent
    }

    pub(crate) fn profile(&self) -> &Rules {
        &self.process.profile
    }

    /// None for a plain model.
    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.process.workspace.as_deref()
    }

    /// Whether the agent may be put in a mode that acts without asking.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.session.policy == Policy::ApproveAll && self.call.on_permission.is_none()
    }

    /// Whether a turn may start that the vendor would charge for, past a spent plan.
    pub(crate) fn allows_extra_usage(&self) -> bool {
        !self.call.refuses_extra_usage && self.process.billing != Billing::Subscription
    }

    pub(crate) fn has_own_tools(&self) -> bool {
        self.session.policy != Policy::DenyAll || self.call.on_permission.is_some()
    }

    /// A variable as the agent would get it from the user.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let process = &self.process;
        let mut removed = process.removed_env.iter().chain(&process.withheld_keys);
        if removed.any(|it| variables::is_same(it, name)) {
            return None;
        }
        self.given_variable(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub(super) fn given_variable(&self, name: &str) -> Option<&String> {
        let mut given = self.given_variables().into_iter().flatten();
        given.find(|(it, _)| variables::is_same(it, name)).map(|(_, value)| value)
    }

    pub(crate) fn set_search_path(&mut self, path: &std::ffi::OsStr) {
        self.process.env.retain(|name, _| !variables::is_same(name, "PATH"));
        self.process.env.insert("PATH".into(), path.to_string_lossy().into());
    }

    /// Those that were given to acp-llm itself, the ones that win first.
    pub(crate) fn given_variables(&self) -> [&BTreeMap<String, String>; 3] {
        [&self.process.credentials, &self.process.env, &self.process.profile.env]
    }

    pub(crate) fn cache_dir(&self) -> Result<PathBuf, Error> {
        self.process.cache_dir.clone().map_or_else(super::places::cache_dir, Ok)
    }

    pub(crate) fn has_variable(&self, name: &str) -> bool {
        self.variable(name).is_some_and(|value| !value.is_empty())
    }

    pub(crate) fn timed_out(&self, deadline: &str, limit: Duration, failed_to: &str) -> Error {
        let agent = self.agent();
        let message =
            format!("{agent} did not {failed_to} within {limit:?} (the {deadline} deadline)");
        Error::new(ErrorKind::TimedOut, message)
    }
}
