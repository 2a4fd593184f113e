//! How a profile recognises a text or a value.

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

/// A value at a JSON pointer, by its whole, its start or a pattern.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Matcher {
    pointer: String,
    equals: Option<Value>,
    #[serde(default)]
    prefix: String,
    matches: Option<Pattern>,
    #[serde(default)]
    missing: bool,
}

impl Matcher {
    pub(crate) fn is_in(&self, value: &Value) -> bool {
        let found = value.pointer(&self.pointer);
        if self.missing {
            return found.is_none_or(Value::is_null);
        }
        found.is_some_and(|found| {
            found.as_str().unwrap_or_default().starts_with(&self.prefix)
                && self
                    .matches
                    .as_ref()
                    .is_none_or(|it| it.0.is_match(found.as_str().unwrap_or_default()))
                && self.equals.as_ref().is_none_or(|it| it == found)
        })
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        Regex::new(&source).map(Self)
    }
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Patterns(Vec<Pattern>);

impl Patterns {
    pub(crate) fn any_match(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.0.is_match(text))
    }
}
