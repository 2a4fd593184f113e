//! Lays flags over variables over the configuration, and decides which agent is meant.

use std::path::Path;

use acp_llm::internal::Hints;
use acp_llm::{
    Client, ClientBuilder, Config, Error, ErrorKind, Pool, PoolLimits, Preset, Profile, Session,
    SessionStore, StoredSession,
};

use crate::last_chat;
use crate::settings::{SessionArgs, from_variables, invalid};

pub(crate) const DEMO: &str = "demo";

/// The library's errors and notices name these as next steps.
pub(crate) const FLAGS: Hints = Hints {
    trust: "--trust",
    plain: "--plain",
    cwd: "--cwd",
    approve_edits: "--permissions approve-edits",
    allow_command: "--allow-command {name}",
    allow_tool: "--allow-tool {name}",
    approve_all: "--permissions approve-all",
    writable: "--writable DIR",
    sandbox_off: "--sandbox off",
    billing_api: "--billing api",
    billing_subscription: "--billing subscription",
    max_quota: "--max-quota",
    wait: "--wait",
    fallback: "--fallback",
    install: "run \"acp-llm install {agent}\"",
    login: "run \"acp-llm login {agent}\"",
};

/// The configuration, in which the demo agent is this very program.
pub(crate) fn read_config(file: Option<&Path>) -> Result<Config, Error> {
    let mut config = file.map_or_else(Config::load, Config::read)?;
    if let Some(program) = std::env::current_exe().ok().as_deref().and_then(Path::to_str) {
        config.set_agent(DEMO, Profile::command([program, "demo-agent"]));
    }
    Ok(config)
}

/// The settings that hold for a command.
pub(crate) struct Setup {
    pub preset: Preset,
    /// Choices that were made for the user, and that the user should hear of.
    pub notices: Vec<String>,
    /// The session's flags, with the name of the chat that `--continue` stands for.
    pub session: SessionArgs,
    config: Config,
}

impl Setup {
    pub(crate) fn new(flags: Preset, config: Config) -> Result<Self, Error> {
        Self::in_session(flags, config, &SessionArgs::default())
    }

    pub(crate) fn in_session(
        mut flags: Preset,
        mut config: Config,
        session: &SessionArgs,
    ) -> Result<Self, Error> {
        let (mut session, mut notices) = (session.clone(), Vec::new());
        let stored = match session.session.as_ref().or(session.resume.as_ref()) {
            Some(name) => SessionStore::open_default()?.get(name)?,
            None if session.use_default => chat_to_continue(&flags, &config)?.inspect(|chat| {
                notices.push(format!("continuing the chat {:?}, with {}", chat.name, chat.agent));
                (session.session, session.use_default) = (Some(chat.name.clone()), false);
            }),
            None => None,
        };
        if let Some(stored) = &stored {
            defer_to_session(&mut flags, &mut config, stored);
        }
        let mut preset = layer(flags.or(&from_variables()?), &config);
        if let Some(stored) = &stored {
            if preset.command.is_none() && stored.agent == "custom" && !names_agent(&preset) {
                return Err(invalid(format!(
                    "the session {:?} ran on a command, which is not stored; give --command again, \
                     or --agent",
                    stored.name
                )));
            }
            notices.extend(moved(stored, &preset));
        }
        if !names_agent(&preset) {
            let agent = first_installed(&config)?;
            notices.push(format!("using {agent}, which is installed; choose with --agent"));
            preset.agent = Some(agent);
        }
        Ok(Self { preset, notices, session, config })
    }

    /// A command has one conversation at most, so a spare session would never be used.
    pub(crate) fn builder(&self) -> Result<ClientBuilder, Error> {
        let pool = Pool::new(PoolLimits { spares: false, ..self.config.pool });
        Ok(self.preset.builder(&self.config)?.hints(FLAGS).pool(pool))
    }

    pub(crate) fn client(&self) -> Result<Client, Error> {
        self.notices.iter().for_each(|notice| crate::terminal::notify(notice));
        let builder = self.builder()?;
        builder.notices().iter().for_each(|notice| crate::terminal::notify(notice));
        builder.build()
    }
}

impl SessionArgs {
    /// The named session that these flags ask for, if any.
    pub(crate) fn open(&self, client: &Client) -> Option<Session> {
        let named = self.session.as_ref().map(|name| client.session(name));
        match (named.or_else(|| self.use_default.then(|| client.default_session())), &self.resume) {
            (Some(session), Some(id)) => Some(session.adopting(id)),
            (None, Some(id)) => Some(client.resume(id)),
            (session, None) => session,
        }
    }
}

/// Gives a preset that names no agent the default one, and nothing else of the defaults.
pub(crate) fn with_default_agent(mut preset: Preset, config: &Config) -> Result<Preset, Error> {
    if !names_agent(&preset) {
        let defaults = layer(Preset::default(), config);
        (preset.agent, preset.command) = (defaults.agent, defaults.command);
    }
    if !names_agent(&preset) {
        preset.agent = Some(first_installed(config)?);
    }
    Ok(preset)
}

fn names_agent(preset: &Preset) -> bool {
    preset.agent.is_some() || preset.command.is_some()
}

/// Puts the alias that a preset names, if it names one, under it.
pub(crate) fn with_alias(mut preset: Preset, config: &Config) -> Preset {
    let Some(alias) = preset.agent.as_ref().and_then(|name| config.aliases.get(name)) else {
        return preset;
    };
    preset.agent = None;
    preset.or(alias)
}

/// Puts an alias and the defaults under `top`. The default agent may be an alias too.
fn layer(top: Preset, config: &Config) -> Preset {
    let mut defaults = config.defaults.clone();
    if let Some(alias) = defaults.agent.as_ref().and_then(|name| config.aliases.get(name)) {
        defaults.agent = None;
        defaults = alias.clone().or(&defaults);
    }
    with_alias(top, config).or(&defaults)
}

/// The last chat in the directory; if an agent is named, the last with that agent.
fn chat_to_continue(flags: &Preset, config: &Config) -> Result<Option<StoredSession>, Error> {
    let given = flags.clone().or(&from_variables()?);
    let is_of_agent = names_agent(&given);
    let preset = layer(given, config);
    let Some(name) = last_chat::find(&preset, is_of_agent) else { return Ok(None) };
    // It may have been removed since, or taken to another directory.
    let chat = SessionStore::open_default()?.get(&name)?;
    Ok(chat.filter(|it| !it.messages.is_empty() && moved(it, &preset).is_none()))
}

/// What a session remembers wins over the file's defaults, and its agent over all but a flag.
fn defer_to_session(flags: &mut Preset, config: &mut Config, stored: &StoredSession) {
    let mut defaults = layer(Preset::default(), config);
    if !names_agent(flags) {
        if stored.agent == "custom" {
            defaults.agent = None;
        } else {
            flags.agent = Some(stored.agent.clone());
            config.aliases.remove(&stored.agent);
        }
    }
    defaults.model.take_if(|_| stored.model.is_some());
    defaults.effort.take_if(|_| stored.effort.is_some());
    if stored.system_prompt().is_some() {
        (defaults.system, defaults.append_system) = (None, None);
    }
    config.defaults = defaults;
}

/// A session does not choose where an agent may act, so a change of place is only pointed out.
fn moved(stored: &StoredSession, preset: &Preset) -> Option<String> {
    let real = |path: &Path| path.canonicalize().ok();
    let here = real(preset.cwd.as_deref().unwrap_or(Path::new(".")));
    let here = here.filter(|_| preset.plain != Some(true));
    let (before, flag) = match &stored.directory {
        Some(path) if real(path) != here => (format!("in {}", path.display()), "--cwd"),
        None if here.is_some() => ("as a plain model".into(), "--plain"),
        _ => return None,
    };
    Some(format!("the session {:?} last ran {before}; give {flag} to keep to that", stored.name))
}

fn first_installed(config: &Config) -> Result<String, Error> {
    let mut agents = config.known_agents().flatten();
    agents.find(|it| it.installed && it.name != DEMO).map(|it| it.name).ok_or_else(|| {
        if let Some(name) =
            config.known_agents().flatten().find(|it| it.needs_adapter).map(|it| it.name)
        {
            let message = format!(
                "no agent is named. You have {name}, but its ACP adapter is yet to be fetched: run \
                 \"acp-llm install {name}\", or give --agent {name}"
            );
            return Error::new(ErrorKind::AgentNotFound, message);
        }
        Error::new(
            ErrorKind::AgentNotFound,
            "no agent is named and none is installed. To get one:
  acp-llm install claude            install one (\"acp-llm agents\" lists them)
  acp-llm ask --agent codex ...     name one, and it is installed on first use
  acp-llm ask --command PROGRAM ... use any program that speaks ACP
  acp-llm ask --agent demo hello    try the demo, which needs no login",
        )
    })
}
