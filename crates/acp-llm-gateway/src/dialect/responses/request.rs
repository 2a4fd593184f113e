use std::sync::Arc;

use acp_llm::{GatewayConfig, Message, Tool, ToolChoice};
use serde_json::{Value, json};

use super::input;
use super::wire::Settings;
use crate::dialect::fields::missing;
use crate::dialect::{Fields, RequestParser, openai, to_json};
use crate::error::{ApiError, Result};
use crate::store::{PendingResponse, ResponseStore, size_of_messages};

/// Gives what the response repeats of the request, and what is to be stored.
pub(super) fn read(
    mut body: Fields,
    parser: &mut RequestParser<'_>,
) -> Result<(Settings, Option<PendingResponse>)> {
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
    let settings = settings(&mut body, parser)?;
    let pending = history(&mut body, parser, &settings)?;
    Ok((settings, pending))
}

pub(super) fn stored_bytes(body: &Fields, store: &ResponseStore) -> usize {
    let previous = body.peek("previous_response_id").and_then(Value::as_str);
    let earlier = previous.and_then(|id| store.turn(id).ok());
    input::referred_bytes(body, store).saturating_add(earlier.map_or(0, |turn| turn.chain_bytes))
}

fn settings(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<Settings> {
    let asked = body.object("reasoning", |mut it| Ok((it.text("effort")?, it.text("summary")?)))?;
    let (effort, summary) = asked.unwrap_or_default();
    let reasoning = json!({"effort": effort, "summary": summary});
    parser.effort("reasoning.effort", effort);
    parser.stop(body, "stop")?;

    let request = &mut parser.request;
    let mut text_setting = json!({"format": {"type": "text"}});
    body.object("text", |mut text| {
        request.ignored.extend(text.is_set("verbosity").then_some("text.verbosity"));
        text.peek("format").inspect(|given| text_setting["format"] = Value::clone(given));
        request.format = text.object("format", openai::format)?.unwrap_or_default();
        Ok(())
    })?;
    openai::tools(body, request)?;
    request.max_tokens = body.count("max_output_tokens")?;
    Ok(Settings {
        model: request.model.clone(),
        reasoning,
        text: to_json(&text_setting),
        tools: to_json(&request.tools.iter().map(tool).collect::<Value>()),
        tool_choice: tool_choice(&request.tool_choice),
        max_output_tokens: request.max_tokens,
        metadata: to_json(&body.take("metadata").unwrap_or_else(|| json!({}))),
        safety_identifier: body.text("safety_identifier")?,
        prompt_cache_key: body.text("prompt_cache_key")?,
        previous_response_id: body.text("previous_response_id")?.filter(|id| !id.is_empty()),
        instructions: body.text("instructions")?,
        store: body.flag("store")? != Some(false),
    })
}

fn history(
    body: &mut Fields,
    parser: &mut RequestParser<'_>,
    settings: &Settings,
) -> Result<Option<PendingResponse>> {
    let (previous, is_stored) = (settings.previous_response_id.as_deref(), settings.store);
    if previous.is_none() && body.peek("input").is_none() {
        return Err(missing("input"));
    }
    let earlier = previous.map(|id| parser.store.turn(id)).transpose()?;
    let input = input::read(body, parser)?;
    let mut input_bytes = 0;
    if is_stored || earlier.is_some() {
        input_bytes = size_of_messages(&input);
        let bytes = input_bytes + earlier.as_ref().map_or(0, |it| it.chain_bytes);
        let limit = parser.config.max_stored_bytes;
        if is_stored && bytes > limit {
            let what = "a conversation to be stored (\"store\": false avoids that)";
            return Err(ApiError::too_large(what, limit, "max-stored-bytes"));
        }
        earlier.iter().try_for_each(|_| check_size(bytes, parser.config))?;
    }
    let messages = &mut parser.request.messages;
    // Instructions belong to their own request, and are not stored.
    messages.extend(settings.instructions.as_deref().map(Message::system));
    earlier.iter().for_each(|turn| turn.copy_history(messages));
    let store = Arc::clone(parser.store);
    let pending =
        is_stored.then(|| PendingResponse { store, earlier, input: input.clone(), input_bytes });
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
