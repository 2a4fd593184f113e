//! What we send to the host: replies, notifications, and requests of our own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use acp_llm::{Decision, PermissionRequest};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::messages::{Cancel, Fault, Id, Permission, PermissionReply};
use super::wire::{Json, Outgoing};

#[derive(Clone)]
pub(super) struct Peer {
    output: mpsc::Sender<Outgoing>,
    asked: Arc<Asked>,
}

#[derive(Default)]
struct Asked {
    count: AtomicI64,
    waiting: Mutex<HashMap<Id, oneshot::Sender<Option<Json>>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a, T> {
    Result { id: &'a Id, result: T },
    Error { id: Option<Id>, error: T },
    Request { id: &'a Id, method: &'a str, params: T },
    Notification { method: &'a str, params: T },
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    jsonrpc: &'static str,
    #[serde(flatten)]
    body: Body<'a, T>,
}

/// A message, ready to be sent.
pub(super) struct Line(pub Vec<u8>);

impl Line {
    pub(super) fn result(id: &Id, result: &impl Serialize) -> Self {
        Self::try_of(Body::Result { id, result })
            .unwrap_or_else(|cause| Self::error(Some(id.clone()), &Fault::of_result(&cause)))
    }

    pub(super) fn error(id: Option<Id>, error: &Fault) -> Self {
        Self::of(Body::Error { id, error })
    }

    pub(super) fn request(
        id: &Id,
        method: &str,
        params: &impl Serialize,
    ) -> serde_json::Result<Self> {
        Self::try_of(Body::Request { id, method, params })
    }

    pub(super) fn notification(method: &str, params: &impl Serialize) -> Self {
        Self::of(Body::Notification { method, params })
    }

    fn of(body: Body<'_, impl Serialize>) -> Self {
        Self::try_of(body).expect("only a result can hold a path that is not UTF-8")
    }

    fn try_of(body: Body<'_, impl Serialize>) -> serde_json::Result<Self> {
        let mut line = serde_json::to_vec(&Envelope { jsonrpc: "2.0", body })?;
        line.push(b'\n');
        Ok(Self(line))
    }
}

impl Peer {
    pub(super) fn new(output: mpsc::Sender<Outgoing>) -> Self {
        Self { output, asked: Arc::default() }
    }

    /// A host that has gone is noticed by its input's end.
    pub(super) async fn send(&self, Line(line): Line) {
        let _ = self.output.send(Outgoing::Line(line)).await;
    }

    pub(super) async fn fail(&self, id: Option<Id>, fault: Fault) {
        self.send(Line::error(id, &fault)).await;
    }

    pub(super) async fn flush(&self) {
        let (done, written) = oneshot::channel();
        let _ = self.output.send(Outgoing::Flush(done)).await;
        let _ = written.await;
    }

    pub(super) fn take_reply(&self, id: &Id, result: Option<Json>) {
        if let Some(waiting) = self.asked.waiting.lock().remove(id) {
            let _ = waiting.send(result);
        }
    }

    /// Anything but a well-formed reply refuses.
    pub(super) async fn ask_permission(
        self,
        turn: Id,
        asked: PermissionRequest,
    ) -> Option<Decision> {
        let (id, signal) =
            (Id::Number(self.asked.count.fetch_add(1, Relaxed)), asked.signal.clone());
        let (sender, reply) = oneshot::channel();
        self.asked.waiting.lock().insert(id.clone(), sender);
        let params = Permission::new(turn, asked);
        self.send(Line::of(Body::Request { id: &id, method: "permission", params })).await;
        tokio::select! {
            reply = reply => match reply.ok().flatten().filter(|json| !json.is_null()).map(|json| json.read()) {
                Some(Ok(PermissionReply { decision })) => decision,
                _ => Some(Decision::RejectOnce),
            },
            () = signal.fired() => {
                self.asked.waiting.lock().remove(&id);
                self.send(Line::notification("cancel", &Cancel { id })).await;
                Some(Decision::RejectOnce)
            }
        }
    }
}
