//! Anthropic's Messages.

mod reply;
mod request;
mod wire;

use acp_llm::Part;

pub(crate) use reply::Messages;

use super::ModelRequest;
use crate::size::json_length;

/// The estimate by which the library cuts answers.
const BYTES_A_TOKEN: usize = 4;
/// About what Anthropic counts for an image of the largest size that it does not scale down.
const TOKENS_AN_IMAGE: usize = 1600;

pub(crate) fn estimate_tokens(request: &ModelRequest) -> usize {
    let parts = request.messages.iter().flat_map(|message| &message.parts);
    let bytes: usize = parts.map(bytes_of).chain(request.tools.iter().map(json_length)).sum();
    bytes.div_ceil(BYTES_A_TOKEN)
}

fn bytes_of(part: &Part) -> usize {
    match part {
        Part::Text(text) => text.len(),
        Part::Image(_) => TOKENS_AN_IMAGE * BYTES_A_TOKEN,
        Part::File(file) => file.media.base64.len() / 4 * 3,
        Part::ToolResult(result) => result.content.iter().map(bytes_of).sum(),
        other => json_length(other),
    }
}
