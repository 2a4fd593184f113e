//! What a profile knows of an agent's models: their vendor's names for them, and their contexts.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Profile;
use crate::types::Choice;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ModelRules {
    /// How the vendor's names begin.
    prefixes: Vec<String>,
    /// What routers put before such a name, with a slash.
    vendor: Option<String>,
    /// Words by which the agent offers the newest model of a line.
    families: Vec<String>,
    /// By how a model's id begins.
    context_lengths: BTreeMap<String, u64>,
}

impl ModelRules {
    /// The name without its vendor, if it is one of the vendor's.
    fn own_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        let bare = match name.split_once('/') {
            Some((vendor, bare)) => (self.vendor.as_deref() == Some(vendor)).then_some(bare)?,
            None => name,
        };
        self.prefixes.iter().any(|prefix| bare.starts_with(prefix)).then_some(bare)
    }
}

/// For the gateway, which takes its callers' names for models.
#[doc(hidden)]
impl Profile {
    /// Whether `name` is of the kind that this agent's vendor gives its models.
    pub fn is_vendor_model(&self, name: &str) -> bool {
        self.model_rules().own_name(&name.to_lowercase()).is_some()
    }

    /// The offered model that has this name, in any of its spellings.
    pub fn same_model<'a>(&self, name: &str, offered: &'a [Choice]) -> Option<&'a Choice> {
        let name = name.to_lowercase();
        let name = self.model_rules().own_name(&name).unwrap_or(&name);
        let undated = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-');
        let is_snapshot = |id: &str| {
            let date =
                name.strip_prefix(id).filter(|_| id.len() >= undated.len()).unwrap_or_default();
            date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8
        };
        let by = |is_it: &dyn Fn(&Choice) -> bool| offered.iter().find(|choice| is_it(choice));
        by(&|it| it.id.eq_ignore_ascii_case(name))
            .or_else(|| by(&|it| it.name.eq_ignore_ascii_case(name)))
            .or_else(|| by(&|it| it.id.replace('/', ":").eq_ignore_ascii_case(name)))
            .or_else(|| by(&|it| it.id.rsplit('/').next() == Some(name)))
            .or_else(|| by(&|it| is_snapshot(&it.id)))
    }

    /// The offered model of the same family as a vendor's model. Its version may be another.
    pub fn model_of_family<'a>(&self, name: &str, offered: &'a [Choice]) -> Option<&'a Choice> {
        let (rules, name) = (self.model_rules(), name.to_lowercase());
        let name = rules.own_name(&name)?;
        let family = rules.families.iter().find(|family| name.contains(*family))?;
        let exact = offered.iter().find(|choice| choice.id == *family);
        exact.or_else(|| offered.iter().find(|choice| choice.id.contains(family)))
    }

    /// How many tokens the context of the model with this id holds.
    pub fn context_length(&self, id: &str) -> Option<u64> {
        // Of the keys that match, the longest sorts last.
        let lengths = self.model_rules().context_lengths;
        lengths.into_iter().rfind(|(prefix, _)| id.starts_with(prefix)).map(|(_, length)| length)
    }

    fn model_rules(&self) -> ModelRules {
        self.0.get("models").and_then(|it| ModelRules::deserialize(it).ok()).unwrap_or_default()
    }
}
