//! The notices about quota and money that an answer carries.

use super::Account;
use crate::agent::{KeyUse, RunningAgent};
use crate::config::{Hints, Settings};
use crate::types::{Billing, Payer};

impl Account {
    /// Extra usage is told with every answer, and all else with one.
    pub(crate) fn take_notices(
        &self,
        agent: &RunningAgent,
        payer: Option<Payer>,
        settings: &Settings,
    ) -> Vec<String> {
        let name = settings.agent();
        let mut notices = Vec::new();
        if payer == Some(Payer::ExtraUsage) {
            let flag = settings.call.hints.billing_subscription;
            let end = match settings.allows_extra_usage() {
                false => "it told so only now, and no further turn starts".into(),
                true => format!("{flag} stops that"),
            };
            notices.push(format!(
                "{name}'s plan is spent, so paid extra usage is being charged; {end}"
            ));
        }
        if self.read(|record| !record.new_warnings().is_empty()) {
            self.change(|record| {
                let warnings = record.new_warnings();
                notices.extend(warnings.iter().map(|it| format!("{name} is near its {it}")));
                record.warned.extend(warnings);
            });
        }
        let is_true =
            payer == Some(Payer::ApiKey) || !matches!(agent.keys, KeyUse::ReplacesLogin(..));
        let once =
            [agent.keys.notice(settings).filter(|_| is_true), of_unmet_wish(payer, settings)];
        let unlimited = settings.call.max_quota.filter(|_| self.read(|it| it.windows.is_empty()));
        let unlimited = unlimited.map(|_| {
            format!(
                "{name} has reported no quota, so {} limits nothing",
                settings.call.hints.max_quota
            )
        });
        let once = once.into_iter().chain([unlimited]).flatten();
        notices.extend(once.filter(|notice| self.state.lock().told.insert(notice.clone())));
        notices
    }
}

fn of_unmet_wish(payer: Option<Payer>, settings: &Settings) -> Option<String> {
    let (agent, Hints { billing_api, .. }) = (settings.agent(), &settings.call.hints);
    match (settings.process.billing, payer) {
        (Billing::Subscription, None) => Some(format!(
            "{agent} does not say that a subscription pays, so a key in its own settings may"
        )),
        (Billing::Api, Some(Payer::Subscription | Payer::ExtraUsage)) => {
            Some(format!("{agent} found no API key for {billing_api}, so its subscription pays"))
        }
        _ => None,
    }
}
