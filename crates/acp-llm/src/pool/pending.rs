//! Opens a session in a task of its own, so that a caller who gives up leaves no half-made session
//! behind, and does not abort a start that others wait for.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::backoff::Backoff;
use super::slot::Slot;
use super::{Pool, closed_error};
use crate::agent::{PoolLink, Progress, RunningAgent};
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::tool_server::ToolServer;
use crate::types::{Error, ErrorKind, Result, Tuning};
use crate::util::offload;

pub(super) enum Purpose {
    Call(Origin, Progress),
    /// It is set as the last call wanted its session, since the next is likely to want the same.
    Spare(Tuning),
}

pub(super) struct PendingSession {
    task: JoinHandle<Result<Box<AgentSession>>>,
    _wanted: DropGuard,
}

struct Opener {
    slot: Arc<Slot>,
    spec: Arc<SessionSpec>,
    tool_server: Arc<ToolServer>,
    backoff: Arc<Backoff>,
    pool_link: PoolLink,
    given_up: CancellationToken,
}

impl PendingSession {
    pub(super) fn begin(
        pool: &Pool,
        slot: &Arc<Slot>,
        spec: &Arc<SessionSpec>,
        purpose: Purpose,
        vacating: Option<Box<AgentSession>>,
    ) -> Self {
        let (given_up, closed) = (CancellationToken::new(), pool.0.closed.clone());
        let opener = Opener {
            slot: slot.clone(),
            spec: spec.clone(),
            tool_server: pool.0.tool_server.clone(),
            backoff: pool.0.backoff.clone(),
            pool_link: PoolLink {
                closed: closed.clone(),
                _close_delay: pool.0.running.clone().try_read_owned().ok().map(Arc::new),
                exit_delay: pool.delay_close().map(Arc::new),
            },
            given_up: given_up.clone(),
        };
        let task = offload::spawn(async move {
            let opened = closed.run_until_cancelled(pin!(opener.open(purpose, vacating))).await;
            opened.flatten().unwrap_or_else(|| Err(closed_error()))
        });
        Self { task, _wanted: given_up.drop_guard() }
    }

    pub(super) async fn session(self) -> Result<Box<AgentSession>> {
        let mut session = self.task.await.unwrap_or_else(|_| Err(closed_error()))?;
        session.inbox().set_resting(false);
        Ok(session)
    }
}

impl Opener {
    /// None if nobody wants it any more.
    async fn open(
        &self,
        purpose: Purpose,
        vacating: Option<Box<AgentSession>>,
    ) -> Option<Result<Box<AgentSession>>> {
        let (origin, progress, tuning) = match purpose {
            Purpose::Call(origin, progress) => (origin, progress, None),
            Purpose::Spare(tuning) => (Origin::New, Progress::default(), Some(tuning)),
        };
        let started = match self.spec.process.check_workspace() {
            Ok(()) => {
                let start = async {
                    self.backoff.check(self.slot.key)?;
                    let pool_link = Some(self.pool_link.clone());
                    let started = RunningAgent::start(&self.spec.process, &progress, pool_link);
                    started.await.inspect_err(|error| self.note_failure(error))
                };
                self.slot.start(start, &self.given_up).await?
            }
            Err(error) => Err(error),
        };
        let agent = match started {
            Ok(_) if self.given_up.is_cancelled() => return None,
            Ok(agent) => agent,
            Err(error) => return Some(Err(error)),
        };
        let hung = async {
            self.given_up.cancelled().await;
            falls_silent(&agent, self.spec.settings.call.deadlines.cancel).await;
        };
        tokio::select! {
            biased;
            opened = self.open_on(&agent, &origin, tuning, vacating) => Some(opened),
            // Else every call would go to it until the deadline for opening had passed.
            () = hung => {
                agent.retire("it hung while opening a session");
                None
            }
        }
    }

    async fn open_on(
        &self,
        agent: &Arc<RunningAgent>,
        origin: &Origin,
        tuning: Option<Tuning>,
        vacating: Option<Box<AgentSession>>,
    ) -> Result<Box<AgentSession>> {
        let settings = &self.spec.settings;
        let opened = async {
            if let Some(vacating) = vacating
                && let Some(cleared) = vacating.cleared(&self.spec).await
            {
                tracing::debug!(agent = settings.agent(), "cleared a session for a new one");
                return Ok(cleared);
            }
            AgentSession::open(agent.clone(), self.spec.clone(), origin, &self.tool_server).await
        };
        let opened = opened.await.map_err(|error| agent.add_stderr(error, settings));
        let mut session = Box::new(opened.inspect_err(|error| self.note_failure(error))?);
        if self.slot.take_first_outcome() {
            self.backoff.note_success(self.slot.key);
        }
        self.slot.note_session(&session);
        if let Some(tuning) = tuning {
            session.configure(settings, &tuning).await?;
        }
        session.rest();
        Ok(session)
    }

    fn note_failure(&self, error: &Error) {
        if error.kind() != ErrorKind::AgentExited {
            return;
        }
        self.slot.agent().inspect(|agent| agent.retire("it exited"));
        // A start has failed if the process died before it had opened a session.
        if self.slot.take_first_outcome() {
            self.backoff.note_failure(self.slot.key, error.clone());
        }
    }
}

/// Waits until the agent has written nothing, for any session, in a whole `period`.
async fn falls_silent(agent: &RunningAgent, period: Duration) {
    loop {
        let before = agent.connection.lines_read();
        tokio::time::sleep(period).await;
        if agent.connection.lines_read() == before {
            return;
        }
    }
}
