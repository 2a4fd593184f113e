use std::collections::HashMap;
use std::sync::Arc;

use acp_llm::{Activity, Event, FinishReason, Response};
use axum::body::Bytes;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::events::EventWriter;
use super::item::{Content, Item, RESPONSE_PREFIX, ShapedCall};
use super::wire::{self, ErrorEvent, FIXED_SETTINGS, ResponseEvent, Settings};
use crate::dialect::extension::{self, Extension};
use crate::dialect::{Dialect, Fields, Piece, RequestParser, SseBuffer, ToolShape, ToolShapes};
use crate::dialect::{Vendor, into_bytes, new_id, to_json, unix_time};
use crate::error::{ApiError, Result};
use crate::size;
use crate::store::{PendingResponse, ResponseStore};
use crate::usage::{Estimate, ReplyUsage};

/// About the size of an item's JSON without its content.
const ITEM_BYTES: usize = 200;

pub(crate) struct Responses {
    id: String,
    created: u64,
    settings: Settings,
    /// About the size of the response so far.
    bytes: usize,
    pending: Option<PendingResponse>,
    shows_activity: bool,
    tool_shapes: Arc<ToolShapes>,
    items: Vec<Item>,
    /// The index of each activity among the items.
    indexes: HashMap<String, usize>,
    events: EventWriter,
}

impl Dialect for Responses {
    fn read(body: Fields, parser: &mut RequestParser<'_>) -> Result<Self> {
        let (settings, pending) = super::request::read(body, parser)?;
        Ok(Self {
            id: new_id(RESPONSE_PREFIX),
            created: unix_time(),
            bytes: size::json_length(&settings),
            settings,
            pending,
            shows_activity: parser.config.mcp_calls,
            tool_shapes: Arc::new(std::mem::take(&mut parser.request.tool_shapes)),
            items: Vec::new(),
            indexes: HashMap::new(),
            events: EventWriter::default(),
        })
    }

    fn stored_bytes(body: &Fields, store: &ResponseStore) -> usize {
        super::request::stored_bytes(body, store)
    }

    /// An event that ends a text repeats it, and every other step repeats the whole response.
    fn repeated_bytes(&self, event: Option<&Event>) -> usize {
        let open = self.items.last().filter(|item| item.is_open()).map(|item| &item.content);
        match (event, open) {
            (None, _) => self.bytes + self.items.len() * ITEM_BYTES,
            (Some(Event::Text(_)), Some(Content::Text(_)))
            | (Some(Event::Reasoning(_)), Some(Content::Reasoning(_))) => 0,
            (Some(_), Some(Content::Text(text) | Content::Reasoning(text))) => text.len(),
            (Some(_), _) => 0,
        }
    }

    fn tool_shape<'a>(&'a self, name: &'a str) -> ToolShape<'a> {
        self.tool_shapes.of(name)
    }

    fn body(mut self, mut response: Response, usage: &ReplyUsage) -> Bytes {
        let activity = std::mem::take(&mut response.activity);
        let activity = activity.into_iter().filter(|_| self.shows_activity);
        let text = Some(std::mem::take(&mut response.text)).filter(|text| !text.is_empty());
        let calls = std::mem::take(&mut response.tool_calls);
        let contents =
            (extension::reasoning_blocks(&mut response).into_iter().map(Content::Reasoning))
                .chain(activity.map(|activity| Content::Activity(Arc::new(activity))))
                .chain(text.map(Content::Text))
                .chain(calls.into_iter().map(|it| ShapedCall::whole(it, &self.tool_shapes).into()));
        let items = contents.enumerate().map(|(index, it)| Item::new(&self.id, index, it));
        self.items = items.collect();
        self.items.iter_mut().for_each(|item| item.status = "completed");
        if let Some(last) = self.items.last_mut() {
            last.status = status(&response);
        }
        let body = into_bytes(self.finished_json(&response, usage));
        self.save(body.clone());
        body
    }

    fn open(&mut self, _: &Estimate, out: &mut SseBuffer) {
        self.write_unfinished("response.created", None, out);
        self.keep_alive(out);
    }

    fn piece(&mut self, piece: Piece<'_>, out: &mut SseBuffer) {
        match piece {
            Piece::Text(more) => self.append(Content::Text, more, out),
            Piece::Reasoning(more) => self.append(Content::Reasoning, more, out),
            Piece::Plan(plan) => {
                self.close_prose(out);
                self.append(Content::Reasoning, &plan.to_string(), out);
                self.close_prose(out);
            }
            Piece::Activity(activity) if self.shows_activity => self.activity(activity, out),
            Piece::Activity(_) => {}
            Piece::Arguments { id, name, text, is_first } => {
                if is_first {
                    self.add(ShapedCall::begun(id, name, &self.tool_shapes).into(), out);
                }
                self.extend(self.items.len() - 1, text, out);
            }
            Piece::CallEnd(whole) => {
                if let Some(Item { content: Content::ToolCall(call), .. }) = self.items.last_mut() {
                    call.arguments = Some(whole.arguments);
                    self.close(self.items.len() - 1, "completed", out);
                }
            }
        }
    }

    /// With the output so far, as SDKs take this event's response for their own.
    fn keep_alive(&mut self, out: &mut SseBuffer) {
        self.write_unfinished("response.in_progress", None, out);
    }

    fn finish(&mut self, response: Response, usage: &ReplyUsage, out: &mut SseBuffer) {
        let status = status(&response);
        (0..self.items.len()).for_each(|index| self.close(index, status, out));
        let json = self.finished_json(&response, usage);
        self.events.write(&format!("response.{status}"), ResponseEvent { response: &json }, out);
        self.save(into_bytes(json));
    }

    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer) {
        let (message, param) = (&*error.message(), error.param.as_deref());
        let nested = &Vendor::OpenAi.error(error)["error"];
        let event = ErrorEvent { code: error.code, message, param, error: nested };
        self.events.write("error", event, out);
        let open = self.items.iter_mut().filter(|item| item.is_open());
        open.for_each(|item| item.status = "incomplete");
        // Codex goes by this code, and would try again after a `server_error`.
        let code = match error.status.as_u16() {
            429 => "rate_limit_exceeded",
            _ if error.code == "context_length_exceeded" => error.code,
            400 => "invalid_prompt",
            _ => "server_error",
        };
        let error = json!({"code": code, "message": message});
        self.write_unfinished("response.failed", Some(error), out);
    }
}

impl Responses {
    /// Adds text to the open item of that kind, or to a new one.
    fn append(&mut self, kind: fn(String) -> Content, more: &str, out: &mut SseBuffer) {
        let empty = kind(String::new());
        let same =
            |item: &Item| std::mem::discriminant(&item.content) == std::mem::discriminant(&empty);
        let index = match self.items.last() {
            Some(last) if last.is_open() && same(last) => self.items.len() - 1,
            _ => self.add(empty, out),
        };
        self.extend(index, more, out);
    }

    fn extend(&mut self, index: usize, more: &str, out: &mut SseBuffer) {
        self.bytes += more.len();
        let item = &mut self.items[index];
        if let Content::Text(text)
        | Content::Reasoning(text)
        | Content::ToolCall(ShapedCall { input: text, .. }) = &mut item.content
        {
            text.push_str(more);
        }
        self.events.delta(item, more, out);
    }

    fn activity(&mut self, activity: Arc<Activity>, out: &mut SseBuffer) {
        self.bytes += Event::Activity(activity.clone()).size();
        let is_final = activity.status.is_final();
        let index = match self.indexes.get(&activity.id).copied() {
            Some(index) => {
                self.items[index].content = Content::Activity(activity);
                index
            }
            None => {
                self.indexes.insert(activity.id.clone(), self.items.len());
                self.add(Content::Activity(activity), out)
            }
        };
        if is_final {
            self.close(index, "completed", out);
        }
    }

    fn add(&mut self, content: Content, out: &mut SseBuffer) -> usize {
        self.close_prose(out);
        let index = self.items.len();
        let item = Item::new(&self.id, index, content);
        self.events.added(&item, out);
        self.items.push(item);
        index
    }

    /// Closes the last item if it is text or reasoning. Activity stays open until it ends.
    fn close_prose(&mut self, out: &mut SseBuffer) {
        if let Some(Item { content: Content::Text(_) | Content::Reasoning(_), .. }) =
            self.items.last()
        {
            self.close(self.items.len() - 1, "completed", out);
        }
    }

    fn close(&mut self, index: usize, status: &'static str, out: &mut SseBuffer) {
        let item = &mut self.items[index];
        if item.is_open() {
            item.status = if item.is_cut_call() { "incomplete" } else { status };
            self.events.done(item, out);
        }
    }

    fn write_unfinished(&mut self, name: &str, error: Option<Value>, out: &mut SseBuffer) {
        let status = if error.is_some() { "failed" } else { "in_progress" };
        // Taken out, since the response borrows all of `self`.
        let mut events = std::mem::take(&mut self.events);
        let response = wire::Response { error, ..self.to_wire(status) };
        events.write(name, ResponseEvent { response }, out);
        self.events = events;
    }

    fn finished_json(&self, response: &Response, usage: &ReplyUsage) -> Box<RawValue> {
        let reason = incomplete_reason(response);
        to_json(&wire::Response {
            completed_at: reason.is_none().then(unix_time),
            incomplete_details: reason.map(|reason| json!({"reason": reason})),
            usage: Some(figures(usage)),
            acp_llm: Some(Extension::summary(response)),
            ..self.to_wire(status(response))
        })
    }

    /// It must come before the caller can see the finished response, and so ask for it.
    fn save(&mut self, body: Bytes) {
        if let Some(pending) = self.pending.take() {
            pending.save(&self.id, body, self.items.drain(..).map(Item::into_part));
        }
    }

    fn to_wire(&self, status: &'static str) -> wire::Response<'_> {
        wire::Response {
            id: &self.id,
            status,
            created_at: self.created,
            settings: &self.settings,
            fixed_settings: FIXED_SETTINGS,
            output: self.items.iter().map(Item::to_wire).collect(),
            error: None,
            completed_at: None,
            incomplete_details: None,
            usage: None,
            acp_llm: None,
        }
    }
}

fn incomplete_reason(response: &Response) -> Option<&'static str> {
    match response.finish_reason {
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => Some("max_output_tokens"),
        FinishReason::Refusal => Some("content_filter"),
        _ => None,
    }
}

fn status(response: &Response) -> &'static str {
    if incomplete_reason(response).is_some() { "incomplete" } else { "completed" }
}

fn figures(usage: &ReplyUsage) -> Value {
    let figures = json!({
        "input_tokens": usage.input,
        "input_tokens_details": {
            "cached_tokens": usage.cached_input.unwrap_or(0),
            "cache_write_tokens": usage.cache_write.unwrap_or(0),
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning.unwrap_or(0)},
        "total_tokens": usage.total(),
    });
    extension::marked(figures, usage)
}
