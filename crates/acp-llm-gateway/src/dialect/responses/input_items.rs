//! The items from which a stored response was made, written from the messages that are kept.

use acp_llm::{Media, Message, Part, Role};
use serde_json::{Value, json};

use super::item::RESPONSE_PREFIX;
use crate::error::{ApiError, Result};
use crate::store::StoredTurn;

const USUAL_LIMIT: usize = 20;
const HIGHEST_LIMIT: usize = 100;

/// One page of them. `parameter` gives a value of the query.
pub(crate) fn input_items<'q>(
    response: &str,
    turn: &StoredTurn,
    parameter: impl Fn(&str) -> Option<&'q str>,
) -> Result<Value> {
    let limit = parameter("limit").map_or(Some(USUAL_LIMIT), |limit| limit.parse().ok());
    let limit = limit.filter(|limit| (1..=HIGHEST_LIMIT).contains(limit)).ok_or_else(|| {
        ApiError::field("limit", format!("must be a whole number from 1 to {HIGHEST_LIMIT}"))
    })?;
    let id = |index| format!("item_{}_in{index}", response.trim_start_matches(RESPONSE_PREFIX));
    let mut items: Vec<_> = turn.input().flat_map(items_of).enumerate().collect();
    match parameter("order").unwrap_or("desc") {
        "asc" => {}
        "desc" => items.reverse(),
        _ => return Err(ApiError::field("order", "must be asc or desc")),
    }
    let start = parameter("after").map_or(Ok(0), |after| {
        let place = items.iter().position(|(index, _)| id(*index) == after);
        place.map(|at| at + 1).ok_or_else(|| ApiError::field("after", "is no item of this list"))
    })?;
    let page = items[start..].iter().take(limit);
    let data: Vec<_> = page.map(|(index, (role, parts))| item(id(*index), *role, parts)).collect();
    let [first, last] = [data.first(), data.last()].map(|it| it.map(|it| it["id"].clone()));
    let has_more = start + data.len() < items.len();
    let mut list =
        json!({"object": "list", "first_id": first, "last_id": last, "has_more": has_more});
    list["data"] = data.into();
    Ok(list)
}

/// A call, a result and an activity are each an item, and so is the content between them.
fn items_of(message: &Message) -> impl Iterator<Item = (Role, &[Part])> {
    let is_content =
        |part: &Part| !matches!(part, Part::ToolCall(_) | Part::ToolResult(_) | Part::Activity(_));
    let groups = message.parts.chunk_by(move |one, next| is_content(one) && is_content(next));
    groups.map(|parts| (message.role, parts))
}

fn item(id: String, role: Role, parts: &[Part]) -> Value {
    let contents = |parts: &[Part]| Value::from_iter(parts.iter().map(|it| content(role, it)));
    let mut item = match parts {
        [Part::ToolCall(call)] => json!({
            "type": "function_call", "call_id": call.id, "name": call.name,
            "arguments": call.arguments.to_string(),
        }),
        [Part::ToolResult(result)] => {
            let output = match &result.content[..] {
                [Part::Text(text)] => text.as_str().into(),
                parts => contents(parts),
            };
            json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
        }
        [Part::Activity(activity)] => json!({
            "type": "mcp_call", "server_label": "agent",
            "name": activity.name.as_deref().unwrap_or(activity.kind.as_str()),
            "arguments": activity.input.to_string(), "output": activity.output_text(),
            "acp_llm": activity,
        }),
        parts => json!({"type": "message", "role": role, "content": contents(parts)}),
    };
    (item["id"], item["status"]) = (id.into(), "completed".into());
    item
}

fn content(role: Role, part: &Part) -> Value {
    let url = |Media { mime_type, base64 }: &Media| format!("data:{mime_type};base64,{base64}");
    match part {
        Part::Image(media) => {
            json!({"type": "input_image", "image_url": url(media), "detail": "auto"})
        }
        Part::Audio(media) => json!({"type": "input_file", "file_data": url(media)}),
        Part::File(file) => {
            json!({"type": "input_file", "filename": file.name, "file_data": url(&file.media)})
        }
        _ if role == Role::Assistant => {
            json!({"type": "output_text", "text": part.as_text(), "annotations": [], "logprobs": []})
        }
        _ => json!({"type": "input_text", "text": part.as_text()}),
    }
}
