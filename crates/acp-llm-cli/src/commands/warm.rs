//! `acp-llm status` and `acp-llm stop`.

use std::time::Duration;

use anstyle::Style;

use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::warm::{self, Status};

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm ask --keep-warm 10m \"Explain this repo\"
  acp-llm status
  acp-llm stop";

const NOTHING: &str = "No agent is kept warm. \"--keep-warm 10m\" keeps one.\n";

pub(crate) fn status(listing: Listing) -> Result<(), Failure> {
    let kept = crate::block_on(async { Ok(warm::statuses().await) })?;
    let mut table = Table::with_header(["AGENT", "DIRECTORY", "SESSIONS", "MEMORY", "ENDS", "PID"]);
    for it in &kept {
        let state = if it.is_stuck { "does not answer" } else { "in use" };
        let ends = it.seconds_left.map_or(state.into(), |seconds| {
            format!("in {}", humantime::format_duration(Duration::from_secs(seconds)))
        });
        let (sessions, pid) = (it.sessions.to_string(), it.pid.to_string());
        table.row(Style::new(), [&it.agent, place(it), &sessions, &memory(it), &ends, &pid]);
    }
    Ok(listing
        .print(&kept, |paint| if kept.is_empty() { NOTHING.into() } else { table.paint(paint) })?)
}

pub(crate) fn stop(listing: Listing) -> Result<(), Failure> {
    let stopped = crate::block_on(async { Ok(warm::stop_all().await) })?;
    let line = |it: &Status| match it.seconds_left {
        _ if it.is_stuck => format!("Killed the process {}, which did not answer.\n", it.pid),
        Some(_) => format!("Stopped {} in {}, which had {}.\n", it.agent, place(it), memory(it)),
        None => format!("{} in {} is in use, and stops with its command.\n", it.agent, place(it)),
    };
    let text: String = stopped.iter().map(line).collect();
    Ok(listing
        .print(&stopped, |paint| paint.plain(if text.is_empty() { NOTHING } else { &text }))?)
}

fn place(status: &Status) -> &str {
    status.directory.as_deref().unwrap_or(if status.is_stuck { "" } else { "(plain)" })
}

fn memory(status: &Status) -> String {
    format!("{} MB", status.memory_bytes.div_ceil(1_000_000))
}
