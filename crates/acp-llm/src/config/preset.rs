use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::profile::split_command;
use crate::types::{Billing, McpServer, Policy, Sandbox};

/// A client's settings as data: the form that flags, aliases and the file's defaults share.
/// Each field is the [`ClientBuilder`](crate::ClientBuilder) method of the same name.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Preset {
    /// The name of the agent to run. In `[defaults]` it can also name an alias. The default is the
    /// first agent that is installed.
    pub agent: Option<String>,
    /// A program that speaks ACP, with its arguments, as one line. Give this or `agent`.
    pub command: Option<String>,
    /// The model, by an id or a name from `acp-llm models`. The default is the agent's own.
    pub model: Option<String>,
    /// The reasoning effort, by an id or a name from `acp-llm models`. The default is the agent's
    /// own.
    pub effort: Option<String>,
    /// The agent's mode, by an id or a name from `acp-llm models`. The default is the agent's own.
    pub mode: Option<String>,
    /// The agent's other options, by id. The values are strings.
    #[serde(deserialize_with = "crate::types::as_texts")]
    pub options: BTreeMap<String, String>,
    /// A system prompt that replaces the agent's own.
    pub system: Option<String>,
    /// Text to add after the system prompt.
    pub append_system: Option<String>,
    /// The directory that the agent works in. The default is the current directory.
    pub cwd: Option<PathBuf>,
    /// Whether to run the agent as a plain model: in an empty directory, without its own tools and
    /// prompt. It is off unless you set it, and `--cwd` overrides it.
    pub plain: Option<bool>,
    /// Whether to load the directory's own agent settings, which can run programs. It is off unless
    /// you set it.
    pub trust: Option<bool>,
    /// What the agent may do without asking: `deny-all`, `approve-reads`, `approve-edits` or
    /// `approve-all`. The default is `approve-reads`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub permissions: Option<Policy>,
    /// Commands that the agent may run, each as the words that it begins with, such as
    /// `["cargo test"]`.
    pub allow_command: Vec<String>,
    /// Tools of MCP servers that the agent may call, each as `SERVER/TOOL` or `SERVER/*`.
    pub allow_tool: Vec<String>,
    /// Which agents the kernel confines: `auto` for those whose profile does not hold the policy,
    /// `always` or `off`. The default is `auto`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub sandbox: Option<Sandbox>,
    /// Folders in which a confined agent may read and write, beside its own state.
    pub writable: Vec<PathBuf>,
    /// Whether the first refused permission fails the turn. It is off unless you set it.
    pub fail_on_refusal: Option<bool>,
    /// Environment variables for the agent.
    #[serde(deserialize_with = "crate::types::as_texts")]
    pub env: BTreeMap<String, String>,
    /// Environment variables that hold secrets. Their values are kept out of errors and records.
    pub credentials: BTreeMap<String, String>,
    /// The login method to use if the agent is not logged in, by its id from
    /// `acp-llm login --list`.
    pub auth_method: Option<String>,
    /// MCP servers for the agent to connect to, by name.
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, serde_json::Value>"))]
    #[serde(deserialize_with = "crate::types::enabled_servers")]
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// A JSON file that lists more MCP servers.
    pub mcp_config: Option<PathBuf>,
    /// Limits the agent's own tools to those with these names. By default it has all of them.
    pub allowed_tools: Option<Vec<String>>,
    /// How many model calls the agent may make for one prompt. The default is the agent's own
    /// limit.
    pub max_turns: Option<u32>,
    /// How long a whole call may take, such as `"90s"` or `"10m"`. It sets the `turn` deadline.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(deserialize_with = "super::duration")]
    pub timeout: Option<Duration>,
    /// What may pay: `auto`, `subscription` or `api`. The default is `auto`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub billing: Option<Billing>,
    /// The use of the plan from which no turn starts, such as `"80%"`. By default there is no
    /// limit but the plan's own.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(deserialize_with = "super::percent")]
    pub max_quota: Option<f64>,
    /// Whether a turn may start once the agent reports paid extra usage. It may by default, except
    /// in `acp-llm batch`, and never with the billing `subscription`.
    pub allow_extra_usage: Option<bool>,
    /// How long a call may wait for a limit to reset, such as `"5h"`. By default, or with 0, it
    /// fails at once.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(deserialize_with = "super::wait")]
    pub wait: Option<Duration>,
    /// Who answers if the agent cannot, in order. Each is `AGENT`, `AGENT/MODEL` or an alias. By
    /// default there is none.
    pub fallback: Option<Vec<String>>,
    /// How long `ask`, `chat` and `batch` keep the agent running after a command, such as `"10m"`.
    /// By default, or with 0, it ends with the command. Nothing else uses this key.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(deserialize_with = "super::wait")]
    pub keep_warm: Option<Duration>,
    #[serde(skip)]
    pub(crate) provenance: Provenance,
}

/// What a preset has from the file. A fallback takes less of that than of what was given.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Provenance {
    pub alias: Option<String>,
    /// The variables and credentials that an alias has set.
    pub variables: BTreeSet<String>,
    pub has_billing: bool,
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
                base.writable.clear();
                (base.fallback, base.provenance.alias) = (None, None);
            }
            (base.agent, base.command) = (self.agent, self.command);
        }
        if self.cwd.is_some() || self.plain.is_some() {
            let kept = base.cwd.filter(|_| self.plain == Some(false));
            (base.cwd, base.plain) = (self.cwd.or(kept), self.plain);
        }
        // What was allowed beside another policy must not widen this one.
        if self.permissions.is_some_and(|policy| Some(policy) != base.permissions) {
            (base.allow_command, base.allow_tool) = Default::default();
        }
        let from_file = &mut base.provenance;
        let is_overridden =
            |name| self.env.contains_key(name) || self.credentials.contains_key(name);
        from_file.variables =
            from_file.variables.iter().filter(|it| !is_overridden(*it)).cloned().collect();
        from_file.variables.extend(self.provenance.variables);
        from_file.alias = self.provenance.alias.or(from_file.alias.take());
        if self.billing.is_some() {
            from_file.has_billing = self.provenance.has_billing;
        }
        base.allow_command.extend(self.allow_command);
        base.allow_tool.extend(self.allow_tool);
        base.writable.extend(self.writable);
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
            sandbox: self.sandbox.or(base.sandbox),
            fail_on_refusal: self.fail_on_refusal.or(base.fail_on_refusal),
            auth_method: self.auth_method.or(base.auth_method),
            mcp_config: self.mcp_config.or(base.mcp_config),
            allowed_tools: self.allowed_tools.or(base.allowed_tools),
            max_turns: self.max_turns.or(base.max_turns),
            timeout: self.timeout.or(base.timeout),
            billing: self.billing.or(base.billing),
            max_quota: self.max_quota.or(base.max_quota),
            allow_extra_usage: self.allow_extra_usage.or(base.allow_extra_usage),
            wait: self.wait.or(base.wait),
            keep_warm: self.keep_warm.or(base.keep_warm),
            fallback: self.fallback.or(base.fallback),
            ..base
        }
    }

    /// Notes that this is a table of the file: the alias of that name, or else the defaults.
    pub(super) fn mark_as_read(&mut self, alias: Option<&String>) {
        let names = self.env.keys().chain(self.credentials.keys()).filter(|_| alias.is_some());
        let (variables, has_billing) = (names.cloned().collect(), self.billing.is_some());
        self.provenance = Provenance { alias: alias.cloned(), variables, has_billing };
    }

    /// Paths in a file are relative to that file, wherever the program runs.
    pub(super) fn anchor(&mut self, folder: &Path) {
        let single = [&mut self.cwd, &mut self.mcp_config].into_iter().flatten();
        for path in single.chain(&mut self.writable) {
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
