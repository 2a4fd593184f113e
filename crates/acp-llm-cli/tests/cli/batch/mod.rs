//! `acp-llm batch`.

mod files;
mod limits;
mod resuming;
mod rows;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::user::{Outcome, Run, User};

impl User {
    /// Writes the file `in`, whose ids are the numbers from 1.
    fn write_prompts(&self, prompts: impl IntoIterator<Item = impl AsRef<str>>) {
        let rows = prompts.into_iter().zip(1..);
        let lines = rows.map(|(it, id)| format!("{}\n", json!({"id": id, "prompt": it.as_ref()})));
        self.write("in", lines.collect::<String>());
    }

    fn batch_command(&self, flags: &[&str]) -> Command {
        self.command(&[&["batch", "--input", "in", "--output", "out"], flags].concat())
    }

    fn batch(&self, flags: &[&str]) -> Outcome {
        self.batch_command(flags).outcome()
    }

    fn output(&self) -> String {
        std::fs::read_to_string(self.path("out")).unwrap()
    }

    /// The lines by their ids, of which none may come twice.
    #[track_caller]
    fn lines(&self) -> BTreeMap<String, Value> {
        let mut lines = BTreeMap::new();
        for line in self.output().lines() {
            let line: Value = serde_json::from_str(line).unwrap();
            let id = line["id"].as_str().map_or(line["id"].to_string(), Into::into);
            assert_eq!(lines.insert(id, line), None, "{}", self.output());
        }
        lines
    }

    /// Each line's text, or the kind of its error, in the order of the ids.
    #[track_caller]
    fn results(&self) -> Vec<String> {
        let result = |line: &Value| match line["text"].as_str() {
            Some(text) => text.into(),
            None => format!("({})", line["error"]["kind"].as_str().unwrap()),
        };
        self.lines().values().map(result).collect()
    }

    /// The first text of each prompt that the agent has got.
    fn prompts(&self) -> Vec<String> {
        let text = |frame: &Value| frame["params"]["prompt"][0]["text"].as_str().unwrap().into();
        self.agent.received_method("session/prompt").iter().map(text).collect()
    }
}
