//! Who may call: the host, the origin and the key.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

use crate::error::{ApiError, Result};
use crate::state::GatewayState;

/// DNS rebinding needs a name, so every IP address is let in.
pub(super) fn check_host(state: &GatewayState, request: &Request) -> Result<()> {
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

pub(super) fn check_origin(state: &GatewayState, origin: &Option<HeaderValue>) -> Result<()> {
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

pub(super) fn check_key(state: &GatewayState, headers: &HeaderMap) -> Result<()> {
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

pub(super) fn preflight(asked: &HeaderMap) -> Response {
    let names = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE")),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, names.unwrap_or(HeaderValue::from_static("*"))),
        (header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600")),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}
