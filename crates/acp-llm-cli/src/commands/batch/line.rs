//! A line of the output: as it is written, and as a later run reads it.

use acp_llm::{Payer, Response, Usage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::input::Id;
use crate::failure::Failure;
use crate::terminal::compact_json;

#[derive(Serialize)]
pub(super) struct Line<'a> {
    id: &'a Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Map<String, Value>>,
    #[serde(flatten)]
    facts: Option<Facts<'a>>,
    fingerprint: String,
}

#[derive(Serialize)]
struct Facts<'a> {
    usage: &'a Usage,
    agent: Option<&'a str>,
    model: Option<&'a str>,
    paid_by: Option<Payer>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notices: &'a [String],
}

impl<'a> Line<'a> {
    pub(super) fn answer(
        id: &'a Id,
        fingerprint: u64,
        response: &'a Response,
        is_json: bool,
    ) -> Self {
        let object =
            is_json.then(|| RawValue::from_string(compact_json(&response.text)).ok()).flatten();
        Self { text: Some(&response.text), object, ..Self::new(id, fingerprint, Some(response)) }
    }

    /// An answer that is not whole goes inside the error, so that `text` always means success.
    pub(super) fn failure(
        id: &'a Id,
        fingerprint: u64,
        failure: &Failure,
        partial: Option<&'a Response>,
    ) -> Self {
        let (mut all, mut error) = (failure.to_json(), Map::new());
        for key in ["kind", "message", "code", "data"] {
            error.insert(key.into(), all[key].take());
        }
        let partial_text = partial.map(|it| it.text.as_str()).filter(|text| !text.is_empty());
        error.insert("partial_text".into(), partial_text.into());
        error.insert("may_have_acted".into(), may_have_acted(failure).into());
        error.retain(|_, value| !value.is_null());
        Self {
            error: Some(error),
            ..Self::new(id, fingerprint, partial.filter(|_| may_have_acted(failure)))
        }
    }

    fn new(id: &'a Id, fingerprint: u64, response: Option<&'a Response>) -> Self {
        let facts = response.map(|response| Facts {
            usage: &response.usage,
            agent: response.agent.as_deref(),
            model: response.model.as_deref(),
            paid_by: response.paid_by,
            notices: &response.notices,
        });
        let fingerprint = format!("{fingerprint:016x}");
        Self { id, text: None, object: None, error: None, facts, fingerprint }
    }
}

pub(super) fn may_have_acted(failure: &Failure) -> bool {
    failure.error().is_none_or(acp_llm::Error::may_have_acted)
}

/// Whether the first two keys, as far as they are there, are those of a [`Line`].
pub(super) fn begins_like_one(bytes: &[u8]) -> bool {
    const FIRST_KEY: &str = r#"{"id":"#;
    let agrees = |bytes: &[u8], key: &str| bytes.iter().zip(key.bytes()).all(|(a, b)| *a == b);
    let rest = bytes.get(FIRST_KEY.len()..).unwrap_or_default();
    let mut id = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
    let after_id = if let Some(Ok(_)) = id.next() { &rest[id.byte_offset()..] } else { &[] };
    agrees(bytes, FIRST_KEY)
        && [r#","text":"#, r#","error":"#].iter().any(|key| agrees(after_id, key))
}

/// What a later run needs of a line.
pub(super) struct Written {
    pub id: Id,
    pub fingerprint: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Answered,
    Failed,
    /// It failed before it could cost or change anything.
    Unsent,
}

impl Written {
    /// None if this command has not written it.
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            #[serde(borrow)]
            id: &'a RawValue,
            fingerprint: &'a str,
            text: Option<IgnoredAny>,
            error: Option<ErrorFields>,
        }
        #[derive(Deserialize)]
        struct ErrorFields {
            may_have_acted: bool,
        }
        let Fields { id, fingerprint, text, error } = serde_json::from_slice(line).ok()?;
        let outcome = match error {
            Some(error) if error.may_have_acted => Outcome::Failed,
            Some(_) => Outcome::Unsent,
            None => text.map(|_| Outcome::Answered)?,
        };
        let fingerprint =
            u64::from_str_radix(fingerprint, 16).ok().filter(|_| fingerprint.len() == 16)?;
        Some(Self { id: Id::from_json(id).ok()??, fingerprint, outcome })
    }
}
