//! Stores a named conversation, and keeps its session for the next call.

use std::time::Duration;

use super::answer::Ending;
use super::attempt::Answered;
use super::context::Context;
use super::job::Job;
use super::persistence::LockedSession;
use crate::output::Output;
use crate::pool::{Awaited, Lease, Pause};
use crate::types::{Error, ErrorKind, Message, Result, TranscriptReason};
use crate::util::offload;

/// An answer that came at the last moment, or while this program was suspended, is still stored.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

pub(super) async fn answered(
    context: &Context,
    job: Job,
    mut stored: Option<LockedSession>,
    Answered { mut lease, ending }: Answered,
    output: &mut Output,
) -> Result<()> {
    let Job { request, conversation, mut history, tuning, spec, size } = job;
    // A named session's history is ours, so it is brought up to date without a word to the model.
    let mut is_intact = ending == Ending::Same || (ending == Ending::Cut && stored.is_none());
    // A continued answer is one message to the caller, and two to the session.
    is_intact &= !conversation.unanswered().is_empty();
    // A command goes without any transcript, and only a name asks for its effects to last.
    let knew_all = output.response.continuity.is_from_session();
    is_intact &= request.command.is_none() || (stored.is_some() && knew_all);

    let mut text = output.take_discarded();
    let prompt = offload::sized(size + output.response.text.len(), || {
        history.add(conversation.unanswered());
        let prompt = history.digest(None);
        history.add_response(&mut text, &output.response);
        prompt
    });
    let session_id = lease.session.id();
    let history = history.digest(stored.as_ref().map(|stored| (stored.name(), session_id)));
    let calls = &output.response.tool_calls;
    let awaited = Awaited {
        tools: calls.iter().map(|call| call.name.clone()).collect(),
        was_forced: request.tool_choice.is_forced(),
        was_named: request.tool_choice.named().is_some(),
    };
    if stored.is_none() {
        let Lease { session, seen, .. } = &mut lease;
        seen.fallback = context.fallback.as_ref().map(|fallback| fallback.key);
        seen.add_answer(
            [prompt, history],
            text,
            calls,
            ending == Ending::Cut,
            session.spec.tools(),
        );
        let is_whole = ending == Ending::Same && calls.is_empty();
        session
            .branching()
            .filter(|_| is_whole)
            .into_iter()
            .for_each(|way| seen.add_branch_point(way, history, None));
    }
    // The lock is held until the session is back in the pool, where the next user looks for it.
    if let Some(stored) = &mut stored {
        let resumable = lease.waiting.is_none() && spec.is_resumable();
        let messages = conversation.with_answer(output.message());
        let store = stored.end_turn(messages, is_intact.then_some((&lease.session, resumable)));
        context.in_time(TIME_TO_STORE, store).await.map_err(|error| error.after_prompt(true))?;
    }
    if is_intact {
        let pause = if ending == Ending::Cut { Pause::Cut } else { Pause::Calls(awaited) };
        context.pool.keep_paused(lease, Some(history), pause);
    } else {
        drop(lease);
        context.pool.note_gone(Some(prompt), TranscriptReason::SessionUnusable);
    }
    context.pool.replenish(&spec, &tuning);
    Ok(())
}

/// Stores a turn that the caller cancelled, however badly the agent took that. Gives the error to
/// report.
pub(super) async fn failed(
    context: &Context,
    job: Job,
    stored: Option<LockedSession>,
    error: Error,
    output: &mut Output,
) -> Error {
    if output.response.continuity.is_from_session() {
        context.pool.note_gone(Some(job.history.digest(None)), TranscriptReason::SessionUnusable);
    }
    let is_cancelled = context.cancel.is_cancelled() || error.kind() == ErrorKind::Closed;
    let Some(mut stored) = stored.filter(|_| is_cancelled && error.may_have_acted()) else {
        return error;
    };
    let messages = job.conversation.with_answer(Message { cancelled: true, ..output.message() });
    stored
        .end_turn(messages, None)
        .await
        .map_or_else(|failed| failed.after_prompt(true), |()| error)
}
