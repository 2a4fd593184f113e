//! Reads a chunk whose content is no single block of text.

use serde::Deserialize;
use serde_json::Value;

use super::frame::{Chunk, Speaker};
use crate::types::text_at;

/// None if the update is no chunk. The inner None is a chunk whose content cannot be read.
pub(super) fn chunk_in(update: &Value) -> Option<Option<Chunk>> {
    let speaker = Speaker::deserialize(&update["sessionUpdate"]).ok()?;
    Some(as_markdown(&update["content"]).map(|text| Chunk {
        speaker,
        text: text.into(),
        message_id: update.get("messageId").filter(|id| !id.is_null()).map(Value::to_string),
        meta: update.get("_meta").cloned().map(Box::new),
    }))
}

/// Text is the one form that every interface has for an answer, and Markdown has room in it for
/// links and for media.
fn as_markdown(content: &Value) -> Option<String> {
    let block = match content {
        Value::String(text) => return Some(text.clone()),
        Value::Array(blocks) => return blocks.iter().map(as_markdown).collect(),
        _ => content.get("resource").unwrap_or(content),
    };
    if let Some(text) = block["text"].as_str() {
        return Some(text.into());
    }
    let media_type = block["mimeType"].as_str().unwrap_or("application/octet-stream");
    let data =
        ["data", "blob"].iter().find_map(|key| block[key].as_str().filter(|it| !it.is_empty()));
    let target = match data {
        Some(data) => format!("data:{media_type};base64,{data}"),
        None => text_at(block, "uri")?,
    };
    let is_image =
        content["type"] == "image" || (data.is_some() && media_type.starts_with("image/"));
    let label = ["name", "title", "uri"].iter().find_map(|key| block[key].as_str());
    let label = label.or(content["type"].as_str()).unwrap_or_default();
    let label = label.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    let target = target.replace(' ', "%20").replace('(', "%28").replace(')', "%29");
    Some(format!("{}[{label}]({target})", if is_image { "!" } else { "" }))
}
