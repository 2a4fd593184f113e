use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::profile::split_command;
use crate::types::{McpServer, Policy};

/// A client's settings as data: the form that flags, aliases and the file's defaults share.
/// Each field is the [`ClientBuilder`](crate::ClientBuilder) method of the same name.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Preset {
    /// The agent's name.
    pub agent: Option<String>,
    /// In place of a name: the agent's command line.
    pub command: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The reasoning effort.
    pub effort: Option<String>,
    /// The agent's mode.
    pub mode: Option<String>,
    /// The agent's other options.
    #[serde(deserialize_with = "crate::types::as_texts")]
    pub options: BTreeMap<String, String>,
    /// A system prompt in place of the agent's own.
    pub system: Option<String>,
    /// Text to follow the system prompt.
    pub append_system: Option<String>,
    /// The workspace.
    pub cwd: Option<PathBuf>,
    /// Whether the agent runs as a plain model; a `cwd` means that it does not.
    pub plain: Option<bool>,
    /// Whether the workspace's own agent settings load.
    pub trust: Option<bool>,
    /// The permission policy.
    pub permissions: Option<Policy>,
    /// Whether a refused permission fails the turn.
    pub fail_on_refusal: Option<bool>,
    /// Variables for the agent.
    #[serde(deserialize_with = "crate::types::as_texts")]
    pub env: BTreeMap<String, String>,
    /// Variables that hold secrets.
    pub credentials: BTreeMap<String, String>,
    /// The ACP auth method to use when the agent is not logged in.
    pub auth_method: Option<String>,
    /// MCP servers.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// A JSON file of further MCP servers.
    pub mcp_config: Option<PathBuf>,
    /// The only tools of its own that the agent may use.
    pub allowed_tools: Option<Vec<String>>,
    /// The most model calls for one prompt.
    pub max_turns: Option<u32>,
    /// The deadline for a whole call, written as `90s` or `10m`.
    #[serde(deserialize_with = "super::duration")]
    pub timeout: Option<Duration>,
}

impl Preset {
    /// Fills what is not set from `fallback`. What only one agent would understand is left out if
    /// the two name different agents.
    #[must_use]
    pub fn or(self, fallback: &Self) -> Self {
        let mut base = fallback.clone();
        if self.agent.is_some() || self.command.is_some() {
            let named = base.agent.is_some() || base.command.is_some();
            if named && (&base.agent, &base.command) != (&self.agent, &self.command) {
                (base.model, base.effort, base.mode, base.auth_method) = Default::default();
                (base.options, base.allowed_tools, base.credentials) = Default::default();
            }
            (base.agent, base.command) = (self.agent, self.command);
        }
        if self.cwd.is_some() || self.plain.is_some() {
            let kept = base.cwd.filter(|_| self.plain == Some(false));
            (base.cwd, base.plain) = (self.cwd.or(kept), self.plain);
        }
        base.options.extend(self.options);
        base.env.extend(self.env);
        base.credentials.extend(self.credentials);
        base.mcp_servers.extend(self.mcp_servers);
        Self {
            model: self.model.or(base.model),
            effort: self.effort.or(base.effort),
            mode: self.mode.or(base.mode),
            system: self.system.or(base.system),
            append_system: self.append_system.or(base.append_system),
            trust: self.trust.or(base.trust),
            permissions: self.permissions.or(base.permissions),
            fail_on_refusal: self.fail_on_refusal.or(base.fail_on_refusal),
            auth_method: self.auth_method.or(base.auth_method),
            mcp_config: self.mcp_config.or(base.mcp_config),
            allowed_tools: self.allowed_tools.or(base.allowed_tools),
            max_turns: self.max_turns.or(base.max_turns),
            timeout: self.timeout.or(base.timeout),
            ..base
        }
    }

    /// Paths in a file are relative to that file, wherever the program runs.
    pub(super) fn anchor(&mut self, folder: &Path) {
        for path in [&mut self.cwd, &mut self.mcp_config].into_iter().flatten() {
            *path = super::anchored(path, folder);
        }
        if let Some(mut words) = self.command.as_deref().and_then(split_command)
            && words[0].contains(std::path::is_separator)
        {
            super::anchor_program(&mut words[0], folder);
            let line = shlex::try_join(words.iter().map(String::as_str)).ok();
            self.command = line.or(self.command.take());
        }
    }
}

// Variables and credentials may be secrets.
impl std::fmt::Debug for Preset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Preset").field("agent", &self.agent).finish_non_exhaustive()
    }
}
