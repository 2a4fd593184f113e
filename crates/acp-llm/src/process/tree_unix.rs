//! A killed host runs no code, so a second process, the keeper, is what ends the tree.

use std::io::{self, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, Command};

use super::{Ending, Pipes};

pub(super) struct Tree {
    root: Child,
    keeper: Child,
    /// The keeper acts when this closes.
    lifeline: Option<PipeWriter>,
}

impl Tree {
    pub(super) fn spawn(mut command: Command, ending: &Ending<'_>) -> io::Result<(Self, Pipes)> {
        let mark = format!("ACP_LLM_TREE_{}", crate::digest::random_hex());
        let (watched, mut lifeline) = io::pipe()?;
        // Each has a process group of its own, so that a terminal's Ctrl-C reaches neither.
        let keeper = Command::new("/bin/sh")
            .args(["-c", include_str!("keeper.sh"), "acp-llm-keeper", &mark])
            .arg(ending.scratch.unwrap_or("".as_ref()))
            .arg(if ending.patient { "patient" } else { "" })
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .stdin(watched)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        if !ending.spares_detached {
            command.env(mark, "1");
        }
        let mut root = command.process_group(0).spawn()?;
        if let Some(group) = root.id() {
            lifeline.write_all(format!("{group}\n").as_bytes())?;
        }
        let pipes = (root.stdin.take(), root.stdout.take(), root.stderr.take());
        Ok((Self { root, keeper, lifeline: Some(lifeline) }, pipes))
    }

    pub(super) async fn root_exit(&mut self) -> Option<ExitStatus> {
        self.root.wait().await.ok()
    }

    pub(super) fn end(&mut self) {
        self.lifeline = None;
    }

    pub(super) async fn gone(mut self) {
        let _ = self.keeper.wait().await;
    }
}
