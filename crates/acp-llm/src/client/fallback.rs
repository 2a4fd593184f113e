//! The settings of a fallback: those of the client, but for what belongs to one agent.

use super::Agent;
use crate::config::{Config, Preset, Provenance, Settings};
use crate::types::{Billing, Error, Result, Tuning};

/// The agent that `label` names, and the settings that it is to have in place of `first`, which
/// are those that were given for `first_agent`.
pub(super) fn resolve(
    label: &str,
    first_agent: &Agent,
    first: &Settings,
    provenance: &Provenance,
    config: &Config,
) -> Result<(Agent, Settings)> {
    let (name, model) = match label.split_once('/').filter(|_| !config.aliases.contains_key(label))
    {
        Some((name, model)) => (name.trim(), Some(model.trim().to_owned())),
        None => (label, None),
    };
    // An alias brings how its agent is reached and paid for. What the agent may do stays the same.
    let alias = config.aliases.get(name).cloned();
    let is_other_model =
        alias.is_none() && model.is_some() && name.eq_ignore_ascii_case(&first_agent.name);
    let own = alias.unwrap_or_else(|| Preset { agent: Some(name.into()), ..Preset::default() });
    let agent = match (&own.agent, &own.command) {
        (_, Some(line)) => Agent::command_line(line)?,
        (Some(name), None) if name.eq_ignore_ascii_case(&first_agent.name) => first_agent.clone(),
        (Some(name), None) => Agent::from(name),
        (None, None) => return Err(Error::invalid("that alias names no agent; give it one")),
    };
    let mut settings = first.clone();
    if !is_other_model {
        leave_alias(&mut settings, provenance, &config.defaults);
    }
    if own.command.is_some() || agent.name != first_agent.name {
        let effort = settings.call.tuning.effort.take();
        settings.call.tuning = Tuning { effort, ..Tuning::default() };
        settings.process.auth_method = None;
        let mut known = Settings::default();
        known.process.profile = match &agent.profile {
            Some(profile) => profile.rules()?,
            None => config.profile(&agent.name)?.rules()?,
        };
        let (keys, logins) = (known.known_keys(), &known.profile().billing.login_variables);
        settings.process.credentials.retain(|name, _| keys.contains(name) || logins.contains(name));
    }
    let Settings { process, call, .. } = &mut settings;
    call.tuning.model = model.or(own.model);
    let named = [("effort", own.effort), ("mode", own.mode)];
    let named = named.into_iter().filter_map(|(id, value)| Some((id.into(), value?)));
    own.options.into_iter().chain(named).for_each(|(id, value)| call.tuning.set(id, value));
    call.max_quota = own.max_quota.or(call.max_quota);
    call.refuses_extra_usage |= own.allow_extra_usage == Some(false);
    process.env.extend(own.env);
    process.credentials.extend(own.credentials);
    process.writable.extend(own.writable);
    process.auth_method = own.auth_method.or(process.auth_method.take());
    if provenance.has_billing || process.billing == Billing::Auto {
        process.billing = own.billing.unwrap_or(process.billing);
    }
    Ok((agent, settings))
}

/// Takes back the addresses and keys that the first agent's alias has set for that alias alone.
fn leave_alias(settings: &mut Settings, provenance: &Provenance, defaults: &Preset) {
    let process = &mut settings.process;
    for (set, of_defaults) in
        [(&mut process.env, &defaults.env), (&mut process.credentials, &defaults.credentials)]
    {
        for name in &provenance.variables {
            set.remove(name);
            set.extend(of_defaults.get(name).map(|value| (name.clone(), value.clone())));
        }
    }
    if provenance.has_billing && process.billing == Billing::Api {
        process.billing = defaults.billing.unwrap_or_default();
    }
}
