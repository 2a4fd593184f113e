//! One attempt at an answer, from getting a session to the end of its turn, and the next if the
//! rule allows one.

use std::sync::Arc;

use super::acquire::{self, Acquired, Sessions};
use super::context::Context;
use super::job::Job;
use super::persistence::LockedSession;
use super::retry::{self, Cause, Stage, Verdict};
use super::{answer, brief};
use crate::agent::{Refused, RunningAgent, classify};
use crate::config::Settings;
use crate::output::Output;
use crate::pool::Lease;
use crate::turn::Turn;
use crate::types::{Error, ErrorKind, Event, Result};
use crate::util::offload;

pub(super) struct Answered {
    pub lease: Lease,
    /// Whether the session has seen exactly what the caller has.
    pub is_intact: bool,
}

enum Failure {
    /// The pool has tried again already, where that can help.
    NoSession(Error),
    InSession {
        error: Error,
        stage: Stage,
        agent: Arc<RunningAgent>,
    },
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::NoSession(error)
    }
}

/// None if the call was cancelled before anything was sent.
pub(super) async fn with_retries(
    context: &Context,
    job: &Job,
    stored: &mut Option<LockedSession>,
    output: &mut Output,
) -> Result<Option<Answered>> {
    let settings = &context.settings;
    let (mut sessions, mut earlier_attempts) = (Sessions::Any, 0);
    loop {
        let (error, stage, agent) = match attempt(context, job, stored, sessions, output).await {
            Ok(answered) => return Ok(answered),
            Err(Failure::NoSession(error)) => return Err(error),
            Err(Failure::InSession { error, stage, agent }) => (error, stage, agent),
        };
        let cause = cause_of(settings, &error);
        let login = async { Ok(agent.authenticate(settings, Refused::Prompt).await) };
        if error.kind() == ErrorKind::AgentExited {
            agent.retire("it exited");
        }
        sessions = match retry::decide(cause, stage, earlier_attempts) {
            Verdict::Retry(sessions) => sessions,
            Verdict::RetryAfterLogin if context.bounded(login).await? => Sessions::Any,
            verdict => {
                if cause == Cause::LoginNeeded && stage != Stage::Unsent {
                    // A new process will see the login that the user is about to make.
                    agent.retire("it is not logged in");
                }
                let may_have_acted = verdict == Verdict::Fail { may_have_acted: true };
                return Err(agent.add_stderr(error, settings).after_prompt(may_have_acted));
            }
        };
        tracing::debug!(agent = settings.agent(), ?cause, ?stage, "retrying a call");
        earlier_attempts += 1;
    }
}

async fn attempt(
    context: &Context,
    job: &Job,
    stored: &mut Option<LockedSession>,
    sessions: Sessions,
    output: &mut Output,
) -> Result<Option<Answered>, Failure> {
    let settings = &context.settings;
    let acquired = acquire::for_turn(context, job, stored.as_ref(), sessions);
    let Some(Acquired { mut lease, continuity, notice }) =
        context.unless_cancelled(acquired).await?
    else {
        return Ok(None);
    };
    notice.into_iter().try_for_each(|notice| output.publish(Event::Notice(notice)))?;
    (output.response.continuity, output.response.session_id) =
        (continuity, Some(lease.session.id().into()));
    let agent = lease.session.agent.clone();
    let failed = |error, stage| Failure::InSession { error, stage, agent: agent.clone() };
    let unsent = |error| failed(error, Stage::Unsent);

    // A turn that was waiting has taken its tool results, and needs no prompt.
    let mut prompt = None;
    if lease.waiting.is_none() {
        let written =
            async { Ok(brief::prompt(settings, job, &mut lease.session, continuity).await) };
        match context.unless_cancelled(written).await.map_err(unsent)? {
            None => return Ok(None),
            Some(Ok(blocks)) => prompt = Some(blocks),
            Some(Err(error)) => {
                // A misspelt model or command should not cost the conversation its session.
                if !matches!(cause_of(settings, &error), Cause::LostSession | Cause::AgentExited) {
                    acquire::put_back(context, job, lease, continuity);
                }
                return Err(unsent(error));
            }
        }
    }
    if let Some(stored) = stored {
        context.bounded(stored.begin_turn()).await.map_err(unsent)?;
    }

    let session = &mut lease.session;
    let mut turn = lease.waiting.take().unwrap_or_else(|| Box::new(Turn::new(session)));
    let prompt_id = prompt.map(|blocks| offload::sized(job.size, || turn.prompt(session, blocks)));
    match context.bounded(answer::run(context, job, session, &mut turn, output)).await {
        Ok(is_intact) => {
            lease.waiting = session.link.prompt.map(|_| turn);
            Ok(Some(Answered { lease, is_intact }))
        }
        Err(error) => {
            let may_be_read =
                prompt_id.map_or(!turn.results_unheard, |id| agent.connection.may_have_read(id));
            Err(failed(error, Stage::Sent { may_be_read, has_output: turn.has_output() }))
        }
    }
}

fn cause_of(settings: &Settings, error: &Error) -> Cause {
    match error.kind() {
        _ if classify::is_lost_session(settings, error) => Cause::LostSession,
        ErrorKind::AgentExited => Cause::AgentExited,
        ErrorKind::LoginNeeded => Cause::LoginNeeded,
        _ => Cause::Other,
    }
}
