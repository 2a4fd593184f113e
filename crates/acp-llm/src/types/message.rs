use std::mem::take;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{Activity, Error, Result, ToolCall, ToolResult, encoding};

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Instructions. Those that open a conversation are its system prompt.
    System,
    /// The caller. Tool results are parts of a user message.
    User,
    /// The agent.
    Assistant,
}

/// One message of a conversation.
///
/// ```
/// # use acp_llm::{Message, Part};
/// # let png = [0u8; 4];
/// let message = Message::user("What is this?").with(Part::image("image/png", png));
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<Part>,
    /// Whether this is an answer that was cancelled before its end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
}

impl Message {
    /// A message with any parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { role, parts: parts.into_iter().collect(), cancelled: false }
    }

    /// Instructions for the agent.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, [Part::Text(text.into())])
    }

    /// A message from the caller.
    pub fn user(part: impl Into<Part>) -> Self {
        Self::new(Role::User, [part.into()])
    }

    /// An earlier answer.
    pub fn assistant(part: impl Into<Part>) -> Self {
        Self::new(Role::Assistant, [part.into()])
    }

    /// The results of the tool calls that ended the last answer.
    pub fn tool_results(results: impl IntoIterator<Item = ToolResult>) -> Self {
        Self::new(Role::User, results.into_iter().map(Part::ToolResult))
    }

    /// Adds a part.
    #[must_use]
    pub fn with(mut self, part: impl Into<Part>) -> Self {
        self.parts.push(part.into());
        self
    }

    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }
}

/// A piece of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// An image.
    Image(Media),
    /// A recording.
    Audio(Media),
    /// Any other file.
    File(File),
    /// In an earlier answer: the agent's use of a tool of its own.
    Activity(Box<Activity>),
    /// In an earlier answer: a call of one of the caller's tools.
    ToolCall(ToolCall),
    /// In a user message: what such a call gave.
    ToolResult(ToolResult),
}

impl Part {
    /// An image, from its bytes.
    pub fn image(mime_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::Image(Media::new(mime_type, bytes))
    }

    /// A recording, from its bytes.
    pub fn audio(mime_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::Audio(Media::new(mime_type, bytes))
    }

    /// An image, a recording or another file, as the media type says.
    pub fn file(name: impl Into<String>, media: Media) -> Self {
        match media.mime_type.split_once('/') {
            Some(("image", format)) if format != "svg+xml" => Self::Image(media),
            Some(("audio", _)) => Self::Audio(media),
            _ => Self::File(File { name: name.into(), media, path: None }),
        }
    }

    /// Makes a file that came as data what [`file`](Self::file) would have made of it.
    pub(super) fn follow_media_type(&mut self) {
        match self {
            Self::File(File { name, media, path: None }) => {
                let media = Media {
                    mime_type: take(&mut media.mime_type),
                    base64: take(&mut media.base64),
                };
                *self = Self::file(take(name), media);
            }
            Self::ToolResult(result) => result.content.iter_mut().for_each(Self::follow_media_type),
            _ => {}
        }
    }

    /// The text of a text part.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&String> for Part {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// Bytes with their media type. They are kept in base64, which both ACP and model APIs use.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Media {
    /// Such as `image/png`.
    pub mime_type: String,
    /// The bytes, in standard base64.
    pub base64: String,
}

impl Media {
    /// Encodes `bytes`.
    pub fn new(mime_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self { mime_type: mime_type.into(), base64: BASE64_STANDARD.encode(bytes) }
    }
}

/// A file that is neither an image nor a recording.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct File {
    /// Its name, as the agent is told it.
    pub name: String,
    /// Its content.
    pub media: Media,
    /// Where it lies, for an agent that cannot be sent its content but can read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

impl File {
    /// The content, if it is text. Text in another encoding is an error, as an agent would garble it.
    pub(crate) fn text(&self) -> Result<Option<String>> {
        let Self { name, media, .. } = self;
        let bytes = BASE64_STANDARD.decode(&media.base64).map_err(|cause| {
            Error::invalid(format!("the file {name:?} is not valid base64: {cause}"))
        })?;
        let essence = media.mime_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        if essence == "application/pdf" {
            return Ok(None);
        }
        // Many text files have no telling type, but hardly a binary file is without a zero.
        let is_meant_as_text = essence.starts_with("text/")
            || ["/json", "+json", "/xml", "+xml", "yaml"].iter().any(|end| essence.ends_with(end))
            || !bytes.contains(&0);
        match encoding::decode(&bytes) {
            None if is_meant_as_text => Err(Error::invalid(format!(
                "cannot send the file {name:?}: {}",
                encoding::NOT_UTF8
            ))),
            text => Ok(text.map(Into::into)),
        }
    }
}
