//! Everything that makes a session what it is. Only equal specs can share one.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::config::{Settings, Tuning};
use crate::profile::{Condition, Facts, Recipe, SessionSetup};
use crate::tool_server::{SERVER_NAME, offered_names};
use crate::types::{Error, Policy, Result, Tool};
use crate::util::Digest;

/// A system prompt: text that replaces the agent's own, and text that follows it.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct SystemPrompt {
    pub replace: Option<String>,
    pub append: Option<String>,
}

pub(crate) struct SessionSpec {
    pub settings: Arc<Settings>,
    pub tools: Vec<Tool>,
    pub named: bool,
    pub digest: Digest,
    system: SystemPrompt,
    /// The model and effort, where they must be given at launch.
    at_launch: (Option<String>, Option<String>),
    /// The recipe before there is a directory for its files.
    outline: OnceLock<Recipe>,
    process_key: OnceLock<Digest>,
}

impl SessionSpec {
    pub(crate) fn new(
        settings: &Arc<Settings>,
        mut system: SystemPrompt,
        tools: Vec<Tool>,
        tuning: &Tuning,
        named: bool,
    ) -> Arc<Self> {
        if settings.workspace.is_none() {
            // A plain model has no prompt of its own to append to.
            system.replace = join(system.replace, system.append.take());
        }
        let if_at_launch = |condition, value: &Option<String>| {
            value.clone().filter(|_| settings.profile.names(condition))
        };
        let at_launch = (
            if_at_launch(Condition::Model, &tuning.model),
            if_at_launch(Condition::Effort, &tuning.effort),
        );
        let mut sorted = tools.clone();
        sorted.iter_mut().for_each(|tool| tool.parameters.sort_all_objects());
        let digest = Digest::of(&(settings.digest(), &system, sorted, &at_launch, named));
        let (outline, process_key) = Default::default();
        let settings = settings.clone();
        Arc::new(Self { settings, tools, named, digest, system, at_launch, outline, process_key })
    }

    pub(crate) fn recipe(&self, files: &Path) -> Recipe {
        self.settings.profile.recipe(&self.facts(files))
    }

    pub(crate) fn facts<'a>(&'a self, files: &'a Path) -> Facts<'a> {
        let settings = &*self.settings;
        let access = match settings.policy {
            _ if settings.on_permission.is_some() => Condition::Asks,
            Policy::DenyAll => Condition::NoTools,
            Policy::ApproveReads => Condition::ReadsOnly,
            Policy::ApproveAll => Condition::ApproveAll,
        };
        Facts {
            settings,
            access,
            files,
            system: self.system.replace.as_deref(),
            append_system: self.system.append.as_deref(),
            model: self.at_launch.0.as_deref(),
            effort: self.at_launch.1.as_deref(),
            named: self.named,
            tools: !self.tools.is_empty(),
            found: &[],
        }
    }

    pub(crate) fn outline(&self) -> &Recipe {
        self.outline.get_or_init(|| self.recipe("".as_ref()))
    }

    pub(crate) fn setup(&self) -> &SessionSetup {
        &self.outline().session
    }

    pub(crate) fn model_at_launch(&self) -> Option<String> {
        self.at_launch.0.clone().filter(|_| self.handles(Condition::Model))
    }

    pub(crate) fn handles(&self, condition: Condition) -> bool {
        self.outline().handled.contains(&condition)
    }

    /// Refuses what the agent's profile has no way to do.
    pub(crate) fn check(&self) -> Result<()> {
        let settings = &self.settings;
        if let Some((reason, _)) =
            self.outline().refusals.iter().find(|(_, markers)| markers.is_empty())
        {
            return Err(Error::unsupported(reason));
        }
        let limits = [
            (
                Condition::AllowedTools,
                settings.allowed_tools.is_some() && settings.has_own_tools(),
                "a list of allowed tools",
            ),
            (Condition::MaxTurns, settings.max_turns.is_some(), "a limit on turns"),
        ];
        match limits.iter().find(|(condition, given, _)| *given && !self.handles(*condition)) {
            Some((.., what)) => Err(Error::unsupported(format!(
                "{} cannot be given {what}; it can be limited by a permission policy and a timeout",
                settings.agent
            ))),
            None => Ok(()),
        }
    }

    /// Definitions with equal keys can share a process.
    pub(crate) fn process_key(&self) -> Digest {
        *self.process_key.get_or_init(|| {
            let settings = &self.settings;
            let variables = (
                &settings.env,
                &settings.removed_env,
                &settings.credentials,
                &settings.auth_method,
                &settings.record,
            );
            let agent = (&settings.agent, &settings.profile.digest, settings.streams_identity());
            let launch = (&self.outline().launch, &settings.workspace, self.named);
            // The caller's own connection is one process for everything.
            let launch = settings.streams.is_none().then_some((launch, variables));
            Digest::of(&(agent, launch))
        })
    }

    pub(crate) fn is_resumable(&self) -> bool {
        self.named && !self.setup().one_turn
    }

    pub(crate) fn has_mcp(&self) -> bool {
        !self.tools.is_empty()
            || !self.settings.mcp_servers.is_empty()
            || !self.setup().by_mcp.is_empty()
    }

    pub(crate) fn needs_own_process(&self) -> bool {
        let (settings, profile) = (&self.settings, &self.settings.profile);
        // A plain session gets a directory of its own instead.
        let leaks =
            profile.mcp_leaks_between_sessions && settings.workspace.is_some() && self.has_mcp();
        settings.streams.is_none() && (!profile.shares_process || leaks)
    }

    pub(crate) fn system_by_mcp(&self) -> Option<String> {
        let text = |condition, text: &Option<String>| {
            text.clone().filter(|_| self.setup().by_mcp.contains(&condition))
        };
        join(
            text(Condition::System, &self.system.replace),
            text(Condition::AppendSystem, &self.system.append),
        )
    }

    /// What of the system prompt the profile has no channel for.
    pub(crate) fn system_by_prompt(&self) -> Option<String> {
        let text =
            |condition, text: &Option<String>| text.clone().filter(|_| !self.handles(condition));
        join(
            text(Condition::System, &self.system.replace),
            text(Condition::AppendSystem, &self.system.append),
        )
    }

    /// Whether an ACP tool call is the agent's report of calling one of the caller's tools.
    pub(crate) fn is_call_of_our_tool(&self, call: &Value) -> bool {
        let is_ours = |name: &str| offered_names(&self.tools).iter().any(|it| it == name);
        let marks = &self.settings.profile.tools.named_by;
        if self.tools.is_empty() || !marks.is_empty() {
            return !self.tools.is_empty() && marks.iter().any(|mark| mark.is_in(call));
        }
        // For an unknown agent: the usual spellings, and never a kind that changes things.
        let harmless = matches!(call["kind"].as_str(), None | Some("other" | "read"));
        let mut names = ["name", "title"].into_iter().filter_map(|key| call[key].as_str());
        let separators = ['_', '-', '.', '/', ':'];
        harmless
            && names.any(|name| {
                let name = name
                    .strip_prefix("mcp")
                    .map_or(name, |rest| rest.trim_start_matches(separators));
                let tool = name.strip_prefix(SERVER_NAME).and_then(|rest| {
                    rest.strip_prefix("__").or_else(|| rest.strip_prefix(separators))
                });
                tool.is_some_and(is_ours)
            })
    }
}

pub(crate) fn join(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first}\n\n{second}")),
        (first, second) => first.or(second),
    }
}
