//! What a profile's rules can depend on, and fill their placeholders from.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Condition;
use crate::types::SystemPrompt;

/// What the caller wants of a session.
#[derive(Clone, Serialize)]
pub(crate) struct Facts {
    /// None for a plain model.
    pub workspace: Option<PathBuf>,
    /// The one of no-tools, reads-only, asks and approve-all that holds.
    pub access: Condition,
    /// Even a read must be asked for.
    pub asks_to_read: bool,
    pub allows_commands: bool,
    pub trusted: bool,
    /// The agent's own rules that forbid, by the profile's names for them.
    pub forbids: Map<String, Value>,
    pub system: SystemPrompt,
    pub allowed_tools: Option<Vec<String>>,
    pub max_turns: Option<u32>,
    /// The model and the effort are here only where a rule asks for them.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The agent is to store the session.
    pub named: bool,
    /// A key is to pay, even where there is a login.
    pub bills_api: bool,
    pub has_mcp_servers: bool,
    pub has_tools: bool,
}

/// What the machine and the interface add to the facts.
pub(crate) struct Host<'a> {
    /// The directory for the profile's files; empty until there is one.
    pub files: &'a Path,
    /// What each of the launch's probes found; empty until they have run.
    pub found: &'a [Vec<String>],
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// How the caller would trust the workspace, and how it would ask for a plain model.
    pub trust_hint: &'a str,
    pub plain_hint: &'a str,
}

impl Facts {
    pub(super) fn holds(&self, condition: Condition) -> bool {
        use Condition::*;
        match condition {
            NoTools | ReadsOnly | Asks | ApproveAll => condition == self.access,
            AsksToRead => self.asks_to_read,
            AllowsCommands => self.allows_commands,
            Plain => self.workspace.is_none(),
            Trusted => self.trusted,
            System => self.system.replace.is_some(),
            AppendSystem => self.system.append.is_some(),
            AllowedTools => self.allowed_tools.is_some(),
            MaxTurns => self.max_turns.is_some(),
            Model => self.model.is_some(),
            Effort => self.effort.is_some(),
            Named => self.named,
            BillsApi => self.bills_api,
            Mcp => self.has_mcp_servers,
            Tools => self.has_tools,
            Unix => cfg!(unix),
            Windows => cfg!(windows),
        }
    }
}
