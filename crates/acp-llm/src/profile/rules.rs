//! A profile, in the form that the code reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::account::{BillingRules, QuotaRules};
use super::activities::ActivityRules;
use super::matching::{Matcher, Pattern, Patterns};
use super::models::ModelRules;
use super::policy::PolicyRules;
use super::reads::Reads;
use super::sandbox::SandboxRules;
use super::setup::Setup;
use super::tools::ToolRules;
use super::{Inquiry, SignalRule};
use crate::types::Result;
use crate::util::Digest;

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Rules {
    #[serde(skip)]
    pub digest: Digest,
    pub title: Option<String>,
    pub homepage: Option<String>,
    pub verified: Option<String>,
    pub(super) oldest_safe: Option<String>,
    /// These two are gone once the other profile has been taken in.
    pub extends: Option<String>,
    pub(super) renamed: BTreeMap<String, String>,
    pub command: Vec<String>,
    /// The agent's own program, if `command` is only an adapter for it.
    pub adapts: Option<String>,
    /// Text that only this agent's program contains.
    pub signature: Option<String>,
    pub sandbox: SandboxRules,
    pub reads: Reads,
    pub env: BTreeMap<String, String>,
    pub login: Option<String>,
    pub login_commands: BTreeMap<String, Vec<String>>,
    pub overrides_subscription: Vec<String>,
    pub billing: BillingRules,
    pub quota: QuotaRules,
    pub auth: Vec<Auth>,
    pub install: Option<Install>,
    pub max_sessions: Option<usize>,
    pub retire_after: Option<usize>,
    pub shares_process: bool,
    pub shares_directory: bool,
    pub mcp_leaks_between_sessions: bool,
    pub drops_binary_files: bool,
    pub drops_images: bool,
    pub drops_stdio_servers: bool,
    pub archives_deleted_sessions: bool,
    pub stores_empty_sessions: bool,
    pub forks_are_open: bool,
    pub saves_before_reply: bool,
    /// Where an update of an activity has more of what its command has printed.
    pub printed_output: Option<String>,
    pub late_text: LateText,
    pub after_cancel: AfterCancel,
    pub command_prefixes: Vec<String>,
    pub safe_modes: Option<Vec<String>>,
    pub unsafe_commands: Vec<String>,
    pub permission_call_id: Option<String>,
    pub policy: PolicyRules,
    pub retries: Option<Retries>,
    /// Errors that are really finish reasons.
    pub finishes: BTreeMap<String, Pattern>,
    pub signals: Vec<SignalRule>,
    pub client_capabilities: serde_json::Map<String, Value>,
    pub activities: ActivityRules,
    pub errors: ErrorRules,
    pub usage: UsageRules,
    pub text: TextRules,
    pub tools: ToolRules,
    pub limits: Limits,
    pub(super) models: ModelRules,
    pub model_inputs: Option<Inquiry>,
    pub clashing_servers: Option<Inquiry>,
    pub failed_servers: Option<FailedServers>,
    pub setup: Vec<Setup>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            digest: Digest::default(),
            title: None,
            homepage: None,
            verified: None,
            oldest_safe: None,
            extends: None,
            renamed: BTreeMap::new(),
            command: Vec::new(),
            adapts: None,
            signature: None,
            sandbox: SandboxRules::default(),
            reads: Reads::default(),
            env: BTreeMap::new(),
            login: None,
            login_commands: BTreeMap::new(),
            overrides_subscription: Vec::new(),
            billing: BillingRules::default(),
            quota: QuotaRules::default(),
            auth: Vec::new(),
            install: None,
            max_sessions: None,
            retire_after: None,
            shares_process: true,
            shares_directory: false,
            mcp_leaks_between_sessions: false,
            drops_binary_files: false,
            drops_images: false,
            drops_stdio_servers: false,
            archives_deleted_sessions: false,
            stores_empty_sessions: true,
            forks_are_open: false,
            saves_before_reply: false,
            printed_output: None,
            late_text: LateText::Unknown,
            after_cancel: AfterCancel::Unknown,
            command_prefixes: vec!["/".into()],
            safe_modes: None,
            unsafe_commands: Vec::new(),
            permission_call_id: None,
            policy: PolicyRules::default(),
            retries: None,
            finishes: BTreeMap::new(),
            signals: Vec::new(),
            client_capabilities: serde_json::Map::new(),
            activities: ActivityRules::default(),
            errors: ErrorRules::default(),
            usage: UsageRules::default(),
            text: TextRules::default(),
            tools: ToolRules::default(),
            limits: Limits::default(),
            models: ModelRules::default(),
            model_inputs: None,
            clashing_servers: None,
            failed_servers: None,
            setup: Vec::new(),
        }
    }
}

/// In a key it stands for the profile that it was read from.
impl serde::Serialize for Rules {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.digest.serialize(to)
    }
}

impl Rules {
    /// None if any version will do.
    pub(crate) fn oldest_safe(&self) -> Option<&str> {
        self.oldest_safe.as_deref().filter(|version| *version != "any")
    }

    /// Without a list, goes by the words that agents use for modes that don't ask.
    pub(crate) fn is_safe_mode(&self, mode: &str) -> bool {
        const UNASKING: [&str; 8] =
            ["yolo", "bypass", "auto", "accept", "full", "write", "skip", "danger"];
        match &self.safe_modes {
            Some(safe) => safe.iter().any(|safe| safe == mode),
            None => !UNASKING.iter().any(|word| mode.to_lowercase().contains(word)),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Auth {
    pub method: String,
    pub env: Vec<String>,
    #[serde(default)]
    pub only_at_open: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Install {
    pub npm: Vec<String>,
    pub node: u32,
    pub pypi: Vec<String>,
    /// The versions that run those packages, such as "3.12", in order of preference.
    pub python: Vec<String>,
    /// Whether the packages' own code may run while they are installed.
    pub scripts: bool,
}

impl Install {
    pub(crate) fn is_python(&self) -> bool {
        !self.pypi.is_empty()
    }

    /// The agent's own comes first.
    pub(crate) fn packages(&self) -> &[String] {
        if self.is_python() { &self.pypi } else { &self.npm }
    }
}

impl std::fmt::Display for Install {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.packages().join(" and "))
    }
}

/// Where the reply that opens a session says which MCP servers did not start.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FailedServers {
    list: String,
    when: Matcher,
    name: String,
}

impl FailedServers {
    pub(crate) fn in_reply<'a>(&'a self, reply: &'a Value) -> impl Iterator<Item = &'a str> {
        let entries = reply.pointer(&self.list).and_then(Value::as_array).into_iter().flatten();
        entries.filter(|it| self.when.is_in(it)).filter_map(|it| it.pointer(&self.name)?.as_str())
    }
}

/// How to count the failed model calls of an agent that has no setting for its retries.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retries {
    /// A line that has the session's id. The first group is the cause.
    pub stderr: Option<Pattern>,
    pub update: Option<Matcher>,
    /// Points to the cause in such an update.
    #[serde(default)]
    pub cause: String,
    /// Causes that the agent gets past by itself.
    #[serde(default)]
    pub uncounted: Patterns,
    pub limit: usize,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ErrorRules {
    /// The session is gone, and the request was not acted on.
    pub lost_session: Patterns,
    /// The process runs, but will serve no more.
    pub spent: Patterns,
    /// The model's answer broke off, and the agent did not try again.
    pub interrupted: Patterns,
    /// It has no login, or no provider to log in to.
    pub not_logged_in: Patterns,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LateText {
    Never,
    Sometimes,
    Unknown,
}

/// What stays in a session's history of a turn that was cancelled.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AfterCancel {
    KeepsAnswer,
    KeepsPrompt,
    Unknown,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct UsageRules {
    pub counts: Counts,
    /// None: the agent's own total tells.
    pub input_includes_cached: Option<bool>,
    pub output_includes_reasoning: Option<bool>,
}

impl Default for UsageRules {
    fn default() -> Self {
        Self { counts: Counts::Turn, input_includes_cached: None, output_includes_reasoning: None }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Counts {
    Turn,
    SessionTotal,
    ChunkMeta,
    LastCall,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct TextRules {
    pub ignored: Patterns,
    pub notices: Patterns,
    pub failures: Patterns,
    pub echoes: Patterns,
    pub banner: Option<String>,
    pub failed_when: Option<Matcher>,
    /// Each call of the model is one message, so a new one that nothing explains may be a retry.
    pub message_is_call: bool,
    /// After a retry, the attempt that failed stays in the session's history.
    pub keeps_failed_attempts: bool,
}

/// How much an agent can be sent at once.
#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Limits {
    pub message_bytes: usize,
    pub prompt_chars: Option<usize>,
    /// Beyond either of these, it may scale an image down or compress it.
    pub image_side: Option<usize>,
    pub image_bytes: Option<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        // At a longer line, ACP's own SDK ends the connection.
        Self { message_bytes: 32 << 20, prompt_chars: None, image_side: None, image_bytes: None }
    }
}
