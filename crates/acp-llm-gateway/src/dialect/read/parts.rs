//! The content of a message.

use acp_llm::{Activity, Media, Part, Status, ToolCall, ToolResult};
use serde_json::{Value, json};

use super::media;
use crate::dialect::fields::unknown;
use crate::dialect::tool_shapes::{FREE_TEXT_ARGUMENT, flat_name};
use crate::dialect::{Fields, RequestParser};
use crate::error::{ApiError, Result};

/// A string, a part, or a list of either.
pub(super) fn content(
    holder: &mut Fields,
    key: &str,
    parser: &mut RequestParser<'_>,
) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut add = |value| match value {
        Value::String(text) => {
            parts.push(Part::Text(text));
            Ok(())
        }
        other => part(Fields::of(other)?, &mut parts, parser),
    };
    match holder.peek(key) {
        Some(Value::Array(_)) => holder.each_value(key, add)?,
        Some(Value::Bool(_) | Value::Number(_)) => {
            return Err(ApiError::field(key, "must be a string or a list"));
        }
        _ => holder.take(key).map_or(Ok(()), &mut add).map_err(|error| error.within(key))?,
    }
    Ok(parts)
}

fn part(mut part: Fields, parts: &mut Vec<Part>, parser: &mut RequestParser<'_>) -> Result<()> {
    let kind = match part.peek("type") {
        None if part.peek("text").is_some() => "text".into(),
        _ => part.required("type")?,
    };
    let read = match kind.as_str() {
        "text" | "input_text" | "output_text" => Part::Text(part.required("text")?),
        "refusal" => Part::Text(part.required("refusal")?),
        "thinking" | "redacted_thinking" | "reasoning" | "reasoning_text" => return Ok(()),
        "image_url" | "input_image" => part.nested_or_flat("image_url", image)?,
        "input_audio" => part.nested_or_flat("input_audio", audio)?,
        "file" | "input_file" => part.nested_or_flat("file", file)?,
        // As an MCP server gives it.
        "image" if part.peek("mimeType").is_some() => {
            let media =
                media::from_base64("data", part.required("mimeType")?, part.required("data")?);
            Part::file("image", media?)
        }
        "image" | "document" => {
            parts.extend(part.text("context")?.map(Part::Text));
            let name = part.text("title")?.unwrap_or_else(|| "document".into());
            parts.extend(part.required_object("source", |it| source(it, name, parser))?);
            return Ok(());
        }
        "search_result" => {
            let (title, source) = (part.required("title")?, part.required("source")?);
            parts.push(Part::Text(format!("{title} ({source})")));
            parts.extend(content(&mut part, "content", parser)?);
            return Ok(());
        }
        "tool_reference" => Part::Text(part.required("tool_name")?),
        "tool_use" => Part::ToolCall(ToolCall {
            id: part.required("id")?,
            name: part.required("name")?,
            arguments: parser.arguments(&mut part, "input")?,
        }),
        "tool_result" => tool_result(part, "tool_use_id", "content", parser)?,
        "server_tool_use" | "mcp_tool_use" => hosted_call(&kind, part)?,
        _ if kind.ends_with("_tool_result") => hosted_call(&kind, part)?,
        other => {
            let known = "text, images, audio, files, thinking, tool_use and tool_result";
            return Err(unknown("type", other, known));
        }
    };
    parts.push(read);
    Ok(())
}

/// A call with `arguments`, or with the `input` of a free-text tool.
pub(super) fn tool_call(
    id: String,
    mut call: Fields,
    parser: &mut RequestParser<'_>,
) -> Result<Part> {
    let name = flat_name(call.text("namespace")?.as_deref(), call.required("name")?);
    let arguments = match call.take("input") {
        Some(Value::String(text)) => json!({FREE_TEXT_ARGUMENT: text}),
        Some(arguments) => arguments,
        None => parser.arguments(&mut call, "arguments")?,
    };
    Ok(Part::ToolCall(ToolCall { id, name, arguments }))
}

/// A client may send what its tool returned as it is, without making text of it.
pub(super) fn tool_result(
    mut result: Fields,
    id_key: &str,
    key: &str,
    parser: &mut RequestParser<'_>,
) -> Result<Part> {
    let is_part = |value: &Value| value["type"].is_string();
    let is_data = result.peek(key).is_some_and(|value| match value {
        Value::String(_) => false,
        Value::Array(items) => !items.is_empty() && !items.iter().any(is_part),
        other => other["type"] != "text",
    });
    let content = match is_data {
        true => Vec::from_iter(result.take(key).map(|data| Part::Text(data.to_string()))),
        false => content(&mut result, key, parser)?,
    };
    let is_error = result.flag("is_error")?.unwrap_or(false);
    Ok(Part::ToolResult(ToolResult { call_id: result.required(id_key)?, content, is_error }))
}

/// What a vendor's own tool did, in a conversation that began with that vendor.
pub(super) fn hosted_call(kind: &str, mut call: Fields) -> Result<Part> {
    let mut activity = Activity::new(call.text("id")?.unwrap_or_default());
    activity.title = call.text("name")?.unwrap_or_else(|| kind.into());
    activity.input =
        call.take(call.first_of(["input", "action", "queries", "code", "arguments"])).into();
    activity.output = call.take(call.first_of(["content", "results", "outputs"])).into();
    activity.status = Status::Completed;
    Ok(Part::Activity(Box::new(activity)))
}

fn image(mut image: Fields) -> Result<Part> {
    refuse_references(&image)?;
    let key = image.first_of(["url", "image_url"]);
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

fn source(mut source: Fields, name: String, parser: &mut RequestParser<'_>) -> Result<Vec<Part>> {
    let media = match source.required("type")?.as_str() {
        "base64" => {
            media::from_base64("data", source.required("media_type")?, source.required("data")?)?
        }
        "text" => Media::new("text/plain", source.required("data")?),
        "content" => return content(&mut source, "content", parser),
        "url" => media::from_url("url", source.required("url")?)?,
        "file" => return Err(media::not_data("file_id")),
        other => return Err(unknown("type", other, "base64, text and content")),
    };
    Ok(vec![Part::file(name, media)])
}
