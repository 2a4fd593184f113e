//! `acp-llm install`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use acp_llm::{Client, Config, Error, ErrorKind, Preset};
use serde_json::json;

use crate::failure::Failure;
use crate::listing::Listing;
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{notify, wait_for};

pub(crate) const EXAMPLES: &str = "\
It needs bun, pnpm or npm, or for an agent from PyPI, uv or Python. An agent on PATH is left as it
is, and is used unless it is too old.

Examples:
  acp-llm install claude
  acp-llm install codex gemini";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agents from "acp-llm agents"
    #[arg(value_name = "AGENT", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn run(args: &Args, config: &Config) -> Result<(), Failure> {
    let client = |name: &String| {
        let mut flags = Preset::default();
        flags.agent = Some(name.clone());
        Setup::new(flags, config.clone())?.client()
    };
    let clients = args.names.iter().map(client).collect::<Result<Vec<_>, _>>()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let (mut installed, mut text) = (Vec::new(), String::new());
    crate::block_on(async {
        for client in &clients {
            let (name, before) = (client.agent(), client.program());
            if before.is_none()
                && !config.profile(name).is_ok_and(|profile| profile.is_installable())
            {
                let message =
                    format!("acp-llm cannot install {name}, so its makers' instructions apply");
                return Err(Error::new(ErrorKind::AgentNotFound, message).into());
            }
            let program = install(client, &mut signals).await?;
            let was_there = before.as_ref() == Some(&program);
            let is_found = client.program().as_ref() == Some(&program);
            let version = client.installed_version().filter(|_| is_found);
            let program = program.display().to_string();
            let shown = version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
            let state = if was_there { "was installed already" } else { "is installed" };
            text += &format!("{name}{shown} {state}: {program}\n");
            installed.push(json!({"name": name, "version": version, "program": program}));
        }
        Ok(())
    })?;
    Ok(args.listing.print(&installed, |paint| paint.plain(&text))?)
}

/// Installs the agent if it is missing, with progress, and gives its program.
pub(crate) async fn ensure(client: &Client, signals: &mut Signals) -> Result<PathBuf, Failure> {
    match client.program() {
        Some(program) => Ok(program),
        None => install(client, signals).await,
    }
}

/// This also replaces an agent that is too old, which can take seconds to find out.
async fn install(client: &Client, signals: &mut Signals) -> Result<PathBuf, Failure> {
    let label = format!("Installing {}", client.agent());
    let (tell, mut told) = tokio::sync::mpsc::channel(8);
    let mut install = Box::pin(client.install(move |progress| _ = tell.try_send(progress)));
    loop {
        let step = async {
            tokio::select! {
                biased;
                Some(progress) = told.recv() => ControlFlow::Continue(progress),
                program = &mut install => ControlFlow::Break(program),
            }
        };
        match wait_for(&label, signals, step).await? {
            ControlFlow::Continue(progress) => notify(&progress),
            ControlFlow::Break(program) => return Ok(program?),
        }
    }
}
