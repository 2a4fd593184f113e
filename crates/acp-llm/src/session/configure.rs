//! Sets a session's model, effort, mode and options, and checks that the agent took them.

use agent_client_protocol_schema::v1::{
    SessionConfigOptionValue, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use serde_json::json;

use super::AgentSession;
use crate::config::Settings;
use crate::profile::Condition;
use crate::types::{Category, Error, Policy, Result, SessionOption, Setter, Tuning, choices};

impl AgentSession {
    /// Brings the session to `wanted`. What an earlier call set and this one does not goes back.
    pub(crate) async fn configure(&mut self, settings: &Settings, wanted: &Tuning) -> Result<()> {
        let spec = self.spec.clone();
        let unless_at_launch =
            |condition, value: &Option<String>| value.clone().filter(|_| !spec.handles(condition));
        // The model goes first, as changing it can reset the rest.
        let named = [
            ("model", unless_at_launch(Condition::Model, &wanted.model)),
            ("effort", unless_at_launch(Condition::Effort, &wanted.effort)),
            ("mode", wanted.mode.clone()),
        ];
        let mut chosen = Vec::new();
        for (name, value) in named {
            match value {
                Some(value)
                    if name == "effort"
                        && wanted.is_effort_optional
                        && self.resolve(settings, name, &value).is_err() =>
                {
                    let agent = settings.agent();
                    self.notices.push(format!("{agent} has no effort {value:?}, and uses its own"));
                    self.restore(settings, name).await?;
                }
                Some(value) => chosen.push(self.choose(settings, name, &value).await?),
                None => self.restore(settings, name).await?,
            }
        }
        for (name, value) in &wanted.options {
            chosen.push(self.choose(settings, name, value).await?);
        }
        let stale: Vec<_> =
            self.options.original.keys().filter(|id| !chosen.contains(id)).cloned().collect();
        for id in stale {
            self.restore(settings, &id).await?;
        }
        self.tuning.clone_from(wanted);
        let mode_chosen = self.option("mode").is_some_and(|mode| chosen.contains(&mode.id));
        self.pin(settings, !mode_chosen).await
    }

    pub(super) async fn apply_policy(&mut self, settings: &Settings) -> Result<()> {
        self.pin(settings, true).await
    }

    /// Sets what the profile says the policy needs. An agent can change these itself, so this
    /// comes before every turn.
    async fn pin(&mut self, settings: &Settings, with_mode: bool) -> Result<()> {
        let spec = self.spec.clone();
        let setup = spec.setup();
        let mode = setup.mode.iter().filter(|_| with_mode).map(|mode| ("mode", mode));
        let options = setup.options.iter().map(|(id, value)| (id.as_str(), value));
        for (name, value) in mode.chain(options) {
            let (option, value) = self.resolve(settings, name, value).map_err(|cause| {
                Error::unsupported(format!("the permission policy cannot be applied: {cause}"))
            })?;
            self.set(settings, &option, &value).await?;
        }
        Ok(())
    }

    fn option(&self, name: &str) -> Option<&SessionOption> {
        let all = &self.options.all;
        Category::of(name).map_or_else(|| all.iter().find(|it| it.id == name), |it| it.find(all))
    }

    /// The option that `name` means, and the id of the value that `value` means.
    fn resolve(
        &self,
        settings: &Settings,
        name: &str,
        value: &str,
    ) -> Result<(SessionOption, String)> {
        let agent = settings.agent();
        let option = self.option(name).ok_or_else(|| {
            let known = choices(name, self.options.all.iter().map(|option| option.id.as_str()));
            Error::unsupported(format!(
                "{agent} has no option {name:?} to set; of options, {known}"
            ))
        })?;
        let ids = || option.choices.iter().map(|choice| choice.id.as_str());
        let alike = option.choices.iter().find(|choice| {
            choice.id.eq_ignore_ascii_case(value) || choice.name.eq_ignore_ascii_case(value)
        });
        let exact = ids().chain([option.current.as_str()]).find(|id| *id == value);
        let id = exact.or(alike.map(|choice| choice.id.as_str())).ok_or_else(|| {
            Error::invalid(format!("{agent} has no {name} {value:?}: {}", choices(value, ids())))
        })?;
        Ok((option.clone(), id.to_owned()))
    }

    /// Returns the option's id.
    async fn choose(&mut self, settings: &Settings, name: &str, value: &str) -> Result<String> {
        let (option, value) = self.resolve(settings, name, value)?;
        self.check_against_policy(settings, &option, &value)?;
        self.options.original.entry(option.id.clone()).or_insert_with(|| option.current.clone());
        self.set(settings, &option, &value).await?;
        Ok(option.id)
    }

    fn check_against_policy(
        &self,
        settings: &Settings,
        option: &SessionOption,
        value: &str,
    ) -> Result<()> {
        let setup = self.spec.setup();
        let is_mode = self.option("mode").is_some_and(|mode| mode.id == option.id);
        let (hints, policy) = (settings.call.hints, settings.session.policy);
        let has_word = |words: &[&str]| words.iter().any(|it| value.to_lowercase().contains(it));
        let approves_changes = matches!(policy, Policy::ApproveEdits | Policy::ApproveAll);
        let is_ours = setup.mode.as_deref() == Some(value) && policy == Policy::ApproveEdits;
        if is_mode && approves_changes && !is_ours && has_word(&["plan", "read-only", "architect"])
        {
            return Err(Error::invalid(format!(
                "in the mode {value:?} nothing is to change, but {policy} approves changes; use \
                 approve-reads, or another mode"
            )));
        }
        let is_safe = |value: &str| match setup.options.get(&option.id) {
            Some(pinned) => pinned == value,
            None if is_mode && !settings.is_unrestricted() => {
                settings.profile().is_safe_mode(value)
            }
            None => true,
        };
        if is_safe(value) {
            return Ok(());
        }
        let safe = option.choices.iter().map(|choice| choice.id.as_str()).filter(|id| is_safe(id));
        let narrowest = match has_word(&["edit", "write"]) {
            true => format!("leave it out and use {}", hints.approve_edits),
            false => "use approve-all".into(),
        };
        Err(Error::invalid(format!(
            "{} {value:?} would defeat the permission policy; {narrowest}, or else {}",
            option.id,
            choices("", safe)
        )))
    }

    async fn restore(&mut self, settings: &Settings, name: &str) -> Result<()> {
        if self.options.original.is_empty() {
            return Ok(());
        }
        let id = self.option(name).map_or(name, |option| &option.id).to_owned();
        let Some(original) = self.options.original.remove(&id) else { return Ok(()) };
        let Some(option) = self.option(name).cloned() else { return Ok(()) };
        // A change of model can take an option's old value away, but never the old model.
        let is_offered = option.choices.iter().any(|choice| choice.id == original);
        if is_offered || Category::of(name) == Some(Category::Model) {
            self.set(settings, &option, &original).await?;
        }
        Ok(())
    }

    async fn set(
        &mut self,
        settings: &Settings,
        option: &SessionOption,
        value: &str,
    ) -> Result<()> {
        if option.current == value {
            return Ok(());
        }
        let session = self.id().to_owned();
        let config = |value| {
            let request =
                SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), value);
            ("session/set_config_option", json!(request))
        };
        let (method, params) = match option.setter {
            Setter::Select => config(SessionConfigOptionValue::value_id(value.to_owned())),
            Setter::Boolean => config(SessionConfigOptionValue::boolean(value == "true")),
            Setter::SetModel => {
                ("session/set_model", json!({"sessionId": session, "modelId": value}))
            }
            Setter::SetMode => {
                ("session/set_mode", json!(SetSessionModeRequest::new(session, value.to_owned())))
            }
        };
        // Any update or list that comes back overrides this; a bare reply is a yes.
        self.options.record(&option.id, value);
        let reply = self.call(settings, method, &params).await;
        let reply = reply.inspect_err(|_| self.options.record(&option.id, &option.current))?;
        self.options.read_config(&reply);
        match self.options.all.iter().find(|now| now.id == option.id && now.current != value) {
            None => Ok(()),
            Some(now) => Err(Error::unsupported(format!(
                "{} ignored the change of {} to {value:?} and stays at {:?}; {}",
                settings.agent(),
                now.id,
                now.current,
                choices("", now.choices.iter().map(|choice| choice.id.as_str()))
            ))),
        }
    }

    /// Checks that the agent has a slash command, and that the policy allows it.
    pub(crate) async fn check_command(&mut self, settings: &Settings, name: &str) -> Result<()> {
        self.await_commands().await;
        let agent = settings.agent();
        let known = || self.options.commands.iter().flatten().map(|command| command.name.as_str());
        if !known().any(|known| known == name) {
            let known = choices(name, known());
            return Err(Error::unsupported(format!("{agent} has no command {name:?}: {known}")));
        }
        if !settings.is_unrestricted()
            && settings.profile().unsafe_commands.iter().any(|it| it == name)
        {
            return Err(Error::invalid(format!(
                "the command {name:?} would defeat the permission policy; use approve-all"
            )));
        }
        Ok(())
    }
}
