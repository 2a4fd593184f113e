//! A reply's token counts, with the meaning that they have in a model API.
//!
//! An agent counts by the turn, which can take many calls of its model and span many replies.
//! Clients take the input for the size of their context, and would summarise it away at such a sum.

use acp_llm::{FinishReason, Message, Part, Response, Role};

use crate::size::json_length;

const BYTES_A_TOKEN: usize = 4;
/// Most of a PDF's or a recording's bytes are not words.
const BINARY_BYTES_A_TOKEN: usize = 64;
/// About what Anthropic counts for an image of the largest size that it does not scale down.
const TOKENS_AN_IMAGE: usize = 1600;

#[derive(Clone, Copy, Default)]
pub(crate) struct ReplyUsage {
    /// The request's whole context, with what was read from and written to a cache.
    pub input: u64,
    pub cached_input: Option<u64>,
    pub cache_write: Option<u64>,
    /// With the reasoning.
    pub output: u64,
    pub reasoning: Option<u64>,
    pub is_estimated: bool,
}

/// What the gateway itself can count of a request and its reply.
#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    pub input: u64,
    /// The request has tool results, so its turn may have begun in an earlier request.
    continues_turn: bool,
    max_output: Option<u64>,
    /// A stream's response does not keep its text.
    pub streamed_text_bytes: usize,
}

impl ReplyUsage {
    pub(crate) fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Estimate {
    /// `other_bytes` are those of the tools and the schema.
    pub(crate) fn new(messages: &[Message], other_bytes: usize, max_output: Option<u64>) -> Self {
        let bytes: usize = messages.iter().flat_map(|it| &it.parts).map(text_bytes).sum();
        let unanswered = messages.iter().rev().take_while(|it| it.role != Role::Assistant);
        let continues_turn =
            unanswered.flat_map(|it| &it.parts).any(|it| matches!(it, Part::ToolResult(_)));
        let input = tokens(bytes + other_bytes);
        Self { input, continues_turn, max_output, streamed_text_bytes: 0 }
    }

    /// The agent's figures where they are of this request and this reply, and else estimates.
    pub(crate) fn usage_of(&self, response: &Response) -> ReplyUsage {
        let told = &response.usage;
        let is_of_this_reply = told.is_one_call || !self.continues_turn;
        // A sum that is no larger than the request overstates nothing.
        let is_small = |sum| is_of_this_reply && told.context_used.is_none() && sum <= self.input;
        let is_context = |count| told.is_one_call || is_small(count);
        // Some agents give zero for what they do not know.
        let told_input = told.input_tokens.filter(|count| *count > 0 && is_context(*count));
        let told_output = told.output_tokens.filter(|count| *count > 0 && is_of_this_reply);
        let output = told_output.unwrap_or_else(|| self.output_of(response));
        // The agent's reading has its own prompt too, but can be from before the last results.
        let context = told.context_used.unwrap_or(0).saturating_sub(output).max(self.input);
        ReplyUsage {
            input: told_input.unwrap_or(context),
            cached_input: told_input.and(told.cached_input_tokens),
            cache_write: told_input.and(told.cache_write_tokens),
            output,
            reasoning: told_output.and(told.reasoning_tokens),
            is_estimated: told_input.is_none() || told_output.is_none(),
        }
    }

    fn output_of(&self, response: &Response) -> u64 {
        let calls = response.tool_calls.iter().map(|it| it.name.len() + json_length(&it.arguments));
        let text = response.text.len().max(self.streamed_text_bytes);
        let count = tokens(text + response.reasoning.len() + calls.sum::<usize>());
        let cap = self.max_output.filter(|_| response.finish_reason == FinishReason::MaxTokens);
        cap.map_or(count, |cap| count.min(cap))
    }
}

fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}

/// The length of a text that has as many tokens.
fn text_bytes(part: &Part) -> usize {
    let decoded = |base64: &str| base64.len() / 4 * 3;
    let binary = |base64| decoded(base64) / BINARY_BYTES_A_TOKEN * BYTES_A_TOKEN;
    match part {
        Part::Text(text) => text.len(),
        Part::Image(_) => TOKENS_AN_IMAGE * BYTES_A_TOKEN,
        Part::Audio(media) => binary(&media.base64),
        Part::File(file) if file.media.mime_type == "application/pdf" => binary(&file.media.base64),
        Part::File(file) => decoded(&file.media.base64),
        Part::ToolResult(result) => result.content.iter().map(text_bytes).sum(),
        Part::ToolCall(call) => call.name.len() + json_length(&call.arguments),
        other => json_length(other),
    }
}
