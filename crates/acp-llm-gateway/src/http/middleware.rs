//! What comes before and after every endpoint: the checks of access, the request's log, and
//! the shape of an error.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::access::{check_host, check_key, check_origin, preflight};
use super::body::json_response;
use crate::dialect::Vendor;
use crate::error::ApiError;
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
