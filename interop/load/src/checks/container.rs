//! What small and hardened containers lack. Each check makes its namespaces inside the sandbox.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::gateway::{entries, scripted_agent};
use crate::processes::{Owned, Process, Signal};
use crate::{eventually, program};

/// `acp-llm ask` as a container's first process, once `mounts` have been made. Its home is `folder`.
fn ask(folder: &Path, mounts: &str, config: &str, args: &[&str]) -> Result<Command> {
    fs::write(folder.join("config.toml"), config)?;
    fs::create_dir_all(folder.join("tmp"))?;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command
        .args(["bash", "-c", &format!(r#"{mounts} && exec "$@""#), "-"])
        .arg(program("acp-llm")?);
    command.args(["ask", "--config", "config.toml", "--agent", "it"]).args(args);
    command.env("HOME", folder).env("TMPDIR", folder.join("tmp"));
    command.current_dir(folder).stdin(Stdio::null());
    Ok(command)
}

/// The agent is a script, in which `$0` is the scripted agent.
fn wrapped_agent(script: &str) -> Result<String> {
    let command = ["bash", "-c", script, &program("scripted-agent")?.display().to_string()];
    Ok(format!("[agents.it]\ncommand = {}\n", serde_json::to_string(&command)?))
}

fn check_says(mut command: Command, words: &str) -> Result<()> {
    let output = command.output()?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(said.contains(words), "{words:?} is not in: {said}");
    Ok(())
}

pub(crate) fn the_first_process_waits_for_orphans_and_passes_signals_on() -> Result<()> {
    let folder = TempDir::new()?;
    let config = wrapped_agent(r#"(setsid sleep 600 &); exec "$0""#)?;
    let answer = folder.path().join("answer");
    let mut command = ask(folder.path(), "true", &config, &["@@chunk begun\n@@hang"])?;
    let mut container = Owned::spawn(command.stdout(File::create(&answer)?))?;
    eventually(|| {
        fs::read_to_string(&answer)?.contains("begun").then_some(()).context("no answer")
    })?;
    let inside = container.process().descendants();
    let orphan = *inside.iter().find(|it| it.name() == "sleep").context("there is no orphan")?;
    orphan.signal(Signal::KILL)?;
    eventually(|| (!Process::all().contains(&orphan)).then_some(()).context("a zombie is left"))?;
    inside[0].signal(Signal::TERM)?;
    let status = container.0.wait()?;
    ensure!(status.code() == Some(130), "it ended with {status}");
    Ok(())
}

pub(crate) fn under_busybox_an_agent_has_time_to_save() -> Result<()> {
    let folder = TempDir::new()?;
    let config = wrapped_agent(r#""$0"; sleep 0.2; touch saved"#)?;
    let busybox = r#"mount --bind "$(command -v busybox)" /bin/sh"#;
    let args = ["--writable", ".", "--session", "s", "@@echo done"];
    check_says(ask(folder.path(), busybox, &config, &args)?, "done")?;
    ensure!(folder.path().join("saved").exists(), "the agent was ended before it had saved");
    Ok(())
}

pub(crate) fn a_missing_shell_is_named() -> Result<()> {
    let (folder, config) = (TempDir::new()?, scripted_agent("it", &[])?);
    let command = ask(folder.path(), "mount --bind /dev/null /bin/sh", &config, &["hi"])?;
    check_says(command, "there is no /bin/sh")
}

pub(crate) fn scripts_go_where_they_can_run() -> Result<()> {
    let folder = TempDir::new()?;
    let rule = "[[agents.it.setup]]\nfiles.script = '#!/bin/sh'\nenv.SCRIPT = '{files}/script'";
    let config = wrapped_agent(r#""$SCRIPT" && exec "$0""#)? + rule;
    let noexec = r#"mount -t tmpfs -o noexec tmpfs "$TMPDIR""#;
    check_says(ask(folder.path(), noexec, &config, &["@@env SCRIPT"])?, ".cache/acp-llm/tmp/")?;
    ensure!(entries(&folder.path().join(".cache/acp-llm/tmp"))?.is_empty(), "files are left");
    let both = format!("{noexec} && mount -t tmpfs -o noexec tmpfs .cache");
    check_says(ask(folder.path(), &both, &config, &["hi"])?, "is mounted noexec; set TMPDIR")
}
