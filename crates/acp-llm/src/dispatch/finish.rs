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
use crate::util::{Digest, offload};

/// An answer that came at the last moment, or while this program was suspended, is still stored.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

pub(super) async fn answered(
    context: &Context,
    mut job: Job,
    mut stored: Option<LockedSession>,
    Answered { mut lease, ending }: Answered,
    output: &mut Output,
) -> Result<()> {
    // A named session's history is ours, so it is brought up to date without a word to the model.
    let mut is_intact = ending == Ending::Same || (ending == Ending::Cut && stored.is_none());
    // A continued answer is one message to the caller, and two to the session.
    is_intact &= !job.conversation.unanswered().is_empty();
    // A command goes without any transcript, and only a name asks for its effects to last.
    let knew_all = output.response.continuity.is_from_session();
    is_intact &= job.request.command.is_none() || (stored.is_some() && knew_all);

    let name = stored.as_ref().map(LockedSession::name);
    let [prompt, history] = note_answer(context, &mut job, name, &mut lease, ending, output);
    // The lock is held until the session is back in the pool, where the next user looks for it.
    if let Some(stored) = &mut stored {
        let resumable = lease.waiting.is_none() && job.spec.is_resumable();
        let messages = job.conversation.with_answer(output.message());
        let store = stored.end_turn(messages, is_intact.then_some((&lease.session, resumable)));
        context.in_time(TIME_TO_STORE, store).await.map_err(|error| error.after_prompt(true))?;
    }
    // A tool may have left something behind, and the next conversation may be owed a notice too.
    if !output.is_only_an_answer() {
        lease.session.forbid_clearing();
    }
    if is_intact {
        let awaited = Awaited {
            tools: output.response.tool_calls.iter().map(|call| call.name.clone()).collect(),
            was_forced: job.request.tool_choice.is_forced(),
            was_named: job.request.tool_choice.named().is_some(),
        };
        let pause = if ending == Ending::Cut { Pause::Cut } else { Pause::Calls(awaited) };
        context.pool.keep_paused(lease, Some(history), pause);
    } else {
        drop(lease);
        context.pool.note_gone(Some(prompt), TranscriptReason::SessionUnusable);
    }
    context.pool.replenish(&job.spec, &job.tuning);
    Ok(())
}

/// Adds the turn to the job's history, and to what an unnamed session has seen. Gives the digests
/// of the conversation before the answer and after it.
fn note_answer(
    context: &Context,
    job: &mut Job,
    name: Option<&str>,
    Lease { session, seen, .. }: &mut Lease,
    ending: Ending,
    output: &mut Output,
) -> [Digest; 2] {
    let mut text = output.take_discarded();
    let prompt = offload::sized(job.size + output.response.text.len(), || {
        job.history.add(job.conversation.unanswered());
        let prompt = job.history.digest(None);
        job.history.add_response(&mut text, &output.response);
        prompt
    });
    let history = job.history.digest(name.map(|name| (name, session.id())));
    if name.is_none() {
        let (calls, is_cut) = (&output.response.tool_calls, ending == Ending::Cut);
        seen.fallback = context.fallback.as_ref().map(|fallback| fallback.key);
        seen.add_answer([prompt, history], text, calls, is_cut, session.spec.tools());
        let is_whole = ending == Ending::Same && calls.is_empty();
        if let Some(way) = session.branching().filter(|_| is_whole) {
            seen.add_branch_point(way, history, None);
        }
    }
    [prompt, history]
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
