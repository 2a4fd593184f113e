//! Finds an agent's program: on PATH, else in our cache, else by installing it there.

pub(super) mod npm;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Progress;
use crate::config::{Secrets, Settings, places};
use crate::types::{Error, ErrorKind, Result};
use crate::util::offload;

pub(crate) struct Located {
    pub program: PathBuf,
    /// The PATH that the agent is to have.
    pub search_path: OsString,
}

/// It starts no process.
pub(crate) fn find(settings: &Settings) -> Option<Located> {
    let path = user_path(settings);
    let installed = || {
        let programs =
            npm::installed(&settings.profile().install.as_ref()?.npm, &cache(settings).ok()?)?;
        // An agent may run another program of its own install, as pi-acp runs pi.
        let path = std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path)));
        on_path(settings, path.ok()?)
    };
    on_path(settings, path.clone()).or_else(installed)
}

pub(crate) async fn find_or_install(settings: &Settings, progress: &Progress) -> Result<Located> {
    if let Some(located) = offload::blocking(|| find(settings)) {
        return Ok(located);
    }
    let (agent, profile) = (settings.agent(), settings.profile());
    let missing = |why: String| Error::new(ErrorKind::AgentNotFound, why);
    let Some(program) = profile.command.first() else {
        return Err(Error::invalid(format!("the profile of {agent} needs a command")));
    };
    let is_bare_name = Path::new(program).components().count() == 1;
    let Some(source) = profile.install.as_ref().filter(|_| is_bare_name) else {
        let place = if is_bare_name { "on PATH" } else { "an executable file" };
        let help =
            profile.homepage.as_ref().map(|page| format!(" (see {page})")).unwrap_or_default();
        return Err(missing(format!(
            "cannot start {agent}: {program:?} is not {place}; install it{help}, or correct the command"
        )));
    };
    if settings.process.never_install {
        let step = settings.call.hints.install.replace("{agent}", agent);
        return Err(missing(format!("{agent} is not installed: {step}")));
    }
    let announce = |manager: &str| {
        progress.tell(format!("installing {} with {manager}", source.npm.join(" and ")))
    };
    let (cache, path) = (cache(settings)?, user_path(settings));
    let installed = npm::install(&source.npm, source.node, &cache, &path, announce).await;
    installed.map_err(|why| missing(Secrets::of(settings).hide(&why)))?;
    find(settings)
        .ok_or_else(|| missing(format!("{} has no program {program:?}", source.npm.join(" and "))))
}

/// Read from the package that the program belongs to, as asking the program takes seconds.
pub(crate) fn package_version(settings: &Settings, program: &Path) -> Option<String> {
    let (package, _) = settings.profile().install.as_ref()?.npm.first()?.rsplit_once('@')?;
    #[derive(serde::Deserialize)]
    struct Manifest {
        name: String,
        version: String,
    }
    let version_in = |folder: &Path| {
        let manifest = std::fs::read(folder.join("package.json")).ok()?;
        let manifest: Manifest = serde_json::from_slice(&manifest).ok()?;
        (manifest.name == package).then_some(manifest.version)
    };
    // The program lies beside the package, or is a link into it.
    let beside = ["..", "node_modules"].map(|step| program.with_file_name(step).join(package));
    let linked = || dunce::canonicalize(program).ok()?.ancestors().find_map(version_in);
    beside.iter().find_map(|folder| version_in(folder)).or_else(linked)
}

pub(super) fn resolve(program: &str, search_path: &OsString) -> Option<PathBuf> {
    std::path::absolute(which::which_in(program, Some(search_path), ".").ok()?).ok()
}

fn on_path(settings: &Settings, search_path: OsString) -> Option<Located> {
    let program = resolve(settings.profile().command.first()?, &search_path)?;
    Some(Located { program, search_path })
}

fn user_path(settings: &Settings) -> OsString {
    settings
        .variable("PATH")
        .map(Into::into)
        .or_else(|| std::env::var_os("PATH"))
        .unwrap_or_default()
}

fn cache(settings: &Settings) -> Result<PathBuf> {
    let given = settings.process.cache_dir.clone().map_or_else(places::cache_dir, Ok);
    Ok(given?.join("agents"))
}
