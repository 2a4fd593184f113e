//! Finding the scripted agent's program, and watching processes end.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use crate::wait;

/// The path of `scripted-agent`: the variable `SCRIPTED_AGENT`, or else a build made once for each process.
///
/// # Panics
/// If the build fails.
pub fn agent_program() -> PathBuf {
    static PROGRAM: LazyLock<Result<PathBuf, String>> =
        LazyLock::new(|| env::var_os("SCRIPTED_AGENT").map_or_else(build, |path| Ok(path.into())));
    PROGRAM.clone().unwrap_or_else(|cause| {
        panic!("could not build scripted-agent; set SCRIPTED_AGENT to a built one: {cause}")
    })
}

fn build() -> Result<PathBuf, String> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .args(["build", "-p", "acp-llm-testkit", "--bin", "scripted-agent"])
        .arg("--message-format=json-render-diagnostics")
        .args(["--manifest-path", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")]);
    // Left alone, cargo would build a downloaded crate inside its source directory.
    let test = env::current_exe().unwrap_or_default();
    if let Some(target) = test.ancestors().find(|dir| dir.join(".rustc_info.json").exists()) {
        cargo.arg("--target-dir").arg(target);
    }
    let output = cargo.output().map_err(|error| format!("cargo did not start: {error}"))?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Whether the process has ended, or does so in time. A zombie counts as ended. Blocks the thread.
pub fn process_is_gone(pid: u32, within: Duration) -> bool {
    wait::blocking(within, || (!is_running(pid)).then_some(())).is_some()
}

/// [`process_is_gone`] for async tests, whose other tasks must run meanwhile.
pub async fn process_is_gone_async(pid: u32, within: Duration) -> bool {
    wait::yielding(within, || (!is_running(pid)).then_some(())).await.is_some()
}

#[cfg(unix)]
fn is_running(pid: u32) -> bool {
    let is_live = |state: &str| state.trim().starts_with(|c| !matches!(c, 'Z' | 'X'));
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit_once(')').is_some_and(|(_, state)| is_live(state))
    } else {
        is_live(&output_of("ps", &["-o", "stat=", "-p", &pid.to_string()]))
    }
}

#[cfg(windows)]
fn is_running(pid: u32) -> bool {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
    let wanted = ProcessesToUpdate::Some(&[Pid::from_u32(pid)]);
    let mut system = System::new().expect("Windows lists its processes");
    system.refresh_processes_specifics(wanted, true, ProcessRefreshKind::nothing()) > 0
}

#[cfg(unix)]
fn output_of(program: &str, args: &[&str]) -> String {
    match Command::new(program).args(args).output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(error) => panic!("watching a process needs {program}: {error}"),
    }
}
