//! Everything that makes a session what it is. Only equal specs can share one.

use std::sync::{Arc, OnceLock};

use crate::agent::ProcessSpec;
use crate::config::{Forbidden, Settings};
use crate::profile::{Condition, Facts, SessionSetup};
use crate::tool_server::Definitions;
use crate::types::{
    Billing, Error, Policy, Result, SystemPrompt, Tool, Tuning, join_paragraphs, json_size,
};
use crate::util::{Digest, Digester, offload};

pub(crate) struct SessionSpec {
    pub settings: Arc<Settings>,
    pub process: ProcessSpec,
    tools: Vec<Tool>,
    /// Made only for a spec that needs them: most find a session that has its own.
    definitions: OnceLock<Arc<Definitions>>,
    pub key: Digest,
}

impl SessionSpec {
    pub(crate) fn new(
        settings: &Arc<Settings>,
        system: SystemPrompt,
        tools: Vec<Tool>,
        tuning: &Tuning,
        named: bool,
        forbidden: Forbidden,
    ) -> Arc<Self> {
        let facts = facts(settings, system, tuning, named, !tools.is_empty(), forbidden);
        let mut sorted = tools.clone();
        sorted.iter_mut().for_each(|tool| tool.parameters.sort_all_objects());
        let [process, session] = settings.keys();
        let key =
            Digester::default().field(process).field(session).json(&(&facts, sorted)).finish();
        let process = ProcessSpec::new(settings.clone(), facts);
        Arc::new(Self {
            settings: settings.clone(),
            process,
            tools,
            definitions: OnceLock::new(),
            key,
        })
    }

    /// The caller's tools, in the form that the agent keeps.
    pub(crate) fn tools(&self) -> &Arc<Definitions> {
        let define = || Definitions::new(&self.tools, &self.settings.profile().tools);
        let size = || self.tools.iter().map(|tool| json_size(&tool.parameters)).sum();
        self.definitions.get_or_init(|| Arc::new(offload::sized(size(), define)))
    }

    /// Whether the agent is to store the session.
    pub(crate) fn is_named(&self) -> bool {
        self.process.facts.named
    }

    pub(crate) fn setup(&self) -> &SessionSetup {
        &self.process.outline().session
    }

    pub(crate) fn model_at_launch(&self) -> Option<String> {
        self.process.facts.model.clone().filter(|_| self.handles(Condition::Model))
    }

    /// Whether one of the profile's rules has taken care of `condition`.
    pub(crate) fn handles(&self, condition: Condition) -> bool {
        self.process.outline().handled.contains(&condition)
    }

    /// Refuses what the agent's profile has no way to do.
    pub(crate) fn check(&self) -> Result<()> {
        let settings = &self.settings;
        if let Some((reason, _)) =
            self.process.outline().refusals.iter().find(|(_, markers)| markers.is_empty())
        {
            return Err(Error::unsupported(reason));
        }
        let is_verified = settings.profile().verified.is_some();
        if self.process.facts.asks_to_read && is_verified && !self.handles(Condition::AsksToRead) {
            return Err(Error::unsupported(format!(
                "{} cannot be made to ask before it reads, as deny-all with a callback needs; \
                 use approve-reads, or no callback",
                settings.agent()
            )));
        }
        let limits = [
            (
                Condition::AllowedTools,
                settings.session.allowed_tools.is_some() && settings.has_own_tools(),
                "a list of allowed tools",
            ),
            (Condition::MaxTurns, settings.session.max_turns.is_some(), "a limit on turns"),
        ];
        match limits.iter().find(|(condition, given, _)| *given && !self.handles(*condition)) {
            Some((.., what)) => Err(Error::unsupported(format!(
                "{} cannot be given {what}; it can be limited by a permission policy and a timeout{}",
                settings.agent(),
                match settings.session.allowed_mcp_tools.first() {
                    Some(tool) => format!(
                        ", and its MCP tools allowed with {}",
                        settings.call.hints.for_tool(&tool.to_string())
                    ),
                    None => String::new(),
                }
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn is_resumable(&self) -> bool {
        self.is_named() && !self.setup().one_turn
    }

    pub(crate) fn has_mcp(&self) -> bool {
        let facts = &self.process.facts;
        facts.has_tools || facts.has_mcp_servers || !self.setup().by_mcp.is_empty()
    }

    pub(crate) fn needs_own_process(&self) -> bool {
        let (settings, profile) = (&self.settings, self.settings.profile());
        // A plain session gets a directory of its own instead.
        let leaks =
            profile.mcp_leaks_between_sessions && settings.workspace().is_some() && self.has_mcp();
        settings.process.streams.is_none() && (!profile.shares_process || leaks)
    }
}

fn facts(
    settings: &Settings,
    mut system: SystemPrompt,
    tuning: &Tuning,
    named: bool,
    has_tools: bool,
    forbidden: Forbidden,
) -> Facts {
    if settings.workspace().is_none() {
        // A plain model has no prompt of its own to append to.
        system.replace = join_paragraphs(system.replace, system.append.take());
    }
    let if_at_launch = |condition, value: &Option<String>| {
        value.clone().filter(|_| settings.profile().names(condition))
    };
    Facts {
        workspace: settings.process.workspace.clone(),
        access: match settings.session.policy {
            _ if settings.call.on_permission.is_some() => Condition::Asks,
            Policy::DenyAll => Condition::NoTools,
            Policy::ApproveReads if !settings.session.allows_more() => Condition::ReadsOnly,
            Policy::ApproveReads | Policy::ApproveEdits => Condition::Asks,
            Policy::ApproveAll => Condition::ApproveAll,
        },
        asks_to_read: settings.session.policy == Policy::DenyAll && settings.has_own_tools(),
        allows_commands: !settings.session.allowed_commands.is_empty(),
        trusted: settings.session.trusted,
        forbids: forbidden.rules,
        system,
        allowed_tools: settings.session.allowed_tools.clone(),
        max_turns: settings.session.max_turns,
        model: if_at_launch(Condition::Model, &tuning.model),
        effort: if_at_launch(Condition::Effort, &tuning.effort),
        named,
        bills_api: settings.process.billing == Billing::Api,
        has_mcp_servers: !settings.session.mcp_servers.is_empty(),
        has_tools,
    }
}
