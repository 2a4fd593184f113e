//! Scripts for prompts that are fixed, and so can't carry directives.

use std::path::Path;

use serde_json::Value;

use crate::script::{self, Directive};

/// The entries of a `--replies` file.
#[derive(Debug, Default)]
pub(crate) struct Replies(Vec<Reply>);

#[derive(Debug)]
struct Reply {
    when: String,
    script: Vec<Directive>,
}

impl Replies {
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let name = path.display();
        let file = std::fs::read(path).map_err(|error| format!("{name}: {error}"))?;
        let entries: Vec<Value> =
            serde_json::from_slice(&file).map_err(|error| format!("{name}: {error}"))?;
        let reply = |entry: &Value| match (entry["when"].as_str(), entry["script"].as_str()) {
            (Some(when), Some(text)) => {
                Ok(Reply { when: when.into(), script: script::parse(text) })
            }
            _ => Err(format!("{name}: {entry} needs the strings \"when\" and \"script\"")),
        };
        entries.iter().map(reply).collect::<Result<_, _>>().map(Self)
    }

    /// The script of the first entry whose `when` is in `text`.
    pub(crate) fn script_for(&self, text: &str) -> Option<Vec<Directive>> {
        self.0.iter().find(|reply| text.contains(&reply.when)).map(|reply| reply.script.clone())
    }
}
