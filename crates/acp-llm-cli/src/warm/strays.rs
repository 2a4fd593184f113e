//! Finds what a turn has started and left running, whether or not the agent told of it.

use std::time::{Duration, Instant};

/// All that a background process starts inherits it, with that process's id.
pub(super) const MARK: &str = "ACP_LLM_WARM_PROCESS";
/// An agent's own chores can last a little longer than a short turn.
const TIME_TO_FINISH: Duration = Duration::from_millis(100);

pub(super) async fn are_left_since(prompt: Instant) -> bool {
    let end = Instant::now() + TIME_TO_FINISH;
    while any_since(prompt) {
        if Instant::now() > end {
            return true;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    false
}

#[cfg(target_os = "linux")]
fn any_since(prompt: Instant) -> bool {
    use std::fs::{read, read_dir, read_to_string};

    let uptime = read_to_string("/proc/uptime").unwrap_or_default();
    let uptime: Option<f64> = uptime.split(' ').next().and_then(|it| it.parse().ok());
    let (Some(uptime), Ok(folders)) = (uptime, read_dir("/proc")) else { return true };
    // The kernel counts both in hundredths of a second, and rounds them down.
    let first_tick = ((uptime - prompt.elapsed().as_secs_f64()) * 100.0) as u64;
    let us = std::process::id().to_string();
    let mark = format!("{MARK}={us}");
    let is_stray = |folder: std::path::PathBuf| {
        let status = read_to_string(folder.join("stat")).ok()?;
        let fields: Vec<_> = status.rsplit_once(") ")?.1.split(' ').collect();
        let (state, parent, session) = (*fields.first()?, *fields.get(1)?, *fields.get(3)?);
        // Our own children are the agents and their keepers.
        let is_new = fields.get(19)?.parse::<u64>().ok()? >= first_tick
            && state != "Z"
            && parent != us
            && !folder.ends_with(&us);
        let has_mark = || {
            let variables = read(folder.join("environ")).unwrap_or_default();
            variables.split(|byte| *byte == 0).any(|it| it == mark.as_bytes())
        };
        Some(is_new && (session == us || has_mark()))
    };
    let is_process = |it: &std::fs::DirEntry| it.file_name().as_encoded_bytes()[0].is_ascii_digit();
    folders.flatten().filter(is_process).any(|it| is_stray(it.path()) == Some(true))
}

/// Elsewhere only the agent's reports of its activity tell.
#[cfg(not(target_os = "linux"))]
fn any_since(_prompt: Instant) -> bool {
    false
}
