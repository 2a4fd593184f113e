//! A process's private temporary directory.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

use tempfile::TempDir;

use super::directories::Directories;
use super::files::{self, Inventory};
use crate::agent::{Confinement, GitGuard, ProcessSpec};
use crate::config::places;
use crate::profile::Launch;
use crate::types::{Error, ErrorKind, Result};

const PREFIX: &str = "acp-llm-";
/// Locked for as long as the directory's owner lives.
const MARKER: &str = "acp-llm.in-use";

pub(crate) struct Scratch {
    _marker: File,
    /// systemd-tmpfiles spares a directory that is locked.
    _lock: Option<File>,
    directory: TempDir,
    inventory: Inventory,
    pub directories: Directories,
}

impl Scratch {
    /// None if the agent needs none.
    pub(crate) fn for_agent(spec: &ProcessSpec) -> Result<Option<Self>> {
        static CLEARING: Once = Once::new();
        let settings = &spec.settings;
        if settings.workspace().is_some()
            && settings.profile().setup.is_empty()
            && settings.process.streams.is_none()
            && Confinement::of(settings).is_none()
            && GitGuard::of(settings).is_none()
        {
            return Ok(None);
        }
        CLEARING.call_once(|| _ = std::thread::Builder::new().spawn(clear_abandoned));
        let directory = match spec.outline().launch.files.values().any(files::is_script) {
            true => directory_for_scripts(settings.agent())?,
            false => usual_directory()?,
        };
        let marker =
            claim(directory.path()).map_err(|cause| files::failed(directory.path(), cause))?;
        let directories = Directories::new(directory.path().into());
        let _lock = File::open(directory.path()).ok().filter(|it| it.try_lock_shared().is_ok());
        Ok(Some(Self {
            _marker: marker,
            _lock,
            directory,
            inventory: Inventory::default(),
            directories,
        }))
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// What `{files}` stands for.
    pub(crate) fn files(&self) -> PathBuf {
        self.path().join("files")
    }

    pub(super) fn lay_out(&mut self, launch: &mut Launch) -> Result<()> {
        files::lay_out(&self.files(), launch)?;
        self.inventory =
            Inventory::of(&self.files(), launch.files.keys().chain(launch.links.keys()));
        Ok(())
    }

    /// What is missing once the agent has started is its own doing.
    pub(crate) fn note_start(&mut self) {
        self.inventory.forget_missing();
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.inventory.is_whole()
    }

    /// The agent may still be writing in it; whoever ends its tree removes it.
    pub(crate) fn leave_to_the_tree(&mut self) {
        self.directory.disable_cleanup(true);
    }
}

/// A directory for the agent's own temporary files.
pub(crate) fn temporary_in(scratch: &Path) -> Result<PathBuf> {
    let path = scratch.join("tmp");
    fs::create_dir_all(&path).map_err(|cause| files::failed(&path, cause)).map(|()| path)
}

fn usual_directory() -> Result<TempDir> {
    let parent = std::env::temp_dir();
    private_directory_in(&parent).map_err(|cause| files::failed(&parent, cause))
}

/// Hardened machines mount the usual place `noexec`.
fn directory_for_scripts(agent: &str) -> Result<TempDir> {
    let elsewhere = other_parents().filter_map(|parent| {
        places::create_private_dir(&parent).and_then(|()| private_directory_in(&parent)).ok()
    });
    for directory in [usual_directory()?].into_iter().chain(elsewhere) {
        if files::can_run_scripts(directory.path())? {
            return Ok(directory);
        }
    }
    let message = format!(
        "{agent} needs a script in a temporary directory, but {} is mounted noexec; set TMPDIR to \
         a directory from which programs can run",
        std::env::temp_dir().display()
    );
    Err(Error::new(ErrorKind::Storage, message))
}

fn other_parents() -> impl Iterator<Item = PathBuf> {
    let cache = places::cache_dir().map(|cache| cache.join("tmp"));
    places::given("XDG_RUNTIME_DIR").filter(|it| it.is_dir()).into_iter().chain(cache)
}

/// Its path has no links in it, since agents compare paths.
fn private_directory_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(PREFIX).tempdir_in(dunce::canonicalize(parent)?)
}

/// The marker gets its name only once it is locked, so that nobody takes it for abandoned.
fn claim(directory: &Path) -> io::Result<File> {
    let unnamed = directory.join("new");
    let marker = File::create(&unnamed)?;
    marker.lock()?;
    fs::rename(unnamed, directory.join(MARKER)).map(|()| marker)
}

/// Removes what was left when a host was killed together with the keepers of its trees.
fn clear_abandoned() {
    let parents = [std::env::temp_dir()].into_iter().chain(other_parents());
    for entry in parents.flat_map(fs::read_dir).flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        let marker = entry.path().join(MARKER);
        if is_ours
            && entry.file_type().is_ok_and(|it| it.is_dir())
            && marker.symlink_metadata().is_ok_and(|it| it.is_file())
            && File::open(marker).is_ok_and(|marker| marker.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
