//! Rig's messages as the library's.

use acp_llm::{Media, Message, Part, Role, ToolCall, ToolResult};
use rig_core::error::EncodeError;
use rig_core::message::{
    self as rig, AssistantContent, DocumentMediaType, DocumentSourceKind as Source, MimeType,
    ToolResultContent, UserContent,
};

use crate::activity_record;

type Result<T> = std::result::Result<T, EncodeError>;

pub(crate) fn translate(message: rig::Message) -> Result<Message> {
    let (role, parts): (_, Result<Vec<_>>) = match message {
        rig::Message::System { content } => return Ok(Message::system(content)),
        rig::Message::User { content } => (Role::User, content.into_iter().map(user).collect()),
        rig::Message::Assistant(answer) => {
            (Role::Assistant, answer.content.into_iter().filter_map(assistant).collect())
        }
    };
    Ok(Message::new(role, parts?))
}

fn user(content: UserContent) -> Result<Part> {
    match content {
        UserContent::Text(text) => Ok(Part::Text(text.text)),
        UserContent::ToolResult(result) => Ok(Part::ToolResult(ToolResult {
            call_id: result.call.to_string(),
            content: result.content.into_iter().map(result_part).collect::<Result<_>>()?,
            is_error: result.is_error,
        })),
        UserContent::Image(it) => attachment("image", it.data, it.media_type),
        UserContent::Audio(it) => attachment("recording", it.data, it.media_type),
        UserContent::Video(it) => attachment("video", it.data, it.media_type),
        UserContent::Document(it) => {
            let is_text = matches!(it.data, Source::String(_));
            let media_type = if is_text { Some(DocumentMediaType::TXT) } else { it.media_type };
            attachment("document", it.data, media_type)
        }
    }
}

/// Reasoning, and so plans, are not told to the agent again.
fn assistant(content: AssistantContent) -> Option<Result<Part>> {
    match content {
        AssistantContent::Text(text) => Some(Ok(Part::Text(text.text))),
        AssistantContent::ToolCall(call) => Some(Ok(Part::ToolCall(ToolCall {
            id: call.id.to_string(),
            name: call.function.name.into(),
            arguments: call.function.arguments.into(),
        }))),
        AssistantContent::Image(it) => Some(attachment("image", it.data, it.media_type)),
        other => activity_record(&other).map(|activity| Ok(Part::Activity(Box::new(activity)))),
    }
}

fn result_part(content: ToolResultContent) -> Result<Part> {
    match content {
        ToolResultContent::Text(text) => Ok(Part::Text(text.text)),
        ToolResultContent::Json { value } => Ok(Part::Text(value.to_string())),
        ToolResultContent::Image(it) => attachment("image", it.data, it.media_type),
    }
}

fn attachment(what: &str, source: Source, media_type: Option<impl MimeType>) -> Result<Part> {
    let mime_type = media_type
        .map(|it| it.to_mime_type().to_owned())
        .ok_or_else(|| EncodeError::request(format!("the {what} has no media type; give it one")));
    let media = match source {
        Source::Base64(base64) => Media { mime_type: mime_type?, base64 },
        Source::Raw(bytes) => Media::new(mime_type?, bytes),
        Source::String(text) => Media::new(mime_type?, text),
        Source::Url(_) | Source::FileId(_) | Source::Unknown => {
            return Err(EncodeError::request(format!(
                "an agent cannot be sent the {what} by URL or file id; send its bytes"
            )));
        }
    };
    Ok(Part::file(what, media))
}
