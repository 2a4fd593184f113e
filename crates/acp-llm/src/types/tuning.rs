use std::collections::BTreeMap;

use super::Category;

/// The model, effort, mode and options: what can change on a live session.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Tuning {
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The effort was asked of another agent, so this one may go without it.
    pub is_effort_optional: bool,
    pub mode: Option<String>,
    pub options: BTreeMap<String, String>,
}

impl Tuning {
    pub(crate) fn set(&mut self, id: String, value: String) {
        match Category::of(&id) {
            Some(Category::Model) => self.model = Some(value),
            Some(Category::Effort) => self.effort = Some(value),
            Some(Category::Mode) => self.mode = Some(value),
            None => drop(self.options.insert(id, value)),
        }
    }

    /// Fills what is not set from `fallback`.
    pub(crate) fn or(mut self, fallback: &Self) -> Self {
        self.model = self.model.or_else(|| fallback.model.clone());
        self.effort = self.effort.or_else(|| fallback.effort.clone());
        self.mode = self.mode.or_else(|| fallback.mode.clone());
        for (id, value) in &fallback.options {
            self.options.entry(id.clone()).or_insert_with(|| value.clone());
        }
        self
    }
}
