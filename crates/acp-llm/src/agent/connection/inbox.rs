//! What arrives for one session, in the order in which the agent wrote it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use agent_client_protocol_schema::v1::{
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::{Chunk, Connection, Pending, Reply, Speaker};
use crate::types::json_size;

const CAPACITY: usize = 256;

pub(crate) enum Inbound {
    Chunk(Chunk),
    Update(Box<Value>),
    /// A notification of the agent's own kind, as its `method` and `params`.
    Notification(Box<Value>),
    Permission(Box<PendingPermission>),
    /// The agent no longer wants an answer to its request with this id.
    Withdrawn(Box<Value>),
    Reply(u64, Box<Reply>),
    /// An update that could not be read.
    Damaged,
}

impl Inbound {
    /// About how many bytes there are to read in it.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Chunk(chunk) => chunk.text.len(),
            Self::Update(update) | Self::Notification(update) => json_size(update),
            Self::Permission(request) => json_size(&request.params),
            Self::Withdrawn(_) | Self::Reply(..) | Self::Damaged => 0,
        }
    }
}

/// A permission request. Dropping it unanswered tells the agent that it was cancelled.
pub(crate) struct PendingPermission {
    pub params: Value,
    pub(super) id: Box<RawValue>,
    pub(super) connection: Connection,
    pub(super) selected: Option<String>,
}

impl PendingPermission {
    pub(crate) fn has_id(&self, id: &Value) -> bool {
        super::frame::tree(&self.id) == *id
    }

    pub(crate) fn answer(mut self, option: Option<String>) {
        self.selected = option;
    }
}

impl Drop for PendingPermission {
    fn drop(&mut self) {
        let outcome = self.selected.take().map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option))
        });
        self.connection.respond(&self.id, "result", &RequestPermissionResponse::new(outcome));
    }
}

/// The reader's end of an inbox.
pub(super) struct InboxSender {
    sender: mpsc::Sender<Inbound>,
    flags: Arc<Flags>,
}

#[derive(Default)]
struct Flags {
    resting: AtomicBool,
    answered: AtomicBool,
    overflowed: AtomicBool,
}

impl InboxSender {
    /// Waits for room only while somebody reads: a resting session must not hold up the others.
    pub(super) async fn deliver(&self, inbound: Inbound) {
        if !self.flags.resting.load(SeqCst) {
            let _ = self.sender.send(inbound).await;
        } else if matches!(inbound, Inbound::Permission(_)) || !self.offer(inbound) {
            self.flags.overflowed.store(true, SeqCst);
        }
    }

    /// Whether this is text that follows a reply, with nobody there to read it.
    pub(super) fn is_late(&self, inbound: &Inbound) -> bool {
        let is_text = matches!(inbound, Inbound::Chunk(it) if it.speaker == Speaker::Answer && !it.text.is_empty());
        is_text && self.flags.resting.load(SeqCst) && self.flags.answered.load(SeqCst)
    }

    pub(super) fn is_resting(&self) -> bool {
        self.flags.resting.load(SeqCst)
    }

    pub(super) fn offer(&self, inbound: Inbound) -> bool {
        self.sender.try_send(inbound).is_ok()
    }
}

pub(crate) struct Inbox {
    pub session_id: String,
    receiver: mpsc::Receiver<Inbound>,
    flags: Arc<Flags>,
    connection: Connection,
}

impl Inbox {
    pub(super) fn new(connection: Connection, session_id: String) -> (Self, InboxSender) {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        let flags = Arc::<Flags>::default();
        (
            Self { session_id, receiver, flags: flags.clone(), connection },
            InboxSender { sender, flags },
        )
    }

    /// None when the connection has closed.
    pub(crate) async fn next(&mut self) -> Option<Inbound> {
        self.receiver.recv().await
    }

    pub(crate) fn ready(&mut self) -> Option<Inbound> {
        self.receiver.try_recv().ok()
    }

    /// After `true`, the caller must empty the inbox once: the reader may be waiting for room.
    pub(crate) fn set_resting(&self, resting: bool) {
        self.flags.resting.store(resting, SeqCst);
    }

    pub(crate) fn note_answered(&self) {
        self.flags.answered.store(true, SeqCst);
    }

    /// Whether something was dropped while the session rested.
    pub(crate) fn has_missed_anything(&self) -> bool {
        self.flags.overflowed.load(SeqCst)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let mut state = self.connection.0.state.lock();
        let sender = state.inboxes.get(&self.session_id);
        if sender.is_some_and(|sender| Arc::ptr_eq(&sender.flags, &self.flags)) {
            let sender = state.inboxes.remove(&self.session_id);
            // An agent may never answer a method that it does not know.
            if let Some(sender) = sender.filter(|sender| Arc::strong_count(sender) > 1) {
                state.pending.retain(
                    |_, it| !matches!(it, Pending::InSession(to) if Arc::ptr_eq(to, &sender)),
                );
            }
        }
    }
}
