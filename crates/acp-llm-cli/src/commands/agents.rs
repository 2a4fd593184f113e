//! `acp-llm agents`. It starts nothing.

use acp_llm::{Config, KnownAgent};

use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::terminal::style;

pub(crate) const EXAMPLES: &str = "\
INSTALLED is \"needs adapter\" if you have the agent but not yet its ACP adapter, and
\"installable\" if you have neither. Both are fetched on first use, or by \"acp-llm install\".
With \"no\", you must install the agent yourself.

VERIFIED is the version that the agent's profile was run against. Under an unverified
profile the permission policy covers only what the agent asks about.

Examples:
  acp-llm agents
  acp-llm agents --json | jq -r '.[] | select(.installed) | .name'";

pub(crate) fn run(listing: Listing, config: &Config) -> Result<(), Failure> {
    let agents = config.known_agents().collect::<Result<Vec<_>, _>>()?;
    Ok(listing.print(&agents, |paint| {
        let mut table = Table::with_header(["NAME", "TITLE", "INSTALLED", "VERSION", "VERIFIED"]);
        for agent in &agents {
            let (style, installed) = match agent {
                KnownAgent { installed: true, .. } => (style::GOOD, "yes"),
                KnownAgent { needs_adapter: true, .. } => (style::WARNING, "needs adapter"),
                KnownAgent { installable: true, .. } => (style::PLAIN, "installable"),
                _ => (style::PLAIN, "no"),
            };
            let [title, version] =
                [&agent.title, &agent.version].map(|it| it.as_deref().unwrap_or("-"));
            let verified = agent.verified.as_deref().unwrap_or("no");
            table.row(style, [&agent.name, title, installed, version, verified]);
        }
        table.paint(paint)
    })?)
}
