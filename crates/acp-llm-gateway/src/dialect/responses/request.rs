use std::sync::Arc;

use acp_llm::{GatewayConfig, Message, Tool, ToolChoice};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::input;
use super::store::{PendingResponse, size_of_messages};
use crate::dialect::fields::missing;
use crate::dialect::{Fields, RequestParser, SseBuffer, openai};
use crate::error::{ApiError, Result};

/// Settings that a response must state, and that no request changes.
const FIXED: &str = r#","background":false,"truncation":"disabled","service_tier":"default","parallel_tool_calls":true,"temperature":1.0,"top_p":1.0,"presence_penalty":0.0,"frequency_penalty":0.0,"top_logprobs":0,"max_tool_calls":null"#;

/// Gives the fields that repeat the request in its response, as JSON, and what is to be stored.
pub(super) fn read(
    mut body: Fields,
    parser: &mut RequestParser<'_>,
) -> Result<(Bytes, Option<PendingResponse>)> {
    body.refuse(&[
        ("background", "stream the response instead"),
        ("conversation", "use previous_response_id"),
        ("prompt", "send instructions and input"),
        ("top_logprobs", "agents give no probabilities, so leave it out"),
    ])?;
    parser.ignore(&body, &["max_tool_calls", "context_management"]);
    if body.peek("truncation").is_some_and(|truncation| truncation == "auto") {
        parser.request.ignored.push("truncation");
    }
    let mut echo = SseBuffer::default();
    echo.field("model", &parser.request.model).raw(FIXED);
    settings(&mut body, parser, &mut echo)?;
    let pending = history(&mut body, parser, &mut echo)?;
    Ok((echo.take(), pending))
}

fn settings(body: &mut Fields, parser: &mut RequestParser<'_>, echo: &mut SseBuffer) -> Result<()> {
    let asked = body.object("reasoning", |mut it| Ok((it.text("effort")?, it.text("summary")?)))?;
    let (effort, summary) = asked.unwrap_or_default();
    echo.field("reasoning", &json!({"effort": effort, "summary": summary}));
    parser.effort("reasoning.effort", effort);

    let request = &mut parser.request;
    let mut format = json!({"type": "text"});
    body.object("text", |mut text| {
        request.ignored.extend(text.is_set("verbosity").then_some("text.verbosity"));
        text.peek("format").inspect(|given| format = Value::clone(given));
        request.format = text.object("format", openai::format)?.unwrap_or_default();
        Ok(())
    })?;
    echo.raw(r#","text":{"format":"#).json(&format).raw("}");

    openai::tools(body, request)?;
    echo.field("tools", &request.tools.iter().map(tool).collect::<Value>());
    echo.field("tool_choice", &tool_choice(&request.tool_choice));
    request.max_tokens = body.count("max_output_tokens")?;
    echo.field("max_output_tokens", &request.max_tokens);
    echo.field("metadata", &body.take("metadata").unwrap_or_else(|| json!({})));
    for key in ["safety_identifier", "prompt_cache_key"] {
        echo.field(key, &body.text(key)?);
    }
    parser.stop(body, "stop")
}

fn history(
    body: &mut Fields,
    parser: &mut RequestParser<'_>,
    echo: &mut SseBuffer,
) -> Result<Option<PendingResponse>> {
    let previous = body.text("previous_response_id")?.filter(|id| !id.is_empty());
    let (instructions, is_stored) =
        (body.text("instructions")?, body.flag("store")? != Some(false));
    echo.field("previous_response_id", &previous).field("instructions", &instructions);
    echo.field("store", &is_stored);
    if previous.is_none() && body.peek("input").is_none() {
        return Err(missing("input"));
    }
    let earlier = previous.map(|id| parser.store.turn(&id)).transpose()?;
    let input = input::read(body, parser)?;
    if is_stored || earlier.is_some() {
        let bytes = size_of_messages(&input) + earlier.as_ref().map_or(0, |it| it.chain_bytes);
        let limit = parser.config.max_stored_bytes;
        if is_stored && bytes > limit {
            let what = "a conversation to be stored (\"store\": false avoids that)";
            return Err(ApiError::too_large(what, limit, "max-stored-bytes"));
        }
        earlier.iter().try_for_each(|_| check_size(bytes, parser.config))?;
    }
    let messages = &mut parser.request.messages;
    // Instructions belong to their own request, and are not stored.
    messages.extend(instructions.map(Message::system));
    earlier.iter().for_each(|turn| turn.copy_history(messages));
    let store = Arc::clone(parser.store);
    let pending = is_stored.then(|| PendingResponse { store, earlier, input: input.clone() });
    messages.extend(input);
    Ok(pending)
}

/// A conversation that refers to stored responses may be as large as one that is sent whole.
pub(super) fn check_size(bytes: usize, config: &GatewayConfig) -> Result<()> {
    if bytes > config.max_request_bytes {
        let what = "the conversation, with what is stored of it,";
        return Err(ApiError::too_large(what, config.max_request_bytes, "max-request-bytes"));
    }
    Ok(())
}

fn tool(Tool { name, description, parameters, .. }: &Tool) -> Value {
    json!({
        "type": "function", "name": name, "description": description, "parameters": parameters,
        "strict": false,
    })
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => json!({"type": "function", "name": name}),
    }
}
