//! The sandbox's processes. It holds one test, so all but the first two are that test's doing.

use std::fs;
use std::process::Command;
use std::time::Duration;

use acp_llm_testkit::process_is_gone_async;

pub(crate) fn assert_sandboxed() {
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let has_route = fs::read_to_string("/proc/net/route").is_ok_and(|it| it.lines().count() > 1);
    assert!(
        std::env::var_os("ACP_LLM_SANDBOX").is_some() && devices.contains("lo:") && !has_route,
        "real agents run only in the sandbox: use interop/run agents"
    );
}

fn others() -> Vec<u32> {
    let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
    let pids = names.filter_map(|name| name.to_str()?.parse().ok());
    pids.filter(|pid| ![1, std::process::id()].contains(pid)).collect()
}

pub(crate) async fn assert_none_left() {
    for pid in others() {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        assert!(process_is_gone_async(pid, Duration::from_secs(30)).await, "{command:?} is left");
    }
}

/// Ends all that this test has started, as a crash would.
pub(crate) async fn kill_descendants() {
    let descendants: Vec<_> = others().into_iter().filter(|pid| descends(*pid)).collect();
    assert!(!descendants.is_empty());
    let pids = descendants.iter().map(u32::to_string);
    Command::new("sh").args(["-c", r#"kill -s KILL "$@""#, "kill"]).args(pids).output().unwrap();
    for pid in descendants {
        assert!(process_is_gone_async(pid, Duration::from_secs(30)).await);
    }
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}

fn descends(pid: u32) -> bool {
    parent_of(pid).is_some_and(|parent| parent == std::process::id() || descends(parent))
}

/// Ends the one process of an agent's tree that has this name.
pub(crate) fn kill_named(wanted: &str) {
    let name = |pid| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
    let mut chosen =
        others().into_iter().filter(|pid| descends(*pid) && name(*pid).trim() == wanted);
    let pid = chosen.next().expect("no such process").to_string();
    assert!(
        Command::new("sh").args(["-c", r#"kill -s KILL "$0""#, &pid]).status().unwrap().success()
    );
}

/// The resident memory of all that this test has started.
pub(crate) fn megabytes() -> u64 {
    let kilobytes = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    others().into_iter().filter_map(kilobytes).sum::<u64>() / 1024
}

/// Whether some process has this among its arguments.
pub(crate) fn any_runs(argument: &str) -> bool {
    let line = |pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    others().into_iter().any(|pid| line(pid).split('\0').any(|it| it == argument))
}
