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
use crate::agent::{Progress, Running, Tether, check_workspace, with_stderr};
use crate::config::Tuning;
use crate::session::{AgentSession, Definition, Origin};
use crate::tool_server::Bridge;
use crate::types::{Error, ErrorKind, Result};

pub(super) enum Purpose {
    Call(Origin, Progress),
    /// It is set as the last call wanted its session, since the next is likely to want the same.
    Spare(Tuning),
}

pub(super) struct PendingSession {
    task: JoinHandle<Result<AgentSession>>,
    _wanted: DropGuard,
}

struct Opener {
    slot: Arc<Slot>,
    definition: Arc<Definition>,
    bridge: Arc<Bridge>,
    backoff: Arc<Backoff>,
    tether: Tether,
    given_up: CancellationToken,
}

impl PendingSession {
    pub(super) fn begin(
        pool: &Pool,
        slot: &Arc<Slot>,
        definition: &Arc<Definition>,
        purpose: Purpose,
    ) -> Self {
        let (given_up, closed) = (CancellationToken::new(), pool.0.closed.clone());
        let opener = Opener {
            slot: slot.clone(),
            definition: definition.clone(),
            bridge: pool.0.bridge.clone(),
            backoff: pool.0.backoff.clone(),
            tether: Tether { closed: closed.clone(), _delay: pool.delay_close().map(Arc::new) },
            given_up: given_up.clone(),
        };
        let task = tokio::spawn(async move {
            let opened = closed.run_until_cancelled(pin!(opener.open(purpose))).await;
            opened.flatten().unwrap_or_else(|| Err(closed_error()))
        });
        Self { task, _wanted: given_up.drop_guard() }
    }

    pub(super) async fn session(self) -> Result<AgentSession> {
        let mut session = self.task.await.unwrap_or_else(|_| Err(closed_error()))?;
        session.inbox().set_resting(false);
        Ok(session)
    }
}

impl Opener {
    /// None if nobody wants it any more.
    async fn open(&self, purpose: Purpose) -> Option<Result<AgentSession>> {
        let (origin, progress, tuning) = match purpose {
            Purpose::Call(origin, progress) => (origin, progress, None),
            Purpose::Spare(tuning) => (Origin::New, Progress::default(), Some(tuning)),
        };
        let started = match check_workspace(&self.definition) {
            Ok(()) => {
                let start = async {
                    self.backoff.check(self.slot.key)?;
                    let tether = Some(self.tether.clone());
                    let started = Box::pin(Running::start(&self.definition, &progress, tether));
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
            falls_silent(&agent, self.definition.settings.deadlines.cancel).await;
        };
        tokio::select! {
            biased;
            opened = self.open_on(&agent, &origin, tuning) => Some(opened),
            // Else every call would go to it until the deadline for opening had passed.
            () = hung => {
                agent.retire();
                None
            }
        }
    }

    async fn open_on(
        &self,
        agent: &Arc<Running>,
        origin: &Origin,
        tuning: Option<Tuning>,
    ) -> Result<AgentSession> {
        let settings = &self.definition.settings;
        let opened =
            AgentSession::open(agent.clone(), self.definition.clone(), origin, &self.bridge);
        let opened = opened.await.map_err(|error| with_stderr(error, agent.stderr(), settings));
        let mut session = opened.inspect_err(|error| self.note_failure(error))?;
        if self.slot.take_first_outcome() {
            self.backoff.note_success(self.slot.key);
        }
        self.slot.note_session(&session);
        if let Some(tuning) = tuning {
            session.tune(settings, &tuning).await?;
        }
        session.rest();
        Ok(session)
    }

    fn note_failure(&self, error: &Error) {
        if error.kind() != ErrorKind::AgentExited {
            return;
        }
        self.slot.agent().inspect(|agent| agent.retire());
        // A start has failed if the process died before it had opened a session.
        if self.slot.take_first_outcome() {
            self.backoff.note_failure(self.slot.key, error.clone());
        }
    }
}

/// Waits until the agent has written nothing, for any session, in a whole `period`.
async fn falls_silent(agent: &Running, period: Duration) {
    loop {
        let before = agent.connection.lines_read();
        tokio::time::sleep(period).await;
        if agent.connection.lines_read() == before {
            return;
        }
    }
}
