//! Answers a turn's permission requests, one at a time: by what is remembered, by the callback,
//! or by the policy.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::activities::Activities;
use super::refusal::{Refusal, RefusedBy};
use crate::agent::{PendingPermission, RunningAgent};
use crate::config::Settings;
use crate::policy::{self, Verdict};
use crate::types::{Activity, ActivityKind, Decision, PermissionRequest, Signal, list_at, text_at};
use crate::util::offload;

const MAX_WAITING_REQUESTS: usize = 1024;
const INPUT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Permissions {
    waiting: VecDeque<(Box<PendingPermission>, Arc<Activity>)>,
    /// The policy and the callback, at work on the first that waits.
    asking: Option<(JoinHandle<Opinions>, DropGuard)>,
    always: HashMap<ActivityKind, bool>,
    /// Until when the first that waits may yet be given its input.
    input_due: Option<Instant>,
}

pub(super) enum Outcome {
    Allowed,
    Refused(Refusal),
    CancelTurn,
}

/// Where a request comes from.
pub(super) struct Asker<'a> {
    pub session_id: &'a str,
    pub session_name: Option<&'a str>,
    pub agent: Arc<RunningAgent>,
}

/// What the policy says, what the callback does, and whether the sandbox would defeat a yes.
type Opinions = (Verdict, Option<Decision>, bool);

impl Permissions {
    pub(super) fn push(&mut self, question: Box<PendingPermission>, activity: Arc<Activity>) {
        if self.waiting.len() < MAX_WAITING_REQUESTS {
            self.waiting.push_back((question, activity));
        }
    }

    /// Gives the requests that overtook their call's input what has been said of it since.
    pub(super) fn catch_up(&mut self, activities: &Activities) {
        let unjudged = self.waiting.iter_mut().skip(self.asking.is_some().into());
        for (_, activity) in unjudged.filter(|(_, activity)| lacks_input(activity)) {
            *activity = activities.get(&activity.id).unwrap_or(activity).clone();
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
    pub(super) fn withdraw(&mut self, id: &Value) {
        if let Some(at) = self.waiting.iter().position(|(request, _)| request.has_id(id)) {
            self.asking.take_if(|_| at == 0);
            self.waiting.remove(at);
        }
    }

    /// Answers the first request that waits. It may be dropped and called again.
    pub(super) async fn answer_next(
        &mut self,
        settings: &Arc<Settings>,
        asker: &Asker<'_>,
    ) -> Outcome {
        let Some((question, activity)) = self.waiting.front() else {
            return std::future::pending().await;
        };
        if self.asking.is_none() && lacks_input(activity) {
            sleep_until(*self.input_due.get_or_insert(Instant::now() + INPUT_PATIENCE)).await;
        }
        self.input_due = None;
        let remembered = self.always.get(&activity.kind).map(|allow| match allow {
            true => Decision::AllowAlways,
            false => Decision::RejectAlways,
        });
        let start = || consult(settings, asker, question, activity, remembered);
        let (task, _) = self.asking.get_or_insert_with(start);
        let (verdict, decision, is_defeated) =
            task.await.unwrap_or((Ok(()), Some(Decision::RejectOnce), false));
        self.asking.take().map(|(_, signal)| signal.disarm());
        let Some((question, activity)) = self.waiting.pop_front() else { return Outcome::Allowed };
        let refusal = match decision {
            Some(Decision::Cancel) => return Outcome::CancelTurn,
            Some(Decision::AllowOnce | Decision::AllowAlways) => None,
            Some(_) => Some(RefusedBy::Callback),
            None => verdict.err().map(RefusedBy::Policy),
        };
        if matches!(decision, Some(Decision::AllowAlways | Decision::RejectAlways)) {
            self.always.insert(activity.kind.clone(), refusal.is_none());
        }
        let refusal = refusal.or(is_defeated.then_some(RefusedBy::Sandbox));
        let noted = || policy::note_approval(settings, &asker.agent.files(), &activity).err();
        let refusal = refusal.or_else(|| noted().map(RefusedBy::Policy));
        if grant(*question, refusal.is_none()) {
            return Outcome::Allowed;
        }
        Outcome::Refused(Refusal { activity, by: refusal.unwrap_or(RefusedBy::NoOptionForOnce) })
    }
}

/// OpenCode announces a read with an empty input, and its request can come before the real one.
fn lacks_input(activity: &Activity) -> bool {
    let is_empty = activity.input.as_object().is_some_and(|fields| fields.is_empty());
    activity.kind == ActivityKind::Read && is_empty && activity.locations.is_empty()
}

/// In a task of its own, a panic or a long wait leaves the turn running.
fn consult(
    settings: &Arc<Settings>,
    asker: &Asker<'_>,
    question: &PendingPermission,
    activity: &Activity,
    remembered: Option<Decision>,
) -> (JoinHandle<Opinions>, DropGuard) {
    let signal = CancellationToken::new();
    let mut request = PermissionRequest {
        session_id: asker.session_id.into(),
        session_name: asker.session_name.map(Into::into),
        activity: activity.clone(),
        approved_by_policy: false,
        guard: None,
        raw: question.params.clone(),
        signal: Signal(signal.clone()),
    };
    let files = settings.process.streams.is_none().then(|| asker.agent.files());
    let settings = settings.clone();
    let task = offload::spawn(async move {
        let is_defeated =
            Box::pin(policy::is_defeated(&settings, files.as_deref(), &request.activity)).await;
        let verdict = policy::judge(&settings, files.as_deref(), &request.activity).await;
        request.guard = verdict.as_ref().err().and_then(|it| it.as_guard(&settings));
        // Whoever allowed all of a kind did not think of a guarded file.
        if remembered.is_some_and(|it| it == Decision::RejectAlways || request.guard.is_none()) {
            return (verdict, remembered, is_defeated);
        }
        request.approved_by_policy = verdict.is_ok();
        let callback = settings.call.on_permission.as_ref().filter(|_| !request.signal.has_fired());
        (verdict, OptionFuture::from(callback.map(|ask| ask(request))).await.flatten(), is_defeated)
    });
    (task, signal.drop_guard())
}

/// Answers the agent. Tells whether it was allowed.
pub(super) fn grant(question: PendingPermission, allow: bool) -> bool {
    let allowing = allow.then(|| option(&question.params, true)).flatten();
    let allowed = allowing.is_some();
    let chosen = allowing.or_else(|| option(&question.params, false));
    question.answer(chosen);
    allowed
}

/// The option that allows or refuses this once. "Always" would outlive the turn, in the agent's
/// own settings, so it is never chosen.
pub(super) fn option(request: &Value, allow: bool) -> Option<String> {
    // Of two options of one kind, one with such a word also ends the turn or changes the mode.
    const SIDE_EFFECTS: [&str; 5] = ["cancel", "abort", "stop", "switch", "mode"];
    let kind = if allow { "allow_once" } else { "reject_once" };
    let of_kind = list_at(request, "options").iter().filter(|option| option["kind"] == kind);
    of_kind
        .filter_map(|option| text_at(option, "optionId"))
        .min_by_key(|id| SIDE_EFFECTS.iter().any(|word| id.to_lowercase().contains(word)))
}
