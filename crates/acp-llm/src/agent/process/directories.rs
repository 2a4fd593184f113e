//! The directories that one process's plain sessions work in.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::disposal::Disposal;
use super::files::{self, Inventory};
use crate::types::Result;
use crate::util::Digest;

pub(crate) struct Directories {
    parent: PathBuf,
    /// Those that sessions share, by what is in them.
    shared: Mutex<HashMap<Digest, Weak<SessionDirectory>>>,
    made: AtomicU64,
    disposal: Disposal,
}

/// It is removed when dropped, or just after.
pub(crate) struct SessionDirectory {
    pub path: PathBuf,
    inventory: Inventory,
    disposal: Disposal,
}

impl Directories {
    pub(super) fn new(parent: PathBuf) -> Self {
        Self {
            parent,
            shared: Mutex::default(),
            made: AtomicU64::new(0),
            disposal: Disposal::default(),
        }
    }

    /// A directory that holds only `content`.
    pub(crate) fn get(
        &self,
        content: &Map<String, Value>,
        may_share: bool,
    ) -> Result<Arc<SessionDirectory>> {
        if !may_share {
            return self.create(content);
        }
        let (key, mut shared) = (Digest::of(content), self.shared.lock());
        shared.retain(|_, directory| directory.strong_count() > 0);
        match shared.get(&key).and_then(Weak::upgrade).filter(|it| it.is_whole()) {
            Some(directory) => Ok(directory),
            None => self.create(content).inspect(|it| _ = shared.insert(key, Arc::downgrade(it))),
        }
    }

    /// Its name is new, since agents keep state by a directory's path.
    fn create(&self, content: &Map<String, Value>) -> Result<Arc<SessionDirectory>> {
        let path = self.parent.join(format!("session-{}", self.made.fetch_add(1, Relaxed) + 1));
        fs::create_dir(&path).map_err(|cause| files::failed(&path, cause))?;
        let inventory = Inventory::of(&path, content.keys());
        let directory = SessionDirectory { path, inventory, disposal: self.disposal.clone() };
        files::write(&directory.path, content).map(|()| Arc::new(directory))
    }
}

impl SessionDirectory {
    pub(crate) fn is_whole(&self) -> bool {
        self.inventory.is_whole()
    }
}

impl Drop for SessionDirectory {
    fn drop(&mut self) {
        self.disposal.remove(std::mem::take(&mut self.path));
    }
}
