//! The entries of a conversation: messages, and the other items of the Responses API.

use std::collections::HashSet;

use acp_llm::{Activity, Message, Part, Role, Status, ToolCall, ToolResult};
use serde_json::Value;

use super::messages::message;
use super::parts;
use crate::dialect::extension::EXTENSION_FIELD;
use crate::dialect::fields::unknown;
use crate::dialect::responses::{REASONING_PREFIX, locate};
use crate::dialect::tool_shapes::{TOOL_SEARCH, flat_name};
use crate::dialect::{Fields, RequestParser};
use crate::error::{ApiError, Result};
use crate::size::json_length;
use crate::store::{self, ResponseStore};

/// At most how much the items refer to. No item is larger than its response.
pub(crate) fn referred_bytes(body: &Fields, store: &ResponseStore) -> usize {
    let items = body.peek("input").and_then(Value::as_array).into_iter().flatten();
    let references =
        items.filter(|item| item["type"].is_null() || item["type"] == "item_reference");
    let responses = references.filter_map(|item| store.body(&locate(item["id"].as_str()?)?.0).ok());
    responses.map(|body| body.len()).fold(0, usize::saturating_add)
}

#[derive(Default)]
pub(super) struct Items {
    pub messages: Vec<Message>,
    /// The AI SDK refers to an `mcp_call` twice, as a call and as a result.
    referred: HashSet<String>,
    referred_bytes: usize,
}

impl Items {
    pub(super) fn add(&mut self, mut item: Fields, parser: &mut RequestParser<'_>) -> Result<()> {
        let is_reference = item.peek("role").is_none() && item.peek("id").is_some();
        let implied = if is_reference { "item_reference" } else { "message" };
        let is_hosted = item.peek("execution").is_some_and(|by| by == "server");
        match item.text("type")?.as_deref().unwrap_or(implied) {
            "function_call" | "custom_tool_call" => {
                self.answer([parts::tool_call(item.required("call_id")?, item, parser)?]);
            }
            "function_call_output" | "custom_tool_call_output" => {
                let result = parts::tool_result(item, "call_id", "output", parser)?;
                self.messages.push(Message::user(result));
            }
            "tool_search_call" if !is_hosted => self.answer([Part::ToolCall(ToolCall {
                id: item.required("call_id")?,
                name: TOOL_SEARCH.into(),
                arguments: parser.arguments(&mut item, "arguments")?,
            })]),
            "tool_search_output" => {
                let found = names_of(item.peek("tools")).join(", ");
                add_tools(&mut item, parser)?;
                if !is_hosted {
                    let text = format!("Tools found, which you can now call: [{found}]");
                    let result = ToolResult::new(item.required("call_id")?, text);
                    self.messages.push(Message::tool_results([result]));
                }
            }
            "additional_tools" => add_tools(&mut item, parser)?,
            "agent_message" => self.messages.push(agent_message(item, parser)?),
            "configuration_update" => {
                let level = item.object("reasoning", |mut it| it.text("effort"))?.flatten();
                level
                    .into_iter()
                    .for_each(|it| parser.request.effort = Some(("reasoning.effort", it)));
            }
            "mcp_call" => self.answer([Part::Activity(Box::new(activity(item, parser)?))]),
            kind @ ("web_search_call"
            | "file_search_call"
            | "code_interpreter_call"
            | "image_generation_call"
            | "tool_search_call") => {
                self.answer([parts::hosted_call(kind, item)?]);
            }
            "item_reference" => self.refer(item.required("id")?, parser)?,
            "reasoning" | "mcp_list_tools" => {}
            kind if kind == "message" || item.peek("role").is_some() => {
                match message(item, parser)? {
                    Message { role: Role::Assistant, parts, .. } => self.answer(parts),
                    other => self.messages.push(other),
                }
            }
            other => {
                let known = "messages, calls of function and custom tools with their outputs, \
                             additional_tools, mcp_call, reasoning and item_reference";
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
        parser.check_size(self.referred_bytes)?;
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

fn add_tools(item: &mut Fields, parser: &mut RequestParser<'_>) -> Result<()> {
    match item.take("tools") {
        Some(Value::Array(tools)) => parser.added_tools.extend(tools),
        Some(_) => return Err(ApiError::field("tools", "must be a list")),
        None => {}
    }
    Ok(())
}

/// The names under which the model is offered these tools.
fn names_of(tools: Option<&Value>) -> Vec<String> {
    let name = |tool: &Value| tool["name"].as_str().map(str::to_owned);
    let of_tool = |tool: &Value| match tool["tools"].as_array() {
        Some(inner) => {
            inner.iter().filter_map(name).map(|it| flat_name(tool["name"].as_str(), it)).collect()
        }
        None => Vec::from_iter(name(tool)),
    };
    tools.and_then(Value::as_array).into_iter().flatten().flat_map(of_tool).collect()
}

/// What one of Codex's agents writes to another.
fn agent_message(mut item: Fields, parser: &mut RequestParser<'_>) -> Result<Message> {
    let author = item.text("author")?.map(|it| Part::Text(format!("From the agent {it}:")));
    let content = parts::content(&mut item, "content", parser)?;
    Ok(Message::new(Role::User, author.into_iter().chain(content)))
}

/// The whole record if the client kept our field, and else what an `mcp_call` tells.
fn activity(mut item: Fields, parser: &mut RequestParser<'_>) -> Result<Activity> {
    if let Some(Ok(record)) = item.take(EXTENSION_FIELD).map(serde_json::from_value) {
        return Ok(record);
    }
    let mut activity = Activity::new(item.text("id")?.unwrap_or_default());
    activity.title = item.required("name")?;
    activity.name = Some(activity.title.clone());
    activity.input = parser.arguments(&mut item, "arguments")?;
    (activity.status, activity.output) = match item.take("error").filter(|error| *error != "") {
        Some(error) => (Status::Failed, error),
        None => (Status::Completed, item.take("output").unwrap_or_default()),
    };
    Ok(activity)
}
