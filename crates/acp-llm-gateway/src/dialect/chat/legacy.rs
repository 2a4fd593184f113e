//! The legacy Completions. An agent cannot continue a text, so the prompt is the user's message.

use acp_llm::{Message, Response};
use axum::body::Bytes;

use super::envelope::{Envelope, finish_reason};
use super::wire::TextChoice;
use crate::dialect::{Dialect, Fields, Piece, RequestParser, SseBuffer, Vendor, missing, read};
use crate::error::{ApiError, Result};
use crate::usage::{Estimate, ReplyUsage};

pub(crate) struct LegacyCompletions(Envelope);

impl Dialect for LegacyCompletions {
    fn read(mut body: Fields, parser: &mut RequestParser<'_>) -> Result<Self> {
        read::refuse_other_shapes(&mut body)?;
        body.refuse(&[
            ("suffix", "say in the prompt what comes after the gap"),
            ("echo", "put the prompt before the answer yourself"),
            ("tools", "use /v1/chat/completions"),
        ])?;
        read::settings(&mut body, parser, &[])?;
        let request = &mut parser.request;
        request.max_tokens = read::max_tokens(&mut body)?;
        let mut prompts = body.texts("prompt")?;
        if prompts.len() > 1 {
            return Err(ApiError::field("prompt", "must be one text; send a request for each"));
        }
        let prompt = prompts.pop().filter(|prompt| !prompt.trim().is_empty());
        request.messages.push(Message::user(prompt.ok_or_else(|| missing("prompt"))?));
        request.conversation_field = "prompt";
        Envelope::read(&mut body, request, "cmpl-", "text_completion").map(Self)
    }

    fn body(self, response: Response, usage: &ReplyUsage) -> Bytes {
        self.0.body(choice(&response.text, Some(finish_reason(&response))), &response, usage)
    }

    fn open(&mut self, _: &Estimate, _: &mut SseBuffer) {}

    fn piece(&mut self, piece: Piece<'_>, out: &mut SseBuffer) {
        if let Piece::Text(text) = piece {
            out.data(self.0.around(&[choice(text, None)]));
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        self.piece(Piece::Text(""), out);
    }

    fn finish(&mut self, response: Response, usage: &ReplyUsage, out: &mut SseBuffer) {
        self.0.finish(choice("", Some(finish_reason(&response))), &response, usage, out);
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        out.data(Vendor::OpenAi.error(error));
    }
}

fn choice<'a>(text: &'a str, finish_reason: Option<&'static str>) -> TextChoice<'a> {
    TextChoice { index: 0, text, logprobs: (), finish_reason }
}
