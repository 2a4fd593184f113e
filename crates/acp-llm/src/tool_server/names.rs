//! The names under which the agent knows the caller's tools.

use std::collections::HashMap;

use serde_json::Value;

use super::SERVER_NAME;
use crate::profile::ToolRules;
use crate::types::Tool;

/// Model APIs allow 64 characters, and agents put up to 13 in front.
const LONGEST_NAME: usize = 51;

/// Each tool's own name, unless an agent would make it too long, or the same as another by
/// replacing its dots.
pub(crate) fn offered_names(tools: &[Tool]) -> Vec<String> {
    let mut alike = HashMap::<String, usize>::new();
    tools.iter().for_each(|tool| *alike.entry(tool.name.replace('.', "_")).or_default() += 1);
    let offered = tools.iter().map(|Tool { name, .. }| {
        let undotted = name.replace('.', "_");
        if name.len() <= LONGEST_NAME && (*name == undotted || alike[&undotted] == 1) {
            return name.clone();
        }
        let (start, hash) =
            (&undotted[..undotted.len().min(LONGEST_NAME - 7)], blake3::hash(name.as_bytes()));
        format!("{start}_{}", &hash.to_hex()[..6])
    });
    offered.collect()
}

/// Whether an ACP tool call is the agent's report of calling one of `tools`.
pub(crate) fn is_call_of(tools: &[Tool], rules: &ToolRules, call: &Value) -> bool {
    if tools.is_empty() || !rules.named_by.is_empty() {
        return !tools.is_empty() && rules.named_by.iter().any(|matcher| matcher.is_in(call));
    }
    // For an unknown agent: the usual spellings, and never a kind that changes things.
    let harmless = matches!(call["kind"].as_str(), None | Some("other" | "read"));
    let mut names = ["name", "title"].into_iter().filter_map(|key| call[key].as_str());
    let separators = ['_', '-', '.', '/', ':'];
    harmless
        && names.any(|name| {
            let name =
                name.strip_prefix("mcp").map_or(name, |rest| rest.trim_start_matches(separators));
            let tool = name
                .strip_prefix(SERVER_NAME)
                .and_then(|rest| rest.strip_prefix("__").or_else(|| rest.strip_prefix(separators)));
            tool.is_some_and(|tool| offered_names(tools).iter().any(|offered| offered == tool))
        })
}
