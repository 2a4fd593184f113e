//! A small client for MCP over streamable HTTP.

use std::io::{self, BufRead, BufReader};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::Body;
use ureq::http::{Response, Uri};

use super::output;
use crate::items;

const PROTOCOL_VERSION: &str = "2025-11-25";
/// The limit of every request but a tool call.
const LIMIT: Option<Duration> = Some(Duration::from_secs(10));

pub(super) enum CallOutcome {
    Done(String),
    Failed(String),
    GaveUp,
}

impl CallOutcome {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Done(text) => text.clone(),
            Self::Failed(text) => format!("ERROR {text}"),
            Self::GaveUp => "gave up".into(),
        }
    }
}

/// The servers of one session.
#[derive(Default)]
pub(super) struct Toolbox(Vec<Arc<Server>>);

impl Toolbox {
    pub(super) fn connect(&mut self, entries: &[Value]) {
        for entry in entries.iter().filter(|entry| entry["type"] == "http") {
            match Server::connect(entry) {
                Ok(server) => self.0.push(Arc::new(server)),
                Err(error) => output::warn(&format!("MCP server {}: {error}", entry["name"])),
            }
        }
    }

    pub(super) fn listing(&self) -> Value {
        self.0.iter().flat_map(|server| server.tools.clone()).collect()
    }

    pub(super) fn server_of(&self, name: &str) -> Option<Arc<Server>> {
        self.0.iter().find(|server| server.tools.iter().any(|tool| tool["name"] == name)).cloned()
    }
}

pub(super) struct Server {
    pub(super) name: String,
    url: Uri,
    headers: Vec<(String, String)>,
    http: ureq::Agent,
    tools: Vec<Value>,
}

impl Server {
    fn connect(entry: &Value) -> io::Result<Self> {
        let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let url: Uri = string(&entry["url"]).parse().map_err(io::Error::other)?;
        // Tests name made-up servers to see them arrive; those must not cause traffic.
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        if host != "localhost" && !host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            return Err(io::Error::other("skipped, as it is not on loopback"));
        }
        let headers = items(&entry["headers"]).iter();
        let mut server = Self {
            name: string(&entry["name"]),
            url,
            headers: headers.map(|pair| (string(&pair["name"]), string(&pair["value"]))).collect(),
            http: ureq::Agent::config_builder().proxy(None).max_redirects(0).build().new_agent(),
            tools: Vec::new(),
        };
        server.initialize()?;
        let mut params = json!({});
        loop {
            let list = json!({"id": "list", "method": "tools/list", "params": params});
            let page = result_of(server.post(list, LIMIT)?)?;
            server.tools.extend_from_slice(items(&page["tools"]));
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(server) };
            params = json!({"cursor": cursor});
        }
    }

    fn initialize(&mut self) -> io::Result<()> {
        let request = json!({"id": "initialize", "method": "initialize", "params": {
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": {"name": "scripted-agent", "version": env!("CARGO_PKG_VERSION")},
        }});
        let response = self.post(request, LIMIT)?;
        if let Some(Ok(session)) = response.headers().get("mcp-session-id").map(|id| id.to_str()) {
            self.headers.push(("mcp-session-id".into(), session.into()));
        }
        let result = result_of(response)?;
        let version = result["protocolVersion"].as_str().unwrap_or(PROTOCOL_VERSION);
        self.headers.push(("mcp-protocol-version".into(), version.into()));
        self.post(json!({"method": "notifications/initialized"}), LIMIT).map(drop)
    }

    /// Calls a tool; after `limit` the connection is dropped.
    pub(super) fn call(
        &self,
        id: u64,
        name: &str,
        arguments: &Value,
        limit: Option<Duration>,
    ) -> CallOutcome {
        let start = Instant::now();
        let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": id}});
        let request = json!({"id": id, "method": "tools/call", "params": params});
        match self.post(request, limit).and_then(result_of) {
            Ok(result) if result["isError"] == true => CallOutcome::Failed(text_of(&result)),
            Ok(result) => CallOutcome::Done(text_of(&result)),
            Err(_) if limit.is_some_and(|limit| start.elapsed() >= limit) => CallOutcome::GaveUp,
            Err(error) => CallOutcome::Failed(error.to_string()),
        }
    }

    pub(super) fn cancel(&self, id: u64) {
        let notice = json!({"method": "notifications/cancelled", "params": {"requestId": id}});
        self.post(notice, LIMIT).ok();
    }

    fn post(&self, mut message: Value, limit: Option<Duration>) -> io::Result<Response<Body>> {
        message["jsonrpc"] = "2.0".into();
        let mut request = self
            .http
            .post(&self.url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let request = request.config().timeout_global(limit).build();
        request.send(message.to_string()).map_err(io::Error::other)
    }
}

fn result_of(response: Response<Body>) -> io::Result<Value> {
    let is_stream = response.body().mime_type() == Some("text/event-stream");
    let body = BufReader::new(response.into_body().into_reader());
    let mut reply = if is_stream { streamed_reply(body)? } else { serde_json::from_reader(body)? };
    match reply.get_mut("result") {
        Some(result) => Ok(result.take()),
        None => Err(io::Error::other(reply["error"]["message"].as_str().unwrap_or("no result"))),
    }
}

/// The first event that is a reply, rather than progress or a keep-alive.
fn streamed_reply(body: impl BufRead) -> io::Result<Value> {
    let mut data = String::new();
    for line in body.lines() {
        let line = line?;
        data.extend(line.strip_prefix("data:"));
        if line.is_empty()
            && let Ok(message) = serde_json::from_str::<Value>(&std::mem::take(&mut data))
            && message.get("method").is_none()
        {
            return Ok(message);
        }
    }
    Err(io::Error::other("the stream ended without a reply"))
}

fn text_of(result: &Value) -> String {
    let part = |block: &Value| match block["text"].as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{}]", block["type"].as_str().unwrap_or_default()),
    };
    match (items(&result["content"]), result.get("structuredContent")) {
        ([], Some(structured)) => structured.to_string(),
        (blocks, _) => blocks.iter().map(part).collect::<Vec<_>>().join("\n"),
    }
}
