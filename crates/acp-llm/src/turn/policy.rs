//! What a policy approves, and which of the agent's options says so.

use std::path::{Component, Path};

use serde_json::Value;

use crate::config::Settings;
use crate::types::{Activity, ActivityKind, Policy, list_at, text_at};

/// Goes by the declared kind and the paths, never by the title: the model writes that.
pub(super) fn approves(settings: &Settings, activity: &Activity) -> bool {
    match (settings.session.policy, settings.workspace()) {
        (Policy::ApproveAll, Some(_)) => true,
        (Policy::ApproveReads | Policy::ApproveEdits, Some(workspace)) => {
            let mut paths: Vec<&str> =
                activity.locations.iter().map(|it| it.path.as_str()).collect();
            collect_paths(&activity.input, false, &mut paths);
            matches!(activity.kind, ActivityKind::Read | ActivityKind::Search)
                && paths.into_iter().all(|path| is_inside(workspace, path))
        }
        _ => false,
    }
}

fn collect_paths<'a>(input: &'a Value, is_path: bool, paths: &mut Vec<&'a str>) {
    const PATH_WORDS: [&str; 8] =
        ["path", "file", "dir", "cwd", "folder", "glob", "pattern", "uri"];
    match input {
        Value::String(path) if is_path => paths.push(path),
        Value::Array(items) => items.iter().for_each(|item| collect_paths(item, is_path, paths)),
        Value::Object(fields) => {
            for (key, value) in fields {
                let key = key.to_lowercase();
                collect_paths(value, PATH_WORDS.iter().any(|word| key.contains(word)), paths);
            }
        }
        _ => {}
    }
}

/// `workspace` is canonical.
fn is_inside(workspace: &Path, path: &str) -> bool {
    // The agent would expand these to somewhere that we cannot know.
    if path.starts_with(['~', '$', '%']) || path.contains("://") {
        return false;
    }
    let path = workspace.join(path);
    let Some(existing) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else {
        return false;
    };
    let mut missing = path.components().skip(existing.components().count());
    !missing.any(|part| part == Component::ParentDir)
        && dunce::canonicalize(existing).is_ok_and(|real| real.starts_with(workspace))
}

/// The option that allows or refuses this once. "Always" would outlive the turn, in the agent's
/// own settings, so it is never chosen.
pub(super) fn option(request: &Value, allow: bool) -> Option<String> {
    // Of two options of one kind, one with such a word also ends the turn or changes the mode.
    const SIDE_EFFECTS: [&str; 5] = ["cancel", "abort", "stop", "switch", "mode"];
    let kind = if allow { "allow_once" } else { "reject_once" };
    let of_kind = list_at(request, "options").iter().filter(|option| option["kind"] == kind);
    of_kind
        .filter_map(|option| text_at(option, "optionId"))
        .min_by_key(|id| SIDE_EFFECTS.iter().any(|word| id.to_lowercase().contains(word)))
}
