//! A killed host runs no code, so a second process, the keeper, is what ends the tree.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};

use super::command::{self, Child, Command, Group};
use super::{Ending, Pipes};
use crate::util::random_hex;

pub(super) struct Tree {
    root: Child,
    group: Option<u32>,
    keeper: Keeper,
    keeper_arguments: [OsString; 3],
}

struct Keeper {
    process: Child,
    /// The keeper acts when this closes.
    lifeline: Option<PipeWriter>,
}

impl Tree {
    pub(super) fn spawn(mut command: Command, ending: &Ending<'_>) -> io::Result<(Self, Pipes)> {
        let mark = format!("ACP_LLM_TREE_{}", random_hex());
        if !ending.spares_detached {
            command.env(&mark, "1");
        }
        let scratch = ending.scratch.map(Into::into).unwrap_or_default();
        let patience = if ending.patient { "patient" } else { "" };
        let keeper_arguments = [mark.into(), scratch, patience.into()];
        let mut keeper = Keeper::spawn(&keeper_arguments)?;
        let mut root = command::start(&command, [Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        let group = root.id();
        keeper.keep(group)?;
        let pipes = (root.stdin.take(), root.stdout.take(), root.stderr.take());
        Ok((Self { root, group, keeper, keeper_arguments }, pipes))
    }

    pub(super) async fn root_exit(&mut self) -> Option<ExitStatus> {
        self.root.wait().await.ok()
    }

    pub(super) fn end(&mut self) {
        let was_killed = matches!(self.keeper.process.try_wait(), Ok(Some(_)));
        if was_killed && let Ok(keeper) = Keeper::spawn(&self.keeper_arguments) {
            self.keeper = keeper;
            let _ = self.keeper.keep(self.group);
        }
        self.keeper.lifeline = None;
    }

    pub(super) async fn gone(mut self) {
        let _ = self.keeper.process.wait().await;
    }
}

impl Keeper {
    fn spawn(arguments: &[OsString]) -> io::Result<Self> {
        let (watched, lifeline) = io::pipe()?;
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", include_str!("keeper.sh"), "acp-llm-keeper"]).args(arguments);
        keeper.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // Like the agent, it is out of reach of a terminal's Ctrl-C.
        keeper.current_dir("/").group(Group::Own);
        let process = command::start(&keeper, [watched.into(), Stdio::null(), Stdio::null()])?;
        Ok(Self { process, lifeline: Some(lifeline) })
    }

    fn keep(&mut self, group: Option<u32>) -> io::Result<()> {
        let Some((lifeline, group)) = self.lifeline.as_mut().zip(group) else { return Ok(()) };
        lifeline.write_all(format!("{group}\n").as_bytes())
    }
}
