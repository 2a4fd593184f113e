//! How to learn what an agent lets each of its models be sent.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::rules::Pattern;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelInputs {
    /// The request whose reply lists the models, or else the command that prints them.
    pub method: Option<String>,
    #[serde(default)]
    pub command: Vec<String>,
    /// One model in that list. The groups are its id, and the text that tells its inputs.
    entry: Pattern,
    /// By the start of a media type: what that text holds if the model gets such an attachment.
    takes: BTreeMap<String, Pattern>,
}

impl ModelInputs {
    pub(crate) fn inputs_of<'a>(&self, model: &str, list: &'a str) -> Option<&'a str> {
        let mut entries = self.entry.0.captures_iter(list);
        let entry = entries.find(|entry| entry.get(1).is_some_and(|id| id.as_str() == model))?;
        Some(entry.get(2)?.as_str())
    }

    pub(crate) fn allow(&self, inputs: &str, media_type: &str) -> bool {
        let mut takes = self.takes.iter();
        takes.any(|(start, sign)| media_type.starts_with(start) && sign.0.is_match(inputs))
    }
}
