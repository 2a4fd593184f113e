//! The floor for a real agent. It must have the settings that our gateway gives the agent, or it
//! would be easy to beat; so one turn of the gateway is recorded, and a bare loop repeats it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::lab::{Home, Lab};
use crate::meter;
use crate::subjects::floor::Floor;
use crate::subjects::gateway::Gateway;
use crate::turn::{Reply, Stopwatch, Subject, Turn};

pub(super) struct Replay {
    floor: Floor,
    /// The requests that open a session and set it up.
    opening: Vec<Value>,
    prompt: Value,
    /// It owns the files and directories that the recording names.
    _gateway: Gateway,
}

impl Replay {
    pub(super) fn record(
        lab: &Lab,
        home: &mut Home,
        agent: &str,
        program: &str,
        turn: &Turn,
    ) -> Result<Self> {
        let tap = home.write(&format!("tap/{program}"), include_str!("tap.sh"))?;
        fs::set_permissions(tap, fs::Permissions::from_mode(0o755))?;
        let path = format!("{}:{}", home.path("tap").display(), std::env::var("PATH")?);
        home.variables.push(("PATH".into(), path));
        let mut gateway = Gateway::ours_on(lab, home, agent)?;
        gateway.ask(turn)?;

        let mut starts = fs::read_dir(home.path("tap"))?.flatten().map(|entry| entry.path());
        let recording = starts.find_map(|notes| Some((until_prompt(&notes)?, notes)));
        let ((before, prompt), notes) = recording.context("no prompt was recorded")?;
        let mut floor = Floor::launch(&mut command(&notes)?)?;
        let mut opening = Vec::new();
        for request in before {
            let is_first_open = request["method"] == "session/new" && opening.is_empty();
            if is_first_open || request["params"]["sessionId"] == prompt["params"]["sessionId"] {
                opening.push(request);
            } else if opening.is_empty() {
                send(&mut floor, &request, &Value::Null, |_| ())?;
            }
        }
        Ok(Self { floor, opening, prompt, _gateway: gateway })
    }
}

/// The requests before the first prompt, and that prompt.
fn until_prompt(notes: &Path) -> Option<(Vec<Value>, Value)> {
    let frames = fs::read_to_string(notes.join("frames")).ok()?;
    let frames = frames.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut requests: Vec<_> =
        frames.filter(|frame| frame["method"].is_string() && !frame["id"].is_null()).collect();
    let index = requests.iter().position(|request| request["method"] == "session/prompt")?;
    let prompt = requests.drain(index..).next()?;
    Some((requests, prompt))
}

fn command(notes: &Path) -> Result<Command> {
    let words = fs::read_to_string(notes.join("command"))?;
    let variables = fs::read_to_string(notes.join("variables"))?;
    let mut words = words.split_terminator('\0');
    let (directory, program) = words.next().zip(words.next()).context("no command was noted")?;
    let mut command = Command::new(program);
    command.current_dir(directory).args(words).env_clear();
    command.envs(variables.split('\0').filter_map(|pair| pair.split_once('=')));
    command.stderr(fs::File::create(notes.join("stderr"))?);
    Ok(command)
}

fn send(
    floor: &mut Floor,
    request: &Value,
    session: &Value,
    on_text: impl FnMut(&str),
) -> Result<Value> {
    let mut params = request["params"].clone();
    if let Some(id) = params.get_mut("sessionId") {
        *id = session.clone();
    }
    floor.call(request["method"].as_str().unwrap_or_default(), &params, on_text)
}

impl Subject for Replay {
    /// Only the prompt is timed: no client can do better than to have a session ready.
    fn take(&mut self, _recorded: &Turn) -> Result<Reply> {
        let mut session = Value::Null;
        for request in &self.opening {
            let result = send(&mut self.floor, request, &session, |_| ())?;
            session = result.get("sessionId").cloned().unwrap_or(session);
        }
        meter::settle()?;
        let mut watch = Stopwatch::start()?;
        send(&mut self.floor, &self.prompt, &session, |text| watch.text(text))?;
        watch.stop()
    }
}
