use acp_llm::{Message, Part, Role, ToolCall, ToolResult};

use crate::dialect::fields::missing;
use crate::dialect::{Fields, RequestParser, extension, openai};
use crate::error::{ApiError, Result};

const NO_PROBABILITIES: &str = "agents give no probabilities, so leave it out";

pub(super) fn read(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<()> {
    check_shape(body)?;
    parser.ignore(body, &["verbosity", "prediction", "store"]);
    parser.stop(body, "stop")?;
    parser.effort("reasoning_effort", body.text("reasoning_effort")?);
    let request = &mut parser.request;
    request.max_tokens = body.count("max_completion_tokens")?.or(body.count("max_tokens")?);
    request.format = body.object("response_format", openai::format)?.unwrap_or_default();
    openai::tools(body, request)?;
    body.peek("messages").ok_or_else(|| missing("messages"))?;
    body.each("messages", |fields| {
        let message = message(fields, parser)?;
        parser.request.messages.push(message);
        Ok(())
    })
}

fn check_shape(body: &mut Fields) -> Result<()> {
    if body.count("n")?.is_some_and(|choices| choices > 1) {
        return Err(ApiError::field("n", "must be 1; send a request for each answer"));
    }
    if body.texts("modalities")?.iter().any(|modality| modality != "text") {
        return Err(ApiError::field("modalities", "can hold only \"text\""));
    }
    if body.peek("web_search_options").is_some() {
        return Err(ApiError::field(
            "web_search_options",
            "is not supported; offer a function tool",
        ));
    }
    body.refuse(&[
        ("logprobs", NO_PROBABILITIES),
        ("top_logprobs", NO_PROBABILITIES),
        ("audio", "agents answer in text, so leave it out"),
        ("functions", "use tools"),
        ("function_call", "use tool_choice"),
    ])
}

fn message(mut fields: Fields, parser: &mut RequestParser<'_>) -> Result<Message> {
    let role = fields.required("role")?;
    let content = fields.content("content", openai::part)?;
    if role == "tool" {
        let call_id = fields.required("tool_call_id")?;
        return Ok(Message::tool_results([ToolResult { call_id, content, is_error: false }]));
    }
    if fields.is_set("name") && !parser.request.ignored.contains(&"messages.name") {
        parser.request.ignored.push("messages.name");
    }
    let role = openai::role(&role)?;
    if role != Role::Assistant {
        return Ok(Message::new(role, content));
    }
    fields.refuse(&[("function_call", "use tool_calls")])?;
    let mut parts = extension::echoed_activity(&mut fields)?;
    parts.extend(content);
    parts.extend(fields.text("refusal")?.map(Part::Text));
    fields.each("tool_calls", |mut call| {
        let id = call.required("id")?;
        call.required_object("function", |mut function| {
            let (name, arguments) = (function.required("name")?, parser.arguments(&mut function)?);
            parts.push(Part::ToolCall(ToolCall { id, name, arguments }));
            Ok(())
        })
    })?;
    Ok(Message::new(role, parts))
}
