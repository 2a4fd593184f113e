use acp_llm::{Format, Media, Message, Part, Role, Tool, ToolCall, ToolChoice, ToolResult};
use axum::http::StatusCode;
use serde_json::json;

use crate::dialect::fields::{missing, unknown};
use crate::dialect::vendor::THREAD_NOT_FOUND;
use crate::dialect::{Fields, ModelRequest, RequestParser, extension, media, openai};
use crate::error::{ApiError, Result};

/// Tells whether the caller wants thinking blocks.
pub(super) fn read(mut body: Fields, parser: &mut RequestParser<'_>) -> Result<bool> {
    if body.peek("thread").is_some_and(|thread| thread["type"] == "continue") {
        let message = "the gateway keeps no threads; send the whole history";
        return Err(ApiError::new(StatusCode::NOT_FOUND, THREAD_NOT_FOUND, message));
    }
    parser.ignore(&body, &["thread", "speed", "container", "mcp_servers", "context_management"]);
    parser.stop(&mut body, "stop_sequences")?;
    let format = body.object("output_config", |mut config| {
        parser.effort("output_config.effort", config.text("effort")?);
        config.object("format", openai::format)
    })?;
    let request = &mut parser.request;
    let format = format.flatten().or(body.object("output_format", openai::format)?);
    request.format = format.unwrap_or(Format::Text);
    request.max_tokens = body.count("max_tokens")?;
    tools(&mut body, request)?;

    let system = body.content("system", block)?;
    request.messages.extend((!system.is_empty()).then(|| Message::new(Role::System, system)));
    body.peek("messages").ok_or_else(|| missing("messages"))?;
    body.each("messages", |fields| message(fields).map(|message| request.messages.push(message)))?;

    let shows_thinking = body.object("thinking", |mut thinking| {
        if thinking.is_set("budget_tokens") {
            request.ignored.push("thinking.budget_tokens");
        }
        let is_hidden = thinking.text("display")?.is_some_and(|display| display == "omitted");
        Ok(thinking.required("type")? != "disabled" && !is_hidden)
    })?;
    Ok(shows_thinking.unwrap_or(false))
}

fn tools(body: &mut Fields, request: &mut ModelRequest) -> Result<()> {
    body.each("tools", |mut tool| match tool.text("type")?.as_deref() {
        Some("custom") | None => {
            let name = tool.required("name")?;
            let description = tool.text("description")?.unwrap_or_default();
            let parameters = tool.take("input_schema").unwrap_or_default();
            request.tools.push(Tool::new(name, description, parameters));
            Ok(())
        }
        Some(other) => Err(unknown("type", other, "only custom tools, with an input_schema")),
    })?;
    let choice = body.object("tool_choice", |mut choice| {
        if choice.is_set("disable_parallel_tool_use") {
            request.ignored.push("tool_choice.disable_parallel_tool_use");
        }
        match choice.required("type")?.as_str() {
            "auto" => Ok(ToolChoice::Auto),
            "none" => Ok(ToolChoice::None),
            "any" => Ok(ToolChoice::Required),
            "tool" => choice.required("name").map(ToolChoice::Named),
            other => Err(unknown("type", other, "auto, none, any and tool")),
        }
    })?;
    request.tool_choice = choice.unwrap_or_default();
    Ok(())
}

fn message(mut fields: Fields) -> Result<Message> {
    let role = match fields.required("role")?.as_str() {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "system" | "developer" => Role::System,
        other => return Err(unknown("role", other, "user, assistant and system")),
    };
    let activity = extension::echoed_activity(&mut fields)?;
    Ok(Message::new(role, activity.into_iter().chain(fields.content("content", block)?)))
}

fn block(mut fields: Fields, parts: &mut Vec<Part>) -> Result<()> {
    match fields.required("type")?.as_str() {
        "text" => parts.push(Part::Text(fields.required("text")?)),
        "thinking" | "redacted_thinking" => {}
        "image" | "document" => {
            parts.extend(fields.text("context")?.map(Part::Text));
            let name = fields.text("title")?.unwrap_or_else(|| "document".into());
            parts.extend(fields.required_object("source", |fields| source(fields, name))?);
        }
        "search_result" => {
            let (title, source) = (fields.required("title")?, fields.required("source")?);
            parts.push(Part::Text(format!("{title} ({source})")));
            parts.extend(fields.content("content", block)?);
        }
        "tool_reference" => parts.push(Part::Text(fields.required("tool_name")?)),
        "tool_use" => parts.push(Part::ToolCall(ToolCall {
            id: fields.required("id")?,
            name: fields.required("name")?,
            arguments: fields.take("input").unwrap_or_else(|| json!({})),
        })),
        "tool_result" => parts.push(Part::ToolResult(ToolResult {
            call_id: fields.required("tool_use_id")?,
            content: fields.content("content", block)?,
            is_error: fields.flag("is_error")?.unwrap_or(false),
        })),
        other => {
            let known = "text, image, document, search_result, thinking, tool_use and tool_result";
            return Err(unknown("type", other, known));
        }
    }
    Ok(())
}

fn source(mut source: Fields, name: String) -> Result<Vec<Part>> {
    let media = match source.required("type")?.as_str() {
        "base64" => {
            media::from_base64("data", source.required("media_type")?, source.required("data")?)?
        }
        "text" => Media::new("text/plain", source.required("data")?),
        "content" => return source.content("content", block),
        "url" => media::from_url("url", source.required("url")?)?,
        "file" => return Err(media::not_data("file_id")),
        other => return Err(unknown("type", other, "base64, text and content")),
    };
    Ok(vec![Part::file(name, media)])
}
