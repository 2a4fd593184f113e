//! Which agents the kernel confines, and what it lets them touch.

#[cfg_attr(target_os = "linux", path = "kernel_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "kernel_other.rs")]
pub(super) mod kernel;
mod readable;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::install::Located;
use super::process::command::Command;
use super::process::{StartCache, temporary_in};
use crate::config::{Settings, places};
use crate::types::{Error, ErrorKind, HeldBy, McpServer, Policy, Result, Sandbox};

/// All that a confined command may touch. A folder stands for everything in it.
#[derive(Clone)]
pub(crate) struct Grants {
    writable: Vec<PathBuf>,
    /// What it may read beside that. None: everything.
    readable: Option<BTreeSet<PathBuf>>,
}

/// How a client's agent is confined. Only agents that are confined alike can share a process.
#[derive(Serialize)]
pub(crate) struct Confinement {
    state: Vec<PathBuf>,
    /// What the user has opened to it, by name or by the policy.
    pub opened: Vec<PathBuf>,
    /// The commands of the caller's MCP servers, which a plain model must be able to read.
    servers: Vec<Vec<String>>,
}

pub(crate) fn held_by(settings: &Settings) -> HeldBy {
    let rules = &settings.profile().sandbox;
    let is_confined = match settings.process.sandbox {
        Sandbox::Auto => !rules.holds_policy,
        Sandbox::Always => true,
        Sandbox::Off => false,
    };
    let has_own = rules.has_own && settings.workspace().is_some();
    match settings.session.policy {
        Policy::ApproveAll => HeldBy::NotNeeded,
        _ if settings.process.streams.is_some() => HeldBy::Nothing,
        _ if is_confined && !has_own => HeldBy::Sandbox,
        _ if rules.holds_policy => HeldBy::Profile,
        _ => HeldBy::Nothing,
    }
}

impl Confinement {
    /// None if the agent is not confined. A login is not: it gets no prompt, and starts a browser.
    pub(crate) fn of(settings: &Settings) -> Option<Self> {
        if held_by(settings) != HeldBy::Sandbox || settings.process.logs_in {
            return None;
        }
        let edited =
            settings.workspace().filter(|_| settings.session.policy == Policy::ApproveEdits);
        let servers = settings.session.mcp_servers.values().filter_map(|server| match server {
            McpServer::Stdio { command, args, .. } if settings.workspace().is_none() => {
                Some([command].into_iter().chain(args).cloned().collect())
            }
            _ => None,
        });
        Some(Self {
            state: settings.profile().sandbox.state.filled(&|name| settings.variable(name)),
            opened: settings
                .process
                .writable
                .iter()
                .cloned()
                .chain(edited.map(Into::into))
                .collect(),
            servers: servers.collect(),
        })
    }

    /// All that it may write, apart from its temporary directory.
    pub(crate) fn writable(&self) -> Vec<PathBuf> {
        let state = self.state.iter().filter_map(|path| dunce::canonicalize(path).ok());
        state.chain(self.opened.iter().cloned()).collect()
    }

    /// Refuses an agent that this system cannot confine.
    pub(crate) fn check_system(settings: &Settings) -> Result<()> {
        if Self::of(settings).is_none() {
            return Ok(());
        }
        kernel::check().map_err(|lack| {
            let why = match settings.profile().sandbox.holds_policy {
                true => "is to run in the sandbox",
                false => "needs the sandbox to keep it to the policy",
            };
            let (agent, off) = (settings.agent(), settings.call.hints.sandbox_off);
            Error::unsupported(format!(
                "{agent} {why}, but {lack}; to run it unconfined, where it can change your files \
                 unasked, use {off}"
            ))
        })
    }

    /// Confines `command` as the agent is, if it is. It may also write in `scratch`.
    pub(super) fn apply(
        command: &mut Command,
        settings: &Settings,
        located: &Located,
        scratch: Option<&Path>,
    ) -> Result<()> {
        let Some(this) = Self::of(settings) else { return Ok(()) };
        this.state.iter().try_for_each(|path| this.prepare_state(path, settings))?;
        let readable = || readable::for_plain_model(settings, located, &this.servers);
        let mut grants = Grants {
            writable: this.writable(),
            readable: settings.workspace().is_none().then(readable),
        };
        StartCache::note_writable(settings, &grants.writable);
        if let Some(scratch) = scratch {
            grants.writable.push(scratch.into());
            grants.redirect(command, &temporary_in(scratch)?);
        }
        command.confine(grants);
        Ok(())
    }

    /// For a command of ours whose settings a confined agent could have changed.
    pub(super) fn forbid_writes(command: &mut Command, settings: &Settings) {
        if Self::of(settings).is_some() {
            command.confine(Grants { writable: Vec::new(), readable: None });
        }
    }

    /// Creates a state folder, since only what exists can be granted, and checks its reach.
    fn prepare_state(&self, path: &Path, settings: &Settings) -> Result<()> {
        let (agent, hints) = (settings.agent(), settings.call.hints);
        let refuse = |fault: &str| {
            Err(Error::unsupported(format!(
                "the sandbox cannot confine {agent}: its state, {}, {fault}; move one of them, \
                 allow that with {}, or use {}",
                path.display(),
                hints.writable,
                hints.sandbox_off
            )))
        };
        if !path.is_absolute() {
            let path = path.display();
            return Err(Error::invalid(format!(
                "the state of {agent}, {path}, needs an absolute path"
            )));
        }
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            // If this fails, so would the agent's own attempt, and it may not need the folder.
            let _ = places::create_private_dir(path);
        }
        let Ok(state) = dunce::canonicalize(path) else { return Ok(()) };
        let exposes = |folder: &Path| {
            folder.starts_with(&state) && !self.opened.iter().any(|it| folder.starts_with(it))
        };
        match (home(settings), settings.workspace()) {
            (Some(home), _) if exposes(&home) => refuse("holds the whole home directory"),
            (_, Some(workspace)) if exposes(workspace) => refuse("holds the workspace"),
            _ => Ok(()),
        }
    }

    /// A confined agent that lacks a folder reports anything but that, such as a missing login.
    pub(super) fn add_to(error: Error, settings: &Settings) -> Error {
        use ErrorKind::{Agent, AgentExited, AgentNotFound, LoginNeeded, TimedOut};
        let may_be_the_cause =
            matches!(error.kind(), Agent | AgentExited | AgentNotFound | LoginNeeded | TimedOut);
        if !may_be_the_cause || Self::of(settings).is_none() {
            return error;
        }
        let (hints, verb) = (settings.call.hints, settings.workspace().map_or("read", |_| "write"));
        error.with_remark(&format!(
            "It ran confined in the sandbox; if it must {verb} more, name the folder with {}, or \
             use {}",
            hints.writable, hints.sandbox_off
        ))
    }
}

impl Grants {
    /// Points common programs away from the places that they cannot use.
    fn redirect(&self, command: &mut Command, temporary: &Path) {
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, temporary)));
        // What npx and uvx keep there runs later, unconfined, so it is not granted unasked.
        let home = command.variable("HOME").map(PathBuf::from).unwrap_or_default();
        for (name, usual) in [("npm_config_cache", ".npm"), ("UV_CACHE_DIR", ".cache/uv")] {
            let cache = command.variable(name).map_or(home.join(usual), Into::into);
            let cache = dunce::canonicalize(&cache).unwrap_or(cache);
            if !self.writable.iter().any(|folder| cache.starts_with(folder)) {
                command.env(name, temporary.join(usual));
            }
        }
        if self.readable.is_some() {
            // Git fails on a file of settings that exists and cannot be read.
            command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        }
    }
}

fn home(settings: &Settings) -> Option<PathBuf> {
    let given = settings.variable("HOME").map(PathBuf::from);
    dunce::canonicalize(given.or_else(std::env::home_dir)?).ok()
}
