//! The agent `demo`: it speaks ACP over stdio, has no model, and reports on its directory.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::failure::Failure;

const STEPS: [&str; 2] = ["List the directory", "Report what is there"];
const NAMES_SHOWN: usize = 12;

/// A turn waits for nothing, so requests are answered in order and a cancel has nothing to stop.
pub(crate) fn run() -> Result<(), Failure> {
    let mut directories = HashMap::new();
    for line in io::stdin().lock().split(b'\n') {
        let Ok(request) = serde_json::from_slice::<Value>(&line?) else { continue };
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else {
            continue;
        };
        let (key, value) = answer(method, &request["params"], &mut directories)?;
        send(&json!({"jsonrpc": "2.0", "id": id, key: value}))?;
    }
    Ok(())
}

fn answer(
    method: &str,
    params: &Value,
    directories: &mut HashMap<String, PathBuf>,
) -> io::Result<(&'static str, Value)> {
    let error = |code: i32, message| Ok(("error", json!({"code": code, "message": message})));
    let result = match method {
        "initialize" => json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "acp-llm demo", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {},
        }),
        "session/new" => {
            let Some(directory) = params["cwd"].as_str() else {
                return error(-32602, "a session needs a cwd");
            };
            let id = format!("demo-{}", directories.len() + 1);
            directories.insert(id.clone(), directory.into());
            json!({"sessionId": id})
        }
        "session/prompt" => {
            let id = params["sessionId"].as_str().unwrap_or_default();
            let Some(directory) = directories.get(id) else {
                return error(-32002, "there is no such session");
            };
            play_turn(id, directory)?;
            json!({"stopReason": "end_turn"})
        }
        _ => return error(-32601, "the demo agent has no such method"),
    };
    Ok(("result", result))
}

fn play_turn(session: &str, directory: &Path) -> io::Result<()> {
    let update = |update: Value| {
        let params = json!({"sessionId": session, "update": update});
        send(&json!({"jsonrpc": "2.0", "method": "session/update", "params": params}))
    };
    let plan = |statuses: [&str; 2]| {
        let entry = |(step, it)| json!({"content": step, "status": it, "priority": "medium"});
        let entries: Value = STEPS.into_iter().zip(statuses).map(entry).collect();
        update(json!({"sessionUpdate": "plan", "entries": entries}))
    };
    plan(["in_progress", "pending"])?;
    update(json!({
        "sessionUpdate": "tool_call", "toolCallId": "list", "kind": "read", "status": "in_progress",
        "title": format!("List {}", directory.display()),
        "rawInput": {"path": directory}, "locations": [{"path": directory}],
    }))?;
    let (status, output, report) = match Listing::read(directory) {
        Ok(it) => {
            ("completed", json!({"folders": it.folders.len(), "files": it.files}), it.report())
        }
        Err(cause) => ("failed", json!(cause.to_string()), format!("I cannot list it: {cause}.\n")),
    };
    update(json!({
        "sessionUpdate": "tool_call_update", "toolCallId": "list",
        "status": status, "rawOutput": output,
    }))?;
    plan(["completed", "in_progress"])?;
    let text = format!(
        "I am the **demo agent**. I am no language model, so I cannot answer your question, but I \
         did look at `{}`:\n\n{report}\nFor real answers, pick an agent from `acp-llm agents` and \
         name it with `--agent`.\n",
        directory.display()
    );
    for line in text.split_inclusive('\n') {
        let content = json!({"type": "text", "text": line});
        update(json!({"sessionUpdate": "agent_message_chunk", "content": content}))?;
    }
    plan(["completed", "completed"])
}

fn send(message: &Value) -> io::Result<()> {
    io::stdout().write_all(format!("{message}\n").as_bytes())
}

#[derive(Default)]
struct Listing {
    folders: Vec<String>,
    files: usize,
    bytes: u64,
    files_by_extension: BTreeMap<String, usize>,
}

impl Listing {
    fn read(directory: &Path) -> io::Result<Self> {
        let mut listing = Self::default();
        for entry in std::fs::read_dir(directory)? {
            let entry = entry?;
            if entry.path().is_dir() {
                listing.folders.push(entry.file_name().to_string_lossy().into_owned());
                continue;
            }
            listing.files += 1;
            listing.bytes += entry.metadata().map_or(0, |it| it.len());
            if let Some(extension) = entry.path().extension() {
                let extension = extension.to_string_lossy().into_owned();
                *listing.files_by_extension.entry(extension).or_default() += 1;
            }
        }
        listing.folders.sort();
        Ok(listing)
    }

    fn report(&self) -> String {
        fn some(names: impl ExactSizeIterator<Item = String>) -> String {
            let more = if names.len() > NAMES_SHOWN { ", …" } else { "" };
            let names = names.take(NAMES_SHOWN).collect::<Vec<_>>().join(", ");
            if names.is_empty() { names } else { format!(" ({names}{more})") }
        }
        let folders = some(self.folders.iter().map(|name| format!("`{name}`")));
        let kinds = some(self.files_by_extension.iter().map(|(it, n)| format!("{n} `.{it}`")));
        let (count, Self { files, bytes, .. }) = (self.folders.len(), self);
        format!("- Folders: {count}{folders}\n- Files: {files}{kinds}, {bytes} bytes in all\n")
    }
}
