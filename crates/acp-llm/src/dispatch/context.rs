//! What every step of one call needs, and what bounds its waits. No step changes it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Dispatcher, SessionName};
use crate::agent::Progress;
use crate::config::Settings;
use crate::pool::Pool;
use crate::types::{Request, Result};
use crate::util::patient_timeout;

pub(super) struct Context {
    pub settings: Arc<Settings>,
    pub pool: Pool,
    pub name: Option<SessionName>,
    pub cancel: CancellationToken,
    pub progress: Progress,
    began: Instant,
    /// How long the whole call may take.
    limit: Duration,
}

impl Context {
    pub(super) fn new(Dispatcher { settings, pool, name }: Dispatcher, progress: Progress) -> Self {
        let (cancel, began) = (CancellationToken::new(), Instant::now());
        Self { settings, pool, name, cancel, progress, began, limit: Duration::MAX }
    }

    pub(super) fn with_deadline(self, request: &Request) -> Self {
        Self { limit: request.timeout.unwrap_or(self.settings.call.deadlines.turn), ..self }
    }

    /// Runs `work` until the call's deadline, or for `at_least` if that is longer.
    pub(super) async fn in_time<T>(
        &self,
        at_least: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let left = self.limit.saturating_sub(self.began.elapsed()).max(at_least);
        let timed_out = |_| Err(self.settings.timed_out("turn", self.limit, "finish"));
        patient_timeout(left, work).await.unwrap_or_else(timed_out)
    }

    /// Runs `work` until the deadline, or until the pool closes.
    pub(super) fn bounded<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed at once, or each future around it would hold a copy.
        self.in_time(Duration::ZERO, self.pool.while_open(Box::pin(work)))
    }

    /// Like [`bounded`](Self::bounded), for work before anything is sent. None if the caller
    /// cancels first.
    pub(super) fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<Option<T>>> {
        self.cancel.run_until_cancelled(self.bounded(work)).map(Option::transpose)
    }
}
