//! Fills in what an agent leaves out of its tool calls, without which a policy could not judge them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::matching::Matcher;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ActivityRules {
    /// By kind: how its calls are recognised.
    kinds: BTreeMap<String, Matcher>,
    /// Points to the input of a call that has not ended, as JSON in a string.
    input: Option<String>,
}

impl ActivityRules {
    /// `call` is a tool call, an update of one, or the subject of a permission request.
    pub(crate) fn complete(&self, call: &mut Value) {
        if let Some((kind, _)) = self.kinds.iter().find(|(_, mark)| mark.is_in(call)) {
            call["kind"] = kind.as_str().into();
        }
        // Other updates hold the call's output in that place.
        let is_open = matches!(call["status"].as_str(), Some("pending" | "in_progress"));
        let input = self.input.as_ref().filter(|_| is_open && call["rawInput"].is_null());
        if let Some(input) = input.and_then(|pointer| call.pointer(pointer)).cloned() {
            call["rawInput"] = input;
        }
    }
}
