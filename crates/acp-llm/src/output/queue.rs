//! Carries a turn's events to its reader. The turn never waits for the reader, since that would
//! hold up every session of the process; a reader that falls too far behind fails its own turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::types::{Error, ErrorKind, Event, Result};

/// The response holds the same again, so a stalled turn takes twice this.
const BUDGET_BYTES: usize = 30 << 20;
/// Behind this many events, adjacent pieces of text are joined.
const JOIN_FROM: usize = 1024;
const LONGEST_JOINED_TEXT: usize = 64 << 10;

pub(crate) fn channel() -> (Sender, Receiver) {
    let shared = Arc::<Mutex<Shared>>::default();
    (Sender(shared.clone()), Receiver(shared))
}

#[derive(Default)]
struct Shared {
    events: VecDeque<(Result<Event>, usize)>,
    bytes: usize,
    /// One event may be as large as a frame, and must not count as a backlog.
    largest: usize,
    ended: bool,
    reader: Option<Waker>,
}

pub(crate) struct Sender(Arc<Mutex<Shared>>);
pub(crate) struct Receiver(Arc<Mutex<Shared>>);

impl Sender {
    pub(crate) fn send(&self, event: Event) -> Result<()> {
        let bytes = event.size();
        let mut shared = self.0.lock();
        if shared.bytes.saturating_sub(shared.largest) > BUDGET_BYTES {
            return Err(Error::new(
                ErrorKind::Overloaded,
                format!(
                    "the turn was cancelled because {} MiB of its events lay unread; read the \
                     stream as it comes, or ask for the whole answer instead",
                    BUDGET_BYTES >> 20
                ),
            ));
        }
        shared.push(Ok(event), bytes);
        Ok(())
    }

    /// For notices from a start that may outlast the turn.
    pub(crate) fn notifier(&self) -> impl Fn(String) + Send + Sync + use<> {
        let shared = Arc::downgrade(&self.0);
        move |notice| {
            if let Some(shared) = shared.upgrade() {
                shared.lock().push(Ok(Event::Notice(notice)), 0);
            }
        }
    }

    pub(crate) fn end(&self, last: Result<Event>) {
        let mut shared = self.0.lock();
        shared.push(last, 0);
        shared.ended = true;
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if !self.0.lock().ended {
            self.end(Err(stopped_error()));
        }
    }
}

pub(crate) fn stopped_error() -> Error {
    Error::new(ErrorKind::Closed, "the task that ran the turn has stopped")
}

impl Shared {
    fn push(&mut self, event: Result<Event>, mut bytes: usize) {
        if self.ended {
            return;
        }
        let is_behind = self.events.len() >= JOIN_FROM;
        match (self.events.back_mut().filter(|_| is_behind), event) {
            (Some((Ok(Event::Text(last)), size)), Ok(Event::Text(more)))
            | (Some((Ok(Event::Reasoning(last)), size)), Ok(Event::Reasoning(more)))
                if last.len() + more.len() <= LONGEST_JOINED_TEXT =>
            {
                last.push_str(&more);
                bytes = more.len();
                *size += bytes;
            }
            (_, event) => self.events.push_back((event, bytes)),
        }
        self.bytes += bytes;
        self.largest = self.largest.max(bytes);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

impl Receiver {
    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<Option<Result<Event>>> {
        let mut shared = self.0.lock();
        match shared.events.pop_front() {
            Some((event, bytes)) => {
                shared.bytes -= bytes;
                shared.largest = shared.largest.min(shared.bytes);
                Poll::Ready(Some(event))
            }
            None if shared.ended => Poll::Ready(None),
            None => {
                shared.reader = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}
