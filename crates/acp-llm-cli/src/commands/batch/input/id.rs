//! What ties a line of the output to its row.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::json_lines::text_of;
use crate::terminal::fit;

const LONGEST_SHOWN: usize = 80;

/// It is written as it was given. `7` and `"7"` are the same id, as they are in CSV.
pub(crate) struct Id {
    pub text: String,
    number: Option<Box<RawValue>>,
}

impl Id {
    /// None if it is empty.
    pub(super) fn from_text(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self { text: text.into(), number: None })
    }

    pub(crate) fn from_json(value: &RawValue) -> Result<Option<Self>, String> {
        let written = value.get();
        if written.starts_with(['{', '[', 't', 'f']) {
            return Err("has an id that is neither a string nor a number".into());
        }
        let number = (!written.starts_with('"')).then(|| value.to_owned());
        Ok(Self::from_text(&text_of(value)?).map(|id| Self { number, ..id }))
    }

    /// For a row without an id. Among rows that have their own, a bare number might be taken.
    pub(super) fn from_place(place: u64, others_have_ids: bool) -> Self {
        let text = if others_have_ids { format!("row-{place}") } else { place.to_string() };
        Self { number: RawValue::from_string(text.clone()).ok(), text }
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.number {
            Some(number) => number.serialize(to),
            None => self.text.serialize(to),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", fit(&self.text, LONGEST_SHOWN))
    }
}
