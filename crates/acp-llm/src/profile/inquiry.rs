//! How to learn something of a running agent that ACP does not tell, such as what its models take.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::matching::Pattern;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Inquiry {
    /// The request whose reply is a list, or else the command that prints it.
    pub method: Option<String>,
    #[serde(default)]
    pub command: Vec<String>,
    /// One entry of that list. The groups are its name and its details.
    entry: Pattern,
    /// By the start of a subject: what the details hold if the answer for that subject is yes.
    signs: BTreeMap<String, Pattern>,
}

impl Inquiry {
    /// What the entry called `name` says of `subject`. None if there is no such entry.
    pub(crate) fn answer(&self, list: &str, name: &str, subject: &str) -> Option<bool> {
        let mut entries = self.entry.0.captures_iter(list);
        let entry = entries.find(|entry| entry.get(1).is_some_and(|it| it.as_str() == name))?;
        let (details, mut signs) = (entry.get(2)?.as_str(), self.signs.iter());
        Some(signs.any(|(start, sign)| subject.starts_with(start) && sign.0.is_match(details)))
    }
}
