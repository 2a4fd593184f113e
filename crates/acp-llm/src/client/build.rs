//! Checks a builder's settings, and makes a client of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Access;
use super::{Agent, Client, ClientBuilder, fallback, recognition};
use crate::config::{Config, Recorder, Secrets, Settings};
use crate::dispatch::Fallback;
use crate::profile::builtin;
use crate::tool_server::SERVER_NAME;
use crate::types::{Billing, Error, Result, Sandbox};
use crate::util::Digest;

impl ClientBuilder {
    /// Checks the settings. It starts nothing.
    pub fn build(self) -> Result<Client> {
        let Self { agent, settings: mut given, access, config, pool, record, .. } = self;
        let config = || config.clone().map_or_else(Config::load, Ok);
        let labels = self.fallbacks.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
        given.call.has_fallbacks = labels.clone().next().is_some();
        let mut settings = complete(agent.clone(), given.clone(), access.clone(), config)?;
        settle_keys(&mut settings)?;
        settings.call.alias.clone_from(&self.provenance.alias);
        let mut others = Vec::new();
        for label in labels {
            let mut other = fallback::resolve(label, &agent, &given, &self.provenance, &config()?)
                .and_then(|(agent, other)| complete(agent, other, access.clone(), config))
                .map_err(|error| error.context(&format!("the fallback {label:?}")))?;
            // One that could not be paid for as the caller wishes is skipped when its turn comes.
            let keys =
                settle_keys(&mut other).and_then(|()| other.check_address_against(&settings));
            other.process.refusal = keys.err().map(|error| error.to_string());
            // A gateway gives all its agents one list, which may name them too.
            let identity = |it: &Settings| (Digest::of(&it.process), it.call.tuning.clone());
            if identity(&other) != identity(&settings) {
                Secrets::remember(other.process.credentials.values().cloned());
                others.push((label.to_owned(), other));
            }
        }
        if let Some(path) = &record {
            let recorder = Recorder::create(path, Secrets::of(&settings))?;
            settings.process.recorder = Some(Arc::new(recorder));
        }
        let (settings, pool) = (Arc::new(settings), pool.unwrap_or_default());
        let fallbacks = others.into_iter().map(|(label, mut other): (_, Settings)| {
            other.process.recorder.clone_from(&settings.process.recorder);
            let key = Digest::of(&(settings.keys(), &label));
            Arc::new(Fallback { label, account: pool.account(&other), settings: other.into(), key })
        });
        let (account, fallbacks) = (pool.account(&settings), fallbacks.collect());
        Ok(Client { settings, account, fallbacks, pool, set_for_sessions: Arc::default() })
    }
}

/// Adds the agent and its profile to what was given.
fn complete(
    agent: Agent,
    mut settings: Settings,
    access: Access,
    config: impl Fn() -> Result<Config>,
) -> Result<Settings> {
    let is_built_in = agent.profile.is_none() && builtin::names().any(|it| it == agent.name);
    let profile = match agent.profile {
        Some(profile) => profile,
        None => config()?.profile(&agent.name)?,
    };
    let process = &mut settings.process;
    (process.agent, process.profile, process.streams) =
        (agent.name, profile.rules()?, agent.streams);
    process.workspace = process.workspace.take().map(workspace).transpose()?;
    process.writable = process.writable.iter().map(|it| writable(it)).collect::<Result<_>>()?;
    if !is_built_in && let Some(known) = recognition::known_profile(profile, &settings, config)? {
        settings.process.profile = known.rules()?;
    }
    access.apply(&mut settings)?;
    check(&settings)?;
    Ok(settings)
}

fn settle_keys(settings: &mut Settings) -> Result<()> {
    match settings.process.billing {
        Billing::Subscription => settings.process.withheld_keys = settings.keys_to_withhold()?,
        // Some agents would prefer their login to it.
        Billing::Auto if settings.is_given_a_key() => settings.process.billing = Billing::Api,
        _ => {}
    }
    Ok(())
}

fn workspace(given: PathBuf) -> Result<PathBuf> {
    let refuse =
        |fault: &str| Error::invalid(format!("cannot work in {}: {fault}", given.display()));
    match dunce::canonicalize(&given) {
        Ok(path) if !path.is_dir() => Err(refuse("it is no directory")),
        Ok(path) if path.to_str().is_none() => {
            Err(refuse("its name is not UTF-8, which ACP needs"))
        }
        Ok(path) => Ok(path),
        Err(cause) => Err(refuse(&cause.to_string()).with_source(cause)),
    }
}

fn writable(given: &Path) -> Result<PathBuf> {
    dunce::canonicalize(given).map_err(|cause| {
        let path = given.display();
        Error::invalid(format!("cannot make {path} writable: {cause}; create it first"))
            .with_source(cause)
    })
}

fn check(settings: &Settings) -> Result<()> {
    if settings.process.streams.is_some() && settings.process.sandbox == Sandbox::Always {
        return Err(Error::invalid(
            "the sandbox confines only a program that acp-llm starts, and no connection",
        ));
    }
    let mut variables = settings.process.env.iter().chain(&settings.process.credentials);
    let is_wrong = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if let Some((name, _)) = variables.find(is_wrong) {
        let name = name.split('=').next().unwrap_or_default();
        return Err(Error::invalid(format!(
            "the variable {name:?} needs a name without \"=\", and no NUL"
        )));
    }
    // Agents name a tool by its server's name and its own, so a server whose name begins like
    // ours could pass for it.
    if let Some(name) = settings
        .session
        .mcp_servers
        .keys()
        .find(|name| name.to_lowercase().starts_with(SERVER_NAME))
    {
        return Err(Error::invalid(format!(
            "MCP server names that begin with {SERVER_NAME:?} are taken; rename {name:?}"
        )));
    }
    if settings.call.max_quota.is_some_and(|percent| !(percent > 0.0 && percent <= 100.0)) {
        return Err(Error::invalid("the limit on the plan's use must be over 0 and at most 100"));
    }
    if settings.session.max_turns == Some(0) {
        return Err(Error::invalid("the limit on turns must be at least 1"));
    }
    Ok(())
}
