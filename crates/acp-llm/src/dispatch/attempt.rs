//! One attempt at an answer, from getting a session to the end of its turn, and the next if the
//! rule allows one.

use std::sync::Arc;

use super::acquire::{self, Acquired};
use super::answer::Ending;
use super::context::Context;
use super::job::Job;
use super::persistence::LockedSession;
use super::retry::{self, Approach, Cause, Stage, Verdict};
use super::{answer, brief};
use crate::account::{Admission, Models};
use crate::agent::{Refused, RunningAgent, classify};
use crate::config::Settings;
use crate::output::Output;
use crate::pool::Lease;
use crate::session::Divergence;
use crate::turn::Turn;
use crate::types::{Error, ErrorKind, Event, FinishReason, Result};
use crate::util::offload;

pub(super) struct Answered {
    pub lease: Lease,
    pub ending: Ending,
}

enum Failure {
    /// The pool has tried again already, where that can help.
    NoSession(Error),
    InSession {
        error: Error,
        cause: Cause,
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
    admission: Admission,
    stored: &mut Option<LockedSession>,
    output: &mut Output,
) -> Result<Option<Answered>> {
    let settings = &context.settings;
    let mut approach = Approach::FIRST;
    loop {
        let (error, cause, stage, agent) =
            match attempt(context, job, admission, stored, approach, output).await {
                Ok(answered) => return Ok(answered),
                Err(Failure::NoSession(error)) => return Err(error),
                Err(Failure::InSession { error, cause, stage, agent }) => {
                    (error, cause, stage, agent)
                }
            };
        let login = async { Ok(agent.authenticate(settings, Refused::Prompt).await) };
        if error.kind() == ErrorKind::AgentExited {
            agent.retire("it exited");
        }
        approach = match retry::decide(cause, stage, approach) {
            Verdict::Retry(next) => next,
            Verdict::RetryAfterLogin(next) if context.bounded(login).await? => next,
            verdict => {
                if cause == Cause::LoginNeeded && stage != Stage::Unsent {
                    // A new process will see the login that the user is about to make.
                    agent.retire("it is not logged in");
                }
                let may_have_acted = verdict == Verdict::Fail { may_have_acted: true };
                // Only now, as the agent has tried again already where it was turned away.
                let error = classify::name_overload(error);
                return Err(agent.add_stderr(error, settings).after_prompt(may_have_acted));
            }
        };
        tracing::debug!(
            agent = settings.agent(),
            ?cause,
            was_sent = stage != Stage::Unsent,
            "retrying a call"
        );
        output.begin_again(&job.request)?;
    }
}

async fn attempt(
    context: &Context,
    job: &Job,
    admission: Admission,
    stored: &mut Option<LockedSession>,
    approach: Approach,
    output: &mut Output,
) -> Result<Option<Answered>, Failure> {
    let settings = &context.settings;
    let acquired = async {
        if !approach.pause.is_zero() {
            tokio::time::sleep(approach.pause).await;
        }
        acquire::for_turn(context, job, stored.as_ref(), approach.sessions).await
    };
    let Some(Acquired { mut lease, continuity, known, amendments, transcript_reason, notice }) =
        context.unless_cancelled(acquired).await?
    else {
        return Ok(None);
    };
    notice.into_iter().try_for_each(|notice| output.publish(Event::Notice(notice)))?;
    (output.response.continuity, output.response.session_id) =
        (continuity, Some(lease.session.shown_id().into()));
    output.response.transcript_reason = transcript_reason;
    let earlier = job.conversation.earlier();
    let unseen = brief::latest(&earlier[known..], approach.sixteenths);
    // A plain model's live session says that it is full, as a model API would.
    let may_shorten =
        stored.is_some() && (!unseen.is_empty() || (known > 0 && job.spec.is_named()));
    let agent = lease.session.agent.clone();
    let failed = |error, stage, is_compacted| {
        let cause = cause_of(settings, &error, may_shorten, is_compacted);
        Failure::InSession { error, cause, stage, agent: agent.clone() }
    };
    let unsent = |error| failed(error, Stage::Unsent, false);

    // A turn that was waiting has taken its tool results, and needs no prompt.
    let mut prompt = None;
    if lease.waiting.is_none() {
        let written = async {
            Ok(brief::prompt(
                context,
                job,
                admission,
                &mut lease.session,
                continuity,
                (&amendments, unseen),
            )
            .await)
        };
        match context.unless_cancelled(written).await.map_err(unsent)? {
            None => return Ok(None),
            Some(Ok(blocks)) => prompt = Some(blocks),
            Some(Err(error)) => {
                let failure = unsent(error);
                // A misspelt model or command should not cost the conversation its session.
                if !matches!(
                    failure,
                    Failure::InSession { cause: Cause::LostSession | Cause::AgentExited, .. }
                ) {
                    acquire::put_back(context, job, lease, known);
                }
                return Err(failure);
            }
        }
    }
    let confirmed = lease.session.options.model();
    let models = Models { asked: job.tuning.model.as_deref(), confirmed: confirmed.as_deref() };
    if let Some(stored) = stored {
        context.bounded(stored.begin_turn(&lease.session)).await.map_err(unsent)?;
    }

    let session = &mut lease.session;
    let mut turn = lease.waiting.take().unwrap_or_else(|| Box::new(Turn::new(session)));
    context.pool.note_prompt();
    let prompt_id = prompt.map(|blocks| offload::sized(job.size, || turn.prompt(session, blocks)));
    // The prompt is written now, and the turn's waits are set up while the agent works.
    tokio::task::yield_now().await;
    match context.bounded(answer::run(context, job, session, &mut turn, output)).await {
        Ok(ending) => {
            let (account, hearsay) = (&context.account, &mut session.hearsay);
            if output.response.finish_reason != FinishReason::Cancelled {
                let payer = account.answered(admission, &agent, hearsay, settings, models).await;
                output.response.paid_by = payer;
                let mut notices = account.take_notices(&agent, payer, settings).into_iter();
                notices.try_for_each(|notice| output.publish(Event::Notice(notice)))?;
            }
            let left_out = earlier.len() - known - unseen.len();
            let notice =
                stored.as_ref().filter(|_| left_out > 0).map(|it| it.shortening_notice(left_out));
            notice.into_iter().try_for_each(|notice| output.publish(Event::Notice(notice)))?;
            lease.waiting = session.link.prompt.map(|_| turn);
            lease.seen.note_told(earlier, &amendments, lease.session.spec.tools());
            Ok(Some(Answered { lease, ending }))
        }
        Err(error) => {
            let error =
                context.account.failed(error, &agent, &mut session.hearsay, settings, models);
            let may_be_read =
                prompt_id.map_or(!turn.results_unheard, |id| agent.connection.may_have_read(id));
            let (has_output, can_begin_again) = (turn.has_output(output), output.can_begin_again());
            let is_compacted =
                session.divergence == Some(Divergence::Compacted) && continuity.is_from_session();
            Err(failed(
                error,
                Stage::Sent { may_be_read, has_output, can_begin_again },
                is_compacted,
            ))
        }
    }
}

fn cause_of(settings: &Settings, error: &Error, may_shorten: bool, is_compacted: bool) -> Cause {
    match error.kind() {
        _ if classify::is_lost_session(settings, error) => Cause::LostSession,
        ErrorKind::AgentExited => Cause::AgentExited,
        ErrorKind::LoginNeeded => Cause::LoginNeeded,
        ErrorKind::AnswerInterrupted => Cause::Interrupted,
        ErrorKind::RateLimited | ErrorKind::UseRefused => Cause::TurnedAway,
        ErrorKind::Agent if classify::is_unavailable(error) => Cause::TurnedAway,
        ErrorKind::ContextExceeded if may_shorten => Cause::SessionTooLong,
        ErrorKind::ContextExceeded if is_compacted => Cause::Compacted,
        _ => Cause::Other,
    }
}
