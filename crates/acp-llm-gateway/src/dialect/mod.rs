//! Translation between each API and the library's requests and events. No I/O.

pub(crate) mod chat;
pub(crate) mod messages;
pub(crate) mod responses;

mod extension;
mod fields;
mod json;
mod parser;
mod pieces;
mod read;
mod sse;
#[cfg(test)]
mod tests;
mod tool_shapes;
mod vendor;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::SystemTime;

use acp_llm::{ErrorKind, Event, FinishReason, Format, GatewayConfig, Message};
use acp_llm::{Request, Response, Tool, ToolChoice};
use axum::body::Bytes;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use fields::Fields;
pub(crate) use fields::missing;
use json::JsonParser;
use parser::RequestParser;
use pieces::Piece;
pub(crate) use pieces::Sequencer;
pub(crate) use sse::SseBuffer;
use tool_shapes::{ToolShape, ToolShapes};
pub(crate) use vendor::{ListedModel, Vendor};

use crate::error::{ApiError, Result};
use crate::store::ResponseStore;
use crate::usage::{Estimate, ReplyUsage};

/// An API. A value is the reply to one request: either [`body`](Self::body), or
/// [`open`](Self::open), any pieces, and then [`finish`](Self::finish) or [`fail`](Self::fail).
pub(crate) trait Dialect: Sized + Send + 'static {
    /// Reads a request, apart from `model` and `stream`, into `parser.request`.
    fn read(body: Fields, parser: &mut RequestParser<'_>) -> Result<Self>;
    /// How much of the store [`read`](Self::read) would copy for this body.
    fn stored_bytes(_body: &Fields, _store: &ResponseStore) -> usize {
        0
    }
    /// About how much of the request and of earlier output is written again: for that event, or
    /// with `None` for any other step.
    fn repeated_bytes(&self, _event: Option<&Event>) -> usize {
        0
    }
    /// What the tool that the library knows by this name is to the caller.
    fn tool_shape<'a>(&'a self, name: &'a str) -> ToolShape<'a> {
        ToolShape::function(name)
    }
    fn body(self, response: Response, usage: &ReplyUsage) -> Bytes;
    fn open(&mut self, estimate: &Estimate, out: &mut SseBuffer);
    fn piece(&mut self, piece: Piece<'_>, out: &mut SseBuffer);
    /// An event that says nothing. It is no SSE comment, as some clients' timers miss those.
    fn keep_alive(&mut self, out: &mut SseBuffer);
    fn finish(&mut self, response: Response, usage: &ReplyUsage, out: &mut SseBuffer);
    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer);
}

/// All that a request can ask for. Directories, commands, MCP servers and permissions are not
/// among it: they are the operator's.
#[derive(Default)]
pub(crate) struct ModelRequest {
    /// Only a count of tokens can do without it.
    pub model: Option<String>,
    pub stream: bool,
    pub messages: Vec<Message>,
    /// The field that holds the messages.
    pub conversation_field: &'static str,
    pub tools: Vec<Tool>,
    tool_shapes: ToolShapes,
    pub tool_choice: ToolChoice,
    pub format: Format,
    pub stop: Vec<String>,
    pub max_tokens: Option<u64>,
    /// The field that asks for it, and the level.
    pub effort: Option<(&'static str, String)>,
    /// The fields that were given and have no effect.
    pub ignored: Vec<Cow<'static, str>>,
    /// What the gateway has changed in it.
    pub notices: Vec<String>,
    /// The size of its body, and of what that refers to in the store.
    pub bytes: usize,
    pub estimate: Estimate,
}

impl ModelRequest {
    /// As the reply repeats it.
    fn model_name(&self) -> String {
        self.model.clone().unwrap_or_default()
    }

    pub(crate) fn ignore(&mut self, field: impl Into<Cow<'static, str>>) {
        let field = field.into();
        if !self.ignored.contains(&field) {
            self.ignored.push(field);
        }
    }

    pub(crate) fn notice(&mut self, text: impl AsRef<str>) {
        if !self.notices.iter().any(|notice| notice == text.as_ref()) {
            self.notices.push(text.as_ref().into());
        }
    }

    pub(crate) fn into_request(self, model: Option<String>) -> Request {
        let request = Request::from(self.messages).tools(self.tools).tool_choice(self.tool_choice);
        let request = request.format(self.format).stop(self.stop);
        let request = self.max_tokens.into_iter().fold(request, Request::max_tokens);
        let request = self.effort.into_iter().fold(request, |it, (_, level)| it.effort(level));
        model.into_iter().fold(request, Request::model)
    }
}

/// A request's JSON, before a dialect has read it.
pub(crate) struct ParsedBody {
    fields: Fields,
    json: JsonParser,
    /// Its size, with what it refers to in the store.
    pub bytes: usize,
}

pub(crate) fn parse<D: Dialect>(
    body: Bytes,
    config: &GatewayConfig,
    store: &ResponseStore,
) -> Result<ParsedBody> {
    let mut json = JsonParser::new(config.max_json_values);
    let value = json.parse(&body)?;
    let value =
        value.map_err(|cause| ApiError::invalid(format!("the body is not JSON: {cause}")))?;
    let fields = Fields::of(value).map_err(|_| ApiError::invalid("the body must be an object"))?;
    let bytes = body.len().saturating_add(D::stored_bytes(&fields, store));
    Ok(ParsedBody { fields, json, bytes })
}

pub(crate) fn translate<D: Dialect>(
    ParsedBody { mut fields, json, bytes }: ParsedBody,
    config: &GatewayConfig,
    store: &Arc<ResponseStore>,
) -> Result<(ModelRequest, D)> {
    let mut parser = RequestParser::new(config, store, json);
    parser.request.bytes = bytes;
    parser.request.model = fields.text("model")?;
    parser.request.stream = fields.flag("stream")?.unwrap_or(false);
    let dialect = D::read(fields, &mut parser)?;
    Ok((parser.finish()?, dialect))
}

/// The model APIs have no finish reason for a cancelled turn, and no error for JSON that was cut.
pub(crate) fn answer_or_error(outcome: acp_llm::Result<Response>) -> Result<Response> {
    match outcome {
        Ok(response) if response.finish_reason == FinishReason::Cancelled => {
            Err(ApiError::cancelled_by_agent())
        }
        Ok(response) => Ok(response),
        Err(error) => {
            let partial = error.partial().filter(|_| error.kind() == ErrorKind::InvalidOutput);
            let cut = partial.filter(|it| it.finish_reason == FinishReason::MaxTokens).cloned();
            cut.ok_or_else(|| error.into())
        }
    }
}

pub(crate) fn new_id(prefix: &str) -> String {
    [prefix, uuid::Uuid::new_v4().simple().encode_lower(&mut [0; 32])].concat()
}

fn to_json(value: &impl Serialize) -> Box<RawValue> {
    // Only a map whose keys are not strings can fail, and we have none.
    to_raw_value(value).unwrap_or_default()
}

fn into_bytes(json: Box<RawValue>) -> Bytes {
    String::from(Box::<str>::from(json)).into()
}

fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
