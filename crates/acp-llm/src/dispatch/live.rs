//! Goes on with an unnamed conversation in a live session: as it is, with its last answer amended,
//! or from the last turn that the two share.

use super::acquire::Acquired;
use super::context::Context;
use super::job::Job;
use crate::conversation::{Branching, prefixes};
use crate::pool::{Branch, Lease};
use crate::session::Origin;
use crate::types::{Continuity, TranscriptReason};
use crate::util::offload;

pub(super) async fn session(context: &Context, job: &Job) -> Result<Acquired, TranscriptReason> {
    let (pool, spec, earlier) = (&context.pool, &job.spec, job.conversation.earlier());
    if let Some(lease) = pool.take(spec, job.history.digest(None)).await {
        return Ok(going_on(job, lease, true));
    }
    let prefixes = offload::sized(job.size, || prefixes(earlier));
    if let [.., prompt, _] = &prefixes[..]
        && let Some(lease) = pool.take_to_amend(spec, prompt.digest, earlier).await
    {
        return Ok(going_on(job, lease, false));
    }
    earlier.last().into_iter().for_each(|answer| pool.note_late_results(answer));
    let reason = pool.why_unknown(&prefixes);
    let branch = pool.find_branch(spec, &prefixes).ok_or(reason)?;
    let known = branch.length;
    let lease = Box::pin(make_branch(context, job, branch)).await.ok_or(reason)?;
    let answer = lease.seen.branch_points.back().and_then(|point| point.amendment.clone());
    let calls = lease.seen.amend_calls(&earlier[..known], lease.session.spec.tools());
    let amendments = answer.into_iter().chain(calls).collect();
    Ok(Acquired { amendments, ..Acquired::new(lease, Continuity::Forked, known) })
}

/// `is_exact` is false if the caller has changed the last answer.
fn going_on(job: &Job, mut lease: Lease, is_exact: bool) -> Acquired {
    let (Lease { session, seen, waiting, .. }, earlier) = (&mut lease, job.conversation.earlier());
    let answer = seen.amend_answer(earlier, is_exact, !session.has_lost_answer);
    if let Some(way) = session.branching().filter(|_| answer.is_some() && waiting.is_none()) {
        seen.add_branch_point(way, job.history.digest(None), answer.clone());
    }
    let calls = offload::sized(job.size, || seen.amend_calls(earlier, session.spec.tools()));
    let amendments: Vec<_> = answer.into_iter().chain(calls).collect();
    let continuity = if amendments.is_empty() { Continuity::Reused } else { Continuity::Amended };
    Acquired { amendments, ..Acquired::new(lease, continuity, earlier.len()) }
}

async fn make_branch(context: &Context, job: &Job, branch: Branch) -> Option<Lease> {
    let Context { pool, progress, .. } = context;
    let mut lease = match branch.way {
        Branching::Fork { session, cursor } => {
            let forked =
                pool.open(&job.spec, Origin::Forked { id: session, cursor }, progress).await;
            forked
                .inspect_err(|error| tracing::debug!(kind = ?error.kind(), "a fork failed"))
                .ok()?
        }
        Branching::Rewind { cursor } => {
            let mut lease = pool.take_to_rewind(&job.spec, branch.source).await?;
            // Another session may have the same history, and its own cursors.
            let is_there =
                |way: &Branching| matches!(way, Branching::Rewind { cursor: it } if *it == cursor);
            let mut points = lease.seen.branch_points.iter();
            points.find(|it| Some(it.history) == branch.seen.history && is_there(&it.way))?;
            if let Some(turn) = lease.waiting.take() {
                turn.cancel_and_wait(&mut lease.session).await?;
            }
            lease.session.rewind(&cursor).await.then_some(lease)?
        }
    };
    lease.seen = branch.seen;
    Some(lease)
}
