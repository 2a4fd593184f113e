//! One `[[setup]]` rule: what to do for the agent when certain conditions hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::types::Result;

/// Something that holds for a session, and that a rule can depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Condition {
    Plain,
    NoTools,
    ReadsOnly,
    Asks,
    AsksToRead,
    AllowsCommands,
    ApproveAll,
    Trusted,
    System,
    AppendSystem,
    AllowedTools,
    MaxTurns,
    Model,
    Effort,
    Named,
    BillsApi,
    Mcp,
    Tools,
    Unix,
    Windows,
}

/// Alternatives such as `a|!b`: each a condition, and whether it must hold or must not.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct AnyOf(pub Vec<(Condition, bool)>);

impl TryFrom<String> for AnyOf {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let alternatives = text.split('|').map(str::trim).map(|word| {
            Ok((
                Condition::deserialize(Value::from(word.trim_start_matches('!')))?,
                !word.starts_with('!'),
            ))
        });
        alternatives.collect::<Result<_, _>>().map(Self)
    }
}

/// The fields that serialize are those that hold placeholders.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Setup {
    #[serde(skip_serializing)]
    pub when: Vec<AnyOf>,
    pub for_each: Option<Probe>,
    pub args: Vec<Value>,
    pub env: Map<String, Value>,
    pub default_env: Map<String, Value>,
    pub unset_env: Vec<String>,
    pub env_files: Vec<String>,
    pub files: Map<String, Value>,
    /// By the name that each gets among the files.
    pub scripts: BTreeMap<String, String>,
    pub preload: Vec<String>,
    pub preload_until: Option<String>,
    pub compile_cache: bool,
    pub links: BTreeMap<String, String>,
    pub copies: BTreeMap<String, String>,
    pub imports: Vec<Import>,
    pub derived_files: BTreeMap<String, Probe>,
    pub directory_files: Map<String, Value>,
    pub session: Map<String, Value>,
    pub mode: Option<String>,
    pub options: BTreeMap<String, String>,
    pub calls: Vec<SessionRequest>,
    pub awaits: Option<Awaited>,
    pub system_by_mcp: bool,
    pub mention_prefix: Option<String>,
    pub one_turn: bool,
    pub clears: bool,
    pub refuse: Option<String>,
    pub if_found: Vec<Marker>,
}

/// A command whose output a rule needs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Probe {
    pub command: Vec<String>,
    /// Points to a list in its JSON. Without it, the items are its lines.
    pub each: Option<String>,
    /// Points, in an item, to the string that is wanted.
    #[serde(default)]
    pub value: String,
    /// What a derived file has merged into each item.
    #[serde(default)]
    pub set: Map<String, Value>,
    /// Without it, the command runs at every start.
    pub cache: Option<ProbeCache>,
}

/// What a probe's answer depends on, beside its program and the agent's packages.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ProbeCache {
    pub files: Vec<String>,
    /// The beginnings of their names.
    pub variables: Vec<String>,
    /// Variables and paths that show that the answer depends on more than can be seen.
    pub unless_set: Vec<String>,
    pub unless_found: Vec<String>,
}

/// Keys of the user's own settings, copied over one of our files.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Import {
    pub file: String,
    pub from: Vec<String>,
    pub keys: Vec<String>,
    /// Stands in for every entry under those keys, so that only their names are taken.
    pub each: Option<Value>,
    /// Lists are joined, as those of deny rules must be.
    #[serde(default)]
    pub join: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SessionRequest {
    pub method: String,
    #[serde(default)]
    pub params: Map<String, Value>,
}

/// A file that the agent makes once it is ready, which can be after its first session has opened.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Awaited {
    pub file: String,
    /// The notice for a session that goes on without it.
    pub otherwise: String,
}

/// A path in the workspace or above it; with `keys`, a JSON file that has one of them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Marker {
    pub path: String,
    #[serde(default)]
    pub keys: Vec<String>,
}
