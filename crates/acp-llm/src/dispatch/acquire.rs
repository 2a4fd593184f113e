//! Gets the session that knows the most of a conversation.

use super::context::Context;
use super::job::Job;
use super::persistence::LockedSession;
use crate::pool::Lease;
use crate::session::Origin;
use crate::types::{Continuity, Error, ErrorKind, Result};
use crate::util::offload;

/// Which sessions may be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sessions {
    Any,
    /// The agent has lost a session, and so perhaps all that rest in the pool.
    NoneFromPool,
    /// Neither a resting session nor a stored one.
    New,
}

pub(super) struct Acquired {
    pub lease: Lease,
    pub continuity: Continuity,
    /// How many of the earlier messages the session knows.
    pub known: usize,
    /// Why a named session must be told its conversation again.
    pub notice: Option<String>,
}

pub(super) async fn session(
    context: &Context,
    job: &Job,
    stored: Option<&LockedSession>,
    sessions: Sessions,
) -> Result<Acquired> {
    let Context { pool, progress, .. } = context;
    let earlier = job.conversation.earlier().len();
    let has_earlier = earlier > 0;
    let known = stored.and_then(LockedSession::agent_session);
    let owner = stored.map(LockedSession::name).zip(known.map(|it| it.id.as_str()));
    if sessions == Sessions::Any
        && (owner.is_some() || (has_earlier && stored.is_none()))
        && let Some(lease) = pool.take(&job.spec, job.history.digest(owner)).await
    {
        let is_just_adopted = stored.is_some_and(|stored| stored.just_adopted);
        let continuity = if is_just_adopted { Continuity::Resumed } else { Continuity::Reused };
        return Ok(Acquired { lease, continuity, known: earlier, notice: None });
    }
    let mut why_not_resumed = String::new();
    let resumed =
        known.filter(|it| it.resumable).map(|it| (Origin::Stored(it.id.clone()), earlier));
    let forked = stored.and_then(LockedSession::fork_point).map(|point| {
        (Origin::Forked { id: point.session.clone(), cursor: point.cursor.clone() }, point.messages)
    });
    if let Some((origin, known)) = resumed.or(forked).filter(|_| sessions != Sessions::New) {
        match pool.open(&job.spec, origin, progress).await {
            Ok(lease) => {
                return Ok(Acquired {
                    lease,
                    continuity: Continuity::Resumed,
                    known,
                    notice: None,
                });
            }
            Err(error) if can_rebuild_after(&error) => why_not_resumed = format!(" ({error})"),
            Err(error) => return Err(error),
        }
    }
    let lease = match sessions {
        Sessions::Any | Sessions::New => pool.blank(&job.spec, progress).await?,
        Sessions::NoneFromPool => pool.open(&job.spec, Origin::New, progress).await?,
    };
    Ok(Acquired {
        lease,
        continuity: if has_earlier { Continuity::Transcript } else { Continuity::New },
        known: 0,
        notice: stored.and_then(|stored| stored.rebuilding_notice(&why_not_resumed)),
    })
}

fn can_rebuild_after(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Agent | ErrorKind::Unsupported | ErrorKind::AgentExited)
}

/// Like [`session`], for a turn. One that waits for tool results is handed them, and if it cannot
/// take them, a blank session takes its place.
pub(super) async fn for_turn(
    context: &Context,
    job: &Job,
    stored: Option<&LockedSession>,
    sessions: Sessions,
) -> Result<Acquired> {
    let mut acquired = session(context, job, stored, sessions).await?;
    let Lease { session, waiting: Some(turn), .. } = &mut acquired.lease else {
        return Ok(acquired);
    };
    let conversation = &job.conversation;
    if conversation.brings_only_results()
        && session.tuning == job.tuning
        && session.check_attachments(conversation).await.is_ok()
        && offload::sized(job.size, || turn.resume(session, &conversation.results()))
    {
        return Ok(acquired);
    }
    drop(acquired);
    let lease = context.pool.blank(&job.spec, &context.progress).await?;
    Ok(Acquired { lease, continuity: Continuity::Transcript, known: 0, notice: None })
}

/// Puts back a session that has not been prompted, to be found as it was.
pub(super) fn put_back(context: &Context, job: &Job, lease: Lease, known: usize) {
    let owner = context.name.as_ref().map(|name| (name.name.as_str(), lease.session.id()));
    let is_blank = known == 0;
    if is_blank || known == job.conversation.earlier().len() {
        let history = (!is_blank).then(|| job.history.digest(owner));
        context.pool.keep(lease, history);
    }
}
