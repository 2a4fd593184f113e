//! `acp-llm login`.

use std::io::{self, IsTerminal, Write};

use acp_llm::{AuthMethod, Config, Error, ErrorKind, Profile};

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
        let profile = config.profile(agent).unwrap_or_default();
        if methods.is_empty() {
            let how = profile.login().unwrap_or("see its own documentation");
            let message = format!("{agent} offers no login that acp-llm can run; {how}");
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
        let method = choose(&methods, args.method.as_deref())?;
        notify(&format!("logging in to {agent}: {}", method.name));
        let failed = |error| reword(error, agent, method, &profile);
        client.login(method).await.map_err(failed)?;
        // A login in a keyring changes no file that would tell them.
        crate::warm::stop_all().await;
        let report = client.doctor().await;
        report.problem.map_or(Ok(()), |problem| Err(failed(problem)))?;
        notify(&match report.logged_in {
            Some(true) => format!("{agent} is logged in"),
            _ => format!("the login has finished, and {agent} opens a session"),
        });
        Ok(())
    })
}

/// The library's next step is this very command, so only the cause is kept.
fn reword(error: Error, agent: &str, method: &AuthMethod, profile: &Profile) -> Error {
    if error.kind() != ErrorKind::LoginNeeded {
        return error;
    }
    let text = error.to_string();
    let cause = text.find("(it said: ").map_or_else(|| format!("({text})"), |at| text[at..].into());
    let other_way = profile.login().unwrap_or("log in with its own program");
    let message = format!(
        "{agent} is still not logged in after the method {:?} {cause}; try another from --list, \
         or {other_way}",
        method.id
    );
    Error::new(ErrorKind::LoginNeeded, message)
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
        let fault = match wanted {
            "" => String::new(),
            _ => format!("there is no method {wanted:?}; "),
        };
        invalid(format!("{fault}choose a way to log in with --method: {}", ids.join(", "))).into()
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
