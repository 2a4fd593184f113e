//! Routes requests and plays a plan over HTTP.

use std::convert::Infallible;
use std::io::{self, Read};
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::plan::{Plan, Step};
use super::{Api, INPUT_TOKENS, Log, ModelRequest, Writer, anthropic, chat, gemini, responses};
use crate::replies::Replies;

pub(super) async fn serve(listener: TcpListener, log: Arc<Log>, replies: Replies) {
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = Router::new().fallback(handle).with_state((log, Arc::new(replies)));
    // axum retries a failed accept, so this never returns.
    axum::serve(listener, router).await.ok();
}

async fn handle(
    State((log, replies)): State<(Arc<Log>, Arc<Replies>)>,
    request: Request,
) -> Response {
    let path = request.uri().path().to_owned();
    let api = api_of(&path).filter(|_| request.method() == "POST");
    let bytes = match read_body(request).await {
        Ok(bytes) => bytes,
        Err(error) => return failure(400, &format!("unreadable body: {error}")),
    };
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let record = |side| {
        let (path, body) = (path.clone(), body.clone());
        log.add(ModelRequest { path, api, bytes: bytes.len(), body, side, dropped: false })
    };
    let Some(api) = api else {
        record(false);
        return auxiliary(&path);
    };
    let (conversation, writer) = match api {
        Api::Messages => (anthropic::read(&body), anthropic::writer(&body)),
        Api::Responses => (responses::read(&body), responses::writer(&body)),
        Api::Chat => (chat::read(&body), chat::writer(&body)),
        Api::Gemini => (gemini::read(&body), gemini::writer()),
    };
    let index = record(conversation.side_answer().is_some());
    let plan = match Plan::new(&conversation, &replies) {
        _ if !body.is_object() => return failure(400, "the body must be a JSON object"),
        Ok(plan) => plan,
        Err(cause) => return failure(400, &format!("bad script: {cause}")),
    };
    let is_streamed = body["stream"] == true || path.ends_with(":streamGenerateContent");
    Reply { api, plan, writer, log, index, whole: None }.respond(is_streamed).await
}

fn api_of(path: &str) -> Option<Api> {
    let endings = [
        ("/messages", Api::Messages),
        ("/responses", Api::Responses),
        ("/chat/completions", Api::Chat),
        (":generateContent", Api::Gemini),
        (":streamGenerateContent", Api::Gemini),
    ];
    endings.into_iter().find_map(|(ending, api)| path.ends_with(ending).then_some(api))
}

async fn read_body(request: Request) -> io::Result<Vec<u8>> {
    let is_zstd = request.headers().get("content-encoding").is_some_and(|value| value == "zstd");
    let bytes = to_bytes(request.into_body(), usize::MAX).await.map_err(io::Error::other)?;
    if !is_zstd {
        return Ok(bytes.into());
    }
    let mut plain = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(&*bytes);
    decoder.map_err(io::Error::other)?.read_to_end(&mut plain)?;
    Ok(plain)
}

fn auxiliary(path: &str) -> Response {
    let body = match path.rsplit(['/', ':']).next() {
        Some("count_tokens") => json!({"input_tokens": INPUT_TOKENS}),
        Some("countTokens") => json!({"totalTokens": INPUT_TOKENS}),
        Some("models") => json!({"object": "list", "data": [{"id": "mock", "object": "model"}]}),
        _ => return failure(404, &format!("no route {path}")),
    };
    Json(body).into_response()
}

/// An error in a shape that has the fields of all four APIs.
fn failure(status: u16, message: &str) -> Response {
    let (kind, gemini_kind) = match status {
        401 => ("authentication_error", "UNAUTHENTICATED"),
        403 => ("permission_error", "PERMISSION_DENIED"),
        404 => ("not_found_error", "NOT_FOUND"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        500.. => ("api_error", "INTERNAL"),
        _ => ("invalid_request_error", "INVALID_ARGUMENT"),
    };
    let error = json!({"type": kind, "status": gemini_kind, "code": status, "message": message});
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}

/// A reply under way. The server drops it unfinished when the agent hangs up.
struct Reply {
    api: Api,
    plan: Plan,
    writer: Box<dyn Writer>,
    log: Arc<Log>,
    index: usize,
    /// Set once the reply is complete.
    whole: Option<Value>,
}

impl Reply {
    async fn respond(mut self, is_streamed: bool) -> Response {
        // A leading sleep holds back the headers too.
        while matches!(self.plan.steps.front(), Some(Step::Sleep(_))) {
            self.advance().await;
        }
        if let Some(status) = self.plan.status {
            self.whole = Some(Value::Null);
            return failure(status, &format!("scripted failure {status}"));
        }
        let (api, first) = (self.api, self.writer.start());
        if !is_streamed {
            while self.advance().await.is_some() {}
            return Json(&self.whole).into_response();
        }
        let rest =
            stream::unfold(self, |mut reply| async { Some((reply.advance().await?, reply)) });
        let batches = stream::iter([first]).chain(rest);
        Sse::new(
            batches.flat_map(stream::iter).map(move |data| Ok::<_, Infallible>(event(api, data))),
        )
        .into_response()
    }

    /// Takes one step and returns its events; `None` after the last.
    async fn advance(&mut self) -> Option<Vec<Value>> {
        match self.plan.steps.pop_front() {
            Some(Step::Send(piece)) => Some(self.writer.piece(&piece)),
            Some(Step::Sleep(time)) => {
                tokio::time::sleep(time).await;
                Some(Vec::new())
            }
            None if self.whole.is_some() => None,
            None => {
                let (events, whole) = self.writer.finish(self.plan.finish);
                self.whole = Some(whole);
                Some(events)
            }
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if self.whole.is_none() {
            self.log.mark_dropped(self.index);
        }
    }
}

fn event(api: Api, data: Value) -> Event {
    match (api, &data["type"], &data) {
        (_, _, Value::String(marker)) => Event::default().data(marker),
        (Api::Messages | Api::Responses, Value::String(name), _) => {
            Event::default().event(name).data(data.to_string())
        }
        _ => Event::default().data(data.to_string()),
    }
}
