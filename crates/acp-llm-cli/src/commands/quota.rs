//! `acp-llm quota`.

use acp_llm::internal::{roughly, upcoming};
use acp_llm::{Config, Quota, WindowState};

use super::install;
use super::models::Args;
use crate::failure::Failure;
use crate::listing::Table;
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{Paint, notify, style, wait_for};

pub(crate) const EXAMPLES: &str = "\
Claude learns its quota from its model's replies, so it shows the reading of its last answer.

Examples:
  acp-llm quota claude
  acp-llm quota codex --json | jq '.windows[].used_percent'";

pub(crate) fn run(args: &Args, config: Config) -> Result<(), Failure> {
    let client = Setup::new(args.subject.preset()?, config)?.client()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let asked = crate::block_on(async {
        install::ensure(&client, &mut signals).await?;
        let label = format!("Asking {}", client.agent());
        let quota = wait_for(&label, &mut signals, client.quota()).await;
        client.close().await;
        quota
    })?;
    let quota = client.last_quota();
    match asked {
        Err(error) if quota.windows.is_empty() => return Err(error.into()),
        Err(error) => notify(&format!("this is the last reading, as there is no new one: {error}")),
        Ok(_) => {}
    }
    Ok(args.listing.print(&quota, |paint| describe(&quota, paint))?)
}

fn describe(quota: &Quota, paint: Paint) -> String {
    let agent = &quota.agent;
    if quota.windows.is_empty() {
        return paint.plain(&format!(
            "The quota of {agent} is unknown: it has reported none. An API key has none, and some \
             agents tell only after an answer.\n"
        ));
    }
    let mut table = Table::with_header(["WINDOW", "USED", "RESETS", "READ"]);
    for window in &quota.windows {
        let used = window.used_percent.map_or("unknown".into(), |percent| format!("{percent}%"));
        let (style, used) = match window.state {
            Some(WindowState::Spent) => (style::BAD, "spent".into()),
            Some(WindowState::Warning) => (style::WARNING, format!("{used}, near the limit")),
            _ => (style::PLAIN, used),
        };
        let resets = window.resets_at.map_or("unknown".into(), upcoming);
        table
            .row(style, [&window.label, &used, &resets, &format!("{} ago", roughly(window.age()))]);
    }
    let extra_usage = match quota.has_extra_usage {
        Some(true) => "Past the plan's limit, the vendor charges for extra usage.\n",
        Some(false) => "No paid extra usage is available.\n",
        None => "",
    };
    table.paint(paint) + extra_usage
}
