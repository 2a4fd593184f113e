//! Serves a stdio agent over HTTP, as acp-openai-gateway needs: it cannot start one.
//! Requests are posted, and frames come back on the event stream of their session, or on the
//! streams that name none.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router, routing};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::library::background_runtime;
use crate::meter::Running;

pub(super) struct Relay {
    pub url: String,
    _agent: Running,
}

struct Routes {
    agent: ChildStdin,
    /// The session of each open request.
    requests: HashMap<String, String>,
    streams: HashMap<String, Vec<UnboundedSender<String>>>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Routes>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Routes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn subscribe(&self, session: String) -> UnboundedReceiver<String> {
        let (sender, frames) = unbounded_channel();
        self.lock().streams.entry(session).or_default().push(sender);
        frames
    }

    fn deliver(&self, line: &str) -> Result<()> {
        let (frame, mut routes) = (serde_json::from_str::<Value>(line)?, self.lock());
        let named = frame["params"]["sessionId"].as_str().map(Into::into);
        let session = named.or_else(|| routes.requests.remove(&frame["id"].to_string()));
        if let Some(streams) = routes.streams.get_mut(&session.unwrap_or_default()) {
            streams.retain(|stream| stream.send(line.into()).is_ok());
        }
        Ok(())
    }
}

fn session(headers: &HeaderMap) -> String {
    headers.get("acp-session-id").and_then(|id| id.to_str().ok()).unwrap_or_default().into()
}

async fn post(State(shared): State<Shared>, headers: HeaderMap, frame: Json<Value>) -> Response {
    let inline = (frame["method"] == "initialize").then(|| shared.subscribe(String::new()));
    shared.lock().requests.insert(frame["id"].to_string(), session(&headers));
    if shared.lock().agent.write_all(format!("{}\n", frame.0).as_bytes()).is_err() {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let Some(mut frames) = inline else { return StatusCode::ACCEPTED.into_response() };
    ([("acp-connection-id", "1")], frames.recv().await.unwrap_or_default()).into_response()
}

async fn events(State(shared): State<Shared>, headers: HeaderMap) -> Body {
    let frames = shared.subscribe(session(&headers));
    Body::from_stream(futures_util::stream::unfold(frames, |mut frames| async {
        let mut lines = Vec::new();
        (frames.recv_many(&mut lines, 64).await > 0).then(|| {
            let events: String = lines.iter().flat_map(|line| ["data: ", line, "\n\n"]).collect();
            (Ok::<_, Infallible>(events), frames)
        })
    }))
}

impl Relay {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut agent = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let (stdin, stdout) =
            agent.0.stdin.take().zip(agent.0.stdout.take()).context("no pipes")?;
        let routes = Routes { agent: stdin, requests: HashMap::new(), streams: HashMap::new() };
        let shared = Shared(Arc::new(Mutex::new(routes)));
        let app = Router::new().route("/acp", routing::get(events).post(post));
        let app = app.with_state(shared.clone());
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| shared.deliver(&line?))
        });
        let runtime = background_runtime()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, app).into_future());
        Ok(Self { url, _agent: agent })
    }
}
