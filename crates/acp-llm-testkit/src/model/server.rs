//! Routes requests and plays a plan over HTTP.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::extract::{self, Request};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::put;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::plan::{Cut, Plan, Step};
use super::subscription::Window;
use super::{
    Api, INPUT_TOKENS, Log, ModelRequest, State, Writer, anthropic, chat, gemini, responses,
};
use crate::lock;

const BEFORE_A_CUT: Duration = Duration::from_millis(200);

pub(super) async fn serve(listener: TcpListener, log: Arc<Log>, state: Arc<State>) {
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = Router::new().route("/subscription", put(set_subscription));
    let router = router.fallback(handle).with_state((log, state));
    // axum retries a failed accept, so this never returns.
    axum::serve(listener, router).await.ok();
}

type Shared = extract::State<(Arc<Log>, Arc<State>)>;

async fn set_subscription(extract::State((_, state)): Shared, plan: Bytes) -> Response {
    match serde_json::from_slice(&plan) {
        Ok(plan) => *lock(&state.window) = Some(Window::begin(plan)),
        Err(cause) => return failure(400, &format!("bad subscription: {cause}")),
    }
    StatusCode::NO_CONTENT.into_response()
}

async fn handle(extract::State((log, state)): Shared, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let headers = request.headers().clone();
    let header = |name| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let api_key = header("x-api-key");
    let bearer = header("authorization").and_then(|it| Some(it.strip_prefix("Bearer ")?.into()));
    let is_login = header("chatgpt-account-id").is_some()
        || header("anthropic-beta").is_some_and(|betas| betas.contains("oauth"));
    let api = api_of(&path).filter(|_| request.method() == "POST");
    let bytes = match read_body(request).await {
        Ok(bytes) => bytes,
        Err(error) => return failure(400, &format!("unreadable body: {error}")),
    };
    let mut body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let is_code_assist = path.starts_with("/v1internal:");
    if let Some(request) = body.get_mut("request").filter(|_| is_code_assist) {
        body = request.take();
    }
    let record = |side| {
        let (path, body, bytes) = (path.clone(), body.clone(), bytes.len());
        log.add(ModelRequest { path, api, api_key, bearer, bytes, body, side, dropped: false })
    };
    let window = lock(&state.window).clone().filter(|_| is_login);
    let window = window.map(|it| it.for_model(body["model"].as_str().unwrap_or_default()));
    let Some(api) = api else {
        record(false);
        // Codex would otherwise try its WebSocket for six seconds.
        if (is_login || lock(&state.window).is_some()) && headers.contains_key("upgrade") {
            return StatusCode::UPGRADE_REQUIRED.into_response();
        }
        return auxiliary(&path, window);
    };
    let context = *lock(&state.context);
    let tokens = context.map_or(INPUT_TOKENS, |_| INPUT_TOKENS.max(bytes.len() as u64 / 4));
    let (conversation, writer) = match api {
        Api::Messages => (anthropic::read(&body), anthropic::writer(&body, tokens)),
        Api::Responses => (responses::read(&body), responses::writer(&body, tokens)),
        Api::Chat => (chat::read(&body), chat::writer(&body, tokens)),
        Api::Gemini => (gemini::read(&body), gemini::writer(tokens, is_code_assist)),
    };
    let index = record(conversation.side_answer().is_some());
    if let Some(limit) = context.filter(|limit| tokens > *limit) {
        return too_long(api, tokens, limit);
    }
    let headers = window.as_ref().map(|it| it.headers(api)).unwrap_or_default();
    if let Some(refusal) = window.and_then(|it| it.refusal(api)) {
        return (headers, refusal).into_response();
    }
    let plan = Plan::new(&conversation, &state.replies, &mut lock(&state.played));
    let plan = match plan {
        _ if !body.is_object() => return failure(400, "the body must be a JSON object"),
        Ok(plan) => plan,
        Err(cause) => return failure(400, &format!("bad script: {cause}")),
    };
    let is_streamed = body["stream"] == true || path.ends_with(":streamGenerateContent");
    let reply = Reply { api, plan, writer, log, index, whole: None };
    (headers, reply.respond(is_streamed).await).into_response()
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

fn auxiliary(path: &str, window: Option<Window>) -> Response {
    let body = match path.rsplit(['/', ':']).next() {
        Some("usage") if let Some(window) = window => window.codex_usage(),
        Some("check") => json!({"accounts": [{
            "id": "fake",
            "workspace_backend_origin": "https://scripted.invalid",
            "account_routing_override": "NO_CONSTRAINT",
        }]}),
        Some("count_tokens") => json!({"input_tokens": INPUT_TOKENS}),
        Some("countTokens") => json!({"totalTokens": INPUT_TOKENS}),
        Some("loadCodeAssist") => {
            json!({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "scripted"})
        }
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
        503 | 529 => ("overloaded_error", "UNAVAILABLE"),
        500.. => ("api_error", "INTERNAL"),
        _ => ("invalid_request_error", "INVALID_ARGUMENT"),
    };
    let error = json!({"type": kind, "status": gemini_kind, "code": status, "message": message});
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}

fn too_long(api: Api, tokens: u64, limit: u64) -> Response {
    let message = match api {
        Api::Messages => format!("prompt is too long: {tokens} tokens > {limit} maximum"),
        Api::Gemini => format!(
            "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit})."
        ),
        Api::Chat | Api::Responses => {
            let message = format!(
                "This model's maximum context length is {limit} tokens. However, your messages \
                 resulted in {tokens} tokens."
            );
            let code = "context_length_exceeded";
            let error = json!({"type": "invalid_request_error", "code": code, "message": message});
            return (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response();
        }
    };
    failure(400, &message)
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
        if let Some((status, message)) = self.plan.failure.take() {
            self.whole = Some(Value::Null);
            return failure(status, &message);
        }
        let (api, first) = (self.api, self.writer.start());
        if !is_streamed {
            if self.plan.steps.iter().any(|step| matches!(step, Step::Cut(_))) {
                self.whole = Some(Value::Null);
                return failure(503, "The server is overloaded");
            }
            while self.advance().await.is_some() {}
            return Json(&self.whole).into_response();
        }
        let rest =
            stream::unfold(self, |mut reply| async { Some((reply.advance().await?, reply)) });
        let events = stream::iter([Ok(first)]).chain(rest).flat_map(move |batch| {
            stream::iter(match batch {
                Ok(batch) => batch.into_iter().map(|data| Ok(event(api, data))).collect(),
                Err(reset) => vec![Err(reset)],
            })
        });
        Sse::new(events).into_response()
    }

    /// Takes one step and returns its events; `None` after the last. An error breaks the connection.
    async fn advance(&mut self) -> Option<io::Result<Vec<Value>>> {
        Some(Ok(match self.plan.steps.pop_front() {
            Some(Step::Send(piece)) => self.writer.piece(&piece),
            Some(Step::Sleep(time)) => {
                tokio::time::sleep(time).await;
                Vec::new()
            }
            Some(Step::Cut(cut)) => {
                self.plan.steps.clear();
                self.whole = Some(Value::Null);
                // A client throws away what it has not read when the break comes.
                tokio::time::sleep(BEFORE_A_CUT).await;
                match cut {
                    Cut::Clean => Vec::new(),
                    Cut::Error => vec![self.writer.overload()],
                    Cut::Reset => return Some(Err(io::ErrorKind::ConnectionReset.into())),
                }
            }
            None if self.whole.is_some() => return None,
            None => {
                let (events, whole) = self.writer.finish(self.plan.finish);
                self.whole = Some(whole);
                events
            }
        }))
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
