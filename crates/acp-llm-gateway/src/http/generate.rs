//! Runs a request's turn and answers it, whole or as a stream, in any dialect.

use std::sync::Arc;

use acp_llm::Role;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;

use super::body::{self, json_response};
use super::loop_detection::LocalCaller;
use super::stream::Relay;
use super::turn::Turn;
use crate::catalog::Route;
use crate::dialect::{Dialect, ModelRequest, missing};
use crate::error::{ApiError, Result};
use crate::offload::{self, OffloadDrop};
use crate::size;
use crate::state::GatewayState;
use crate::telemetry::RequestLog;

pub(crate) async fn generate<D: Dialect>(
    State(state): State<Arc<GatewayState>>,
    Extension(log): Extension<Arc<RequestLog>>,
    http_request: Request,
) -> Result<Response> {
    let caller = http_request.extensions().get::<Arc<LocalCaller>>().cloned();
    let (mut request, dialect) = body::read::<D>(&state, &log, http_request).await?;
    refuse_loop(&state, caller, &request).await?;
    let name = request.model.as_deref().ok_or_else(|| missing("model"))?;
    let Route { served, model, notice } = state.catalog.route(name).await?;
    log.turn_began(&served.name);
    request.notices.extend(notice);
    if let Some((field, asked)) = request.effort.take() {
        match Box::pin(served.effort(model.as_deref(), &asked)).await? {
            Some(level) => {
                if level != asked {
                    let name = &served.name;
                    request.notice(format!("{name} has no effort {asked:?}, and uses {level:?}"));
                }
                request.effort = Some((field, level));
            }
            None => request.ignore(field),
        }
    }
    let (is_streamed, ignored) = (request.stream, request.ignored.join(", "));
    let notices = std::mem::take(&mut request.notices);
    let (is_default_model, estimate) = (model.is_none(), request.estimate);
    let turn = Turn { log, served: served.clone(), is_default_model, notices, estimate };
    let request = request.into_inner().into_request(model);
    let mut reply = if is_streamed {
        let events = served.client.stream(request.discard_text().stream_arguments());
        let relay = Relay::new(events, dialect, turn);
        relay.respond(state.config.first_event_wait, state.config.keep_alive).await?
    } else {
        json_response(whole_reply(served.client.generate(request).await, dialect, turn).await?)
    };
    if let Some(names) = HeaderValue::try_from(ignored).ok().filter(|names| !names.is_empty()) {
        reply.headers_mut().insert("x-acp-llm-ignored", names);
    }
    Ok(reply)
}

async fn whole_reply<D: Dialect>(
    outcome: acp_llm::Result<acp_llm::Response>,
    dialect: OffloadDrop<D>,
    mut turn: Turn,
) -> Result<Bytes> {
    let bytes = size::of_outcome(&outcome) + dialect.repeated_bytes(None);
    let write = move || {
        turn.end(outcome).map(|(response, usage)| dialect.into_inner().body(response, &usage))
    };
    offload::run(bytes, write).await
}

/// Looking at the caller is slow, so it is kept for what could be an agent's call to its model:
/// streamed, with a system prompt, and made while a turn runs.
async fn refuse_loop(
    state: &GatewayState,
    caller: Option<Arc<LocalCaller>>,
    request: &ModelRequest,
) -> Result<()> {
    let has_system = request.messages.first().is_some_and(|message| message.role == Role::System);
    match caller.filter(|_| request.stream && has_system && state.in_flight.turns() > 0) {
        // A status that no agent retries or takes for a failed login.
        Some(caller) if caller.is_child().await => Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            "loop_detected",
            "this request comes from one of the gateway's own agents, which would loop; take the \
             gateway's address out of that agent's settings",
        )),
        _ => Ok(()),
    }
}
