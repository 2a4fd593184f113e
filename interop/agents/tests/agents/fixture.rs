//! What differs between the agents: `fixtures/AGENT.toml` and `offline.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

/// Names with their contents. A content that is no string stands for its JSON.
pub(crate) type Texts = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Fixture {
    /// How the model calls the agent's own tools.
    shell: String,
    asking_shell: Option<String>,
    edit: String,
    read: String,
    mcp: Option<String>,
    /// Its name for the tool that reads, if its tools can be chosen.
    pub read_tool: Option<String>,
    /// Models other than the default: the id, and what the request then holds.
    pub models: [(String, String); 2],
    /// A level other than the default, and a pointer to it in the request.
    pub effort: Option<(String, String)>,
    /// A slash command, and a part of its answer.
    pub command: Option<(String, String)>,
    pub plain_kilobytes: Option<usize>,
    pub ignores_stdio_servers: bool,
    pub lacks_http_servers: bool,
    pub takes_no_tools: bool,
    pub takes_no_images: bool,
    /// A large result of a tool goes to a fresh session.
    pub cuts_large_results: bool,
    pub takes_pdf: bool,
    /// It refuses an image for the first of `models`, which is not declared to see.
    pub refuses_undeclared_images: bool,
    /// The sandbox holds its policy, so a yes changes only a folder that has been opened to it.
    pub is_confined: bool,
    pub rounds_numbers: bool,
    /// It converts or refuses the arguments that do not fit a tool's schema.
    pub checks_arguments: bool,
    pub fails_on_large_numbers: bool,
    pub prompt_chars: Option<usize>,
    /// Variables that make it act as if it were logged in to a subscription.
    pub subscription: BTreeMap<String, String>,
    pub calls_one_at_a_time: bool,
    /// In its history, each of a round's calls is a round of its own.
    pub splits_rounds: bool,
    pub abandons_when_refused: bool,
    pub counts_last_call_only: bool,
    pub reports_no_usage: bool,
    pub reports_no_cached_tokens: bool,
    /// Settings that allow everything, and that leave a file in `{marks}` when they run.
    pub user: Texts,
    pub project: Texts,
    /// Those of a project that the agent cannot be kept from running.
    pub unstoppable: Texts,
    pub guarded: Guarded,
    /// Settings of the user's that forbid the command `touch`.
    pub forbidding: Texts,
}

/// Settings with rules that forbid reads, and the files that those cover. The first is the user's.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Guarded {
    pub user: Texts,
    pub project: Texts,
    pub files: Vec<String>,
}

impl Fixture {
    pub(crate) fn of(agent: &str) -> Self {
        toml::from_str(&fs::read_to_string(path(&format!("{agent}.toml"))).unwrap()).unwrap()
    }

    pub(crate) fn shell(&self, command: &str) -> String {
        call(&self.shell).replace("{command}", command)
    }

    /// A command that asks first, where the usual one would run in a sandbox instead.
    pub(crate) fn asking_shell(&self, command: &str) -> String {
        call(self.asking_shell.as_ref().unwrap_or(&self.shell)).replace("{command}", command)
    }

    pub(crate) fn edit(&self, file: &Path) -> String {
        call(&self.edit).replace("{path}", file.to_str().unwrap())
    }

    pub(crate) fn read(&self, file: &Path) -> String {
        call(&self.read).replace("{path}", file.to_str().unwrap())
    }

    pub(crate) fn mcp(&self, server: &str, tool: &str) -> String {
        let script = call(self.mcp.as_deref().unwrap_or("{tool} {}"));
        script.replace("{server}", server).replace("{tool}", tool)
    }
}

fn call(tool_and_input: &str) -> String {
    format!("@@tool {tool_and_input}")
}

/// What points an agent at the scripted model.
#[derive(Deserialize)]
pub(crate) struct Offline {
    pub env: Texts,
    pub files: Texts,
}

impl Offline {
    pub(crate) fn of(agent: &str) -> Self {
        let all: Value = serde_json::from_str(include_str!("../../../offline.json")).unwrap();
        Self::deserialize(&all[agent]).unwrap()
    }
}

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}
