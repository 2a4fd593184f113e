//! Whether a turn may start, and what its outcome says about the next one.

use std::time::SystemTime;

use super::record::{Block, Record, Scope};
use super::{Account, Hearsay, reading};
use crate::agent::RunningAgent;
use crate::config::{Hints, Settings};
use crate::types::{
    Billing, Coverage, Error, ErrorKind, Payer, QuotaWindow, Result, roughly, upcoming,
};

/// What is known of the model that a turn is for.
#[derive(Clone, Copy)]
pub(crate) struct Models<'a> {
    /// None for the agent's default.
    pub asked: Option<&'a str>,
    /// As the session has it, once there is one.
    pub confirmed: Option<&'a str>,
}

impl Models<'_> {
    pub(super) fn are_of(self, family: &str) -> bool {
        [self.asked, self.confirmed].iter().flatten().any(|it| it.to_lowercase().contains(family))
    }

    pub(super) fn are_limited_by(self, window: &QuotaWindow) -> bool {
        match &window.covers {
            Coverage::Plan => true,
            Coverage::Model(family) => self.are_of(family),
            Coverage::ExtraUsage => false,
        }
    }
}

/// A call's leave to go to the agent.
#[derive(Clone, Copy)]
pub(crate) struct Admission {
    at: SystemTime,
    /// It brings tool results, and so goes on with a turn that has started.
    continues_turn: bool,
}

impl Account {
    /// Refuses at once what is known to be refused. It starts nothing.
    pub(crate) fn admit(
        &self,
        settings: &Settings,
        asked: Option<&str>,
        continues_turn: bool,
    ) -> Result<Admission> {
        let admission = Admission { at: SystemTime::now(), continues_turn };
        let (models, recheck) =
            (Models { asked, confirmed: None }, settings.profile().quota.recheck);
        let is_due = |at: SystemTime| !at.elapsed().is_ok_and(|since| since < recheck);
        let is_fresh = self.is_fresh(settings);
        let can_be_asked = settings.profile().quota.replies.is_none();
        let is_recheck = self.read(|record| {
            // A stored reading is checked with the agent first, unless it would only repeat that.
            let is_recent = || record.windows_of(models).any(|window| !is_due(window.read_at));
            if is_fresh || (!can_be_asked && is_recent()) {
                check_own_limits(record, settings, models, admission)?;
            }
            let mut blocks = record.spent.iter().filter(|block| block.scope.covers(models));
            match blocks.clone().filter(|it| !is_due(it.tried_at)).max_by_key(|it| it.resets_at) {
                Some(block) => Err(spent_error(settings, block)),
                None => Ok(blocks.next().is_some()),
            }
        })?;
        if is_recheck {
            self.change(|record| {
                let blocks = record.spent.iter_mut().filter(|block| block.scope.covers(models));
                blocks.for_each(|block| block.tried_at = admission.at);
            });
        }
        Ok(admission)
    }

    /// The last check before a prompt. The call may have queued, and the agent can now be asked.
    pub(crate) async fn confirm(
        &self,
        admission: Admission,
        agent: &RunningAgent,
        settings: &Settings,
        models: Models<'_>,
    ) -> Result<()> {
        let only_subscription = settings.process.billing == Billing::Subscription;
        let is_limited = !settings.allows_extra_usage() || settings.call.max_quota.is_some();
        // The plan may have been spent elsewhere a moment ago, and this turn would then be charged.
        let must_ask = only_subscription && settings.profile().quota.replies.is_none();
        if is_limited {
            // Calls that begin together all go by the reading that the first of them asks for.
            let _asking = if must_ask { None } else { Some(self.asking.lock().await) };
            if must_ask || !self.is_fresh(settings) {
                // Without an answer, the last reading holds.
                let _ = Box::pin(self.refresh(agent, settings)).await;
            }
        }
        if only_subscription && agent.payer(settings).await == Some(Payer::ApiKey) {
            let Hints { billing_subscription, billing_api, .. } = settings.call.hints;
            return Err(Error::new(
                ErrorKind::LoginNeeded,
                format!(
                    "{} would pay with an API key of its own settings or login, which \
                     {billing_subscription} rules out; log in to a subscription, or use {billing_api}",
                    settings.agent()
                ),
            ));
        }
        self.take_news(agent, &mut Hearsay::default(), settings);
        self.read(|record| {
            let is_new = |block: &&Block| block.met_at > admission.at && block.scope.covers(models);
            match record.spent.iter().find(is_new) {
                Some(block) => Err(spent_error(settings, block)),
                None => check_own_limits(record, settings, models, admission),
            }
        })
    }

    /// Notes that a turn was answered, and tells who paid.
    pub(crate) async fn answered(
        &self,
        admission: Admission,
        agent: &RunningAgent,
        hearsay: &mut Hearsay,
        settings: &Settings,
        models: Models<'_>,
    ) -> Option<Payer> {
        let payer = agent.payer(settings).await;
        self.take_news(agent, hearsay, settings);
        let is_over = |block: &Block| block.met_at <= admission.at && block.scope.covers(models);
        let (is_extra, has_blocks) = self.read(|record| {
            let is_past_plan =
                || record.has_extra_usage == Some(true) && record.binding_window(models).is_some();
            let is_extra = hearsay.is_extra_usage.unwrap_or_else(is_past_plan);
            (
                is_extra && payer != Some(Payer::ApiKey),
                record.spent.iter().chain(&record.paid).any(is_over),
            )
        });
        if is_extra || has_blocks {
            self.change(|record| {
                record.spent.retain(|block| !is_over(block));
                record.paid.retain(|block| !is_over(block));
                if is_extra {
                    let mut block = Block::at(reached_window(record, models, true), models);
                    if block.resets_at.is_none() {
                        block.scope = Scope::Plan;
                    }
                    block.add_to(&mut record.paid);
                }
            });
        }
        if is_extra { Some(Payer::ExtraUsage) } else { payer }
    }

    /// Notes that a turn has failed. If its plan is spent, the error then says so.
    pub(crate) fn failed(
        &self,
        error: Error,
        agent: &RunningAgent,
        hearsay: &mut Hearsay,
        settings: &Settings,
        models: Models<'_>,
    ) -> Error {
        self.take_news(agent, hearsay, settings);
        if error.kind() != ErrorKind::RateLimited {
            return error;
        }
        let data = error.data().cloned().unwrap_or_default();
        let told = reading::time_of(&data["resetsAt"]).filter(|time| *time > SystemTime::now());
        let block = self.read(|record| {
            // With extra usage to go on, only the agent's own word tells a spent plan from a burst.
            let window = reached_window(record, models, told.is_some())
                .filter(|_| told.is_some() || record.has_extra_usage != Some(true));
            let mut block = Block::at(window, models);
            match data["poolId"].as_str().map(|id| settings.profile().quota.coverage_of(id)) {
                Some(Coverage::Plan) => block.scope = Scope::Plan,
                Some(Coverage::Model(family)) => {
                    let asked = models.asked.map(str::to_lowercase);
                    block.scope = Scope::Model { asked, family: Some(family) };
                }
                _ => {}
            }
            Block { resets_at: told.or(block.resets_at), ..block }
        });
        if block.resets_at.is_none() {
            return error;
        }
        let spent = spent_error(settings, &block);
        self.change(|record| block.add_to(&mut record.spent));
        let said = std::error::Error::source(&error).map(|words| format!(" (it said: {words})"));
        let message = format!("{spent}{}", said.unwrap_or_default());
        error.reworded(message).resetting_at(spent.resets_at())
    }
}

/// The spent window that a turn has run into. A model's name may not show which family it is of.
fn reached_window<'a>(
    record: &'a Record,
    models: Models<'a>,
    is_sure_to_be_one: bool,
) -> Option<&'a QuotaWindow> {
    let of_any_model = || {
        let spent = record.windows.iter().filter(|it| it.is_spent());
        spent.filter(|it| matches!(it.covers, Coverage::Model(_))).max_by_key(|it| it.read_at)
    };
    let may_be_any = is_sure_to_be_one
        || models.confirmed.or(models.asked).is_none_or(|model| model == "default");
    record.binding_window(models).or_else(|| may_be_any.then(of_any_model)?)
}

/// Keeps to the limits that the caller has set. No turn is let through to test these.
fn check_own_limits(
    record: &Record,
    settings: &Settings,
    models: Models<'_>,
    admission: Admission,
) -> Result<()> {
    let (agent, hints) = (settings.agent(), &settings.call.hints);
    if !settings.allows_extra_usage() {
        let paid = record.paid.iter().find(|block| block.scope.covers(models));
        let would_be_paid =
            record.binding_window(models).filter(|_| record.has_extra_usage == Some(true));
        let resets_at = paid.map(|it| it.resets_at).or(would_be_paid.map(|it| it.resets_at));
        if let Some(resets_at) = resets_at {
            let reset = resets_at.map(|time| format!(". The plan resets {}", upcoming(time)));
            let rule = match settings.process.billing {
                Billing::Subscription => {
                    format!("{} rules out paid extra usage", hints.billing_subscription)
                }
                _ => "paid extra usage is not allowed".into(),
            };
            let message =
                format!("{agent}'s plan is spent, and {rule}{}", reset.unwrap_or_default());
            return Err(Error::new(ErrorKind::RateLimited, message).resetting_at(resets_at));
        }
    }
    let Some(limit) = settings.call.max_quota.filter(|_| !admission.continues_turn) else {
        return Ok(());
    };
    let is_past =
        |it: &&QuotaWindow| it.is_spent() || it.used_percent.is_some_and(|it| it >= limit);
    let Some(window) = record.windows_of(models).filter(is_past).max_by_key(|it| it.resets_at)
    else {
        return Ok(());
    };
    let message = format!(
        "{agent} has reached the {limit}% of its plan that {} allows: {window}, as read {} ago",
        hints.max_quota,
        roughly(window.age())
    );
    Err(Error::new(ErrorKind::RateLimited, message).resetting_at(window.resets_at))
}

fn spent_error(settings: &Settings, block: &Block) -> Error {
    let Hints { wait, fallback, .. } = settings.call.hints;
    let (agent, label) = (settings.agent(), &block.label);
    let reset = block.resets_at.map(upcoming).unwrap_or_default();
    let other_model = if block.scope == Scope::Plan { "" } else { "choose another model, " };
    let unused = [(wait, settings.call.wait.is_none()), (fallback, !settings.call.has_fallbacks)];
    let unused: Vec<_> = unused.iter().filter(|it| it.1).map(|it| it.0).collect();
    let or_use =
        if unused.is_empty() { String::new() } else { format!(", or use {}", unused.join(" or ")) };
    let message = format!(
        "{agent} is rate limited: its {label} is spent, and resets {reset}; {other_model}try again \
         then{or_use}. One call every {} checks whether the limit still holds",
        roughly(settings.profile().quota.recheck)
    );
    Error::new(ErrorKind::RateLimited, message).resetting_at(block.resets_at)
}
