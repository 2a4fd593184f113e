//! The names under which the agent knows the caller's tools.

use std::collections::HashMap;

use serde_json::Value;

use super::{Definitions, SERVER_NAME};
use crate::profile::ToolRules;
use crate::types::Tool;
use crate::util::UniqueNames;

/// Model APIs allow 64 characters, and agents put up to 13 in front.
const LONGEST_NAME: usize = 51;
/// Some agents shorten a name before it reaches the APIs' limit.
const LONGEST_SHOWN_NAME: usize = 63;
/// What an agent of which nothing is known is trusted to leave alone.
const USUAL_PUNCTUATION: &str = "_-";

/// Each tool's own name, unless the agent would change it, or make it the same as another.
pub(super) fn offered_names(tools: &[Tool], rules: &ToolRules) -> Vec<String> {
    let punctuation = rules.name_punctuation.as_deref().unwrap_or(USUAL_PUNCTUATION);
    let room = LONGEST_SHOWN_NAME.saturating_sub(rules.name_prefix.len());
    let longest = room.clamp(16, LONGEST_NAME);
    let spelt = |tool: &Tool| {
        let mut name = UniqueNames::spell(&tool.name, punctuation).into_bytes();
        name.dedup_by(|one, other| rules.joins_underscores && [*one, *other] == *b"__");
        String::from_utf8_lossy(&name).into_owned()
    };
    let mut alike = HashMap::<String, usize>::new();
    tools.iter().for_each(|tool| *alike.entry(spelt(tool)).or_default() += 1);
    let keeps_its_name = |tool: &&Tool| {
        let may_pass = rules.name_punctuation.is_none() && alike[&spelt(tool)] == 1;
        tool.name.len() <= longest
            && !rules.reserved_names.contains(&tool.name)
            && (may_pass || tool.name == spelt(tool))
    };
    let mut taken: UniqueNames = tools
        .iter()
        .filter(keeps_its_name)
        .map(spelt)
        .chain(rules.reserved_names.iter().cloned())
        .collect();
    let offered = tools.iter().map(|tool| match keeps_its_name(&tool) {
        true => tool.name.clone(),
        false if rules.joins_underscores => {
            taken.claim(spelt(tool).trim_end_matches('_'), punctuation, longest)
        }
        false => taken.claim(&tool.name, punctuation, longest),
    });
    offered.collect()
}

/// Whether an ACP tool call is the agent's report of calling one of `tools`.
pub(crate) fn is_call_of(tools: &Definitions, rules: &ToolRules, call: &Value) -> bool {
    let tools = tools.all();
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
            tool.is_some_and(|tool| tools.iter().any(|it| it.offered_name == tool))
        })
}
