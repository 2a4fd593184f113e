//! Fills in a rule's placeholders. What is filled in is never searched for more.

use serde_json::{Map, Value};

use super::{Facts, Host};
use crate::types::merge_fields;

pub(super) struct Template<'a> {
    pub facts: &'a Facts,
    pub host: &'a Host<'a>,
    pub item: Option<&'a str>,
}

impl Template<'_> {
    pub(super) fn fill(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.whole(&text).unwrap_or_else(|| self.text(&text).into()),
            Value::Array(items) => {
                let filled = items.into_iter().flat_map(|item| match self.forbidding(&item) {
                    Some(Value::Array(rules)) => rules.clone(),
                    _ => vec![self.fill(item)],
                });
                filled.collect()
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (key, value) in fields {
                    let value = self.fill(value);
                    match self.whole(&key) {
                        Some(Value::Array(keys)) => {
                            let keys = keys.iter().filter_map(Value::as_str);
                            filled.extend(keys.map(|key| (key.to_owned(), value.clone())));
                        }
                        Some(rules @ Value::Object(_)) => merge_fields(&mut filled, rules),
                        _ => drop(filled.insert(self.text(&key), value)),
                    }
                }
                Value::Object(filled)
            }
            other => other,
        }
    }

    /// The placeholders that are no text when they stand alone.
    fn whole(&self, text: &str) -> Option<Value> {
        match text {
            "{null}" => Some(Value::Null),
            "{max_turns}" => self.facts.max_turns.map(Into::into),
            "{allowed_tools}" => self.facts.allowed_tools.clone().map(Into::into),
            _ => self.forbidding(&text.into()).cloned(),
        }
    }

    /// A list of these joins the list that it stands in, and a table the table.
    fn forbidding(&self, value: &Value) -> Option<&Value> {
        self.facts.forbids.get(value.as_str()?.strip_prefix("{forbids.")?.strip_suffix('}')?)
    }

    fn text(&self, text: &str) -> String {
        fill_text(text, |name| self.lookup(name))
    }

    fn lookup(&self, name: &str) -> Option<String> {
        let Self { facts, host, .. } = self;
        let text = match name {
            "system" => facts.system.replace.clone()?,
            "append_system" => facts.system.append.clone()?,
            "model" => facts.model.clone()?,
            "effort" => facts.effort.clone()?,
            "item" => self.item?.into(),
            "allowed_tools" => facts.allowed_tools.as_ref()?.join(","),
            "max_turns" => facts.max_turns?.to_string(),
            "files" => host.files.to_string_lossy().into(),
            "cwd" => facts.workspace.as_deref().unwrap_or(host.files).to_string_lossy().into(),
            "trust_hint" => host.trust_hint.into(),
            "plain_hint" => host.plain_hint.into(),
            _ => from_environment(name, host.variable)?,
        };
        Some(text)
    }
}

/// Fills in only `{home}` and variables. None if one of them comes out empty.
pub(super) fn fill_from_environment(
    text: &str,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Option<String> {
    let mut is_whole = true;
    let filled = fill_text(text, |name| {
        from_environment(name, variable).inspect(|value| is_whole &= !value.is_empty())
    });
    is_whole.then_some(filled)
}

fn fill_text(mut rest: &str, mut lookup: impl FnMut(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let known = after.split_once('}').and_then(|(name, rest)| Some((lookup(name)?, rest)));
        let (value, remainder) = known.unwrap_or_else(|| ("{".into(), after));
        filled.push_str(&value);
        rest = remainder;
    }
    filled + rest
}

fn from_environment(name: &str, variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let home = || {
        let given = variable(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        given.or_else(|| Some(std::env::home_dir()?.to_str()?.into())).unwrap_or_default()
    };
    if name == "home" {
        return Some(home());
    }
    let name = name.strip_prefix('$')?;
    let (name, fallback) = name.split_once('|').unwrap_or((name, ""));
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    let set = variable(name).filter(|value| !value.is_empty());
    Some(set.unwrap_or_else(|| {
        fallback.strip_prefix('~').map_or(fallback.into(), |rest| home() + rest)
    }))
}
