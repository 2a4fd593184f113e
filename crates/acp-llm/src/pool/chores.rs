//! Work that can wait until calls have paused, but not past the pool's end.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::OwnedRwLockReadGuard;
use tokio_util::sync::CancellationToken;

use super::Pool;
use crate::util::offload;

const DELAY: Duration = Duration::from_secs(1);

/// The files for which a chore waits.
pub(super) type Due = Arc<Mutex<HashSet<PathBuf>>>;

/// The right to leave one chore. The pool's `close` waits for it, and then for the chore.
pub(crate) struct ChorePermit {
    due: Due,
    closed: CancellationToken,
    unfinished: Option<OwnedRwLockReadGuard<()>>,
}

struct Waiting(Due, PathBuf);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl Pool {
    pub(crate) fn chore_permit(&self) -> ChorePermit {
        let (due, closed) = (self.0.chores.clone(), self.0.closed.clone());
        ChorePermit { due, closed, unfinished: self.delay_close() }
    }
}

impl ChorePermit {
    /// Does `chore` in a moment, or when the pool closes, unless one waits for `file` already.
    pub(crate) fn leave(
        &mut self,
        file: PathBuf,
        chore: impl Future<Output = ()> + Send + 'static,
    ) {
        if Handle::try_current().is_err() || !self.due.lock().insert(file.clone()) {
            return;
        }
        let waiting = Waiting(self.due.clone(), file);
        let (closed, unfinished) = (self.closed.clone(), self.unfinished.take());
        offload::spawn(async move {
            closed.run_until_cancelled(tokio::time::sleep(DELAY)).await;
            drop(waiting);
            chore.await;
            drop(unfinished);
        });
    }
}
