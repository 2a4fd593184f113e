//! A process's private temporary directory.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::files;
use crate::Result;
use crate::definition::Definition;
use crate::digest::Digest;

const PREFIX: &str = "acp-llm-";
/// Locked for as long as the directory's owner lives.
const MARKER: &str = "acp-llm.in-use";

pub(crate) struct Scratch {
    _marker: File,
    directory: TempDir,
    /// The directories that sessions share, by what is in them.
    shared: Mutex<HashMap<Digest, Weak<SessionDirectory>>>,
    made: AtomicU64,
}

/// Where a plain session works. It is removed when dropped.
pub(crate) struct SessionDirectory(pub PathBuf);

impl Drop for SessionDirectory {
    fn drop(&mut self) {
        // It is nearly always empty, and that takes a fifth of the system calls.
        let _ = fs::remove_dir(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

impl Scratch {
    /// None if the agent needs none.
    pub(crate) fn for_agent(definition: &Definition) -> Result<Option<Self>> {
        static CLEARING: Once = Once::new();
        let settings = &definition.settings;
        if settings.workspace.is_some()
            && settings.profile.setup.is_empty()
            && settings.streams.is_none()
        {
            return Ok(None);
        }
        CLEARING.call_once(|| _ = std::thread::Builder::new().spawn(clear_abandoned));
        let parent = std::env::temp_dir();
        let directory =
            private_directory_in(&parent).map_err(|cause| files::failed(&parent, &cause))?;
        let marker =
            claim(directory.path()).map_err(|cause| files::failed(directory.path(), &cause))?;
        Ok(Some(Self {
            _marker: marker,
            directory,
            shared: Mutex::default(),
            made: AtomicU64::new(0),
        }))
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// What `{files}` stands for.
    pub(crate) fn files(&self) -> PathBuf {
        self.path().join("files")
    }

    /// A directory that holds only `content`.
    pub(crate) fn for_session(
        &self,
        content: &Map<String, Value>,
        may_share: bool,
    ) -> Result<Arc<SessionDirectory>> {
        let key = may_share.then(|| Digest::of(content));
        let mut shared = self.shared.lock();
        shared.retain(|_, directory| directory.strong_count() > 0);
        if let Some(directory) = key.and_then(|key| shared.get(&key)?.upgrade()) {
            return Ok(directory);
        }
        let path =
            self.path().join(format!("session-{}", self.made.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&path).map_err(|cause| files::failed(&path, &cause))?;
        let directory = Arc::new(SessionDirectory(path));
        files::write(&directory.0, content)?;
        shared.extend(key.map(|key| (key, Arc::downgrade(&directory))));
        Ok(directory)
    }

    /// A directory for the agent's own temporary files.
    pub(crate) fn temporary(&self) -> Result<PathBuf> {
        let path = self.path().join("tmp");
        fs::create_dir(&path).map_err(|cause| files::failed(&path, &cause)).map(|()| path)
    }

    /// The agent may still be writing in it; whoever ends its tree removes it.
    pub(crate) fn leave_to_the_tree(&mut self) {
        self.directory.disable_cleanup(true);
    }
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
fn clear_abandoned() -> io::Result<()> {
    for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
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
    Ok(())
}
