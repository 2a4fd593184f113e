//! The account of `--account`. Its file is read at each use, so that a test can change it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::output::Output;

pub(super) struct Account(pub PathBuf);

impl Account {
    fn read(&self) -> Value {
        serde_json::from_slice(&std::fs::read(&self.0).unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn quota(&self) -> Value {
        json!({"pools": self.read()["pools"].as_array().cloned().unwrap_or_default()})
    }

    pub(super) fn login(&self) -> Value {
        match self.read()["label"].as_str() {
            Some(label) => json!({"state": "authenticated", "accounts": [{"label": label}]}),
            None => json!({"state": "unauthenticated"}),
        }
    }

    /// Announces the quota before a turn, and gives the error that the turn is to fail with.
    pub(super) fn admit(&self) -> Result<(), Value> {
        let update =
            json!({"jsonrpc": "2.0", "method": "quota/status_update", "params": self.quota()});
        Output::default().frame(&update);
        self.read().get("error").cloned().map_or(Ok(()), Err)
    }
}
