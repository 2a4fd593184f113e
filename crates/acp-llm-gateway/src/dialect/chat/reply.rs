use std::fmt::Display;

use acp_llm::Response;
use axum::body::Bytes;

use super::envelope::{Envelope, finish_reason};
use super::wire::{Choice, ChunkChoice, Completion, Delta, Message, ToolCall};
use crate::dialect::extension::{self, Extension, GAP};
use crate::dialect::{Dialect, Fields, Piece, RequestParser, SseBuffer};
use crate::dialect::{ToolShape, ToolShapes, Vendor, read};
use crate::error::{ApiError, Result};
use crate::usage::{Estimate, ReplyUsage};

pub(crate) struct Chat {
    envelope: Envelope,
    tool_shapes: ToolShapes,
    tool_calls: usize,
    is_mid_thought: bool,
}

impl Dialect for Chat {
    fn read(mut body: Fields, parser: &mut RequestParser<'_>) -> Result<Self> {
        read::refuse_other_shapes(&mut body)?;
        read::settings(&mut body, parser, &["verbosity", "prediction", "store"])?;
        parser.request.max_tokens = read::max_tokens(&mut body)?;
        parser.read_whole_conversation(&mut body)?;
        let request = &mut parser.request;
        let object = if request.stream { "chat.completion.chunk" } else { "chat.completion" };
        Ok(Self {
            envelope: Envelope::read(&mut body, request, "chatcmpl-", object)?,
            tool_shapes: std::mem::take(&mut request.tool_shapes),
            tool_calls: 0,
            is_mid_thought: false,
        })
    }

    fn tool_shape<'a>(&'a self, name: &'a str) -> ToolShape<'a> {
        self.tool_shapes.of(name)
    }

    fn body(self, mut response: Response, usage: &ReplyUsage) -> Bytes {
        let reasoning_content = extension::reasoning_blocks(&mut response).join(GAP);
        let Response { text, tool_calls, activity, .. } = &response;
        let calls = tool_calls.iter().map(|call| {
            let shape = self.tool_shape(&call.name);
            ToolCall::new(Some([&call.id, &call.name]), shape.kind, shape.input(call), None)
        });
        let message = Message {
            role: "assistant",
            refusal: (),
            annotations: [],
            content: (tool_calls.is_empty() || !text.is_empty()).then_some(text),
            reasoning_content,
            tool_calls: calls.collect(),
            acp_llm: (!activity.is_empty()).then(|| Extension::activity(activity)),
        };
        let finish_reason = finish_reason(&response);
        let choice = Choice { index: 0, message, logprobs: (), finish_reason };
        self.envelope.body(choice, &response, usage)
    }

    fn open(&mut self, _: &Estimate, out: &mut SseBuffer) {
        self.write(Delta::First { role: "assistant", content: "" }, None, out);
    }

    fn piece(&mut self, piece: Piece<'_>, out: &mut SseBuffer) {
        match piece {
            Piece::Text(content) => self.write(Delta::Text { content }, None, out),
            Piece::Reasoning(reasoning_content) => {
                self.is_mid_thought = true;
                self.write(Delta::Reasoning { reasoning_content }, None, out);
            }
            Piece::Plan(plan) => self.write_paragraph(plan, None, out),
            // The record is outside the delta, since SDKs join the strings of successive deltas.
            Piece::Activity(activity) => {
                let record = Extension::activity(std::slice::from_ref(&activity));
                self.write_paragraph(&activity, Some(record), out);
            }
            Piece::Arguments { id, name, text, is_first } => {
                self.tool_calls += usize::from(is_first);
                let (head, kind) = (is_first.then_some([id, name]), self.tool_shape(name).kind);
                let tool_calls =
                    [ToolCall::new(head, kind, text.into(), Some(self.tool_calls - 1))];
                self.write(Delta::ToolCall { tool_calls }, None, out);
            }
            Piece::CallEnd(_) => {}
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        self.write(Delta::Empty {}, None, out);
    }

    fn finish(&mut self, response: Response, usage: &ReplyUsage, out: &mut SseBuffer) {
        let finish_reason = Some(finish_reason(&response));
        let last = ChunkChoice { index: 0, delta: Delta::Empty {}, finish_reason };
        self.envelope.finish(last, &response, usage, out);
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        out.data(Vendor::OpenAi.error(error));
    }
}

impl Chat {
    fn write(&self, delta: Delta<'_>, acp_llm: Option<Extension<'_>>, out: &mut SseBuffer) {
        let choices = [ChunkChoice { index: 0, delta, finish_reason: None }];
        out.data(Completion { acp_llm, ..self.envelope.around(&choices) });
    }

    /// Reasoning that stands apart from the thoughts before and after it.
    fn write_paragraph(
        &mut self,
        text: &impl Display,
        acp_llm: Option<Extension<'_>>,
        out: &mut SseBuffer,
    ) {
        if std::mem::take(&mut self.is_mid_thought) {
            self.write(Delta::Reasoning { reasoning_content: GAP }, None, out);
        }
        self.write(Delta::Reasoning { reasoning_content: &format!("{text}{GAP}") }, acp_llm, out);
    }
}
