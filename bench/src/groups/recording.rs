//! How acp-llm started a real agent and what it sent, for a bare loop to repeat. A floor must have
//! the settings that acp-llm gives the agent, or it would be easy to beat.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::lab::Home;
use crate::subjects::floor::Floor;
use crate::turn::{Reply, Stopwatch};

/// Any other request serves acp-llm, as those for the quota do, and is no part of a floor.
const GREETINGS: [&str; 2] = ["initialize", "authenticate"];
const REOPENINGS: [&str; 2] = ["session/load", "session/resume"];

/// Stands in front of an agent's program, and makes a recording of each start.
pub(super) struct Tap {
    directory: PathBuf,
}

impl Tap {
    pub(super) fn new(home: &Home, program: &str) -> Result<Self> {
        let script = home.write(&format!("tap/{program}"), include_str!("tap.sh"))?;
        fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
        Ok(Self { directory: home.path("tap") })
    }

    /// The variable with which acp-llm finds the tap before the agent.
    pub(super) fn variable(&self) -> Result<(String, String)> {
        Ok(("PATH".into(), format!("{}:{}", self.directory.display(), std::env::var("PATH")?)))
    }

    /// The notes on each start so far.
    pub(super) fn starts(&self) -> Result<Vec<PathBuf>> {
        Ok(fs::read_dir(&self.directory)?.flatten().map(|entry| entry.path()).collect())
    }

    /// The turn whose prompt holds this text.
    pub(super) fn recording(&self, text: &str) -> Result<Recording> {
        let found = self.starts()?.iter().find_map(|notes| Recording::read(notes, text));
        found.context("no prompt was recorded")
    }
}

pub(super) struct Recording {
    pub notes: PathBuf,
    greeting: Vec<Value>,
    /// The requests that open the prompt's session and set it up.
    opening: Vec<Value>,
    prompt: Value,
}

impl Recording {
    fn read(notes: &Path, text: &str) -> Option<Self> {
        let frames = fs::read_to_string(notes.join("frames")).ok()?;
        let frames = frames.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut requests: Vec<_> =
            frames.filter(|frame| frame["method"].is_string() && !frame["id"].is_null()).collect();
        let index = requests.iter().position(|request| {
            is(request, &["session/prompt"]) && request["params"].to_string().contains(text)
        })?;
        let prompt = requests.drain(index..).next()?;
        let is_own =
            |request: &Value| request["params"]["sessionId"] == prompt["params"]["sessionId"];
        let (earlier, later) = requests.split_at(requests.iter().position(is_own).unwrap_or(index));
        let is_reopened = later.first().is_some_and(|request| is(request, &REOPENINGS));
        let new = earlier.iter().rfind(|request| is(request, &["session/new"]) && !is_reopened);
        let opening =
            new.into_iter().chain(later.iter().filter(|it| is_own(it))).cloned().collect();
        let greeting = requests.iter().filter(|it| is(it, &GREETINGS)).cloned().collect();
        Some(Self { notes: notes.into(), greeting, opening, prompt })
    }

    pub(super) fn command(&self) -> Result<Command> {
        let words = fs::read_to_string(self.notes.join("command"))?;
        let variables = fs::read_to_string(self.notes.join("variables"))?;
        let mut words = words.split_terminator('\0');
        let (directory, program) =
            words.next().zip(words.next()).context("no command was noted")?;
        let mut command = Command::new(program);
        command.current_dir(directory).args(words).env_clear();
        command.envs(variables.split('\0').filter_map(|pair| pair.split_once('=')));
        // Node's compile cache is acp-llm's doing, and no setting of the agent's.
        command.env_remove("ACP_LLM_COMPILE_CACHE");
        command.stderr(fs::File::create(self.notes.join("stderr"))?);
        Ok(command)
    }

    /// Puts back the files that acp-llm had written when the agent started, and only those.
    pub(super) fn restore_files(&self, home: &Home) -> Result<()> {
        for entry in fs::read_dir(self.notes.join("files"))? {
            let (entry, mut copy) = (entry?, Command::new("cp"));
            fs::remove_dir_all(home.path("tmp").join(entry.file_name())).ok();
            let status = copy.arg("-a").arg(entry.path()).arg(home.path("tmp")).status()?;
            ensure!(status.success(), "the agent's files could not be put back");
        }
        Ok(())
    }

    pub(super) fn start(&self, command: &mut Command) -> Result<Floor> {
        let mut floor = Floor::launch(command)?;
        for request in &self.greeting {
            send(&mut floor, request, None, |_| ())?;
        }
        Ok(floor)
    }

    /// Gives the session's id, unless that is the recorded one.
    pub(super) fn open(&self, floor: &mut Floor) -> Result<Option<Value>> {
        let mut session = None;
        for request in &self.opening {
            let result = send(floor, request, session.as_ref(), |_| ())?;
            session = result.get("sessionId").cloned().or(session);
        }
        Ok(session)
    }

    pub(super) fn prompt(
        &self,
        floor: &mut Floor,
        session: Option<Value>,
        mut watch: Stopwatch,
    ) -> Result<Reply> {
        send(floor, &self.prompt, session.as_ref(), |text| watch.text(text))?;
        watch.stop()
    }

    /// From the agent's start to its reply. Its end is not timed.
    pub(super) fn play(&self) -> Result<Reply> {
        let (mut command, watch) = (self.command()?, Stopwatch::start()?);
        let mut floor = self.start(&mut command)?;
        let session = self.open(&mut floor)?;
        self.prompt(&mut floor, session, watch)
    }
}

fn is(request: &Value, methods: &[&str]) -> bool {
    request["method"].as_str().is_some_and(|method| methods.contains(&method))
}

fn send(
    floor: &mut Floor,
    request: &Value,
    session: Option<&Value>,
    on_text: impl FnMut(&str),
) -> Result<Value> {
    let mut params = request["params"].clone();
    if let Some((id, session)) = params.get_mut("sessionId").zip(session) {
        *id = session.clone();
    }
    floor.call(request["method"].as_str().unwrap_or_default(), &params, on_text)
}
