//! The names under which the agent knows the caller's tools.

use std::collections::HashMap;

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
