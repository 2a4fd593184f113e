//! A session's configuration options.

use serde_json::{Map, Value, json};

use super::output::error;

/// The id, category and choices of each option that has choices.
const SELECTS: [(&str, Option<&str>, &[&str]); 4] = [
    ("model", Some("model"), &["small", "large"]),
    ("effort", Some("thought_level"), &["low", "medium", "high"]),
    ("mode", Some("mode"), &["default", "plan", "yolo"]),
    ("style", None, &["short", "long"]),
];

pub(super) struct Options(pub(super) Value);

impl Default for Options {
    fn default() -> Self {
        Self(json!({
            "model": "small", "effort": "medium", "mode": "default", "verbose": false, "style": "short",
        }))
    }
}

impl Options {
    pub(super) fn check(id: &str, value: &Value) -> Result<(), Value> {
        let is_valid = match id {
            "verbose" => value.is_boolean(),
            _ => choices(id).iter().any(|choice| value == choice),
        };
        let refusal = || error(-32602, format!("option {id:?} does not take {value}"));
        is_valid.then_some(()).ok_or_else(refusal)
    }

    pub(super) fn set(&mut self, id: &str, value: &Value) {
        if id == "model" && self.0[id] != *value {
            self.0["effort"] = Self::default().0["effort"].take();
        }
        self.0[id] = value.clone();
    }

    /// The fields with which a reply advertises the options.
    pub(super) fn advertise(&self, legacy: bool) -> Value {
        if legacy {
            return json!({
                "models": {"currentModelId": self.0["model"], "availableModels": listed("model", "modelId")},
                "modes": {"currentModeId": self.0["mode"], "availableModes": listed("mode", "id")},
            });
        }
        let mut options = Vec::from(SELECTS.map(|(id, category, _)| {
            let mut option = self.describe(id, "select");
            option.insert("options".into(), listed(id, "value"));
            option.extend(category.map(|category| ("category".into(), category.into())));
            option
        }));
        options.push(self.describe("verbose", "boolean"));
        json!({"configOptions": options})
    }

    fn describe(&self, id: &str, kind: &str) -> Map<String, Value> {
        let current = self.0[id].clone();
        [("id", id.into()), ("name", id.into()), ("type", kind.into()), ("currentValue", current)]
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

fn choices(id: &str) -> &'static [&'static str] {
    SELECTS.iter().find(|select| select.0 == id).map_or(&[], |select| select.2)
}

fn listed(id: &str, key: &str) -> Value {
    choices(id).iter().map(|choice| json!({key: choice, "name": choice})).collect()
}
