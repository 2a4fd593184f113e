//! What Chat Completions and Responses read alike.

use std::collections::HashSet;

use acp_llm::{Format, Part, Role, Tool, ToolChoice};
use serde_json::{Value, json};

use super::fields::{missing, unknown};
use super::{Fields, ModelRequest, media};
use crate::error::{ApiError, Result};

pub(super) fn role(word: &str) -> Result<Role> {
    match word {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        other => Err(unknown("role", other, "system, developer, user, assistant and tool results")),
    }
}

/// A part of a message's content.
pub(super) fn part(mut part: Fields, parts: &mut Vec<Part>) -> Result<()> {
    parts.push(match part.required("type")?.as_str() {
        "text" | "input_text" | "output_text" => Part::Text(part.required("text")?),
        "refusal" => Part::Text(part.required("refusal")?),
        "thinking" | "redacted_thinking" | "reasoning" | "reasoning_text" => return Ok(()),
        "image_url" | "input_image" => part.nested_or_flat("image_url", image)?,
        "input_audio" => part.nested_or_flat("input_audio", audio)?,
        "file" | "input_file" => part.nested_or_flat("file", file)?,
        other => return Err(unknown("type", other, "text, images, audio and files")),
    });
    Ok(())
}

fn image(mut image: Fields) -> Result<Part> {
    refuse_references(&image)?;
    let key = if image.peek("image_url").is_some() { "image_url" } else { "url" };
    Ok(Part::file("image", media::from_url(key, image.required(key)?)?))
}

fn audio(mut audio: Fields) -> Result<Part> {
    let format = audio.required("format")?;
    let mime_type = format!("audio/{}", if format == "mp3" { "mpeg" } else { &format });
    media::from_base64("data", mime_type, audio.required("data")?).map(Part::Audio)
}

fn file(mut file: Fields) -> Result<Part> {
    refuse_references(&file)?;
    media::file("file_data", file.text("filename")?, file.required("file_data")?)
}

fn refuse_references(part: &Fields) -> Result<()> {
    let reference = ["file_id", "file_url"].into_iter().find(|key| part.is_set(key));
    reference.map_or(Ok(()), |key| Err(media::not_data(key)))
}

/// Reads `tools`, `tool_choice` and `parallel_tool_calls`.
pub(super) fn tools(body: &mut Fields, request: &mut ModelRequest) -> Result<()> {
    body.each("tools", |mut tool| match tool.text("type")?.as_deref() {
        Some("function") | None => tool.nested_or_flat("function", |mut function| {
            let name = function.required("name")?;
            let description = function.text("description")?.unwrap_or_default();
            let parameters = function.take("parameters").unwrap_or_default();
            request.tools.push(Tool::new(name, description, parameters));
            Ok(())
        }),
        Some(other) => Err(unknown("type", other, "only function tools")),
    })?;
    let choice = match body.peek("tool_choice") {
        Some(Value::String(word)) => Some(mode("tool_choice", word)?),
        _ => body.object("tool_choice", |choice| tool_choice(choice, &mut request.tools))?,
    };
    request.tool_choice = choice.unwrap_or_default();
    if body.flag("parallel_tool_calls")? == Some(false) && !request.tools.is_empty() {
        request.ignored.push("parallel_tool_calls");
    }
    Ok(())
}

fn mode(key: &str, word: &str) -> Result<ToolChoice> {
    match word {
        "auto" => Ok(ToolChoice::Auto),
        "none" => Ok(ToolChoice::None),
        "required" | "any" => Ok(ToolChoice::Required),
        other => Err(unknown(key, other, "auto, none, required or a function")),
    }
}

fn tool_choice(mut choice: Fields, tools: &mut Vec<Tool>) -> Result<ToolChoice> {
    let name = |tool: Fields| tool.nested_or_flat("function", |mut it| it.required("name"));
    match choice.required("type")?.as_str() {
        "function" => name(choice).map(ToolChoice::Named),
        "allowed_tools" => choice.nested_or_flat("allowed_tools", |mut allowed| {
            let mut names = HashSet::new();
            allowed.each("tools", |tool| name(tool).map(|name| _ = names.insert(name)))?;
            tools.retain(|tool| names.contains(&tool.name));
            mode("mode", allowed.text("mode")?.as_deref().unwrap_or("auto"))
        }),
        other => mode("type", other),
    }
}

/// A `response_format`, or the `format` of `text`.
pub(super) fn format(mut format: Fields) -> Result<Format> {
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
