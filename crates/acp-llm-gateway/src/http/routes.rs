//! The endpoints.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::json;

use super::body::{self, json_response};
use super::generate::generate;
use super::middleware::around_endpoint;
use crate::dialect::chat::{Chat, LegacyCompletions};
use crate::dialect::messages::Messages;
use crate::dialect::responses::{self, Responses};
use crate::dialect::{Dialect, Vendor};
use crate::error::{ApiError, Result};
use crate::offload;
use crate::state::GatewayState;
use crate::telemetry::{METRICS_CONTENT_TYPE, RequestLog};

type Gateway = State<Arc<GatewayState>>;
type Log = Extension<Arc<RequestLog>>;
type Id = Result<Path<String>, PathRejection>;

pub(crate) fn router<S: Clone + Send + Sync + 'static>(state: &Arc<GatewayState>) -> Router<S> {
    let api = [
        ("chat/completions", post(generate::<Chat>)),
        ("completions", post(generate::<LegacyCompletions>)),
        ("responses", post(generate::<Responses>)),
        ("responses/input_tokens", post(count_response_tokens)),
        ("responses/{id}/input_items", get(input_items)),
        ("responses/{id}", get(stored_response).delete(delete_response)),
        ("messages", post(generate::<Messages>)),
        ("messages/count_tokens", post(count_message_tokens)),
        ("models", get(models)),
        ("models/{*id}", get(model)),
        ("quota", get(quota)),
        ("metrics", get(metrics)),
    ];
    let mut router = Router::new();
    for (path, methods) in api {
        // Anthropic's SDKs add `/v1` to a base URL that may have it already.
        for prefix in ["", "/v1", "/v1/v1"] {
            router = router.route(&format!("{prefix}/{path}"), methods.clone());
        }
    }
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_endpoint)
        .layer(from_fn_with_state(state.clone(), around_endpoint))
        .route("/healthz", get(health))
        .route("/v1/healthz", get(health))
        .with_state(state.clone())
}

async fn health() -> Response {
    json_response(r#"{"status":"ok"}"#)
}

async fn metrics(State(state): Gateway) -> Response {
    let (pool, quotas) = (state.pool.status(), state.catalog.last_quotas());
    let text = state.metrics.render(&state.in_flight, pool, state.store.size(), &quotas);
    ([(header::CONTENT_TYPE, METRICS_CONTENT_TYPE)], text).into_response()
}

async fn quota(State(state): Gateway) -> Response {
    let entry = |(model, quota): (Arc<str>, _)| {
        let mut entry = json!(quota);
        entry["model"] = json!(*model);
        entry
    };
    let data: Vec<_> = state.catalog.quotas().await.into_iter().map(entry).collect();
    json_response(json!({"object": "list", "data": data}).to_string())
}

async fn models(State(state): Gateway, headers: HeaderMap) -> Response {
    json_response(Vendor::of("", &headers).models(&state.catalog.list().await).to_string())
}

async fn model(State(state): Gateway, headers: HeaderMap, id: Id) -> Result<Response> {
    let id = text_of(id);
    let model = state.catalog.describe(&id).await?;
    Ok(json_response(Vendor::of("", &headers).model(&model).to_string()))
}

async fn count_message_tokens(State(state): Gateway, log: Log, body: Request) -> Result<Response> {
    let tokens = count_tokens::<Messages>(&state, &log, body).await?;
    Ok(json_response(json!({"input_tokens": tokens}).to_string()))
}

async fn count_response_tokens(State(state): Gateway, log: Log, body: Request) -> Result<Response> {
    let tokens = count_tokens::<Responses>(&state, &log, body).await?;
    let count = json!({"object": "response.input_tokens", "input_tokens": tokens});
    Ok(json_response(count.to_string()))
}

async fn count_tokens<D: Dialect>(
    state: &Arc<GatewayState>,
    log: &RequestLog,
    request: Request,
) -> Result<u64> {
    let (request, _) = body::read::<D>(state, log, request).await?;
    if let Some(model) = &request.model {
        state.catalog.route(model).await?;
    }
    Ok(request.estimate.input)
}

async fn stored_response(State(state): Gateway, uri: Uri, id: Id) -> Result<Response> {
    if parameter(&uri, "stream").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(ApiError::field(
            "stream",
            "is not supported for a stored response; leave it out",
        ));
    }
    state.store.body(&text_of(id)).map(json_response)
}

async fn input_items(State(state): Gateway, uri: Uri, id: Id) -> Result<Response> {
    let id = text_of(id);
    let turn = state.store.turn(&id)?;
    let bytes = turn.chain_bytes;
    let list = move || responses::input_items(&id, &turn, |key| parameter(&uri, key));
    offload::run(bytes, move || list().map(|list| list.to_string())).await.map(json_response)
}

async fn delete_response(State(state): Gateway, id: Id) -> Result<Response> {
    let id = text_of(id);
    state.store.delete(&id)?;
    Ok(json_response(json!({"id": id, "object": "response", "deleted": true}).to_string()))
}

/// No value that we take has a character that would be escaped.
fn parameter<'a>(uri: &'a Uri, key: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// An id that is not UTF-8 is one that nothing has.
fn text_of(id: Id) -> String {
    id.map(|Path(id)| id).unwrap_or_default()
}

async fn no_endpoint(uri: Uri) -> ApiError {
    ApiError::not_found(format!(
        "there is no endpoint {}; the gateway has /v1/chat/completions, /v1/responses, \
         /v1/messages and /v1/models",
        uri.path()
    ))
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let message = format!("{} does not take {method}", uri.path());
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
