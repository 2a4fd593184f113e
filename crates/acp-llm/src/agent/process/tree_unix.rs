//! A killed host runs no code, so a second process, the keeper, is what ends the tree.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpgid};
use tokio::time::timeout;

use super::command::{self, Child, Command};
use super::{Ending, Pipes};
use crate::util::random_hex;

const REAPING_PERIOD: Duration = Duration::from_millis(5);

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

    pub(super) fn root_id(&self) -> Option<u32> {
        self.root.id()
    }

    pub(super) async fn root_exit(&mut self) -> Option<ExitStatus> {
        self.root.wait().await.ok()
    }

    pub(super) fn end(&mut self, is_saved: bool) {
        let was_killed = matches!(self.keeper.process.try_wait(), Ok(Some(_)));
        if was_killed && let Ok(keeper) = Keeper::spawn(&self.keeper_arguments) {
            self.keeper = keeper;
            let _ = self.keeper.keep(self.group);
        }
        if let Some(mut lifeline) = self.keeper.lifeline.take().filter(|_| is_saved) {
            let _ = lifeline.write_all(b"saved\n");
        }
    }

    /// Whether the keeper will finish its work after we have exited. A container ends with its
    /// first process, which may be this one or be waiting only for this one.
    pub(super) fn ends_without_us(&mut self) -> bool {
        let is_kept = matches!(self.keeper.process.try_wait(), Ok(None));
        is_kept && ![std::process::id(), std::os::unix::process::parent_id()].contains(&1)
    }

    pub(super) async fn gone(mut self) {
        // A container's first process inherits the agent's orphans. Until it has waited for them,
        // they stay as zombies, which the keeper takes for alive.
        let inherits_orphans = std::process::id() == 1;
        let group = self.group.and_then(|id| Pid::from_raw(id.cast_signed()));
        if let Some(group) = group.filter(|_| inherits_orphans) {
            let mut has_ended = false;
            while !has_ended {
                has_ended = timeout(REAPING_PERIOD, self.keeper.process.wait()).await.is_ok();
                while let Ok(Some(_)) = waitpgid(group, WaitOptions::NOHANG) {}
            }
        }
        let _ = self.keeper.process.wait().await;
    }
}

impl Keeper {
    fn spawn(arguments: &[OsString]) -> io::Result<Self> {
        let (process, lifeline) = command::start_keeper(include_str!("keeper.sh"), arguments)?;
        Ok(Self { process, lifeline: Some(lifeline) })
    }

    fn keep(&mut self, group: Option<u32>) -> io::Result<()> {
        let Some((lifeline, group)) = self.lifeline.as_mut().zip(group) else { return Ok(()) };
        lifeline.write_all(format!("{group}\n").as_bytes())
    }
}
