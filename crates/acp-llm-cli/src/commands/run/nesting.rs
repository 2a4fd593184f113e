//! An acp-llm that the program starts inherits the variables that point at our gateway. Its agents
//! must have the user's own instead, or they would call that gateway in place of their model.

use std::collections::BTreeMap;
use std::ffi::OsString;

use acp_llm::internal::Command;
use serde::{Deserialize, Serialize};

/// It can hold the user's keys, so its name is one that filters of secrets know.
const RECORD: &str = "ACP_LLM_RUN_REPLACED_SECRETS";

#[derive(Serialize, Deserialize)]
struct Change {
    users: Option<String>,
    ours: Option<String>,
}

pub(super) fn record_users_variables(command: &mut Command) {
    let text = |value: &OsString| value.to_string_lossy().into_owned();
    let changes = command.changed_variables().iter().map(|(name, ours)| {
        let users = std::env::var_os(name);
        (text(name), Change { users: users.as_ref().map(text), ours: ours.as_ref().map(text) })
    });
    let mut changes: BTreeMap<_, _> = changes.collect();
    changes.retain(|_, change| change.users != change.ours);
    command.env(RECORD, serde_json::json!(changes).to_string());
}

/// A variable that has been changed again since is left as it is. Call this before any thread starts.
pub(crate) fn restore_users_variables() {
    let Ok(record) = std::env::var(RECORD) else { return };
    let changes: BTreeMap<String, Change> = serde_json::from_str(&record).unwrap_or_default();
    for (name, Change { users, ours }) in changes {
        if std::env::var(&name).ok() == ours {
            set_variable(&name, users.as_deref());
        }
    }
    set_variable(RECORD, None);
}

/// Call this before any thread starts.
#[expect(unsafe_code, reason = "the rules of billing read this process's own variables")]
pub(crate) fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: there is no other thread yet.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}
