//! Takes fields out of a JSON object without copying them. `null` is the same as absent, and a
//! failure names the field's whole path.

use serde_json::{Map, Value};

use crate::error::{ApiError, Result};

pub(crate) struct Fields(Map<String, Value>);

impl Fields {
    pub(crate) fn of(value: Value) -> Result<Self> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(ApiError::invalid("must be an object")),
        }
    }

    pub(crate) fn peek(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Value> {
        self.0.get_mut(key).map(Value::take).filter(|value| !value.is_null())
    }

    pub(crate) fn has_object(&self, key: &str) -> bool {
        self.peek(key).is_some_and(Value::is_object)
    }

    /// Of the spellings of one field, the first that is there, or else the first.
    pub(crate) fn first_of<const N: usize>(&self, keys: [&'static str; N]) -> &'static str {
        keys.into_iter().find(|key| self.peek(key).is_some()).unwrap_or(keys[0])
    }

    /// Whether the field says more than `false` or an empty value does.
    pub(crate) fn is_set(&self, key: &str) -> bool {
        self.peek(key).is_some_and(|value| match value {
            Value::Bool(flag) => *flag,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            _ => true,
        })
    }

    pub(crate) fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.typed(key, "a string", into_text)
    }

    pub(crate) fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?.ok_or_else(|| missing(key))
    }

    pub(crate) fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", |value| value.as_bool())
    }

    pub(crate) fn count(&mut self, key: &str) -> Result<Option<u64>> {
        self.typed(key, "a whole number above 0", |value| {
            value.as_f64().filter(|it| *it >= 1.0 && it.fract() == 0.0).map(|it| it as u64)
        })
    }

    /// One string, or a list of them.
    pub(crate) fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        let texts = self.typed(key, "a string or a list of strings", |value| match value {
            Value::Array(items) => items.into_iter().map(into_text).collect(),
            value => into_text(value).map(|text| vec![text]),
        });
        texts.map(Option::unwrap_or_default)
    }

    pub(crate) fn object<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let read = self.take(key).map(|value| Self::of(value).and_then(read));
        read.transpose().map_err(|error| error.within(key))
    }

    pub(crate) fn required_object<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        self.object(key, read)?.ok_or_else(|| missing(key))
    }

    /// Reads the object at `key` if there is one, and else this one. OpenAI's two APIs differ in
    /// little but that one nests what the other has flat.
    pub(crate) fn nested_or_flat<T>(
        mut self,
        key: &str,
        read: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        match self.peek(key) {
            Some(Value::Object(_)) => self.required_object(key, read),
            _ => read(self),
        }
    }

    /// Reads each object of a list.
    pub(crate) fn each(
        &mut self,
        key: &str,
        mut read: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        self.each_value(key, |item| Self::of(item).and_then(&mut read))
    }

    pub(crate) fn each_value(
        &mut self,
        key: &str,
        mut read: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let items = self.typed(key, "a list", |value| match value {
            Value::Array(items) => Some(items),
            _ => None,
        })?;
        items.into_iter().flatten().enumerate().try_for_each(|(index, item)| {
            read(item).map_err(|error| error.within(format_args!("{key}[{index}]")))
        })
    }

    /// Refuses fields that would change the shape of the reply, each with its next step.
    pub(crate) fn refuse(&self, fields: &[(&str, &str)]) -> Result<()> {
        let given = fields
            .iter()
            .find(|(key, _)| self.is_set(key) && self.peek(key).is_some_and(|value| *value != 0));
        given.map_or(Ok(()), |(key, step)| {
            Err(ApiError::field(key, format!("is not supported; {step}")))
        })
    }

    fn typed<T>(
        &mut self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || ApiError::field(key, format!("must be {expected}"));
        self.take(key).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }
}

fn into_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        _ => None,
    }
}

pub(crate) fn missing(key: &str) -> ApiError {
    ApiError::field(key, "is required")
}

/// For a word, such as a `type` or a `role`, that is none of the `known` ones.
pub(crate) fn unknown(key: &str, word: &str, known: &str) -> ApiError {
    let word: String = word.chars().take(64).collect();
    ApiError::field(key, format!("cannot be {word:?}; the gateway takes {known}"))
}
