use std::fmt::Display;

use acp_llm::{Event, FinishReason, Response, Usage};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::wire::{Choice, ChunkChoice, Completion, Delta, Message, ToolCall};
use crate::dialect::extension::{self, Extension, GAP};
use crate::dialect::{Dialect, Fields, RequestParser, SseBuffer, ToolShapes, Vendor, read};
use crate::dialect::{into_bytes, new_id, to_json, unix_time};
use crate::error::{ApiError, Result};

pub(crate) struct Chat {
    id: String,
    created: u64,
    model: String,
    includes_usage: bool,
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
        let includes_usage = body.object("stream_options", |mut it| it.flag("include_usage"))?;
        Ok(Self {
            id: new_id("chatcmpl-"),
            created: unix_time(),
            model: parser.request.model.clone(),
            includes_usage: includes_usage.flatten().unwrap_or(false),
            tool_shapes: std::mem::take(&mut parser.request.tool_shapes),
            tool_calls: 0,
            is_mid_thought: false,
        })
    }

    fn body(self, mut response: Response) -> Bytes {
        let reasoning_content = extension::reasoning_blocks(&mut response).join(GAP);
        let Response { text, tool_calls, activity, .. } = &response;
        let message = Message {
            role: "assistant",
            refusal: (),
            annotations: [],
            content: (tool_calls.is_empty() || !text.is_empty()).then_some(text),
            reasoning_content,
            tool_calls: tool_calls
                .iter()
                .map(|call| ToolCall::new(call, &self.tool_shapes, None))
                .collect(),
            acp_llm: (!activity.is_empty()).then(|| Extension::activity(activity)),
        };
        let finish_reason = finish_reason(&response);
        let choices = [Choice { index: 0, message, logprobs: (), finish_reason }];
        into_bytes(to_json(&Completion {
            object: "chat.completion",
            usage: response.usage.total_tokens().map(|_| usage(&response.usage)),
            acp_llm: Some(Extension::summary(&response)),
            ..self.chunk(&choices)
        }))
    }

    fn open(&mut self, out: &mut SseBuffer) {
        self.write(Delta::First { role: "assistant", content: "" }, None, out);
    }

    fn event(&mut self, event: Event, out: &mut SseBuffer) {
        match event {
            Event::Text(text) => self.write(Delta::Text { content: &text }, None, out),
            Event::Reasoning(text) => {
                self.is_mid_thought = true;
                self.write(Delta::Reasoning { reasoning_content: &text }, None, out);
            }
            Event::Plan(plan) => self.write_paragraph(&plan, None, out),
            // The record is outside the delta, since SDKs join the strings of successive deltas.
            Event::Activity(activity) => {
                let record = Extension::activity(std::slice::from_ref(&activity));
                self.write_paragraph(&activity, Some(record), out);
            }
            Event::ToolCall(call) => {
                self.tool_calls += 1;
                let tool_calls =
                    [ToolCall::new(&call, &self.tool_shapes, Some(self.tool_calls - 1))];
                self.write(Delta::ToolCall { tool_calls }, None, out);
            }
            _ => {}
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        self.write(Delta::Empty {}, None, out);
    }

    fn finish(&mut self, response: Response, out: &mut SseBuffer) {
        let finish_reason = Some(finish_reason(&response));
        let last = [ChunkChoice { index: 0, delta: Delta::Empty {}, finish_reason }];
        out.data(Completion { acp_llm: Some(Extension::summary(&response)), ..self.chunk(&last) });
        if self.includes_usage {
            let usage = Some(usage(&response.usage));
            out.data(Completion { usage, ..self.chunk::<ChunkChoice<'_>>(&[]) });
        }
        out.done();
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        out.data(Vendor::OpenAi.error(error));
    }
}

impl Chat {
    fn chunk<'a, C>(&'a self, choices: &'a [C]) -> Completion<'a, C> {
        Completion {
            object: "chat.completion.chunk",
            id: &self.id,
            created: self.created,
            model: &self.model,
            choices,
            usage: None,
            acp_llm: None,
        }
    }

    fn write(&self, delta: Delta<'_>, acp_llm: Option<Extension<'_>>, out: &mut SseBuffer) {
        let choices = [ChunkChoice { index: 0, delta, finish_reason: None }];
        out.data(Completion { acp_llm, ..self.chunk(&choices) });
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

fn finish_reason(response: &Response) -> &'static str {
    match response.finish_reason {
        _ if !response.tool_calls.is_empty() => "tool_calls",
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => "length",
        FinishReason::Refusal => "content_filter",
        _ => "stop",
    }
}

fn usage(usage: &Usage) -> Value {
    let mut figures = json!({
        "prompt_tokens": usage.input_tokens.unwrap_or(0),
        "completion_tokens": usage.output_tokens.unwrap_or(0),
        "total_tokens": usage.total_tokens().unwrap_or(0),
    });
    let further = [
        ("prompt_tokens_details", usage.cached_input_tokens.map(|it| json!({"cached_tokens": it}))),
        (
            "completion_tokens_details",
            usage.reasoning_tokens.map(|it| json!({"reasoning_tokens": it})),
        ),
        ("context_used", usage.context_used.map(Value::from)),
        ("context_size", usage.context_size.map(Value::from)),
        ("cost", usage.cost.as_ref().map(|cost| cost.amount.into())),
        ("cost_currency", usage.cost.as_ref().map(|cost| cost.currency.as_str().into())),
    ];
    for (key, value) in further {
        if let Some(value) = value {
            figures[key] = value;
        }
    }
    figures
}
