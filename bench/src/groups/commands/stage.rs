//! One real agent as its user has it: a home, a repository to work in, and a model behind it.

use std::cell::Cell;
use std::fs;
use std::process::{Command, Stdio};

use acp_llm_testkit::ScriptedModel;
use anyhow::{Context, Result, ensure};

use super::{VERIFIED, vendor};
use crate::groups::agents::offline_home;
use crate::lab::{Home, Lab};
use crate::subjects::cli;
use crate::subjects::library::background_runtime;
use crate::turn::{Reply, Turn};

pub(super) const KEEP_WARM: [&str; 2] = ["--keep-warm", "10m"];

pub(super) struct Stage<'a> {
    pub lab: &'a Lab,
    pub agent: &'a str,
    pub home: Home,
    model: ScriptedModel,
    turns: Cell<usize>,
}

impl<'a> Stage<'a> {
    pub(super) fn new(lab: &'a Lab, agent: &'a str) -> Result<Self> {
        let model = background_runtime()?.block_on(ScriptedModel::start());
        let mut home = offline_home(agent, model.url())?;
        vendor::set_up(agent, &home, model.url())?;
        fs::create_dir(home.path("tmp"))?;
        home.variables.push(("TMPDIR".into(), home.path("tmp").display().to_string()));
        home.commit_files(1)?;
        Ok(Self { lab, agent, home, model, turns: Cell::new(0) })
    }

    /// The adapter's command line.
    pub(super) fn adapter(&self) -> Result<&'static str> {
        let found = VERIFIED.iter().find(|(agent, _)| *agent == self.agent);
        found.map(|(_, command)| *command).context("not a verified agent")
    }

    pub(super) fn adapter_program(&self) -> Result<&'static str> {
        self.adapter()?.split(' ').next().context("no program")
    }

    pub(super) fn acp_llm(&self, subcommand: &str, flags: &[&str]) -> Command {
        let mut command = self.home.command(self.lab.program("acp-llm"));
        command.args([subcommand, "--agent", self.agent]).args(flags);
        command
    }

    /// A turn whose answer no other turn has.
    pub(super) fn turn(&self) -> Turn {
        self.turns.set(self.turns.get() + 1);
        Turn::echo(&format!("answer{:04}", self.turns.get()))
    }

    /// Times a command with nothing on its stdin.
    pub(super) fn run(&self, mut command: Command) -> Result<Reply> {
        let program = command.get_program().display().to_string();
        command.stdin(Stdio::null());
        cli::run(command, &self.home, false).context(program)
    }

    /// Times a command that takes the prompt as its last argument.
    pub(super) fn ask(&self, mut command: Command, turn: &Turn, context: &[&str]) -> Result<f64> {
        command.arg(&turn.prompt);
        self.check(turn, context, || self.run(command))
    }

    /// The time of a turn whose answer is right, and came from a model that was also given each
    /// text of `context`.
    pub(super) fn check(
        &self,
        turn: &Turn,
        context: &[&str],
        take: impl FnOnce() -> Result<Reply>,
    ) -> Result<f64> {
        let before = self.model.requests().len();
        let reply = take()?;
        turn.check(&reply)?;
        let requests = self.model.requests().into_iter().skip(before).filter(|it| !it.side);
        let mut bodies = requests.map(|request| request.body.to_string());
        let body = bodies.find(|body| body.contains(&turn.expected));
        let body = body.context("the answer did not come from the model")?;
        for text in context {
            ensure!(body.contains(text), "the model was not given {text:?}");
        }
        Ok(reply.wall)
    }

    /// Ends the background process.
    pub(super) fn stop(&self) -> Result<()> {
        let mut command = self.home.command(self.lab.program("acp-llm"));
        command.arg("stop");
        self.run(command).map(drop)
    }
}
