//! What a profile says about confining its agent.

use std::path::PathBuf;

use serde::Deserialize;

use super::template::fill_from_environment;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct SandboxRules {
    /// The rest of the profile keeps the agent to every policy.
    pub holds_policy: bool,
    /// In a workspace it confines its commands itself, in a way that fails inside our sandbox.
    pub has_own: bool,
    /// What it must be able to write. A folder's path ends in a slash.
    pub state: Places,
    /// What it must be able to read as a plain model, beside its state and its program.
    pub readable: Places,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Places(Vec<String>);

impl Places {
    /// A place whose variable is unset, and has no fallback, is left out.
    pub(crate) fn filled(&self, variable: &dyn Fn(&str) -> Option<String>) -> Vec<PathBuf> {
        let fill = |place: &String| match place.strip_prefix("~/") {
            Some(rest) => fill_from_environment(&format!("{{home}}/{rest}"), variable),
            None => fill_from_environment(place, variable),
        };
        self.0.iter().filter_map(fill).map(Into::into).collect()
    }
}
