//! The host's side of the protocol, for a server that has our client open already.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use acp_llm::{Client, Error, Event, PermissionRequest, Request, Session};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::clients::FIRST_CLIENT;
use super::messages::{Cancel, Events, Fault, Id};
use super::peer::Line;
use super::wire::{self, Incoming, Json, Outgoing, Reader};

/// How many notifications of a turn may be on their way.
const WINDOW: u32 = 16;

pub(crate) struct Remote {
    output: mpsc::Sender<Outgoing>,
    calls: Calls,
    count: AtomicI64,
    ended: CancellationToken,
}

/// None once the server has gone.
type Calls = Arc<Mutex<Option<HashMap<Id, mpsc::UnboundedSender<Heard>>>>>;

enum Heard {
    Events(Vec<Event>),
    Question,
    Reply(Result<Json, Json>),
}

/// The server has gone, or a message could not be passed.
pub(crate) struct Lost;

/// Dropping it before its reply cancels it.
pub(crate) struct RemoteCall {
    id: Id,
    heard: mpsc::UnboundedReceiver<Heard>,
    output: mpsc::Sender<Outgoing>,
    is_answered: bool,
}

pub(crate) enum Step<T> {
    Events(Vec<Event>),
    /// The agent has asked for a permission.
    Question,
    Reply(Result<T, Error>),
}

#[derive(Serialize)]
struct Params<T> {
    client: u64,
    session: Option<Value>,
    #[serde(flatten)]
    more: T,
}

impl Remote {
    /// Permission requests go to the callback of `client`.
    #[cfg_attr(windows, expect(dead_code, reason = "no agent is kept warm there"))]
    pub(crate) fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
        client: Client,
    ) -> Self {
        let (output, ended) = (wire::write(output), CancellationToken::new());
        let calls = Arc::new(Mutex::new(Some(HashMap::new())));
        let listener =
            Listener { client, calls: calls.clone(), output: output.clone(), ended: ended.clone() };
        tokio::spawn(listener.listen(Reader::of_server(input)));
        Self { output, calls, count: AtomicI64::new(1), ended }
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        session: Option<&Session>,
        params: impl Serialize,
    ) -> Result<Result<T, Error>, Lost> {
        match self.begin(method, session, params).await?.next().await? {
            Step::Reply(reply) => Ok(reply),
            _ => Err(Lost),
        }
    }

    pub(crate) async fn stream(
        &self,
        session: Option<&Session>,
        request: &Request,
    ) -> Result<RemoteCall, Lost> {
        #[derive(Serialize)]
        struct Turn<'a> {
            request: &'a Request,
            window: u32,
        }
        self.begin("stream", session, Turn { request, window: WINDOW }).await
    }

    /// Waits until the server has ended all that our calls started.
    pub(crate) async fn close(&self) {
        let _ = self.output.send(Outgoing::End).await;
        self.ended.cancelled().await;
    }

    async fn begin(
        &self,
        method: &str,
        session: Option<&Session>,
        more: impl Serialize,
    ) -> Result<RemoteCall, Lost> {
        let id = Id::Number(self.count.fetch_add(1, Relaxed));
        let session = session.map(|it| json!({"name": it.name(), "resume": it.adopted_id()}));
        let params = Params { client: FIRST_CLIENT, session, more };
        let line = Line::request(&id, method, &params).map_err(|_| Lost)?;
        let (tell, heard) = mpsc::unbounded_channel();
        self.calls.lock().as_mut().ok_or(Lost)?.insert(id.clone(), tell);
        self.output.send(Outgoing::Line(line.0)).await.map_err(|_| Lost)?;
        Ok(RemoteCall { id, heard, output: self.output.clone(), is_answered: false })
    }
}

impl RemoteCall {
    /// If the future is dropped, nothing is lost.
    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> Result<Step<T>, Lost> {
        Ok(match self.heard.recv().await.ok_or(Lost)? {
            Heard::Events(events) => Step::Events(events),
            Heard::Question => Step::Question,
            Heard::Reply(reply) => {
                self.is_answered = true;
                Step::Reply(match reply {
                    Ok(result) => Ok(result.read_trusted().ok_or(Lost)?),
                    Err(error) => {
                        Err(error.read_trusted().and_then(Fault::into_error).ok_or(Lost)?)
                    }
                })
            }
        })
    }

    /// Makes room for one more notification.
    pub(crate) async fn acknowledge(&self) {
        let line = Line::notification("ack", &json!({"id": self.id, "count": 1}));
        let _ = self.output.send(Outgoing::Line(line.0)).await;
    }

    pub(crate) fn cancel(&self) {
        let line = Line::notification("cancel", &Cancel { id: self.id.clone() });
        let output = self.output.clone();
        tokio::spawn(async move { output.send(Outgoing::Line(line.0)).await.is_ok() });
    }
}

impl Drop for RemoteCall {
    fn drop(&mut self) {
        if !self.is_answered && tokio::runtime::Handle::try_current().is_ok() {
            self.cancel();
        }
    }
}

#[derive(Deserialize)]
struct Asked {
    turn: Id,
    #[serde(flatten)]
    request: PermissionRequest,
}

struct Listener {
    client: Client,
    calls: Calls,
    output: mpsc::Sender<Outgoing>,
    ended: CancellationToken,
}

impl Listener {
    async fn listen(self, mut input: Reader<impl AsyncRead + Unpin>) {
        let mut questions = HashMap::new();
        while let Some(message) = input.next().await
            && self.take(message, &mut questions).is_some()
        {}
        *self.calls.lock() = None;
        // Whatever could not be read, the server must not go on with turns that nobody hears.
        let _ = self.output.send(Outgoing::End).await;
        self.ended.cancel();
    }

    /// None for a message that cannot be read.
    fn take(
        &self,
        message: Incoming,
        questions: &mut HashMap<Id, CancellationToken>,
    ) -> Option<()> {
        match message {
            Incoming::Reply(id, reply) => {
                self.tell(&id, Heard::Reply(reply));
                self.calls.lock().as_mut()?.remove(&id);
            }
            Incoming::Notification(method, params) if method == "events" => {
                let Events { id, events } = params.read_trusted()?;
                self.tell(&id, Heard::Events(events));
            }
            Incoming::Notification(_cancel, params) => {
                let Cancel { id } = params.read_trusted()?;
                questions.remove(&id).inspect(|withdrawn| withdrawn.cancel());
            }
            Incoming::Request(id, _permission, params) => {
                let (asked, withdrawn) = (params.read_trusted()?, self.ended.child_token());
                questions.retain(|_, withdrawn| !withdrawn.is_cancelled());
                questions.insert(id.clone(), withdrawn.clone());
                self.ask(id, asked, withdrawn);
            }
            Incoming::Unreadable(..) => return None,
        }
        Some(())
    }

    fn ask(&self, id: Id, Asked { turn, request }: Asked, withdrawn: CancellationToken) {
        self.tell(&turn, Heard::Question);
        let (client, output) = (self.client.clone(), self.output.clone());
        tokio::spawn(async move {
            let decision = client.decide(request, withdrawn.clone()).await;
            withdrawn.cancel();
            let line = Line::result(&id, &json!({"decision": decision}));
            output.send(Outgoing::Line(line.0)).await.is_ok()
        });
    }

    fn tell(&self, id: &Id, heard: Heard) {
        if let Some(call) = self.calls.lock().as_ref().and_then(|calls| calls.get(id)) {
            let _ = call.send(heard);
        }
    }
}
