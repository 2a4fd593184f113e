//! What a session says can be set, in either of ACP's two forms.

use std::collections::HashMap;

use serde_json::Value;

use crate::types::{Category, Choice, SessionOption, Setter, SlashCommand, list_at, text_at};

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

    pub(super) fn at_opening(reply: &Value) -> Vec<SessionOption> {
        let mut all: Vec<_> =
            list_at(reply, "configOptions").iter().filter_map(config_option).collect();
        let models = given_apart(
            &reply["models"],
            "model",
            ["currentModelId", "availableModels", "modelId"],
            Setter::SetModel,
        );
        let modes = given_apart(
            &reply["modes"],
            "mode",
            ["currentModeId", "availableModes", "id"],
            Setter::SetMode,
        );
        add_uncovered(&mut all, models.iter().chain(&modes));
        all
    }

    /// Takes the list of options in `holder`, if it has one.
    pub(super) fn read_config(&mut self, holder: &Value) {
        let Some(listed) = holder["configOptions"].as_array() else { return };
        let mut all: Vec<_> = listed.iter().filter_map(config_option).collect();
        let apart =
            self.all.iter().filter(|old| matches!(old.setter, Setter::SetModel | Setter::SetMode));
        add_uncovered(&mut all, apart);
        self.all = all;
    }

    pub(super) fn record(&mut self, id: &str, value: &str) {
        if let Some(option) = self.all.iter_mut().find(|option| option.id == id) {
            option.current = value.into();
        }
    }

    /// Tells whether the update was about options or commands.
    pub(crate) fn observe(&mut self, update: &Value) -> bool {
        match update["sessionUpdate"].as_str() {
            Some("config_option_update") => self.read_config(update),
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

/// Models and modes are also given apart. That form counts only where no option covers it.
fn add_uncovered<'a>(all: &mut Vec<SessionOption>, apart: impl Iterator<Item = &'a SessionOption>) {
    for option in apart {
        if Category::of(&option.id).is_some_and(|category| category.find(all).is_none()) {
            all.push(option.clone());
        }
    }
}

fn given_apart(state: &Value, id: &str, keys: [&str; 3], setter: Setter) -> Option<SessionOption> {
    let [current, available, id_key] = keys;
    let choices = list_at(state, available).iter().filter_map(|it| Choice::read(it, id_key));
    let (name, category, current) = (id.into(), Some(id.into()), text_at(state, current)?);
    Some(SessionOption {
        id: id.into(),
        name,
        category,
        current,
        choices: choices.collect(),
        setter,
    })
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
