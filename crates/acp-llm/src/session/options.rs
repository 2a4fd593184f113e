//! What a session says can be set, in either of ACP's two forms.

use std::collections::HashMap;

use serde_json::Value;

use crate::types::info::{Category, Setter};
use crate::types::{list_at, text_at};
use crate::{Choice, SessionOption, SlashCommand};

#[derive(Default)]
pub(crate) struct Options {
    pub all: Vec<SessionOption>,
    /// None until the agent has announced them.
    pub commands: Option<Vec<SlashCommand>>,
    /// The values that callers have changed, as they were before.
    pub(super) original: HashMap<String, String>,
}

impl Options {
    pub(crate) fn model(&self) -> Option<String> {
        Category::Model.find(&self.all).map(|model| model.current.clone())
    }

    /// Models and modes are also given apart. That form counts only where no option covers it.
    pub(super) fn read_opening(&mut self, reply: &Value) {
        self.read_config(reply);
        let apart = [
            (
                Category::Model,
                "model",
                "models",
                "currentModelId",
                "availableModels",
                "modelId",
                Setter::SetModel,
            ),
            (
                Category::Mode,
                "mode",
                "modes",
                "currentModeId",
                "availableModes",
                "id",
                Setter::SetMode,
            ),
        ];
        for (category, id, key, current, available, id_key, setter) in apart {
            if let (None, Some(current)) = (category.find(&self.all), text_at(&reply[key], current))
            {
                let choices = list_at(&reply[key], available).iter();
                let choices = choices.filter_map(|choice| Choice::read(choice, id_key)).collect();
                let (name, category) = (id.into(), Some(id.into()));
                self.all.push(SessionOption {
                    id: id.into(),
                    name,
                    category,
                    current,
                    choices,
                    setter,
                });
            }
        }
    }

    /// Tells whether `holder` had a list of options.
    pub(super) fn read_config(&mut self, holder: &Value) -> bool {
        let Some(listed) = holder["configOptions"].as_array() else { return false };
        let mut all: Vec<_> = listed.iter().filter_map(config_option).collect();
        let apart = self
            .all
            .drain(..)
            .filter(|old| matches!(old.setter, Setter::SetModel | Setter::SetMode));
        for old in apart {
            if Category::of(&old.id).is_some_and(|category| category.find(&all).is_none()) {
                all.push(old);
            }
        }
        self.all = all;
        true
    }

    pub(super) fn record(&mut self, id: &str, value: &str) {
        if let Some(option) = self.all.iter_mut().find(|option| option.id == id) {
            option.current = value.into();
        }
    }

    /// Tells whether the update was about options or commands.
    pub(crate) fn observe(&mut self, update: &Value) -> bool {
        match update["sessionUpdate"].as_str() {
            Some("config_option_update") => _ = self.read_config(update),
            Some("current_mode_update") => {
                let mode = Category::Mode.find(&self.all).map(|mode| mode.id.clone());
                if let Some((id, current)) = mode.zip(update["currentModeId"].as_str()) {
                    self.record(&id, current);
                }
            }
            Some("available_commands_update") => {
                let commands = list_at(update, "availableCommands").iter().filter_map(|command| {
                    Some(SlashCommand {
                        name: text_at(command, "name")?,
                        description: text_at(command, "description"),
                        hint: text_at(&command["input"], "hint"),
                    })
                });
                self.commands = Some(commands.collect());
            }
            _ => return false,
        }
        true
    }
}

fn config_option(option: &Value) -> Option<SessionOption> {
    let Choice { id, name, .. } = Choice::read(option, "id")?;
    let (current, choices, setter) = match &option["currentValue"] {
        Value::Bool(on) => {
            let choice = |id: &str| Choice { id: id.into(), name: id.into(), description: None };
            (on.to_string(), vec![choice("true"), choice("false")], Setter::Boolean)
        }
        Value::String(current) => {
            let ungrouped = list_at(option, "options").iter().flat_map(|item| {
                item["options"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice)
            });
            let choices = ungrouped.filter_map(|choice| Choice::read(choice, "value")).collect();
            (current.clone(), choices, Setter::Select)
        }
        _ => return None,
    };
    Some(SessionOption {
        id,
        name,
        category: text_at(option, "category"),
        current,
        choices,
        setter,
    })
}
