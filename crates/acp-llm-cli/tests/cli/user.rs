//! A user with an empty home, and none of the developer's variables, agents or state.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use acp_llm_testkit::ScriptedAgent;
use serde_json::Value;
use tempfile::TempDir;

/// Programs on Windows cannot do without these variables.
const OF_WINDOWS: &[&str] = if cfg!(windows) { &["PATHEXT", "SystemRoot", "TMP"] } else { &[] };

pub(crate) struct User {
    pub agent: ScriptedAgent,
    home: TempDir,
}

impl User {
    /// The scripted agent is configured as `scripted`, and is the default.
    pub(crate) fn new() -> Self {
        Self::with(ScriptedAgent::new())
    }

    pub(crate) fn with(agent: ScriptedAgent) -> Self {
        let user = Self { agent, home: TempDir::new().unwrap() };
        for directory in ["work", "bin"] {
            std::fs::create_dir(user.home.path().join(directory)).unwrap();
        }
        user.configure("defaults.agent = 'scripted'");
        user
    }

    pub(crate) fn configure(&self, toml: &str) {
        let command = Value::from(self.agent.command());
        self.write("../config.toml", format!("{toml}\n[agents.scripted]\ncommand = {command}\n"));
    }

    /// A path, from the directory that commands run in.
    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.home.path().join("work").join(relative)
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(relative), content).unwrap();
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let (mut command, home) = (Command::new(env!("CARGO_BIN_EXE_acp-llm")), self.home.path());
        let system = ["/usr/bin", "/bin"].map(PathBuf::from);
        command
            .args(args)
            .current_dir(home.join("work"))
            .env_clear()
            .envs(OF_WINDOWS.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("PATH", std::env::join_paths([&[home.join("bin")], &system[..]].concat()).unwrap())
            .env(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, home)
            .env("TERM", "xterm")
            .env("ACP_LLM_CONFIG", home.join("config.toml"))
            .env("ACP_LLM_STATE_DIR", home.join("state"))
            .env("ACP_LLM_CACHE_DIR", home.join("cache"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Outcome {
        self.command(args).outcome()
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Outcome::of(child)
    }

    /// The blocks of the last prompt that the agent got.
    pub(crate) fn last_prompt(&self) -> Value {
        self.agent.received_method("session/prompt").pop().unwrap()["params"]["prompt"].take()
    }
}

pub(crate) trait Run {
    fn outcome(&mut self) -> Outcome;
}

impl Run for Command {
    fn outcome(&mut self) -> Outcome {
        Outcome::of(self.spawn().unwrap())
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { status: shell_status(output.status), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn answer(&self) -> &str {
        assert_eq!(self.status, Some(0), "{self:?}");
        &self.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub(crate) fn fails(&self, status: i32, words: &str) -> &Self {
        assert!(self.status == Some(status) && self.stderr.contains(words), "{self:?}");
        self
    }
}

/// The status as a shell gives it, which for death by a signal is 128 and its number.
pub(crate) fn shell_status(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Some(128 + signal);
    }
    status.code()
}

pub(crate) fn first_line(stream: &mut Option<impl Read>) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, stream.as_mut().unwrap()).read_line(&mut line).unwrap();
    line.trim().into()
}

#[cfg(unix)]
pub(crate) fn send_signal(pid: u32, name: &str) {
    let kill = format!("kill -{name} {pid}");
    assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
}

/// A script line that asks for permission to use a tool.
pub(crate) fn permit(tool_call: Value) -> String {
    format!("@@permit {}", serde_json::json!({"toolCall": tool_call}))
}

/// A script line that asks for permission to run `touch made`.
pub(crate) fn permit_command() -> String {
    let input = serde_json::json!({"command": "touch made"});
    permit(
        serde_json::json!({"toolCallId": "t", "kind": "execute", "title": "Run", "rawInput": input}),
    )
}

/// Text as PowerShell writes it.
pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
