//! Makes messages of a request's `input`.

use std::collections::HashSet;

use acp_llm::{Activity, Message, Part, Role, Status, ToolCall, ToolResult};
use serde_json::Value;

use super::item::{REASONING_PREFIX, locate};
use crate::dialect::extension::EXTENSION_FIELD;
use crate::dialect::fields::unknown;
use crate::dialect::{Fields, RequestParser, openai};
use crate::error::Result;
use crate::size::json_length;
use crate::store::{self, ResponseStore};

pub(super) fn read(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<Vec<Message>> {
    if let Some(Value::String(_)) = body.peek("input") {
        return Ok(vec![Message::user(body.required("input")?)]);
    }
    let mut input = Input::default();
    body.each("input", |item| input.add(item, parser))?;
    Ok(input.messages)
}

/// At most how much the items refer to. No item is larger than its response.
pub(super) fn referred_bytes(body: &Fields, store: &ResponseStore) -> usize {
    let items = body.peek("input").and_then(Value::as_array).into_iter().flatten();
    let references =
        items.filter(|item| item["type"].is_null() || item["type"] == "item_reference");
    let responses = references.filter_map(|item| store.body(&locate(item["id"].as_str()?)?.0).ok());
    responses.map(|body| body.len()).fold(0, usize::saturating_add)
}

#[derive(Default)]
struct Input {
    messages: Vec<Message>,
    /// The AI SDK refers to an `mcp_call` twice, as a call and as a result.
    referred: HashSet<String>,
    referred_bytes: usize,
}

impl Input {
    fn add(&mut self, mut item: Fields, parser: &mut RequestParser<'_>) -> Result<()> {
        let is_reference = item.peek("role").is_none() && item.peek("id").is_some();
        let implied = if is_reference { "item_reference" } else { "message" };
        match item.text("type")?.as_deref().unwrap_or(implied) {
            "message" => {
                let role = openai::role(&item.required("role")?)?;
                match (role, item.content("content", openai::part)?) {
                    (Role::Assistant, parts) => self.answer(parts),
                    (role, parts) => self.messages.push(Message::new(role, parts)),
                }
            }
            "function_call" => self.answer([Part::ToolCall(ToolCall {
                id: item.required("call_id")?,
                name: item.required("name")?,
                arguments: parser.arguments(&mut item)?,
            })]),
            "function_call_output" => self.messages.push(Message::tool_results([ToolResult {
                call_id: item.required("call_id")?,
                content: item.content("output", openai::part)?,
                is_error: false,
            }])),
            "mcp_call" => self.answer([Part::Activity(Box::new(activity(item, parser)?))]),
            "item_reference" => self.refer(item.required("id")?, parser)?,
            "reasoning" | "mcp_list_tools" => {}
            other => {
                let known = "message, function_call, function_call_output, mcp_call, reasoning \
                             and item_reference";
                return Err(unknown("type", other, known));
            }
        }
        Ok(())
    }

    fn refer(&mut self, id: String, parser: &RequestParser<'_>) -> Result<()> {
        // Reasoning is left out of histories, so it does no harm if it has expired.
        if id.starts_with(REASONING_PREFIX) || self.referred.contains(&id) {
            return Ok(());
        }
        let part = locate(&id).and_then(|(response, index)| parser.store.item(&response, index));
        let part = part.ok_or_else(|| store::not_found("item", &id))?;
        self.referred_bytes += json_length(&part);
        super::request::check_size(self.referred_bytes, parser.config)?;
        self.answer([part]);
        self.referred.insert(id);
        Ok(())
    }

    /// The items of one answer make one message.
    fn answer(&mut self, parts: impl IntoIterator<Item = Part>) {
        match self.messages.last_mut().filter(|last| last.role == Role::Assistant) {
            Some(answer) => answer.parts.extend(parts),
            None => self.messages.push(Message::new(Role::Assistant, parts)),
        }
    }
}

/// The whole record if the client kept our field, and else what an `mcp_call` tells.
fn activity(mut item: Fields, parser: &mut RequestParser<'_>) -> Result<Activity> {
    if let Some(Ok(record)) = item.take(EXTENSION_FIELD).map(serde_json::from_value) {
        return Ok(record);
    }
    let mut activity = Activity::new(item.text("id")?.unwrap_or_default());
    activity.title = item.required("name")?;
    activity.name = Some(activity.title.clone());
    activity.input = parser.arguments(&mut item)?;
    (activity.status, activity.output) = match item.take("error").filter(|error| *error != "") {
        Some(error) => (Status::Failed, error),
        None => (Status::Completed, item.take("output").unwrap_or_default()),
    };
    Ok(activity)
}
