//! Keeps prompts from a model that the agent's makers host, unless the user has chosen it.

use super::AgentSession;
use crate::agent::classify;
use crate::config::values_of;
use crate::types::{Result, Tuning};

impl AgentSession {
    pub(crate) fn check_model_is_chosen(&self, tuning: &Tuning) -> Result<()> {
        let settings = &self.spec.settings;
        let Some(free) = &settings.profile().policy.free_models else { return Ok(()) };
        let model = self.options.model().filter(|model| free.matches.0.is_match(model));
        let Some(model) = model.filter(|_| tuning.model.is_none()) else { return Ok(()) };
        if free.chosen_by.iter().any(|name| settings.has_variable(name)) {
            return Ok(());
        }
        for source in &free.chosen_in {
            // A name must be of that model; anything else is a login.
            let is_choice = |value: &serde_json::Value| value.as_str().is_none_or(|it| it == model);
            if values_of(source, settings)?.iter().any(is_choice) {
                return Ok(());
            }
        }
        let words = format!(
            "it would send the prompt to {model}, a free model that its makers host; to accept \
             that, choose that model"
        );
        Err(classify::login_needed(settings, &words))
    }
}
