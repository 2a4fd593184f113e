use std::collections::HashMap;
use std::sync::Arc;

use acp_llm::{Activity, Event, FinishReason, Response, Usage};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::events::Events;
use super::item::{Content, Item, RESPONSE_PREFIX};
use super::store::Draft;
use crate::dialect::extension::{self, VENDOR_FIELD};
use crate::dialect::{Dialect, Fields, Frames, Reading, Vendor, new_id, unix_time};
use crate::error::{Failure, Result};

pub(crate) struct Responses {
    id: String,
    created: u64,
    /// The fields that repeat the request, as JSON.
    echo: Bytes,
    draft: Option<Draft>,
    shows_activity: bool,
    items: Vec<Item>,
    /// The place of each activity among the items.
    places: HashMap<String, usize>,
    events: Events,
}

impl Dialect for Responses {
    fn read(body: Fields, reading: &mut Reading<'_>) -> Result<Self> {
        let (echo, draft) = super::request::read(body, reading)?;
        Ok(Self {
            id: new_id(RESPONSE_PREFIX),
            created: unix_time(),
            echo,
            draft,
            shows_activity: reading.config.mcp_calls,
            items: Vec::new(),
            places: HashMap::new(),
            events: Events::default(),
        })
    }

    fn whole(mut self, mut response: Response) -> Bytes {
        let activity = std::mem::take(&mut response.activity);
        let activity = activity.into_iter().filter(|_| self.shows_activity);
        let text = Some(std::mem::take(&mut response.text)).filter(|text| !text.is_empty());
        let contents =
            (extension::reasoning_blocks(&mut response).into_iter().map(Content::Reasoning))
                .chain(activity.map(|activity| Content::Activity(Arc::new(activity))))
                .chain(text.map(Content::Text))
                .chain(response.tool_calls.drain(..).map(Content::Call));
        let items = contents.enumerate().map(|(place, it)| Item::new(&self.id, place, it));
        self.items = items.collect();
        self.items.iter_mut().for_each(|item| item.status = "completed");
        if let Some(last) = self.items.last_mut() {
            last.status = status(&response);
        }
        self.conclude(&response)
    }

    fn open(&mut self, out: &mut Frames) {
        self.progress("response.created", out);
        self.keep_alive(out);
    }

    fn event(&mut self, event: Event, out: &mut Frames) {
        match event {
            Event::Text(more) => self.append(Content::Text, &more, out),
            Event::Reasoning(more) => self.append(Content::Reasoning, &more, out),
            Event::Plan(plan) => {
                self.close_prose(out);
                self.append(Content::Reasoning, &plan.to_string(), out);
                self.close_prose(out);
            }
            Event::Activity(activity) if self.shows_activity => self.activity(activity, out),
            Event::ToolCall(call) => {
                let place = self.add(Content::Call(call), out);
                self.close(place, "completed", out);
            }
            _ => {}
        }
    }

    /// With the output so far, as SDKs take this event's response for their own.
    fn keep_alive(&mut self, out: &mut Frames) {
        self.progress("response.in_progress", out);
    }

    fn finish(&mut self, response: Response, out: &mut Frames) {
        let status = status(&response);
        (0..self.items.len()).for_each(|place| self.close(place, status, out));
        let body = self.conclude(&response);
        self.events
            .begin(&format!("response.{status}"), out)
            .raw(r#","response":"#)
            .raw(body)
            .end();
    }

    fn fail(&mut self, failure: &Failure, out: &mut Frames) {
        // OpenAI's reference has these fields flat; its servers, and so some clients, nest them.
        let (error, message) = (Vendor::OpenAi.error(failure), failure.message());
        self.events.begin("error", out).field("code", failure.code).field("message", &message);
        out.field("param", &failure.param).fields(&error).end();
        let open = self.items.iter_mut().filter(|item| item.is_open());
        open.for_each(|item| item.status = "incomplete");
        let code = if failure.status == 429 { "rate_limit_exceeded" } else { "server_error" };
        self.events.begin("response.failed", out).raw(r#","response":"#);
        self.write_unfinished("failed", &json!({"code": code, "message": message}), out);
    }
}

impl Responses {
    /// Adds text to the open item of that kind, or to a new one.
    fn append(&mut self, kind: fn(String) -> Content, more: &str, out: &mut Frames) {
        let empty = kind(String::new());
        let same =
            |item: &Item| std::mem::discriminant(&item.content) == std::mem::discriminant(&empty);
        let place = match self.items.last() {
            Some(last) if last.is_open() && same(last) => self.items.len() - 1,
            _ => self.add(empty, out),
        };
        let item = &mut self.items[place];
        if let Content::Text(text) | Content::Reasoning(text) = &mut item.content {
            text.push_str(more);
        }
        self.events.delta(item, more, out);
    }

    fn activity(&mut self, activity: Arc<Activity>, out: &mut Frames) {
        let is_final = activity.status.is_final();
        let place = match self.places.get(&activity.id).copied() {
            Some(place) => {
                self.items[place].content = Content::Activity(activity);
                place
            }
            None => {
                self.places.insert(activity.id.clone(), self.items.len());
                self.add(Content::Activity(activity), out)
            }
        };
        if is_final {
            self.close(place, "completed", out);
        }
    }

    fn add(&mut self, content: Content, out: &mut Frames) -> usize {
        self.close_prose(out);
        let place = self.items.len();
        let item = Item::new(&self.id, place, content);
        self.events.added(&item, out);
        self.items.push(item);
        place
    }

    /// Closes the last item if it is text or reasoning. Activity stays open until it ends.
    fn close_prose(&mut self, out: &mut Frames) {
        if let Some(Item { content: Content::Text(_) | Content::Reasoning(_), .. }) =
            self.items.last()
        {
            self.close(self.items.len() - 1, "completed", out);
        }
    }

    fn close(&mut self, place: usize, status: &'static str, out: &mut Frames) {
        let item = &mut self.items[place];
        if item.is_open() {
            item.close(status);
            self.events.done(item, out);
        }
    }

    fn progress(&mut self, kind: &str, out: &mut Frames) {
        self.events.begin(kind, out).raw(r#","response":"#);
        self.write_unfinished("in_progress", &Value::Null, out);
    }

    fn write_unfinished(&self, status: &str, error: &Value, out: &mut Frames) {
        self.write_head(status, out).field("error", error);
        out.raw(r#","completed_at":null,"incomplete_details":null,"usage":null}"#).end();
    }

    /// The finished response. It is stored before the caller can see it, and so ask for it.
    fn conclude(&mut self, response: &Response) -> Bytes {
        let mut out = Frames::default();
        let shortfall = shortfall(response);
        self.write_head(status(response), &mut out).raw(r#","error":null"#);
        out.field("completed_at", &shortfall.is_none().then(unix_time));
        out.field("incomplete_details", &shortfall.map(|reason| json!({"reason": reason})));
        out.field("usage", &usage(&response.usage))
            .field(VENDOR_FIELD, &extension::summary(response));
        let body = out.raw("}").take_exact();
        if let Some(draft) = self.draft.take() {
            draft.keep(&self.id, body.clone(), std::mem::take(&mut self.items));
        }
        body
    }

    fn write_head<'a>(&self, status: &str, out: &'a mut Frames) -> &'a mut Frames {
        out.raw(r#"{"object":"response""#).field("id", &self.id).field("status", status);
        out.field("created_at", &self.created).raw(&self.echo).raw(r#","output":["#);
        for (place, item) in self.items.iter().enumerate() {
            item.write(false, out.raw(if place == 0 { "" } else { "," }));
        }
        out.raw("]")
    }
}

fn shortfall(response: &Response) -> Option<&'static str> {
    match response.finish_reason {
        FinishReason::MaxTokens | FinishReason::MaxTurnRequests => Some("max_output_tokens"),
        FinishReason::Refusal => Some("content_filter"),
        _ => None,
    }
}

fn status(response: &Response) -> &'static str {
    if shortfall(response).is_some() { "incomplete" } else { "completed" }
}

fn usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens.unwrap_or(0),
        "input_tokens_details": {
            "cached_tokens": usage.cached_input_tokens.unwrap_or(0),
            "cache_write_tokens": usage.cache_write_tokens.unwrap_or(0),
        },
        "output_tokens": usage.output_tokens.unwrap_or(0),
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens.unwrap_or(0)},
        "total_tokens": usage.total_tokens().unwrap_or(0),
    })
}
