//! The settings that shape an answer.

use acp_llm::Format;
use serde_json::{Value, json};

use crate::dialect::fields::{missing, unknown};
use crate::dialect::{Fields, RequestParser};
use crate::error::{ApiError, Result};

const MAX_STOP_SEQUENCES: usize = 64;
const MAX_STOP_SEQUENCE_BYTES: usize = 1024;
const NO_PROBABILITIES: &str = "agents give no probabilities, so leave it out";
/// Sampling settings, in any dialect. ACP has no way to carry them.
const SAMPLING: [&str; 9] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "logit_bias",
];

/// Reads the stop sequences, the effort and the format. `ignored` are the dialect's own fields
/// that have no effect.
pub(crate) fn settings(
    body: &mut Fields,
    parser: &mut RequestParser<'_>,
    ignored: &[&'static str],
) -> Result<()> {
    let request = &mut parser.request;
    SAMPLING
        .iter()
        .chain(ignored)
        .filter(|key| body.is_set(key))
        .for_each(|it| request.ignore(*it));
    request.stop = stop(body)?;
    let mut efforts =
        [("reasoning_effort", body.text("reasoning_effort")?), ("", None), ("", None)];
    let mut formats = vec![body.object("response_format", format)?];
    formats.push(body.object("output_format", format)?);
    body.object("output_config", |mut config| {
        efforts[1] = ("output_config.effort", config.text("effort")?);
        config.object("format", format).map(|format| formats.push(format))
    })?;
    // Other servers give these two names to flags and strings.
    if body.has_object("reasoning") {
        let level = body.object("reasoning", |mut it| it.text("effort"))?;
        efforts[2] = ("reasoning.effort", level.flatten());
    }
    if body.has_object("text") {
        body.object("text", |mut text| {
            text.is_set("verbosity").then(|| request.ignore("text.verbosity"));
            text.object("format", format).map(|format| formats.push(format))
        })?;
    }
    let given =
        |(field, level): (_, Option<String>)| Some((field, level.filter(|it| !it.is_empty())?));
    request.effort = efforts.into_iter().find_map(given);
    request.format = formats.into_iter().flatten().next_back().unwrap_or_default();
    Ok(())
}

pub(crate) fn max_tokens(body: &mut Fields) -> Result<Option<u64>> {
    body.count(body.first_of(["max_completion_tokens", "max_output_tokens", "max_tokens"]))
}

/// Refuses what OpenAI's completions can ask for, and no agent can give.
pub(crate) fn refuse_other_shapes(body: &mut Fields) -> Result<()> {
    for key in ["n", "best_of"] {
        if body.count(key)?.is_some_and(|choices| choices > 1) {
            return Err(ApiError::field(key, "must be 1; send a request for each answer"));
        }
    }
    if body.texts("modalities")?.iter().any(|modality| modality != "text") {
        return Err(ApiError::field("modalities", "can hold only \"text\""));
    }
    body.refuse(&[
        ("logprobs", NO_PROBABILITIES),
        ("top_logprobs", NO_PROBABILITIES),
        ("audio", "agents answer in text, so leave it out"),
        ("functions", "use tools"),
        ("function_call", "use tool_choice"),
    ])
}

fn stop(body: &mut Fields) -> Result<Vec<String>> {
    let key = body.first_of(["stop", "stop_sequences"]);
    let mut stop = body.texts(key)?;
    stop.retain(|sequence| !sequence.is_empty());
    if stop.len() > MAX_STOP_SEQUENCES
        || stop.iter().any(|sequence| sequence.len() > MAX_STOP_SEQUENCE_BYTES)
    {
        let message = format!(
            "{key} can have {MAX_STOP_SEQUENCES} sequences of {MAX_STOP_SEQUENCE_BYTES} bytes at \
             most"
        );
        return Err(ApiError::limit(key, message));
    }
    Ok(stop)
}

fn format(mut format: Fields) -> Result<Format> {
    match format.required("type")?.as_str() {
        "text" => Ok(Format::Text),
        "json_object" => Ok(Format::Schema(json!({"type": "object"}))),
        "json_schema" => format.nested_or_flat("json_schema", |mut it| match it.take("schema") {
            Some(schema @ Value::Object(_)) => Ok(Format::Schema(schema)),
            Some(_) => Err(ApiError::field("schema", "must be an object")),
            None if it.peek("name").is_some() => Ok(Format::Json),
            None => Err(missing("schema")),
        }),
        other => Err(unknown("type", other, "text, json_object and json_schema")),
    }
}
