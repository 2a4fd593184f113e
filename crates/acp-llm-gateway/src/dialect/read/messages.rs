//! The conversation, as a list of messages and items.

use acp_llm::{Message, Part, Role};
use serde_json::Value;

use super::items::Items;
use super::parts;
use crate::dialect::fields::{missing, unknown};
use crate::dialect::{Fields, RequestParser, extension};
use crate::error::Result;

/// Claude Code puts this line first. It is meant for Anthropic's API, and not for the model.
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

/// Adds `system` or `instructions` to the request.
pub(crate) fn system_prompt(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<()> {
    let mut system = parts::content(body, body.first_of(["system", "instructions"]), parser)?;
    let is_header = |text: &str| text.starts_with(BILLING_HEADER) && !text.contains('\n');
    if system.first().and_then(Part::as_text).is_some_and(is_header) {
        system.remove(0);
    }
    let message = (!system.is_empty()).then(|| Message::new(Role::System, system));
    parser.request.messages.extend(message);
    Ok(())
}

/// Reads `own_key`, or what another API has in its place.
pub(crate) fn conversation(
    body: &mut Fields,
    own_key: &'static str,
    parser: &mut RequestParser<'_>,
) -> Result<Vec<Message>> {
    let key = body.first_of([own_key, "messages", "input"]);
    parser.request.conversation_field = key;
    match body.peek(key) {
        None => return Err(missing(key)),
        Some(Value::String(_)) if key == "input" => {
            return Ok(vec![Message::user(body.required(key)?)]);
        }
        Some(_) => {}
    }
    let mut items = Items::default();
    body.each(key, |item| items.add(item, parser))?;
    Ok(items.messages)
}

pub(super) fn message(mut fields: Fields, parser: &mut RequestParser<'_>) -> Result<Message> {
    let role = match fields.required("role")?.as_str() {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "assistant" => return answer(fields, parser),
        "tool" => return tool_message(fields, parser),
        other => return Err(unknown("role", other, "system, developer, user, assistant and tool")),
    };
    note_name(&fields, parser);
    Ok(Message::new(role, parts::content(&mut fields, "content", parser)?))
}

fn answer(mut fields: Fields, parser: &mut RequestParser<'_>) -> Result<Message> {
    note_name(&fields, parser);
    fields.refuse(&[("function_call", "use tool_calls")])?;
    let mut all = extension::echoed_activity(&mut fields)?;
    all.extend(parts::content(&mut fields, "content", parser)?);
    all.extend(fields.text("refusal")?.map(Part::Text));
    fields.each("tool_calls", |mut call| {
        let id = call.required("id")?;
        let key = call.first_of(["function", "custom"]);
        call.nested_or_flat(key, |it| parts::tool_call(id, it, parser)).map(|call| all.push(call))
    })?;
    Ok(Message::new(Role::Assistant, all))
}

fn tool_message(mut fields: Fields, parser: &mut RequestParser<'_>) -> Result<Message> {
    let first = fields.peek("content").and_then(|content| content.get(0));
    let parts = match first.is_some_and(|part| part["type"] == "tool_result") {
        true => parts::content(&mut fields, "content", parser)?,
        false => vec![parts::tool_result(fields, "tool_call_id", "content", parser)?],
    };
    Ok(Message::new(Role::User, parts))
}

fn note_name(message: &Fields, parser: &mut RequestParser<'_>) {
    if message.is_set("name") {
        parser.request.ignore("messages.name");
    }
}
