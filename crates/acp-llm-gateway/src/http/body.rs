//! JSON bodies, in and out.

use std::sync::Arc;
use std::time::Duration;

use acp_llm::GatewayConfig;
use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::StreamExt;
use tokio::time::timeout;

use crate::dialect::{Dialect, ModelRequest, ParsedBody, parse, translate};
use crate::error::{ApiError, Result};
use crate::offload::{self, OffloadDrop};
use crate::state::GatewayState;
use crate::telemetry::RequestLog;

/// How long a refused body is read on. Many clients read no reply until they have sent it all.
const LINGER: Duration = Duration::from_secs(5);

type Translated<D> = (OffloadDrop<ModelRequest>, OffloadDrop<D>);

pub(crate) fn json_response(body: impl Into<Body>) -> Response {
    let mut reply = Response::new(body.into());
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

/// Reads a request's body within the limits, and translates it.
pub(crate) async fn read<D: Dialect>(
    state: &Arc<GatewayState>,
    log: &RequestLog,
    request: Request,
) -> Result<Translated<D>> {
    check_type(request.headers())?;
    let deadline = state.config.body_timeout;
    let body = timeout(deadline, collect(request.into_body(), &state.config, log)).await;
    let body = body.map_err(|_| {
        let message = format!("the body did not arrive within {deadline:?} (gateway.body-timeout)");
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message)
    })??;
    let state = state.clone();
    if offload::is_small(body.len()) {
        // It may still stand for a long stored conversation.
        let parsed = parse::<D>(body, &state.config, &state.store)?;
        return offload::run(parsed.bytes, move || translate_parsed(parsed, &state)).await;
    }
    // One job, so that no parsed body, which is many times as large, waits in a queue.
    let bytes = body.len();
    let job = move || translate_parsed(parse::<D>(body, &state.config, &state.store)?, &state);
    offload::run(bytes, job).await
}

fn translate_parsed<D: Dialect>(parsed: ParsedBody, state: &GatewayState) -> Result<Translated<D>> {
    let (request, dialect) = translate::<D>(parsed, &state.config, &state.store)?;
    let bytes = request.bytes;
    Ok((OffloadDrop::new(request, bytes), OffloadDrop::new(dialect, bytes)))
}

/// A web page can post a form or plain text without asking first, but not JSON.
fn check_type(headers: &HeaderMap) -> Result<()> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let media_type = text(header::CONTENT_TYPE).and_then(|value| value.split(';').next());
    let fault = if !media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"))
    {
        "the body must be JSON; send \"Content-Type: application/json\""
    } else if text(header::CONTENT_ENCODING).is_some_and(|it| it != "identity") {
        "the body must not be compressed; send it without Content-Encoding"
    } else {
        return Ok(());
    };
    Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", fault))
}

async fn collect(body: Body, config: &GatewayConfig, log: &RequestLog) -> Result<Bytes> {
    let limit = config.max_request_bytes;
    let too_large = || ApiError::too_large("the request", limit, "max-request-bytes");
    let promised = axum::body::HttpBody::size_hint(&body).lower();
    let mut pieces = body.into_data_stream();
    if promised > limit as u64 {
        return Err(refuse(pieces, too_large()));
    }
    let mut whole = Vec::new();
    while let Some(piece) = pieces.next().await {
        let piece =
            piece.map_err(|cause| ApiError::invalid(format!("the body broke off: {cause}")))?;
        if whole.len() + piece.len() > limit {
            return Err(refuse(pieces, too_large()));
        }
        if !log.admit_body_bytes(piece.len(), config.max_pending_bytes) {
            return Err(refuse(pieces, ApiError::too_many_pending_bytes(config.max_pending_bytes)));
        }
        if whole.is_empty() && piece.len() as u64 == promised {
            return Ok(piece);
        }
        whole.extend_from_slice(&piece);
        // A fast sender is always ready, and would keep the worker for many pieces.
        if !offload::is_small(piece.len()) {
            tokio::task::yield_now().await;
        }
    }
    Ok(whole.into())
}

fn refuse(mut rest: BodyDataStream, error: ApiError) -> ApiError {
    tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = rest.next().await {} }));
    error
}
