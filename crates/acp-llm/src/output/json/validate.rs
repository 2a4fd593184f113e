//! Checks JSON text against the caller's schema.

use std::error::Error;

use jsonschema::{Retrieve, Uri, ValidationError};
use serde_json::Value;

use super::shorten;
use crate::types::Result;

const MOST_ERRORS: usize = 10;
const PATH_BYTES: usize = 120;
const MESSAGE_BYTES: usize = 300;

/// A compiled JSON Schema.
#[derive(Debug)]
pub(crate) struct Validator(jsonschema::Validator);

impl Validator {
    /// Compiles `schema`, or says what is wrong with it.
    pub(crate) fn new(schema: &Value, checks_formats: bool) -> Result<Self, String> {
        let options = jsonschema::options().should_validate_formats(checks_formats);
        let built = options.with_retriever(NoRetrieval).build(schema);
        built.map(Self).map_err(|error| format!("the schema cannot be used: {}", describe(&error)))
    }

    /// Lists what is wrong with `json`, one error a line, briefly enough to show to the agent.
    pub(crate) fn check(&self, json: &str) -> Result<(), String> {
        let value: Value = serde_json::from_str(json)
            .map_err(|error| format!("the JSON cannot be read: {error}"))?;
        if self.0.is_valid(&value) {
            return Ok(());
        }
        let errors = self.0.iter_errors(&value).take(MOST_ERRORS);
        Err(errors.map(|error| describe(&error)).collect::<Vec<_>>().join("\n"))
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    let message = shorten(&error.to_string(), MESSAGE_BYTES);
    match error.instance_path().as_str() {
        "" => format!("at the top: {message}"),
        path => format!("at {}: {message}", shorten(path, PATH_BYTES)),
    }
}

/// Another crate in the build can switch on the features by which `jsonschema` reads files and
/// addresses, so leaving them off is not enough.
struct NoRetrieval;

impl Retrieve for NoRetrieval {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Err("a $ref may not reach a file or an address; put that schema under $defs".into())
    }
}
