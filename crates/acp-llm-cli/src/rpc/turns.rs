//! Runs a turn, and passes its events on as fast as the host takes them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use acp_llm::{Error, ErrorKind, Event, EventStream, Response, Result};
use futures_util::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::messages::{Events, Turn};
use super::methods::HostRequest;
use super::peer::Line;

const MOST_EVENTS_AT_ONCE: usize = 256;
const MOST_TEXT_BYTES_AT_ONCE: usize = 64 << 10;

/// What the host can do to a request while it runs.
pub(super) struct Control {
    pub cancelled: CancellationToken,
    /// How many more notifications the host has room for.
    room: Semaphore,
    is_done: AtomicBool,
}

impl Default for Control {
    fn default() -> Self {
        Self { cancelled: CancellationToken::new(), room: Semaphore::new(0), is_done: false.into() }
    }
}

impl Control {
    pub(super) fn cancel(&self) {
        self.cancelled.cancel();
        self.room.close();
    }

    pub(super) fn acknowledge(&self, count: u32) {
        let most = Semaphore::MAX_PERMITS / 2;
        self.room
            .add_permits((count as usize).min(most.saturating_sub(self.room.available_permits())));
    }

    pub(super) fn finish(&self) {
        self.is_done.store(true, SeqCst);
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_done.load(SeqCst)
    }
}

impl HostRequest {
    pub(super) async fn turn(&self, turn: Turn, is_streamed: bool) -> Result<Response> {
        let mut handle = self.clients.get(turn.client)?;
        let (peer, id) = (self.peer.clone(), self.id.clone());
        handle.client = handle.client.with_callback(move |request| {
            Box::pin(peer.clone().ask_permission(id.clone(), request))
        });
        let request =
            if is_streamed { turn.request } else { turn.request.whole_text().whole_json() };
        let session = turn.session.map(|choice| handle.session(choice));
        self.clients.traces.lock().note_start();
        let stream = match &session {
            Some(session) => session.stream(request),
            None => handle.client.stream(request),
        };
        let cancel = stream.cancel_handle();
        let watch = async {
            handle.closed.run_until_cancelled(self.control.cancelled.cancelled()).await;
            self.control.cancel();
            cancel.cancel();
            std::future::pending().await
        };
        let answer = match is_streamed {
            true => self.pass_on(stream, turn.window, turn.gather).left_future(),
            false => stream.response().right_future(),
        };
        let answer = tokio::select! {
            answer = answer => answer,
            never = watch => never,
        };
        self.clients.traces.lock().note_end(session.as_ref(), &answer);
        answer
    }

    async fn pass_on(
        &self,
        mut stream: EventStream,
        window: Option<u32>,
        gather: bool,
    ) -> Result<Response> {
        match window {
            Some(window) => self.control.acknowledge(window),
            None => self.control.room.close(),
        }
        loop {
            let first = stream.next().await;
            // The reply needs no room, so a host need not acknowledge the last events.
            if matches!(first, Some(Ok(ref event)) if !matches!(event, Event::Finished(_))) {
                let _ = self.control.room.acquire().await.map(|room| room.forget());
            }
            let (events, ending) = batch(first, &mut stream, gather).await;
            if !events.is_empty() {
                let events = Events { id: self.id.clone(), events };
                self.peer.send(Line::notification("events", &events)).await;
            }
            if let Some(ending) = ending {
                return ending;
            }
        }
    }
}

/// The events that are ready, with neighbouring texts joined, and how the turn ended if it has.
/// With `gather`, it waits for more until one must be told at once.
async fn batch(
    first: Option<Result<Event>>,
    stream: &mut EventStream,
    mut gather: bool,
) -> (Vec<Event>, Option<Result<Response>>) {
    let (mut events, mut next, mut text_bytes) = (Vec::new(), Some(first), 0);
    while let Some(item) = next {
        let event = match item {
            Some(Ok(Event::Finished(response))) => return (events, Some(Ok(*response))),
            Some(Ok(event)) => event,
            Some(Err(error)) => return (events, Some(Err(error))),
            None => return (events, Some(Err(Error::new(ErrorKind::Closed, "the turn has gone")))),
        };
        if let Event::Text(text) | Event::Reasoning(text) = &event {
            text_bytes += text.len();
        }
        gather &= !matches!(event, Event::Notice(_) | Event::Waiting(_));
        match (events.last_mut(), event) {
            (Some(Event::Text(last)), Event::Text(more))
            | (Some(Event::Reasoning(last)), Event::Reasoning(more)) => last.push_str(&more),
            (_, event) => events.push(event),
        }
        let has_room = events.len() < MOST_EVENTS_AT_ONCE && text_bytes < MOST_TEXT_BYTES_AT_ONCE;
        next = match (has_room, gather) {
            (true, true) => Some(stream.next().await),
            (true, false) => stream.next().now_or_never(),
            (false, _) => None,
        };
    }
    (events, None)
}
