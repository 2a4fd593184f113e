//! `acp-llm login`.

use std::io::{self, IsTerminal, Write};

use acp_llm::{AuthMethod, Config, Error, ErrorKind};

use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::settings::{Subject, invalid};
use crate::setup::Setup;
use crate::terminal::{Paint, notify, style, tell};

pub(crate) const EXAMPLES: &str = "\
The agent keeps the login; acp-llm never sees or stores it.

Examples:
  acp-llm login codex
  acp-llm login gemini --list
  acp-llm login gemini --method oauth-personal";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The way to log in [default: the only one, or the one you pick]
    #[arg(long, value_name = "ID")]
    method: Option<String>,
    /// Only list the ways to log in
    #[arg(long, conflicts_with = "method")]
    list: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    subject: Subject,
}

/// Signals keep their usual effect here, as the agent's login may take over the terminal.
pub(crate) fn run(args: &Args, config: Config) -> Result<(), Failure> {
    let client = Setup::new(args.subject.preset()?, config.clone())?.client()?;
    let agent = client.agent();
    crate::block_on(async {
        client.install(|progress| notify(&progress)).await?;
        let methods = client.login_methods().await?;
        if args.list || args.listing.is_json() && args.method.is_none() {
            return Ok(args.listing.print(&methods, |paint| menu(&methods, paint))?);
        }
        if methods.is_empty() {
            let profile = config.profile(agent).unwrap_or_default();
            let how = profile.login().unwrap_or("see its own documentation");
            let message = format!("{agent} offers no login that acp-llm can run; {how}");
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
        let method = choose(&methods, args.method.as_deref())?;
        notify(&format!("logging in to {agent}: {}", method.name));
        client.login(method).await?;
        notify(&format!("the login of {agent} has finished; \"acp-llm doctor\" checks it"));
        Ok(())
    })
}

fn choose<'a>(methods: &'a [AuthMethod], wanted: Option<&str>) -> Result<&'a AuthMethod, Failure> {
    let mut wanted = wanted.unwrap_or_default().to_owned();
    if let ("", [only]) = (wanted.as_str(), methods) {
        return Ok(only);
    }
    if wanted.is_empty() && io::stdin().is_terminal() {
        tell(&menu(methods, Paint::for_stderr()));
        write!(io::stderr(), "Which one? [1-{}]: ", methods.len())?;
        io::stdin().read_line(&mut wanted)?;
    }
    let wanted = wanted.trim();
    let by_number = || methods.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    methods.iter().find(|method| method.id == wanted).or_else(by_number).ok_or_else(|| {
        let ids: Vec<_> = methods.iter().map(|method| method.id.as_str()).collect();
        invalid(format!("choose a way to log in with --method: {}", ids.join(", "))).into()
    })
}

fn menu(methods: &[AuthMethod], paint: Paint) -> String {
    let mut table = Table::default();
    for (method, number) in methods.iter().zip(1..) {
        let description = method.description.as_deref().unwrap_or_default();
        table.row(style::PLAIN, [&format!("{number}."), &method.id, &method.name, description]);
    }
    table.paint(paint)
}
