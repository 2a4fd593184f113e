//! Gets the session that knows the most of a conversation.

use super::context::Context;
use super::job::Job;
use super::persistence::LockedSession;
use super::{live, results};
use crate::conversation::Amendment;
use crate::pool::Lease;
use crate::session::Origin;
use crate::types::{Continuity, Error, ErrorKind, Result, TranscriptReason};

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
    /// How those differ from what it has seen.
    pub amendments: Vec<Amendment>,
    pub transcript_reason: Option<TranscriptReason>,
    /// Why a named session must be told its conversation again.
    pub notice: Option<String>,
}

impl Acquired {
    pub(super) fn new(lease: Lease, continuity: Continuity, known: usize) -> Self {
        Self {
            lease,
            continuity,
            known,
            amendments: Vec::new(),
            transcript_reason: None,
            notice: None,
        }
    }

    fn blank(lease: Lease, job: &Job, reason: TranscriptReason) -> Self {
        if job.conversation.earlier().is_empty() {
            return Self::new(lease, Continuity::New, 0);
        }
        Self { transcript_reason: Some(reason), ..Self::new(lease, Continuity::Transcript, 0) }
    }
}

pub(super) async fn session(
    context: &Context,
    job: &Job,
    stored: Option<&LockedSession>,
    sessions: Sessions,
) -> Result<Acquired> {
    let Context { pool, progress, .. } = context;
    let earlier = job.conversation.earlier().len();
    let known = stored.and_then(LockedSession::agent_session);
    let owner = stored.map(LockedSession::name).zip(known.map(|it| it.id.as_str()));
    let mut reason = TranscriptReason::SessionUnusable;
    if sessions == Sessions::Any && stored.is_none() && earlier > 0 {
        match live::session(context, job).await {
            Ok(acquired) => return Ok(acquired),
            Err(why) => reason = why,
        }
    } else if sessions == Sessions::Any && owner.is_some() {
        if let Some(lease) = pool.take(&job.spec, job.history.digest(owner)).await {
            let is_just_adopted = stored.is_some_and(|stored| stored.just_adopted);
            let continuity = if is_just_adopted { Continuity::Resumed } else { Continuity::Reused };
            return Ok(Acquired::new(lease, continuity, earlier));
        }
        reason = TranscriptReason::SessionClosed;
    }
    let mut why_not_resumed = String::new();
    let resumed =
        known.filter(|it| it.resumable).map(|it| (Origin::Stored(it.id.clone()), earlier));
    let forked = stored.and_then(LockedSession::fork_point).map(|point| {
        (Origin::Forked { id: point.session.clone(), cursor: point.cursor.clone() }, point.messages)
    });
    if let Some((origin, known)) = resumed.or(forked).filter(|_| sessions != Sessions::New) {
        match pool.open(&job.spec, origin, progress).await {
            Ok(lease) => return Ok(Acquired::new(lease, Continuity::Resumed, known)),
            Err(error) if can_rebuild_after(&error) => why_not_resumed = format!(" ({error})"),
            Err(error) => return Err(error),
        }
    }
    let lease = match sessions {
        Sessions::Any | Sessions::New => pool.blank(&job.spec, progress).await?,
        Sessions::NoneFromPool => pool.open(&job.spec, Origin::New, progress).await?,
    };
    let notice = stored.and_then(|stored| stored.rebuilding_notice(&why_not_resumed));
    Ok(Acquired { notice, ..Acquired::blank(lease, job, reason) })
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
    let Acquired { lease: Lease { session, waiting: Some(turn), seen, .. }, amendments, .. } =
        &mut acquired
    else {
        return Ok(acquired);
    };
    let reason = match session.tuning == job.tuning {
        false => TranscriptReason::SettingsChanged,
        true if results::hand_over(job, session, turn, seen, amendments).await => {
            return Ok(acquired);
        }
        true => TranscriptReason::ResultsDoNotFit,
    };
    drop(acquired);
    Ok(Acquired::blank(context.pool.blank(&job.spec, &context.progress).await?, job, reason))
}

/// Puts back a session that has not been prompted, to be found as it was.
pub(super) fn put_back(context: &Context, job: &Job, lease: Lease, known: usize) {
    let owner = context.name.as_ref().map(|name| (name.name.as_str(), lease.session.id()));
    let history = match lease.seen.history {
        _ if known == 0 => None,
        Some(history) if owner.is_none() => Some(history),
        _ if known == job.conversation.earlier().len() => Some(job.history.digest(owner)),
        _ => return,
    };
    context.pool.keep(lease, history);
}
