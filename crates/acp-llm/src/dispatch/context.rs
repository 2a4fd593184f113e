//! What every step of one call needs, and what bounds its waits. No step changes it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Choices, Dispatcher, Fallback, SessionName};
use crate::account::Account;
use crate::agent::Progress;
use crate::config::Settings;
use crate::pool::Pool;
use crate::types::{Request, Result, SystemPrompt};
use crate::util::patient_timeout;

#[derive(Clone)]
pub(super) struct Context {
    pub settings: Arc<Settings>,
    pub account: Arc<Account>,
    /// The settings of the client's own agent.
    pub first: Arc<Settings>,
    /// None if it is the client's own agent that is asked.
    pub fallback: Option<Arc<Fallback>>,
    /// All of the client's fallbacks.
    pub fallbacks: Arc<[Arc<Fallback>]>,
    pub pool: Pool,
    pub name: Option<SessionName>,
    /// What has been set for the named session.
    pub choices: Choices,
    /// The system prompt of the named session that the call was taken out of.
    pub inherited: SystemPrompt,
    pub cancel: CancellationToken,
    pub progress: Progress,
    began: Instant,
    /// How long the whole call may take.
    limit: Duration,
}

impl Context {
    pub(super) fn new(dispatcher: Dispatcher, progress: Progress) -> Self {
        let Dispatcher { settings, account, fallbacks, pool, name } = dispatcher;
        let (cancel, began, limit) = (CancellationToken::new(), Instant::now(), Duration::MAX);
        Self {
            first: settings.clone(),
            settings,
            account,
            fallback: None,
            fallbacks,
            pool,
            choices: name.as_ref().map(|name| name.choices.clone()).unwrap_or_default(),
            name,
            inherited: SystemPrompt::default(),
            cancel,
            progress,
            began,
            limit,
        }
    }

    /// The same call, to a fallback.
    pub(super) fn via(&self, fallback: &Arc<Fallback>) -> Self {
        let mut context = self.clone();
        (context.settings, context.account) = (fallback.settings.clone(), fallback.account.clone());
        context.fallback = Some(fallback.clone());
        context
    }

    /// The same call, set as its named session is, but outside it.
    pub(super) fn unnamed(&self, inherited: SystemPrompt) -> Self {
        Self { name: None, inherited, ..self.clone() }
    }

    /// The same call, with all of its time still to come.
    pub(super) fn after_waiting(&self) -> Self {
        Self { began: Instant::now(), ..self.clone() }
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.began.elapsed() >= self.limit
    }

    /// The agent, as the user has named it.
    pub(super) fn label(&self) -> &str {
        let own = self.settings.call.alias.as_deref().unwrap_or(self.settings.agent());
        self.fallback.as_ref().map_or(own, |fallback| &fallback.label)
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
