//! Answers a turn's permission requests, one at a time: by what is remembered, by the callback,
//! or by the policy.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::policy;
use crate::agent::PendingPermission;
use crate::config::Settings;
use crate::types::{Activity, ActivityKind, Decision, Error, ErrorKind, PermissionRequest, Signal};

const MAX_WAITING_REQUESTS: usize = 1024;

#[derive(Default)]
pub(super) struct Permissions {
    waiting: VecDeque<(Box<PendingPermission>, Arc<Activity>)>,
    /// The callback, at work on the first that waits.
    asking: Option<(JoinHandle<Option<Decision>>, DropGuard)>,
    always: HashMap<ActivityKind, bool>,
}

pub(super) enum Outcome {
    Allowed,
    Refused(Refusal),
    CancelTurn,
}

pub(super) struct Refusal {
    activity: Arc<Activity>,
    by: RefusedBy,
}

#[derive(PartialEq)]
enum RefusedBy {
    Policy,
    Callback,
    NoOptionForOnce,
}

impl Permissions {
    pub(super) fn push(&mut self, question: Box<PendingPermission>, activity: Arc<Activity>) {
        if self.waiting.len() < MAX_WAITING_REQUESTS {
            self.waiting.push_back((question, activity));
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Tells the callback to stop, and the agent that its requests are cancelled.
    pub(super) fn cancel_all(&mut self) {
        self.asking = None;
        self.waiting.clear();
    }

    /// Drops a request that the agent has taken back, and tells the callback if it has that one.
    pub(super) fn withdraw(&mut self, id: &serde_json::Value) {
        if let Some(at) = self.waiting.iter().position(|(request, _)| request.has_id(id)) {
            self.asking.take_if(|_| at == 0);
            self.waiting.remove(at);
        }
    }

    /// Answers the first request that waits. It may be dropped and called again.
    pub(super) async fn answer_next(&mut self, settings: &Settings, session_id: &str) -> Outcome {
        let Some((question, activity)) = self.waiting.front() else {
            return std::future::pending().await;
        };
        let mut decision = self.always.get(&activity.kind).map(|allow| match allow {
            true => Decision::AllowAlways,
            false => Decision::RejectAlways,
        });
        if let (None, Some(callback)) = (decision, &settings.call.on_permission) {
            let (task, _) = self.asking.get_or_insert_with(|| {
                let signal = CancellationToken::new();
                let request = PermissionRequest {
                    session_id: session_id.into(),
                    activity: Activity::clone(activity),
                    approved_by_policy: policy::approves(settings, activity),
                    raw: question.params.clone(),
                    signal: Signal(signal.clone()),
                };
                // In a task of its own, a panic or a long wait leaves the turn running.
                let callback = callback.clone();
                (tokio::spawn(async move { callback(request).await }), signal.drop_guard())
            });
            decision = task.await.unwrap_or(Some(Decision::RejectOnce));
            self.asking.take().map(|(_, signal)| signal.disarm());
        }
        match self.waiting.pop_front() {
            Some((question, activity)) => self.answer(*question, activity, decision, settings),
            None => Outcome::Allowed,
        }
    }

    fn answer(
        &mut self,
        question: PendingPermission,
        activity: Arc<Activity>,
        decision: Option<Decision>,
        settings: &Settings,
    ) -> Outcome {
        let allow = match decision {
            Some(Decision::Cancel) => return Outcome::CancelTurn,
            Some(decision) => matches!(decision, Decision::AllowOnce | Decision::AllowAlways),
            None => policy::approves(settings, &activity),
        };
        if matches!(decision, Some(Decision::AllowAlways | Decision::RejectAlways)) {
            self.always.insert(activity.kind.clone(), allow);
        }
        let by = match (allow, decision) {
            (true, _) => RefusedBy::NoOptionForOnce,
            (false, Some(_)) => RefusedBy::Callback,
            (false, None) => RefusedBy::Policy,
        };
        if grant(question, allow) {
            Outcome::Allowed
        } else {
            Outcome::Refused(Refusal { activity, by })
        }
    }
}

/// Answers the agent. Tells whether it was allowed.
pub(super) fn grant(question: PendingPermission, allow: bool) -> bool {
    let allowing = allow.then(|| policy::option(&question.params, true)).flatten();
    let allowed = allowing.is_some();
    let option = allowing.or_else(|| policy::option(&question.params, false));
    question.answer(option);
    allowed
}

impl Refusal {
    /// Names the tool and the way to allow it.
    pub(super) fn describe(&self, settings: &Settings) -> String {
        let Activity { kind, title, name, id, .. } = &*self.activity;
        let tool = Some(title).filter(|title| !title.is_empty()).or(name.as_ref()).unwrap_or(id);
        let hints = settings.call.hints;
        let why = match self.by {
            RefusedBy::Callback => "the request was declined".into(),
            RefusedBy::NoOptionForOnce => "it offered no way to allow that only once".into(),
            RefusedBy::Policy if settings.workspace().is_none() => {
                format!("a plain model is granted nothing; give it a workspace ({})", hints.cwd)
            }
            RefusedBy::Policy => format!(
                "the policy is {}; to allow it, use approve-all ({})",
                settings.session.policy, hints.approve_all
            ),
        };
        format!("{} was refused {tool:?} ({kind}): {why}", settings.agent())
    }

    pub(super) fn error(&self, settings: &Settings) -> Error {
        Error::new(ErrorKind::PermissionRefused, self.describe(settings))
    }
}
