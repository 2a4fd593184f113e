//! The directories that one process's plain sessions work in.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::files::{self, Inventory};
use crate::Result;
use crate::digest::Digest;

const MAX_UNUSED: usize = 32;

pub(crate) struct Directories {
    parent: PathBuf,
    /// Those that sessions share, by what is in them.
    shared: Mutex<HashMap<Digest, Weak<SessionDirectory>>>,
    /// Renaming one costs a tenth of removing it and making another, which on a disk is more than
    /// all the rest of a call.
    unused: Arc<Mutex<Vec<PathBuf>>>,
    made: Mutex<u64>,
}

/// It is removed when dropped, or passed on under a new name if nothing was ever done in it.
pub(crate) struct SessionDirectory {
    pub path: PathBuf,
    inventory: Inventory,
    was_used: AtomicBool,
    unused: Arc<Mutex<Vec<PathBuf>>>,
}

impl Directories {
    pub(super) fn new(parent: PathBuf) -> Self {
        Self { parent, shared: Mutex::default(), unused: Arc::default(), made: Mutex::default() }
    }

    /// A directory that holds only `content`.
    pub(crate) fn get(
        &self,
        content: &Map<String, Value>,
        may_share: bool,
    ) -> Result<Arc<SessionDirectory>> {
        let key = may_share.then(|| Digest::of(content));
        let mut shared = self.shared.lock();
        shared.retain(|_, directory| directory.strong_count() > 0);
        let known = key.and_then(|key| shared.get(&key)?.upgrade());
        if let Some(directory) = known.filter(|it| it.is_whole()) {
            return Ok(directory);
        }
        let was_used = AtomicBool::new(!content.is_empty());
        let path = self.empty()?;
        let directory = Arc::new(SessionDirectory {
            inventory: Inventory::of(&path, content.keys()),
            path,
            was_used,
            unused: self.unused.clone(),
        });
        files::write(&directory.path, content)?;
        shared.extend(key.map(|key| (key, Arc::downgrade(&directory))));
        Ok(directory)
    }

    /// Its name is new, since agents keep state by a directory's path.
    fn empty(&self) -> Result<PathBuf> {
        let mut made = self.made.lock();
        *made += 1;
        let path = self.parent.join(format!("session-{made}"));
        if let Some(old) = self.unused.lock().pop() {
            let is_empty = fs::read_dir(&old).is_ok_and(|mut entries| entries.next().is_none());
            if is_empty && fs::rename(&old, &path).is_ok() {
                return Ok(path);
            }
            let _ = fs::remove_dir_all(old);
        }
        fs::create_dir(&path).map_err(|cause| files::failed(&path, &cause)).map(|()| path)
    }
}

impl SessionDirectory {
    pub(crate) fn is_whole(&self) -> bool {
        self.inventory.is_whole()
    }

    /// The agent may have left something running in it, or may still hold the session.
    pub(crate) fn note_use(&self) {
        self.was_used.store(true, Relaxed);
    }
}

impl Drop for SessionDirectory {
    fn drop(&mut self) {
        let mut unused = self.unused.lock();
        if self.was_used.load(Relaxed) || unused.len() == MAX_UNUSED {
            drop(unused);
            let _ = fs::remove_dir_all(&self.path);
        } else {
            unused.push(std::mem::take(&mut self.path));
        }
    }
}
