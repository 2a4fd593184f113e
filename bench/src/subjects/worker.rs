//! Libraries run in processes of their own, so that CPU time and memory are theirs alone.
//! A worker reads a turn from each line of stdin, and writes the reply as a line.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use acp_llm::{Agent, Client, Profile};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::json;

use super::floor::Floor;
use super::library::{Blocking, Library};
use super::rig::Rig;
use crate::lab::{Home, Lab};
use crate::meter::{self, Running};
use crate::turn::{Reply, Subject, Turn};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Kind {
    Library,
    /// The library, with no wait for parallel tool calls.
    NoGather,
    Blocking,
    Rig,
    Floor,
}

pub(crate) fn serve(kind: Kind, agent: &[String]) -> Result<()> {
    let client = || Client::builder(Agent::command(agent));
    let mut subject: Box<dyn Subject> = match kind {
        Kind::Library => Box::new(Library::new(client())?),
        Kind::NoGather => {
            let profile = format!("command = {}\ntools.gather-ms = 0", json!(agent));
            let agent = Agent::with_profile("custom", Profile::from_toml(&profile)?);
            Box::new(Library::new(Client::builder(agent))?)
        }
        Kind::Blocking => Box::new(Blocking(client().build_blocking()?)),
        Kind::Rig => Box::new(Rig::new(client())?),
        Kind::Floor => Box::new(Floor::start(Command::new(&agent[0]).args(&agent[1..]))?),
    };
    for line in io::stdin().lines() {
        let mut reply = subject.take(&serde_json::from_str(&line?)?)?;
        reply.peak = meter::peak(std::process::id())?;
        println!("{}", serde_json::to_string(&reply)?);
    }
    Ok(())
}

pub(crate) struct Worker {
    process: Running,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    pub(crate) fn ours(lab: &Lab, home: &Home, kind: Kind, agent: &[String]) -> Result<Self> {
        let kind = kind.to_possible_value().context("a hidden kind")?;
        let mut command = home.command(lab.program("acp-llm-bench"));
        Self::start(command.args(["worker", kind.get_name(), "--"]).args(agent))
    }

    pub(crate) fn provider(lab: &Lab, home: &Home, agent: &[String]) -> Result<Self> {
        let mut command = home.command("node");
        command.args(["--experimental-strip-types", "--no-warnings"]);
        Self::start(command.arg(lab.peer("node/provider.ts")).args(agent))
    }

    /// One of the providers that peers/sdk.ts names.
    pub(crate) fn sdk(lab: &Lab, home: &Home, provider: &str, agent: &str) -> Result<Self> {
        let mut command = home.command("node");
        Self::start(command.arg(lab.peer("node/sdk.ts")).args([provider, &lab.program(""), agent]))
    }

    fn start(command: &mut Command) -> Result<Self> {
        let mut process = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let replies = BufReader::new(process.0.stdout.take().context("no stdout")?);
        Ok(Self { process, replies })
    }
}

impl Subject for Worker {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let stdin = self.process.0.stdin.as_mut().context("no stdin")?;
        stdin.write_all((serde_json::to_string(turn)? + "\n").as_bytes())?;
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "the worker ended; its error is above");
        Ok(serde_json::from_str(&line)?)
    }
}
