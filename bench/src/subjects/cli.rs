//! Programs that take one turn and exit.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::pty::{Winsize, openpty};
use serde_json::Value;

use crate::lab::{Home, Lab, command_line};
use crate::meter;
use crate::turn::{Reply, Rows, Subject, Turn};

/// Longer prompts are piped.
const LONGEST_ARGUMENT: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Program {
    Piped,
    /// Piped, through the background process.
    Warm,
    Terminal,
    Acpx,
    Floor,
}

pub(crate) struct Cli<'a> {
    pub lab: &'a Lab,
    pub home: &'a Home,
    pub program: Program,
}

impl Cli<'_> {
    fn words(&self, turn: &Turn) -> Result<Vec<String>> {
        let (lab, agent) = (self.lab, command_line(&self.lab.agent(&[])));
        let mut words: Vec<String> = Vec::new();
        let mut add = |more: &[&str]| words.extend(more.iter().map(|&word| word.into()));
        match self.program {
            Program::Piped | Program::Terminal => {
                add(&[&lab.program("acp-llm"), "ask", "--command", &agent]);
            }
            Program::Warm => {
                add(&[&lab.program("acp-llm"), "ask", "--command", &agent, "--keep-warm", "10m"]);
            }
            Program::Acpx => {
                let acpx = lab.peer("node/node_modules/.bin/acpx");
                add(&[&acpx, "--agent", &agent, "--format", "quiet", "exec"]);
            }
            Program::Floor => {
                add(&[&lab.program("acp-llm-bench"), "floor", &lab.program("scripted-agent")]);
            }
        }
        if let Some(png) = turn.png() {
            add(&["--attach", &self.home.write("image.png", png)?.to_string_lossy()]);
        }
        if turn.object {
            let schema = serde_json::to_vec(&schemars::schema_for!(Rows))?;
            add(&["--schema", &self.home.write("schema.json", schema)?.to_string_lossy()]);
        }
        if let Some(name) = &turn.session {
            add(&["--session", name]);
        }
        if self.prints_json(turn) {
            add(&["--format", "json"]);
        }
        if turn.prompt.len() <= LONGEST_ARGUMENT {
            add(&[&turn.prompt]);
        }
        Ok(words)
    }

    fn prints_json(&self, turn: &Turn) -> bool {
        turn.details && matches!(self.program, Program::Piped | Program::Warm)
    }

    /// Peak memory in bytes. A small process starts the program, because the kernel counts the
    /// memory of a process's parent towards its peak.
    pub(crate) fn peak(&self, turn: &Turn) -> Result<f64> {
        let file = self.home.path("peak");
        let mut command = self.home.command(self.lab.program("acp-llm-bench"));
        command.args(["peak", "--"]).arg(&file).args(self.words(turn)?).stdin(Stdio::null());
        turn.check(&run(command, self.home, false)?)?;
        Ok(fs::read_to_string(file)?.parse::<f64>()? * 1024.0)
    }
}

impl Subject for Cli<'_> {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let words = self.words(turn)?;
        let mut command = self.home.command(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        if turn.prompt.len() > LONGEST_ARGUMENT {
            command.stdin(File::open(self.home.write("prompt", &turn.prompt)?)?);
        }
        let mut reply = run(command, self.home, self.program == Program::Terminal)?;
        if self.prints_json(turn) {
            let response: Value = serde_json::from_str(&reply.text)?;
            reply.text = response["text"].as_str().unwrap_or_default().into();
            reply.details = format!("{} {}", response["reasoning"], response["activity"]);
        }
        Ok(reply)
    }
}

/// Times a program from its start to its exit, and gives its stdout as the text.
pub(crate) fn run(mut command: Command, home: &Home, on_terminal: bool) -> Result<Reply> {
    let mut stdout = if on_terminal {
        let size = Winsize { ws_row: 40, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let terminal = openpty(&size, None)?;
        command.env("TERM", "xterm-256color").stdout(terminal.slave);
        File::from(terminal.master)
    } else {
        let (reader, writer) = std::io::pipe()?;
        command.stdout(writer);
        File::from(std::os::fd::OwnedFd::from(reader))
    };
    command.stderr(File::create(home.path("stderr"))?);
    let (mut output, mut buffer, mut first) = (Vec::new(), vec![0; 64 << 10], None);
    let began = Instant::now();
    let mut child = command.spawn()?;
    drop(command);
    loop {
        match stdout.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => output.extend_from_slice(&buffer[..count]),
            // How a terminal says that its other end was closed.
            Err(error) if error.raw_os_error() == Some(Errno::EIO as i32) => break,
            Err(error) => return Err(error.into()),
        }
        first.get_or_insert_with(|| began.elapsed().as_secs_f64());
    }
    let cpu = meter::cpu_at_exit(&child)?;
    let wall = began.elapsed().as_secs_f64();
    let status = child.wait()?;
    ensure!(status.success(), "{status}: {}", home.tail("stderr"));
    let (text, first) = (String::from_utf8(output)?, first.unwrap_or(wall));
    Ok(Reply { text, drawn: on_terminal, first, wall, cpu, ..Reply::default() })
}
