//! What the library needs to know of an agent in order to judge its permission requests.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::forbids::{Forbids, Source};
use super::matching::{Matcher, Pattern};
use crate::types::{Activity, ActivityKind, McpTool};

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct PolicyRules {
    /// Names in a project that hold the agent's settings.
    pub project_settings: Vec<String>,
    /// The files of a project that the agent reads only with trust. `A|B` is the first that exists.
    pub rule_files: Vec<String>,
    /// It reads them in any case, so they are only checked.
    pub loads_rule_files: bool,
    /// Whether `@path` in one of them brings in that file.
    pub rule_imports: bool,
    pub forbids: Vec<Forbids>,
    /// The files that the agent guards by itself. `!` begins an exception.
    pub guards: Vec<String>,
    pub free_models: Option<FreeModels>,
    /// A folder of the profile's files, which gets a file for each command that is approved.
    pub approved_commands: Option<String>,
    /// The only key of its shell tool's input, if that holds lines that each run by themselves.
    pub command_list: Option<String>,
    /// Each command begins in its own directory, wherever the last one went.
    pub forgets_directory: bool,
    inputs: Vec<InputRule>,
    /// A call is one of an MCP tool if it fits any of these.
    mcp_names: Vec<McpName>,
}

/// Models that the agent's makers host, and that it falls back on without being told to.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct FreeModels {
    pub matches: Pattern,
    /// Settings and variables that show the user to have chosen them.
    pub chosen_in: Vec<Source>,
    pub chosen_by: Vec<String>,
}

/// Where a request has a part of its tool's input, for an agent that leaves the input out.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct InputRule {
    when: Vec<Matcher>,
    key: String,
    /// Into the request's tool call.
    at: String,
    /// Its first group is the value. Without it, the value is the whole text.
    within: Option<Pattern>,
}

/// Where a call names its MCP tool.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct McpName {
    /// Into the activity. The texts there are joined with slashes.
    at: Vec<String>,
    /// What that must be, with `{server}` and `{tool}` in it.
    is: String,
}

impl Default for PolicyRules {
    fn default() -> Self {
        let usual = McpName { at: vec!["/name".into()], is: "mcp__{server}__{tool}".into() };
        Self {
            project_settings: Vec::new(),
            rule_files: Vec::new(),
            loads_rule_files: false,
            rule_imports: false,
            forbids: Vec::new(),
            guards: Vec::new(),
            free_models: None,
            approved_commands: None,
            command_list: None,
            forgets_directory: false,
            inputs: Vec::new(),
            mcp_names: vec![usual],
        }
    }
}

impl PolicyRules {
    /// Adds to a request's tool call the input that it has in other places.
    pub(crate) fn complete(&self, call: &mut Value) {
        let value = |rule: &InputRule| {
            let text = call.pointer(&rule.at)?.as_str()?;
            let within = |pattern: &Pattern| Some(pattern.0.captures(text)?.get(1)?.as_str());
            Some((rule.key.clone(), rule.within.as_ref().map_or(Some(text), within)?.into()))
        };
        let rules = self.inputs.iter().filter(|rule| rule.when.iter().all(|it| it.is_in(call)));
        let input: Map<String, Value> = rules.filter_map(value).collect();
        if !input.is_empty() && call["rawInput"].is_null() {
            call["rawInput"] = input.into();
        }
    }

    /// The tool of `server` that `activity` calls, if it calls one.
    pub(crate) fn mcp_tool(&self, activity: &Activity, server: &str) -> Option<McpTool> {
        // The model chooses a command, and often with it the title.
        let is_own = activity.kind == ActivityKind::Execute && !activity.input["command"].is_null();
        let whole = serde_json::to_value(activity).ok().filter(|_| !is_own)?;
        // The title of an agent's own tool can be a file's name.
        let has_own_title =
            activity.kind != ActivityKind::Other || !activity.input["command"].is_null();
        let is_by_title = |name: &&McpName| name.at.iter().any(|pointer| pointer == "/title");
        let mut names = self.mcp_names.iter().filter(|name| !(has_own_title && is_by_title(name)));
        let tool = names.find_map(|name| name.tool_in(&whole, server))?;
        Some(McpTool { server: server.into(), tool: Some(tool) })
    }
}

impl McpName {
    fn tool_in(&self, activity: &Value, server: &str) -> Option<String> {
        let parts = self.at.iter().map(|pointer| activity.pointer(pointer)?.as_str());
        let name = parts.collect::<Option<Vec<_>>>()?.join("/");
        let (before, after) = self.is.split_once("{tool}")?;
        let [before, after] = [before, after].map(|text| text.replace("{server}", server));
        Some(name.strip_prefix(&before)?.strip_suffix(&after)?.into())
    }
}
