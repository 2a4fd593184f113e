use std::sync::Arc;

use acp_llm::{Message, Tool, ToolChoice};
use serde_json::{Value, json};

use super::wire::Settings;
use crate::dialect::tool_shapes::{TOOL_SEARCH, ToolKind};
use crate::dialect::{Fields, RequestParser, ToolShapes, read, to_json};
use crate::error::{ApiError, Result};
use crate::size::json_length;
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
    if body.peek("truncation").is_some_and(|truncation| truncation == "auto") {
        parser.request.ignore("truncation");
    }
    let mut settings = settings(&mut body, parser)?;
    let pending = history(&mut body, parser, &settings)?;
    read::tools(&mut body, parser)?;
    let request = &parser.request;
    let tools = request.tools.iter().map(|it| tool(it, &request.tool_shapes));
    settings.tools = to_json(&tools.collect::<Value>());
    settings.tool_choice = tool_choice(&request.tool_choice);
    Ok((settings, pending))
}

pub(super) fn stored_bytes(body: &Fields, store: &ResponseStore) -> usize {
    let previous = body.peek("previous_response_id").and_then(Value::as_str);
    let earlier = previous.and_then(|id| store.turn(id).ok());
    read::referred_bytes(body, store).saturating_add(earlier.map_or(0, |turn| turn.chain_bytes))
}

/// All but the tools, to which the conversation may add.
fn settings(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<Settings> {
    let [reasoning, text] = ["reasoning", "text"].map(|key| match body.peek(key) {
        Some(value) if !value.is_object() => Err(ApiError::field(key, "must be an object")),
        value => Ok(value.unwrap_or(&Value::Null)),
    });
    let reasoning =
        reasoning.map(|it| json!({"effort": it["effort"], "summary": it["summary"].as_str()}))?;
    let text = match &text?["format"] {
        Value::Null => to_json(&json!({"format": {"type": "text"}})),
        format => to_json(&json!({"format": format})),
    };
    read::settings(body, parser, &["max_tool_calls", "context_management"])?;
    let request = &mut parser.request;
    request.max_tokens = read::max_tokens(body)?;
    Ok(Settings {
        model: request.model_name(),
        reasoning,
        text,
        tools: Box::default(),
        tool_choice: Value::Null,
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
    let earlier = previous.map(|id| parser.store.previous_turn(id)).transpose()?;
    let input = match earlier {
        Some(_) if body.peek(body.first_of(["input", "messages"])).is_none() => Vec::new(),
        _ => read::conversation(body, "input", parser)?,
    };
    let mut input_bytes = 0;
    if is_stored || earlier.is_some() {
        let tool_bytes: usize = parser.added_tools.iter().map(json_length).sum();
        input_bytes = size_of_messages(&input) + tool_bytes;
        let bytes = input_bytes + earlier.as_ref().map_or(0, |it| it.chain_bytes);
        let limit = parser.config.max_stored_bytes;
        if is_stored && bytes > limit {
            let what = "a conversation to be stored (\"store\": false avoids that)";
            return Err(ApiError::too_large(what, limit, "max-stored-bytes"));
        }
        earlier.iter().try_for_each(|_| parser.check_size(bytes))?;
    }
    let pending = is_stored.then(|| PendingResponse {
        store: Arc::clone(parser.store),
        earlier: earlier.clone(),
        input: input.clone(),
        added_tools: parser.added_tools.clone(),
        input_bytes,
    });
    // Instructions belong to their own request, and are not stored.
    parser.request.messages.extend(settings.instructions.as_deref().map(Message::system));
    read::system_prompt(body, parser)?;
    if let Some(turn) = earlier {
        turn.copy_history(&mut parser.request.messages);
        parser.added_tools.splice(..0, turn.added_tools());
    }
    parser.request.messages.extend(input);
    Ok(pending)
}

fn tool(Tool { name, description, parameters, .. }: &Tool, shapes: &ToolShapes) -> Value {
    let shape = shapes.of(name);
    let mut tool = match shape.kind {
        ToolKind::Function => {
            json!({"type": "function", "name": shape.name, "parameters": parameters, "strict": false})
        }
        ToolKind::FreeText => json!({"type": "custom", "name": shape.name}),
        ToolKind::Search => {
            json!({"type": TOOL_SEARCH, "execution": "client", "parameters": parameters})
        }
    };
    tool["description"] = description.as_str().into();
    match shape.namespace {
        Some(name) => {
            json!({"type": "namespace", "name": name, "description": "", "tools": [tool]})
        }
        None => tool,
    }
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => json!({"type": "function", "name": name}),
    }
}
