//! An account's record on disk. It is a cache: without it, the agent is asked again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Record;
use crate::config::{Settings, places};
use crate::util::Digest;

/// How long another process's news may go unseen.
const POLL_EVERY: Duration = Duration::from_millis(250);

pub(super) struct RecordFile {
    /// None for the caller's own connection, which no other process has.
    path: Option<PathBuf>,
    loaded: Option<Instant>,
    /// What the file held then. The record has all of it, and any change that could not be saved.
    content: Vec<u8>,
}

impl RecordFile {
    pub(super) fn new(settings: &Settings, key: Digest) -> Self {
        let state_dir = settings.call.state_dir.clone().or_else(|| places::state_dir().ok());
        let state_dir = state_dir.filter(|_| settings.process.streams.is_none());
        let path = state_dir.map(|it| it.join("quota").join(format!("{}.json", &key.hex()[..32])));
        Self { path, loaded: None, content: Vec::new() }
    }

    pub(super) fn poll(&mut self, record: &mut Record) {
        if self.loaded.is_none_or(|at| at.elapsed() >= POLL_EVERY) {
            self.load(record);
        }
    }

    pub(super) fn load(&mut self, record: &mut Record) {
        self.loaded = Some(Instant::now());
        let content = self.path.iter().find_map(|it| std::fs::read(it).ok()).unwrap_or_default();
        if content != self.content {
            *record = serde_json::from_slice(&content).unwrap_or_default();
            self.content = content;
        }
    }

    pub(super) fn save(&mut self, record: &Record) {
        let Some(path) = &self.path else { return };
        match replace(path, record) {
            Ok(content) => self.content = content,
            Err(cause) => tracing::debug!(%cause, "the quota is not kept for other processes"),
        }
    }
}

fn replace(path: &Path, record: &Record) -> io::Result<Vec<u8>> {
    let (folder, content) = (path.parent().unwrap_or(path), serde_json::to_vec(record)?);
    places::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&content)?;
    draft.persist(path)?;
    Ok(content)
}
