//! Removes directories on another thread, several at a time. A removal can wait for the disk, and
//! would hold up other calls.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::util::offload;

/// To wake a thread for each directory would cost as much as to remove it.
const TIME_TO_GATHER: Duration = Duration::from_millis(10);

/// A process has one, and each of its directories a clone.
#[derive(Clone, Default)]
pub(super) struct Disposal(Arc<Mutex<Weak<Batch>>>);

/// They are removed when it is dropped, and so even if the runtime ends first.
struct Batch(Mutex<Vec<PathBuf>>);

impl Disposal {
    pub(super) fn remove(&self, directory: PathBuf) {
        // The process's only session has no other to hold up.
        if Arc::strong_count(&self.0) <= 2 {
            return remove_now(&directory);
        }
        let mut latest = self.0.lock();
        if let Some(batch) = latest.upgrade() {
            return batch.0.lock().push(directory);
        }
        let batch = Arc::new(Batch(Mutex::new(vec![directory])));
        *latest = Arc::downgrade(&batch);
        drop(latest);
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(TIME_TO_GATHER).await;
                tokio::task::spawn_blocking(move || drop(batch));
            });
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(|directory| remove_now(directory));
    }
}

fn remove_now(directory: &Path) {
    // It is nearly always empty, and then takes one system call.
    let _ =
        fs::remove_dir(directory).or_else(|_| offload::blocking(|| fs::remove_dir_all(directory)));
}
