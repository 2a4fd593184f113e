use std::fmt::Display;

use acp_llm::{Event, FinishReason, Response, ToolCall, Usage};
use axum::body::Bytes;
use serde_json::{Value, json};

use crate::dialect::extension::{self, ActivityRecords, EXTENSION_FIELD, GAP};
use crate::dialect::{Dialect, Fields, RequestParser, SseBuffer, Vendor, new_id, unix_time};
use crate::error::{ApiError, Result};

pub(crate) struct Chat {
    /// What the reply, or each chunk of it, begins with, up to the value of `choices`.
    head: Bytes,
    includes_usage: bool,
    tool_calls: usize,
    is_mid_thought: bool,
}

impl Dialect for Chat {
    fn read(mut body: Fields, parser: &mut RequestParser<'_>) -> Result<Self> {
        super::request::read(&mut body, parser)?;
        let includes_usage = body.object("stream_options", |mut it| it.flag("include_usage"))?;
        let mut head = SseBuffer::default();
        head.raw(match parser.request.stream {
            true => r#"data: {"object":"chat.completion.chunk""#,
            false => r#"{"object":"chat.completion""#,
        });
        head.field("id", &new_id("chatcmpl-")).field("created", &unix_time());
        head.field("model", &parser.request.model).raw(r#","choices":"#);
        Ok(Self {
            head: head.take(),
            includes_usage: includes_usage.flatten().unwrap_or(false),
            tool_calls: 0,
            is_mid_thought: false,
        })
    }

    fn body(self, mut response: Response) -> Bytes {
        let reasoning = extension::reasoning_blocks(&mut response).join(GAP);
        let Response { text, tool_calls, activity, .. } = &response;
        let mut out = SseBuffer::default();
        out.raw(&self.head).raw(r#"[{"index":0,"message":{"role":"assistant","refusal":null"#);
        out.raw(r#","annotations":[]"#);
        out.field("content", &(tool_calls.is_empty() || !text.is_empty()).then_some(text));
        if !reasoning.is_empty() {
            out.field("reasoning_content", &reasoning);
        }
        if !tool_calls.is_empty() {
            out.field("tool_calls", &tool_calls.iter().map(tool_call).collect::<Value>());
        }
        if !activity.is_empty() {
            out.field(EXTENSION_FIELD, &ActivityRecords { activity });
        }
        out.raw(r#"},"logprobs":null"#).field("finish_reason", finish_reason(&response)).raw("}]");
        if response.usage.total_tokens().is_some() {
            out.field("usage", &usage(&response.usage));
        }
        out.field(EXTENSION_FIELD, &extension::summary(&response)).raw("}").take()
    }

    fn open(&mut self, out: &mut SseBuffer) {
        self.chunk(out, |delta| delta.raw(r#""role":"assistant","content":"""#)).end();
    }

    fn event(&mut self, event: Event, out: &mut SseBuffer) {
        match event {
            Event::Text(text) => self.chunk(out, |it| it.raw(r#""content":"#).json(&text)).end(),
            Event::Reasoning(text) => {
                self.is_mid_thought = true;
                self.reasoning(out, &text).end();
            }
            Event::Plan(plan) => self.reasoning_block(out, &plan).end(),
            // The record is outside the delta, since SDKs join the strings of successive deltas.
            Event::Activity(activity) => {
                let records = ActivityRecords { activity: std::slice::from_ref(&activity) };
                self.reasoning_block(out, &activity).field(EXTENSION_FIELD, &records).end();
            }
            Event::ToolCall(call) => {
                let mut call = tool_call(&call);
                call["index"] = self.tool_calls.into();
                self.tool_calls += 1;
                self.chunk(out, |delta| delta.raw(r#""tool_calls":"#).json(&[call])).end();
            }
            _ => {}
        }
    }

    fn keep_alive(&mut self, out: &mut SseBuffer) {
        self.chunk(out, |delta| delta).end();
    }

    fn finish(&mut self, response: Response, out: &mut SseBuffer) {
        out.raw(&self.head).raw(r#"[{"index":0,"delta":{}"#);
        out.field("finish_reason", finish_reason(&response)).raw("}]");
        out.field(EXTENSION_FIELD, &extension::summary(&response)).end();
        if self.includes_usage {
            out.raw(&self.head).raw("[]").field("usage", &usage(&response.usage)).end();
        }
        out.raw("data: [DONE]\n\n");
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        out.raw("data: ").json(&Vendor::OpenAi.error(error)).raw("\n\n");
    }
}

impl Chat {
    /// Writes a chunk, all but its end.
    fn chunk<'a>(
        &self,
        out: &'a mut SseBuffer,
        delta: impl FnOnce(&mut SseBuffer) -> &mut SseBuffer,
    ) -> &'a mut SseBuffer {
        delta(out.raw(&self.head).raw(r#"[{"index":0,"delta":{"#))
            .raw(r#"},"finish_reason":null}]"#)
    }

    fn reasoning<'a>(&self, out: &'a mut SseBuffer, text: &str) -> &'a mut SseBuffer {
        self.chunk(out, |delta| delta.raw(r#""reasoning_content":"#).json(text))
    }

    fn reasoning_block<'a>(
        &mut self,
        out: &'a mut SseBuffer,
        block: &impl Display,
    ) -> &'a mut SseBuffer {
        if std::mem::take(&mut self.is_mid_thought) {
            self.reasoning(out, GAP).end();
        }
        self.reasoning(out, &format!("{block}{GAP}"))
    }
}

fn tool_call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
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
