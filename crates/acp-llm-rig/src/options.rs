//! Rig's generation options and `additional_params`: each is carried or refused.

use acp_llm::Request;
use rig_core::completion::options::{Mapping, OptionFields, OptionMap, RawAt, request_params};
use rig_core::completion::{CompletionRequest, Reasoning, ServiceTier};
use rig_core::error::EncodeError;
use serde_json::{Map, Value, json};

use crate::AcpWire;

const NOT_IN_ACP: &str = "ACP has no such setting; leave it unset, or skip such options with \
                          `.on_unsupported(OnUnsupported::Ignore)`";

pub(crate) fn map(fields: OptionFields<'_>) -> OptionMap {
    let refused = || Mapping::unsupported(NOT_IN_ACP);
    OptionMap {
        reasoning: Mapping::of(fields.reasoning, |reasoning| match reasoning {
            Reasoning::Effort(effort) => Mapping::Send(json!({ "effort": effort.as_str() })),
            _ => Mapping::unsupported(
                "an agent takes only a level of effort; give an `Effort`, or the agent's own name \
                 for a level as \"effort\" in `additional_params`",
            ),
        }),
        cache: Mapping::of(fields.cache, |_| refused()),
        service_tier: Mapping::of(fields.service_tier, |tier| match tier {
            ServiceTier::Auto => Mapping::Omit("the agent chooses"),
            _ => refused(),
        }),
        verbosity: Mapping::of(fields.verbosity, |_| refused()),
        parallel_tool_calls: Mapping::of(fields.parallel_tool_calls, |allowed| match allowed {
            true => Mapping::Omit("an agent may always call tools in parallel"),
            false => refused(),
        }),
        top_p: Mapping::of(fields.top_p, |_| refused()),
        seed: Mapping::of(fields.seed, |_| refused()),
        stop: Mapping::of_stop(fields.stop, |stop| Mapping::Send(json!({ "stop": stop }))),
    }
}

/// Sets the mapped options and, above them, `additional_params`, in Rig's order of precedence.
pub(crate) fn apply(
    wire: &AcpWire,
    given: &CompletionRequest,
    request: Request,
) -> Result<Request, EncodeError> {
    if given.temperature.is_some() {
        // Most Rig agents set one, and must keep working when only their model is swapped.
        tracing::warn!(option = "temperature", "option skipped: ACP has no such setting");
    }
    let merged = request_params(
        wire,
        given,
        |input| match input.raw_tools()?.is_empty() {
            true => Ok(Map::new()),
            false => Err(EncodeError::request(
                "an agent has no provider-hosted tools; give it a Rig tool, or a workspace for \
                 tools of its own",
            )),
        },
        RawAt::Top,
        &[],
    )?;
    merged.deserialize::<Map<String, Value>>()?.into_iter().try_fold(request, set)
}

fn set(request: Request, (key, value): (String, Value)) -> Result<Request, EncodeError> {
    let wrong =
        |form: &str| EncodeError::request(format!("{key:?} in `additional_params` must be {form}"));
    match value {
        Value::Null => Ok(request),
        stop if key == "stop" => serde_json::from_value::<Vec<String>>(stop)
            .map(|sequences| request.stop(sequences))
            .map_err(|_| wrong("a list of strings")),
        Value::String(text) => Ok(request.option(key, text)),
        Value::Bool(_) | Value::Number(_) => Ok(request.option(key, value.to_string())),
        Value::Array(_) | Value::Object(_) => {
            Err(wrong("a string, number or boolean, as it sets one of the agent's options"))
        }
    }
}
