//! What a session remembers, in memory and in the store.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::mcp::Toolbox;
use super::options::Options;
use super::output::{self, Output};
use super::turn::TurnHandle;
use crate::lock;
use crate::script::Directive;

pub(super) struct Session {
    pub(super) id: String,
    /// The parameters of the request that opened it.
    pub(super) params: Value,
    pub(super) toolbox: Mutex<Toolbox>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Content blocks, each with the `role` of its sender.
    pub(super) history: Vec<Value>,
    pub(super) options: Options,
    pub(super) postponed: VecDeque<Directive>,
    pub(super) finished_turns: u64,
    /// The running turn, then those that wait for it.
    pub(super) turns: VecDeque<TurnHandle>,
}

impl Session {
    pub(super) fn new(id: String, params: Value, history: Vec<Value>) -> Self {
        let state = Mutex::new(State { history, ..State::default() });
        Self { id, params, toolbox: Mutex::default(), state }
    }

    pub(super) fn cancel(&self) {
        lock(&self.state).turns.iter().for_each(TurnHandle::cancel);
    }

    pub(super) fn remember(&self, role: &str, blocks: &[Value], store: Option<&Path>) {
        let blocks = blocks.iter().filter(|block| block.is_object()).cloned();
        lock(&self.state).history.extend(blocks.map(|mut block| {
            block["role"] = role.into();
            block
        }));
        self.save(store);
    }

    pub(super) fn save(&self, store: Option<&Path>) {
        let Some(store) = store else { return };
        let write = || -> io::Result<()> {
            std::fs::create_dir_all(store)?;
            let mut file = tempfile::NamedTempFile::new_in(store)?;
            file.write_all(&serde_json::to_vec(&lock(&self.state).history)?)?;
            file.persist(store.join(format!("{}.json", self.id)))?;
            Ok(())
        };
        if let Err(error) = write() {
            output::warn(&format!("could not store the session in {}: {error}", store.display()));
        }
    }

    pub(super) fn stored_history(store: &Path, id: &str) -> Option<Vec<Value>> {
        if !id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') {
            return None;
        }
        serde_json::from_slice(&std::fs::read(store.join(format!("{id}.json"))).ok()?).ok()
    }

    /// One stored session for each page, titled with its first text.
    pub(super) fn list(store: &Path, params: &Value) -> Value {
        let files = std::fs::read_dir(store).into_iter().flatten().flatten();
        let ids =
            files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".json")?.into()));
        let after = params["cursor"].as_str().unwrap_or_default();
        let Some(id) = ids.filter(|id: &String| id.as_str() > after).min() else {
            return json!({"sessions": []});
        };
        let history = Self::stored_history(store, &id).unwrap_or_default();
        let title = history.first().map(|block| &block["text"]);
        json!({"sessions": [{"sessionId": id, "cwd": params["cwd"], "title": title}], "nextCursor": id})
    }

    pub(super) fn replay(&self, history: Vec<Value>, out: &mut Output) {
        for mut block in history {
            let role = block.as_object_mut().and_then(|block| block.shift_remove("role"));
            let kind = match role {
                Some(role) if role == "user" => "user_message_chunk",
                _ => "agent_message_chunk",
            };
            out.update(&self.id, &json!({"sessionUpdate": kind, "content": block}));
        }
    }
}
