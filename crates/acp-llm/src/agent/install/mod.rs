//! Finds an agent's program: on PATH unless that one is too old, else in our cache, else by
//! installing it there.

mod folder;
pub(super) mod npm;
mod pypi;
mod version;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use self::version::{asked_version, is_safe, package_version};
use super::Progress;
use crate::config::{Secrets, Settings};
use crate::profile::Install;
use crate::types::{Error, ErrorKind, Result};
use crate::util::offload;

pub(crate) struct Located {
    pub program: PathBuf,
    /// The PATH that the agent is to have.
    pub search_path: OsString,
    /// Whether its version is known to be one for which its profile holds.
    pub is_vetted: bool,
}

/// It starts no process.
pub(crate) fn find(settings: &Settings) -> Option<Located> {
    users_own(settings).and_then(Result::ok).or_else(|| in_cache(settings))
}

/// The agent's own program, if the profile's is an adapter for one that is on PATH.
pub(crate) fn find_adapted(settings: &Settings) -> Option<PathBuf> {
    resolve(settings.profile().adapts.as_ref()?, &user_path(settings))
}

pub(crate) fn is_possible(settings: &Settings) -> bool {
    source(settings).is_some()
}

pub(crate) async fn find_or_install(settings: &Settings, progress: &Progress) -> Result<Located> {
    match offload::blocking(|| users_own(settings)) {
        Some(Ok(located)) => Ok(located),
        Some(Err(fault)) => pinned(settings, Some(fault), progress).await,
        None => pinned(settings, None, progress).await,
    }
}

/// The pinned agent, if `version` shows that `located` is too old, or shows nothing.
pub(crate) async fn replacement(
    settings: &Settings,
    located: &Located,
    version: Option<&str>,
    progress: &Progress,
) -> Result<Option<Located>> {
    if located.is_vetted || is_safe(settings, version) {
        return Ok(None);
    }
    pinned(settings, Some(too_old(settings, &located.program, version)), progress).await.map(Some)
}

/// The program on PATH, or else why its package must not be used.
fn users_own(settings: &Settings) -> Option<Result<Located, String>> {
    let located = on_path(settings, user_path(settings))?;
    let wants_version = settings.profile().oldest_safe().is_some();
    let version = wants_version.then(|| package_version(settings, &located.program)).flatten();
    let is_vetted = is_safe(settings, version.as_deref());
    Some(match version {
        Some(version) if !is_vetted => Err(too_old(settings, &located.program, Some(&version))),
        _ => Ok(Located { is_vetted, ..located }),
    })
}

fn too_old(settings: &Settings, program: &Path, version: Option<&str>) -> String {
    let (program, oldest) = (program.display(), settings.profile().oldest_safe().unwrap_or(""));
    let is = version.map_or("does not tell its version".into(), |it| format!("is version {it}"));
    format!("{program} {is}, and the permission policy holds only from {oldest} on")
}

fn in_cache(settings: &Settings) -> Option<Located> {
    let programs = folder::installed(source(settings)?, &cache(settings).ok()?)?;
    // An agent may run another program of its own install, as pi-acp runs pi.
    let rest = user_path(settings);
    let path =
        std::env::join_paths([programs.clone()].into_iter().chain(std::env::split_paths(&rest)));
    on_path(settings, path.ok()?).filter(|located| located.program.starts_with(programs))
}

/// What can be installed for the profile's command. A path names one program, and no other.
fn source(settings: &Settings) -> Option<&Install> {
    let profile = settings.profile();
    profile.install.as_ref().filter(|_| profile.command.first().is_some_and(|it| is_bare_name(it)))
}

fn is_bare_name(program: &str) -> bool {
    Path::new(program).components().count() == 1
}

/// The agent in our cache, installed if need be. `fault` is what is wrong with the user's own.
async fn pinned(
    settings: &Settings,
    fault: Option<String>,
    progress: &Progress,
) -> Result<Located> {
    if let Some(located) = offload::blocking(|| in_cache(settings)) {
        return Ok(located);
    }
    let (agent, profile) = (settings.agent(), settings.profile());
    let missing = |why: String| Error::new(ErrorKind::AgentNotFound, why);
    let Some(program) = profile.command.first() else {
        return Err(Error::invalid(format!("the profile of {agent} needs a command")));
    };
    let refused = |fault: &str, step: &str| missing(format!("cannot use {agent}: {fault}; {step}"));
    let Some(source) = source(settings) else {
        let place = if is_bare_name(program) { "on PATH" } else { "an executable file" };
        let help =
            profile.homepage.as_ref().map(|page| format!(" (see {page})")).unwrap_or_default();
        return Err(match &fault {
            Some(fault) => refused(fault, &format!("update it{help}, or correct the command")),
            None => missing(format!(
                "cannot start {agent}: {program:?} is not {place}; install it{help}, or correct the command"
            )),
        });
    };
    if settings.process.never_install {
        let step = settings.call.hints.install.replace("{agent}", agent);
        return Err(match &fault {
            Some(fault) => refused(fault, &format!("update it, or {step}")),
            None => missing(format!("{agent} is not installed: {step}")),
        });
    }
    let because = fault.as_ref().map(|fault| format!(", as {fault}")).unwrap_or_default();
    let announce =
        |manager: &str| progress.tell(format!("installing {source} with {manager}{because}"));
    let installed = folder::install(
        source,
        &cache(settings)?,
        &user_path(settings),
        &settings.process.removed_env,
        announce,
    )
    .await;
    let outcome = match installed {
        Ok(()) => in_cache(settings).ok_or_else(|| format!("{source} has no program {program:?}")),
        Err(why) => Err(Secrets::of(settings).hide(&why)),
    };
    outcome.map_err(|why| match &fault {
        Some(fault) => refused(fault, &why),
        None => missing(why),
    })
}

pub(crate) fn resolve(program: &str, search_path: &OsString) -> Option<PathBuf> {
    std::path::absolute(which::which_in(program, Some(search_path), ".").ok()?).ok()
}

fn on_path(settings: &Settings, search_path: OsString) -> Option<Located> {
    let program = resolve(settings.profile().command.first()?, &search_path)?;
    Some(Located { program, search_path, is_vetted: true })
}

fn user_path(settings: &Settings) -> OsString {
    settings
        .variable("PATH")
        .map(Into::into)
        .or_else(|| std::env::var_os("PATH"))
        .unwrap_or_default()
}

fn cache(settings: &Settings) -> Result<PathBuf> {
    Ok(settings.cache_dir()?.join("agents"))
}
