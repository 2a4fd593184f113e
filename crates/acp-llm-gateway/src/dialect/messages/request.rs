use axum::http::StatusCode;

use crate::dialect::vendor::THREAD_NOT_FOUND;
use crate::dialect::{Fields, RequestParser, read};
use crate::error::{ApiError, Result};

/// Tells whether the caller wants thinking blocks.
pub(super) fn read(mut body: Fields, parser: &mut RequestParser<'_>) -> Result<bool> {
    if body.peek("thread").is_some_and(|thread| thread["type"] == "continue") {
        let message = "the gateway keeps no threads; send the whole history";
        return Err(ApiError::new(StatusCode::NOT_FOUND, THREAD_NOT_FOUND, message));
    }
    let ignored = ["thread", "speed", "container", "mcp_servers", "context_management"];
    read::settings(&mut body, parser, &ignored)?;
    // Anthropic's way to warm its cache.
    let wants_no_answer = body.peek("max_tokens").is_some_and(|tokens| *tokens == 0);
    parser.request.max_tokens =
        if wants_no_answer { Some(0) } else { read::max_tokens(&mut body)? };
    parser.read_whole_conversation(&mut body)?;

    let shows_thinking = body.object("thinking", |mut thinking| {
        if thinking.is_set("budget_tokens") {
            parser.request.ignore("thinking.budget_tokens");
        }
        let is_hidden = thinking.text("display")?.is_some_and(|display| display == "omitted");
        Ok(thinking.required("type")? != "disabled" && !is_hidden)
    })?;
    Ok(shows_thinking.unwrap_or(false))
}
