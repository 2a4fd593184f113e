//! What one start of an agent keeps for the next: the answers of probes, and Node's compiled code.
//! Unconfined agents trust the one and run the other, so no confined agent has any part in it.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::agent::Confinement;
use crate::config::{Settings, places};
use crate::util::Digest;

const HOUR: Duration = Duration::from_secs(3600);
const ANSWER_LIFE: Duration = HOUR.saturating_mul(24);
const FILE_LIFE: Duration = HOUR.saturating_mul(24 * 30);
const MAX_BYTES: u64 = 256 << 20;
/// The least that a file takes on a disk.
const BLOCK_BYTES: u64 = 4096;

pub(in crate::agent) struct StartCache(PathBuf);

impl StartCache {
    /// None if this agent may not use it, or if it cannot be trusted. A start is then only slower.
    pub(super) fn open(settings: &Settings) -> Option<Self> {
        let folder = folder(settings)?;
        let is_exposed = exposure_note(settings, &folder)?.try_exists().unwrap_or(true);
        if is_exposed || Confinement::of(settings).is_some() {
            return None;
        }
        places::create_private_dir(&folder).ok()?;
        if !is_private(&folder) {
            tracing::debug!(folder = %folder.display(), "not using a cache that others can change");
            return None;
        }
        let trimmed = folder.join("trimmed");
        if !fs::metadata(&trimmed).is_ok_and(|it| is_younger(&it, HOUR)) {
            let folder = folder.clone();
            _ = std::thread::Builder::new().spawn(move || {
                trim(&folder);
                fs::write(trimmed, "\n")
            });
        }
        Some(Self(folder))
    }

    /// Takes the cache out of use for good if a confined agent is about to be able to write in it.
    /// The kernel cannot leave a part out of a folder that it opens.
    pub(in crate::agent) fn note_writable(settings: &Settings, writable: &[PathBuf]) {
        let Some(folder) = folder(settings) else { return };
        let real = |path: &Path| dunce::canonicalize(path).ok();
        // Any step of its path could be made, or swapped for a link.
        let is_reached = |open: &PathBuf| {
            folder.ancestors().filter_map(real).any(|step| step.starts_with(open))
                || real(&folder).is_some_and(|folder| open.starts_with(folder))
        };
        let note = exposure_note(settings, &folder).filter(|_| writable.iter().any(is_reached));
        let Some(note) = note.filter(|note| !note.exists()) else { return };
        if let Err(cause) = write_whole(&note, folder.as_os_str().as_encoded_bytes()) {
            let (folder, note) = (folder.display(), note.display());
            tracing::warn!("a confined agent can change {folder}; cannot write {note}: {cause}");
        }
    }

    pub(super) fn compiled_code(&self) -> PathBuf {
        self.0.join("node")
    }

    pub(super) fn answer(&self, key: Digest) -> Option<Value> {
        let file = self.file_of(key);
        fs::metadata(&file).ok().filter(|it| is_younger(it, ANSWER_LIFE))?;
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    pub(super) fn keep_answer(&self, key: Digest, answer: &Value) {
        if let Err(cause) = write_whole(&self.file_of(key), answer.to_string().as_bytes()) {
            tracing::debug!(%cause, "cannot keep a probe's answer");
        }
    }

    fn file_of(&self, key: Digest) -> PathBuf {
        self.0.join("probes").join(key.hex())
    }
}

fn folder(settings: &Settings) -> Option<PathBuf> {
    std::path::absolute(settings.cache_dir().ok()?.join("starts")).ok()
}

/// It lies outside the cache, where the agent that it warns of could remove it.
fn exposure_note(settings: &Settings, folder: &Path) -> Option<PathBuf> {
    let state = settings.call.state_dir.clone().or_else(|| places::state_dir().ok())?;
    Some(state.join("exposed-caches").join(Digest::of(&folder.to_string_lossy()).hex()))
}

/// Whether only this user can change the folder, or put another in its place.
#[cfg(unix)]
fn is_private(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let user = rustix::process::geteuid().as_raw();
    let is_guarded = |it: Metadata| {
        let (is_shared, is_sticky) = (it.mode() & 0o022 != 0, it.mode() & 0o1000 != 0);
        [user, 0].contains(&it.uid()) && (!is_shared || is_sticky)
    };
    fs::symlink_metadata(folder).is_ok_and(|it| it.uid() == user && it.mode() & 0o077 == 0)
        && folder.parent().is_some_and(|parent| fs::metadata(parent).is_ok_and(is_guarded))
}

/// A folder inherits its parent's access list, and the usual parent is the user's own.
#[cfg(windows)]
fn is_private(_: &Path) -> bool {
    true
}

fn is_younger(file: &Metadata, limit: Duration) -> bool {
    file.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < limit))
}

/// A reader finds all of it or nothing.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    places::create_private_dir(parent)?;
    let mut file = tempfile::NamedTempFile::new_in(parent)?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}

/// Keeps the newest files that fit. What is still needed is made again.
fn trim(folder: &Path) {
    let mut files = Vec::new();
    list_files(folder, &mut files);
    files.sort_unstable_by(|a, b| b.cmp(a));
    let mut total = 0;
    for (modified, bytes, path) in files {
        total += bytes.max(BLOCK_BYTES);
        if total > MAX_BYTES || modified.elapsed().is_ok_and(|age| age > FILE_LIFE) {
            _ = fs::remove_file(path);
        }
    }
}

/// It follows no link.
fn list_files(folder: &Path, files: &mut Vec<(SystemTime, u64, PathBuf)>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(it) if it.is_dir() => list_files(&entry.path(), files),
            Ok(it) => files.extend(it.modified().map(|at| (at, it.len(), entry.path()))),
            Err(_) => {}
        }
    }
}
