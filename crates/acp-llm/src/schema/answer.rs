//! The schema that an answer must fit.

use serde_json::Value;

use super::keywords::{is_annotation, is_constraint};
use super::read;
use crate::types::{Error, Result};

/// Where the vendors' APIs and SDKs put a schema, in a format or a tool.
const ENVELOPES: [&str; 9] = [
    "schema",
    "json_schema",
    "jsonSchema",
    "response_format",
    "format",
    "function",
    "parameters",
    "input_schema",
    "inputSchema",
];

pub(crate) struct AnswerSchema {
    pub schema: Value,
    /// `format` is a rule up to draft 7, and only a remark since.
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    pub checks_formats: bool,
}

/// Reads the schema in `given`. What is none is refused, because any answer would fit it.
pub(crate) fn of_answer(mut given: &Value) -> Result<AnswerSchema> {
    while !has_shape(given)
        && let Some(inner) = ENVELOPES.iter().map(|key| &given[key]).find(|it| it.is_object())
    {
        given = inner;
    }
    let schema = read(given);
    match fault(given, &schema) {
        Some(fault) => Err(Error::invalid(format!(
            "the schema is no JSON Schema: {fault}; describe the answer with \"type\" and \
             \"properties\", rather than by an example"
        ))),
        None => {
            let draft = given["$schema"].as_str().unwrap_or_default();
            Ok(AnswerSchema { schema, checks_formats: draft.contains("/draft-0") })
        }
    }
}

/// Whether it has a keyword by which real schemas begin.
fn has_shape(schema: &Value) -> bool {
    let shaping = ["properties", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"];
    shaping.iter().any(|keyword| schema.get(keyword).is_some())
        || schema.get("type").is_some_and(|name| name != "json_schema" && name != "function")
}

fn fault(given: &Value, read: &Value) -> Option<String> {
    let Some(fields) = read.as_object() else {
        return (!read.is_boolean()).then(|| "it is not an object".into());
    };
    if has_shape(read) {
        return None;
    }
    // Reading drops these, which in an example are fields like any other.
    let is_dropped = |(key, value): &(&String, &Value)| *key == "id" || value.is_null();
    let dropped = given.as_object().into_iter().flatten().filter(is_dropped).map(|(key, _)| key);
    let mut keys = fields.keys().chain(dropped);
    let only_defines = fields.contains_key("$defs") && !fields.keys().any(|key| is_constraint(key));
    match keys.find(|key| !is_constraint(key) && !is_annotation(key)) {
        Some(key) => Some(format!("it has no \"type\", and {key:?} is no keyword")),
        None => only_defines.then(|| "it refers to none of its definitions".into()),
    }
}
