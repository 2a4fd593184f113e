//! What comes before and after every endpoint: who may call, and the shape of a failure.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

use super::body::json_response;
use crate::dialect::Vendor;
use crate::error::{ApiError, Result};
use crate::offload;
use crate::state::GatewayState;
use crate::telemetry::RequestLog;

pub(crate) async fn around_endpoint(
    State(state): State<Arc<GatewayState>>,
    mut request: Request,
    next: Next,
) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let log = RequestLog::begin(
        state.metrics.clone(),
        state.in_flight.clone(),
        request.method().clone(),
        route,
    );
    let headers = request.headers();
    let vendor = Vendor::of(request.uri().path(), headers);
    let origin = headers.get(header::ORIGIN).cloned();
    let source_check = check_host(&state, &request).and_then(|()| check_origin(&state, &origin));
    let origin = origin.filter(|_| source_check.is_ok());
    let mut reply = if origin.is_some() && request.method() == Method::OPTIONS {
        preflight(headers)
    } else if let Err(error) = source_check.and_then(|()| check_key(&state, headers)) {
        error.into_response()
    } else {
        request.extensions_mut().insert(log.clone());
        next.run(request).await
    };
    if let Some(error) = reply.extensions_mut().remove::<ApiError>() {
        log.failed(&error);
        // A message can quote the agent or the caller at any length.
        let body = offload::run(error.message().len(), move || vendor.error(&error).to_string());
        let shaped = json_response(body.await);
        let (mut head, _) = reply.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        reply = (head, shaped).into_response();
    }
    log.set_status(reply.status());
    let headers = reply.headers_mut();
    if let Ok(id) = HeaderValue::from_str(log.id()) {
        headers.insert(vendor.request_id_header(), id);
    }
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
        headers.insert(header::VARY, HeaderValue::from_static("origin"));
    }
    reply
}

/// DNS rebinding needs a name, so every IP address is let in.
fn check_host(state: &GatewayState, request: &Request) -> Result<()> {
    let given = request.headers().get(header::HOST).map(HeaderValue::as_bytes);
    let authority = given.and_then(|host| Authority::try_from(host).ok());
    let host = authority.as_ref().or(request.uri().authority()).map_or("", Authority::host);
    if host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || is_listed(state.config.allowed_hosts.iter().map(|it| without_port(it)), host)
    {
        return Ok(());
    }
    let message = format!("the host {host:?} is not allowed; add it to gateway.allowed-hosts");
    Err(ApiError::new(StatusCode::FORBIDDEN, "host_not_allowed", message))
}

fn check_origin(state: &GatewayState, origin: &Option<HeaderValue>) -> Result<()> {
    let allowed = &state.config.allowed_origins;
    let origin = origin.as_ref().map(|origin| origin.to_str().unwrap_or_default());
    match origin.filter(|origin| !is_listed(allowed.iter().map(String::as_str), origin)) {
        None => Ok(()),
        Some(origin) => Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "origin_not_allowed",
            format!("the origin {origin:?} is not allowed; add it to gateway.allowed-origins"),
        )),
    }
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |it| it.0)
}

fn is_listed<'a>(mut list: impl Iterator<Item = &'a str>, name: &str) -> bool {
    list.any(|it| it == "*" || it.trim_end_matches('/').eq_ignore_ascii_case(name))
}

fn check_key(state: &GatewayState, headers: &HeaderMap) -> Result<()> {
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.as_bytes().split_at_checked("bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
    });
    let mut keys = bearer.into_iter().chain(headers.get("x-api-key").map(HeaderValue::as_bytes));
    if keys.any(|key| constant_time_eq(key, state.key.as_bytes())) {
        return Ok(());
    }
    Err(ApiError::new(
        StatusCode::UNAUTHORIZED,
        "invalid_api_key",
        "the key is missing or wrong; send the gateway's key as \"Authorization: Bearer KEY\" or \
         \"x-api-key: KEY\"",
    ))
}

fn preflight(asked: &HeaderMap) -> Response {
    let names = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE")),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, names.unwrap_or(HeaderValue::from_static("*"))),
        (header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600")),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}
