//! Translation between each API and the library's requests and events. No I/O.

pub(crate) mod chat;
pub(crate) mod messages;
pub(crate) mod responses;

mod extension;
mod fields;
mod json;
mod media;
mod openai;
mod parser;
mod sse;
#[cfg(test)]
mod tests;
mod vendor;

use std::sync::Arc;
use std::time::SystemTime;

use acp_llm::{Event, Format, GatewayConfig, Message, Request, Response, Tool, ToolChoice};
use axum::body::Bytes;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use fields::Fields;
use parser::RequestParser;
pub(crate) use sse::SseBuffer;
pub(crate) use vendor::Vendor;

use crate::error::{ApiError, Result};
use crate::store::ResponseStore;

/// An API. A value is the reply to one request: either [`body`](Self::body), or
/// [`open`](Self::open), any events, and then [`finish`](Self::finish) or [`fail`](Self::fail).
pub(crate) trait Dialect: Sized + Send + 'static {
    /// Reads a request, apart from `model` and `stream`, into `parser.request`.
    fn read(body: Fields, parser: &mut RequestParser<'_>) -> Result<Self>;
    fn body(self, response: Response) -> Bytes;
    fn open(&mut self, out: &mut SseBuffer);
    fn event(&mut self, event: Event, out: &mut SseBuffer);
    /// An event that says nothing. It is no SSE comment, as some clients' timers miss those.
    fn keep_alive(&mut self, out: &mut SseBuffer);
    fn finish(&mut self, response: Response, out: &mut SseBuffer);
    fn fail(&mut self, error: &ApiError, out: &mut SseBuffer);
}

/// All that a request can ask for. Directories, commands, MCP servers and permissions are not
/// among it: they are the operator's.
#[derive(Default)]
pub(crate) struct ModelRequest {
    pub model: String,
    pub stream: bool,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub tool_choice: ToolChoice,
    pub format: Format,
    pub stop: Vec<String>,
    pub max_tokens: Option<u64>,
    /// The field that asks for it, and the level.
    pub effort: Option<(&'static str, String)>,
    /// The fields that were given and have no effect.
    pub ignored: Vec<&'static str>,
}

impl ModelRequest {
    pub(crate) fn into_request(self, model: Option<String>) -> Request {
        let request = Request::from(self.messages).tools(self.tools).tool_choice(self.tool_choice);
        let request = request.format(self.format).stop(self.stop);
        let request = self.max_tokens.into_iter().fold(request, Request::max_tokens);
        let request = self.effort.into_iter().fold(request, |it, (_, level)| it.effort(level));
        model.into_iter().fold(request, Request::model)
    }
}

pub(crate) fn translate<D: Dialect>(
    bytes: Bytes,
    config: &GatewayConfig,
    store: &Arc<ResponseStore>,
) -> Result<(ModelRequest, D)> {
    let mut parser = RequestParser::new(config, store);
    let body = parser.json.parse(&bytes)?;
    drop(bytes);
    let body = body.map_err(|cause| ApiError::invalid(format!("the body is not JSON: {cause}")))?;
    let mut body = Fields::of(body).map_err(|_| ApiError::invalid("the body must be an object"))?;
    parser.request.model = body.required("model")?;
    parser.request.stream = body.flag("stream")?.unwrap_or(false);
    let dialect = D::read(body, &mut parser)?;
    Ok((parser.finish()?, dialect))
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
