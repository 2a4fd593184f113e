//! Runs a request's turn and sends its reply, whole or as a stream, in any dialect.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use acp_llm::{ErrorKind, Event, EventStream, FinishReason, Role};
use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, stream};
use tokio::time::timeout;

use super::body::{self, json_response};
use super::loop_detection::LocalCaller;
use crate::dialect::{Dialect, ModelRequest, SseBuffer};
use crate::error::{ApiError, Result};
use crate::state::GatewayState;
use crate::telemetry::RequestLog;

/// Events that are ready share a write, up to this size.
const WRITE_BYTES: usize = 64 << 10;

pub(crate) async fn generate<D: Dialect>(
    State(state): State<Arc<GatewayState>>,
    Extension(log): Extension<Arc<RequestLog>>,
    request: Request,
) -> Result<Response> {
    let caller = request.extensions().get::<Arc<LocalCaller>>().cloned();
    let (mut call, dialect) = body::read::<D>(&state, &log, request).await?;
    refuse_loop(&state, caller, &call).await?;
    let (served, model) = state.catalog.find(&call.model)?;
    log.turn_began(&served.name);
    if let Some((field, level)) = &call.effort
        && !Box::pin(served.has_effort(model, level)).await?
    {
        call.ignored.push(field);
        call.effort = None;
    }
    let (model, is_streamed) = (model.map(str::to_owned), call.stream);
    let ignored = call.ignored.join(", ");
    let request = call.into_request(model);
    let mut reply = if is_streamed {
        let events = served.client.stream(request.discard_text());
        let frames = SseBuffer::default();
        let relay = Relay { events, dialect, log, frames, has_begun: false, has_ended: false };
        relay.respond(state.config.first_event_wait, state.config.keep_alive).await?
    } else {
        let response = conclude(served.client.generate(request).await)?;
        log.finished(&response);
        json_response(dialect.body(response))
    };
    if let Some(names) = HeaderValue::try_from(ignored).ok().filter(|names| !names.is_empty()) {
        reply.headers_mut().insert("x-acp-llm-ignored", names);
    }
    Ok(reply)
}

/// Looking at the caller is slow, so it is kept for what could be an agent's call to its model:
/// streamed, with a system prompt, and made while a turn runs.
async fn refuse_loop(
    state: &GatewayState,
    caller: Option<Arc<LocalCaller>>,
    call: &ModelRequest,
) -> Result<()> {
    let has_system = call.messages.first().is_some_and(|message| message.role == Role::System);
    match caller.filter(|_| call.stream && has_system && state.in_flight.turns() > 0) {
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

/// The model APIs have no finish reason for a cancelled turn, and no error for JSON that was cut.
fn conclude(outcome: acp_llm::Result<acp_llm::Response>) -> Result<acp_llm::Response> {
    match outcome {
        Ok(response) if response.finish_reason == FinishReason::Cancelled => {
            Err(ApiError::cancelled_by_agent())
        }
        Ok(response) => Ok(response),
        Err(error) => {
            let partial = error.partial().filter(|_| error.kind() == ErrorKind::InvalidOutput);
            let cut = partial.filter(|it| it.finish_reason == FinishReason::MaxTokens).cloned();
            cut.ok_or_else(|| error.into())
        }
    }
}

enum Step {
    Event(Event),
    End(Result<Box<acp_llm::Response>>),
}

/// Carries a turn's events to the caller. Dropping it, as a disconnect does, cancels the turn.
struct Relay<D> {
    events: EventStream,
    dialect: D,
    log: Arc<RequestLog>,
    frames: SseBuffer,
    has_begun: bool,
    has_ended: bool,
}

impl<D: Dialect> Relay<D> {
    async fn respond(mut self, first_wait: Duration, keep_alive: Duration) -> Result<Response> {
        let first = match timeout(first_wait, self.next_step()).await {
            Ok(Step::End(Err(error))) => return Err(error),
            first => first.ok(),
        };
        self.dialect.open(&mut self.frames);
        if let Some(step) = first {
            self.write(step);
        }
        let writes = stream::unfold(self, move |mut relay| async move {
            let bytes = relay.next_write(keep_alive).await?;
            Some((Ok::<_, Infallible>(bytes), relay))
        });
        let headers = [
            (header::CONTENT_TYPE, "text/event-stream"),
            (header::CACHE_CONTROL, "no-cache"),
            (header::HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
        Ok((headers, Body::from_stream(writes)).into_response())
    }

    /// All that is ready. It waits only when there is nothing to send.
    async fn next_write(&mut self, keep_alive: Duration) -> Option<Bytes> {
        if self.frames.is_empty() && !self.has_ended {
            let fill = async {
                while self.frames.is_empty() {
                    let step = self.next_step().await;
                    self.write(step);
                }
            };
            if timeout(keep_alive, fill).await.is_err() {
                self.dialect.keep_alive(&mut self.frames);
            }
        }
        while !self.has_ended
            && self.frames.len() < WRITE_BYTES
            && let Some(step) = self.next_step().now_or_never()
        {
            self.write(step);
        }
        (self.frames.len() > 0).then(|| self.frames.take())
    }

    /// Notices and usage are passed over, since the response has them.
    async fn next_step(&mut self) -> Step {
        loop {
            return match self.events.next().await {
                Some(Ok(Event::Notice(_) | Event::Usage(_) | Event::Raw(_))) => continue,
                Some(Ok(Event::Finished(response))) => {
                    Step::End(conclude(Ok(*response)).map(Box::new))
                }
                Some(Ok(event)) => Step::Event(event),
                Some(Err(error)) => Step::End(conclude(Err(error)).map(Box::new)),
                None => Step::End(Err(ApiError::cancelled_by_agent())),
            };
        }
    }

    fn write(&mut self, step: Step) {
        self.has_ended = matches!(step, Step::End(_));
        match step {
            Step::Event(event) => {
                if !std::mem::replace(&mut self.has_begun, true) {
                    self.log.first_token();
                }
                self.dialect.event(event, &mut self.frames);
            }
            Step::End(Ok(response)) => {
                self.log.finished(&response);
                self.dialect.finish(*response, &mut self.frames);
            }
            Step::End(Err(error)) => {
                self.log.failed(&error);
                self.dialect.fail(&error, &mut self.frames);
            }
        }
    }
}
