//! The events of a turn, wherever it runs.

use std::pin::Pin;
use std::task::{Context, Poll};

use acp_llm::{Error, ErrorKind, Event, EventStream, Request, Response, Session};
use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Backend;
use crate::rpc::remote::{Lost, Remote, Step};

const QUEUED_EVENTS: usize = 256;

/// The last is `Finished` or an error. Dropping it cancels the turn.
pub(crate) enum Events {
    Direct(EventStream),
    Relayed {
        events: mpsc::Receiver<Result<Event, Error>>,
        cancel: CancellationToken,
        _relay: AbortOnDropHandle<()>,
    },
}

impl Events {
    pub(super) fn relayed(backend: Backend, session: Option<Session>, request: Request) -> Self {
        let ((reader, events), cancel) = (mpsc::channel(QUEUED_EVENTS), CancellationToken::new());
        let relay = Relay { reader, cancel: cancel.clone(), has_begun: false };
        let task = tokio::spawn(relay.run(backend, session, request));
        Self::Relayed { events, cancel, _relay: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn cancel(&self) {
        match self {
            Self::Direct(stream) => stream.cancel_handle().cancel(),
            Self::Relayed { cancel, .. } => cancel.cancel(),
        }
    }

    /// Passes over the remaining events.
    pub(crate) async fn drain(mut self) {
        while self.next().await.is_some() {}
    }
}

impl Stream for Events {
    type Item = Result<Event, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match self.get_mut() {
            Self::Direct(stream) => stream.poll_next_unpin(context),
            Self::Relayed { events, .. } => events.poll_recv(context),
        }
    }
}

struct Relay {
    reader: mpsc::Sender<Result<Event, Error>>,
    cancel: CancellationToken,
    /// The agent has said or done something, so the turn cannot be made again.
    has_begun: bool,
}

impl Relay {
    async fn run(mut self, backend: Backend, session: Option<Session>, request: Request) {
        let session = session.as_ref();
        let answer = match backend.connection() {
            Some(connection) => self.relay_remote(&connection.remote, session, &request).await,
            None => Err(Lost),
        };
        let last = match answer {
            Ok(answer) => answer.map(|response| Event::Finished(Box::new(response))),
            Err(Lost) if self.has_begun || self.cancel.is_cancelled() => Err(Error::new(
                ErrorKind::AgentExited,
                "the background process that kept the agent warm ended during the answer; the \
                 agent may have acted, so look before you ask again",
            )),
            Err(Lost) => match backend.take_over().await {
                Ok(()) => return self.relay_local(backend.stream_here(session, request)).await,
                Err(error) => Err(error),
            },
        };
        let _ = self.reader.send(last).await;
    }

    async fn relay_remote(
        &mut self,
        remote: &Remote,
        session: Option<&Session>,
        request: &Request,
    ) -> Result<Result<Response, Error>, Lost> {
        let (mut call, mut is_cancelled) = (remote.stream(session, request).await?, false);
        loop {
            let step = tokio::select! {
                biased;
                () = self.cancel.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    call.cancel();
                    continue;
                }
                step = call.next() => step?,
            };
            match step {
                Step::Reply(answer) => return Ok(answer),
                Step::Question => self.has_begun = true,
                Step::Events(events) => {
                    for event in events {
                        self.has_begun |= !matches!(event, Event::Notice(_) | Event::Waiting(_));
                        let _ = self.reader.send(Ok(event)).await;
                    }
                    call.acknowledge().await;
                }
            }
        }
    }

    async fn relay_local(&self, mut stream: EventStream) {
        let turn = stream.cancel_handle();
        let pass_on = async {
            while let Some(event) = stream.next().await {
                let _ = self.reader.send(event).await;
            }
        };
        let watch = async {
            self.cancel.cancelled().await;
            turn.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = pass_on => {}
            () = watch => {}
        }
    }
}
