//! `acp-llm agents`. It starts nothing.

use std::path::PathBuf;

use acp_llm::{Agent, Client, Config, Error};
use serde::Serialize;

use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::terminal::style;

pub(crate) const EXAMPLES: &str = "\
VERIFIED is the version that the agent's profile was run against. Under an unverified
profile the permission policy covers only what the agent asks about.

Examples:
  acp-llm agents
  acp-llm agents --json | jq -r '.[] | select(.installed) | .name'";

#[derive(Serialize)]
struct Known<'a> {
    name: &'a str,
    title: Option<String>,
    installed: bool,
    program: Option<PathBuf>,
    version: Option<String>,
    verified: Option<String>,
}

pub(crate) fn run(listing: Listing, config: &Config) -> Result<(), Failure> {
    let agents = config.agent_names().into_iter().map(|name| look_up(name, config));
    let agents = agents.collect::<Result<Vec<_>, _>>()?;
    Ok(listing.print(&agents, |paint| {
        let mut table = Table::with_header(["NAME", "TITLE", "INSTALLED", "VERSION", "VERIFIED"]);
        for agent in &agents {
            let (style, installed) =
                if agent.installed { (style::GOOD, "yes") } else { (style::PLAIN, "no") };
            let [title, version] =
                [&agent.title, &agent.version].map(|it| it.as_deref().unwrap_or("-"));
            let verified = agent.verified.as_deref().unwrap_or("no");
            table.row(style, [agent.name, title, installed, version, verified]);
        }
        table.paint(paint)
    })?)
}

fn look_up<'a>(name: &'a str, config: &Config) -> Result<Known<'a>, Error> {
    let profile = config.profile(name)?;
    let [title, verified] = [profile.title(), profile.verified()].map(|it| it.map(Into::into));
    let client = Client::builder(Agent::with_profile(name, profile)).plain().build()?;
    let program = client.program();
    let version = program.as_ref().and_then(|_| client.installed_version());
    Ok(Known { name, title, installed: program.is_some(), program, version, verified })
}
