//! Sends a turn's events to the caller as server-sent events.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use acp_llm::{Event, EventStream};
use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::{Either, select};
use futures_util::{FutureExt, stream};
use tokio::time::{sleep, timeout};

use super::turn::Turn;
use crate::dialect::{Dialect, Sequencer, SseBuffer};
use crate::error::{ApiError, Result};
use crate::offload::{self, OffloadDrop};
use crate::size;
use crate::usage::ReplyUsage;

/// Events that are ready share a write, up to this size.
const WRITE_BYTES: usize = 64 << 10;

enum Step {
    Open,
    Event(Event),
    KeepAlive,
    End(Box<acp_llm::Result<acp_llm::Response>>),
    /// The events ran out with no outcome.
    BrokenOff,
}

/// Dropping it, as a disconnect does, cancels the turn. It is passed by value, so that a large
/// step can take it to another thread.
pub(super) struct Relay<D: Dialect> {
    events: EventStream,
    dialect: OffloadDrop<D>,
    turn: Turn,
    sequencer: Sequencer,
    unsent: SseBuffer,
    phase: Phase,
    was_last_write_full: bool,
}

enum Phase {
    NoOutputYet,
    Streaming,
    /// With the error, if it failed.
    Ended(Option<ApiError>),
}

impl<D: Dialect> Relay<D> {
    pub(super) fn new(events: EventStream, dialect: OffloadDrop<D>, turn: Turn) -> Box<Self> {
        let ((sequencer, unsent), phase) = (Default::default(), Phase::NoOutputYet);
        Box::new(Self {
            events,
            dialect,
            turn,
            sequencer,
            unsent,
            phase,
            was_last_write_full: false,
        })
    }

    /// Waits for the first event, so that an early failure has a status.
    pub(super) async fn respond(
        mut self: Box<Self>,
        first_wait: Duration,
        keep_alive: Duration,
    ) -> Result<Response> {
        let first = timeout(first_wait, self.next_step()).await.ok();
        for step in [Step::Open].into_iter().chain(first) {
            self = self.write(step).await;
        }
        if let Phase::Ended(Some(error)) = self.phase {
            return Err(error);
        }
        let writes = stream::unfold(self, move |relay| async move {
            let (bytes, relay) = relay.next_write(keep_alive).await?;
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
    async fn next_write(mut self: Box<Self>, keep_alive: Duration) -> Option<(Bytes, Box<Self>)> {
        // A backlog is always ready, and would keep the worker for as long as it lasted.
        if self.was_last_write_full {
            tokio::task::yield_now().await;
        }
        let mut silence = pin!(sleep(keep_alive));
        while !matches!(self.phase, Phase::Ended(_)) && self.unsent.len() < WRITE_BYTES {
            let step = if self.unsent.is_empty() {
                match select(pin!(self.next_step()), &mut silence).await {
                    Either::Left((step, _)) => step,
                    Either::Right(_) => Step::KeepAlive,
                }
            } else {
                let Some(step) = self.next_step().now_or_never() else { break };
                step
            };
            self = self.write(step).await;
        }
        self.was_last_write_full = self.unsent.len() >= WRITE_BYTES;
        (!self.unsent.is_empty()).then(|| (self.unsent.take(), self))
    }

    async fn next_step(&mut self) -> Step {
        loop {
            match self.events.next().await {
                // The response has the notices and the usage.
                Some(Ok(
                    event
                    @ (Event::Notice(_) | Event::Usage(_) | Event::Waiting(_) | Event::Raw(_)),
                )) => {
                    let bytes = event.size();
                    offload::discard(event, bytes);
                }
                Some(Ok(Event::Finished(response))) => return Step::End(Box::new(Ok(*response))),
                Some(Ok(event)) => return Step::Event(event),
                Some(Err(error)) => return Step::End(Box::new(Err(error))),
                None => return Step::BrokenOff,
            }
        }
    }

    async fn write(mut self: Box<Self>, step: Step) -> Box<Self> {
        let (new_bytes, event) = match &step {
            Step::Event(event) => (event.size(), Some(event)),
            Step::End(outcome) => (size::of_outcome(outcome), None),
            Step::Open | Step::KeepAlive | Step::BrokenOff => (0, None),
        };
        // A dialect may keep all that it writes.
        self.dialect.add_bytes(new_bytes);
        let bytes = new_bytes + self.sequencer.held_bytes() + self.dialect.repeated_bytes(event);
        let write = move || {
            self.write_here(step);
            self
        };
        offload::run(bytes, write).await
    }

    fn write_here(&mut self, step: Step) {
        match step {
            Step::Open => self.dialect.open(&self.turn.estimate, &mut self.unsent),
            Step::Event(event) => {
                if let Phase::NoOutputYet = std::mem::replace(&mut self.phase, Phase::Streaming) {
                    self.turn.log.first_token();
                }
                if let Event::Text(text) = &event {
                    self.turn.estimate.streamed_text_bytes += text.len();
                }
                self.sequencer.write(event, &mut *self.dialect, &mut self.unsent);
            }
            Step::KeepAlive => self.dialect.keep_alive(&mut self.unsent),
            Step::End(outcome) => {
                let answer = self.turn.end(*outcome);
                self.end(answer);
            }
            Step::BrokenOff => self.end(Err(ApiError::cancelled_by_agent())),
        }
    }

    fn end(&mut self, outcome: Result<(acp_llm::Response, ReplyUsage)>) {
        let finish = |(response, usage)| {
            self.sequencer.release(&mut *self.dialect, &mut self.unsent);
            self.dialect.finish(response, &usage, &mut self.unsent);
        };
        let error = outcome.map(finish).err();
        if let Some(error) = &error {
            self.turn.log.failed(error);
            self.dialect.fail(error, &mut self.unsent);
        }
        self.phase = Phase::Ended(error);
    }
}
