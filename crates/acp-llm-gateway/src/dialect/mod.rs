//! Translation between each API and the library's requests and events. No I/O.

pub(crate) mod chat;
pub(crate) mod messages;
pub(crate) mod responses;

mod extension;
mod fields;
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

use fields::Fields;
use parser::Reading;
pub(crate) use sse::Frames;
pub(crate) use vendor::Vendor;

use crate::error::{Failure, Result};

/// An API. A value is the reply to one request: either [`whole`](Self::whole), or
/// [`open`](Self::open), any events, and then [`finish`](Self::finish) or [`fail`](Self::fail).
pub(crate) trait Dialect: Sized + Send + 'static {
    /// Reads a request, apart from `model` and `stream`, into `reading.call`.
    fn read(body: Fields, reading: &mut Reading<'_>) -> Result<Self>;
    fn whole(self, response: Response) -> Bytes;
    fn open(&mut self, out: &mut Frames);
    fn event(&mut self, event: Event, out: &mut Frames);
    /// An event that says nothing. It is no SSE comment, as some clients' timers miss those.
    fn keep_alive(&mut self, out: &mut Frames);
    fn finish(&mut self, response: Response, out: &mut Frames);
    fn fail(&mut self, failure: &Failure, out: &mut Frames);
}

/// All that a request can ask for. Directories, commands, MCP servers and permissions are not
/// among it: they are the operator's.
#[derive(Default)]
pub(crate) struct Call {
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

impl Call {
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
    store: &Arc<responses::Store>,
) -> Result<(Call, D)> {
    let mut reading = Reading::new(config, store);
    let body = reading.json(&bytes)?;
    drop(bytes);
    let body = body.map_err(|cause| Failure::invalid(format!("the body is not JSON: {cause}")))?;
    let mut body = Fields::of(body).map_err(|_| Failure::invalid("the body must be an object"))?;
    reading.call.model = body.required("model")?;
    reading.call.stream = body.flag("stream")?.unwrap_or(false);
    let dialect = D::read(body, &mut reading)?;
    Ok((reading.finish()?, dialect))
}

pub(crate) fn new_id(prefix: &str) -> String {
    [prefix, uuid::Uuid::new_v4().simple().encode_lower(&mut [0; 32])].concat()
}

fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
