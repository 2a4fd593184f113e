use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio_util::sync::CancellationToken;

use crate::output::queue;
use crate::types::{Error, Event, Response, Result};

/// The events of a turn. The last is [`Event::Finished`] or an error. Dropping it cancels the turn.
///
/// ```no_run
/// # async fn example(client: acp_llm::Client) -> acp_llm::Result<()> {
/// let mut events = client.stream("Explain this repo");
/// while let Some(event) = events.next().await {
///     if let acp_llm::Event::Text(text) = event? {
///         print!("{text}");
///     }
/// }
/// # Ok(()) }
/// ```
#[must_use = "dropping the stream cancels the turn"]
pub struct EventStream {
    events: queue::Receiver,
    cancel: CancellationToken,
    /// Kept when `next_text` passes over it.
    response: Option<Box<Response>>,
}

/// Cancels a turn from any task. The stream then ends with
/// [`FinishReason::Cancelled`](crate::FinishReason::Cancelled).
#[derive(Debug, Clone)]
pub struct CancelHandle(CancellationToken);

impl CancelHandle {
    /// Cancels the turn, if it is still running.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

impl EventStream {
    pub(super) fn new((events, cancel): (queue::Receiver, CancellationToken)) -> Self {
        Self { events, cancel, response: None }
    }

    /// The next event. If the future is dropped, no event is lost.
    pub async fn next(&mut self) -> Option<Result<Event>> {
        std::future::poll_fn(|context| self.events.poll(context)).await
    }

    /// The next piece of the answer, passing over all other events.
    pub async fn next_text(&mut self) -> Result<Option<String>> {
        while let Some(event) = self.next().await {
            match event? {
                Event::Text(text) => return Ok(Some(text)),
                Event::Finished(response) => self.response = Some(response),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Passes over the remaining events and gives the response.
    pub async fn response(mut self) -> Result<Response> {
        while self.next_text().await?.is_some() {}
        self.response.take().map(|response| *response).ok_or_else(|| {
            Error::invalid("the stream's last event, which holds the response, was read already")
        })
    }

    /// A handle with which another task can cancel the turn.
    pub fn cancel_handle(&self) -> CancelHandle {
        CancelHandle(self.cancel.clone())
    }
}

impl Stream for EventStream {
    type Item = Result<Event>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.events.poll(context)
    }
}

impl Drop for EventStream {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl std::fmt::Debug for EventStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EventStream").finish_non_exhaustive()
    }
}
