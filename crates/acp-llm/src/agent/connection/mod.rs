//! JSON-RPC over lines, shared by all the sessions of one agent.
//!
//! The reply to a session's request goes through that session's inbox, so it is seen after every
//! update that the agent wrote before it.

mod content;
mod frame;
mod inbox;
mod multiline;
mod noise;
mod reader;
mod text;

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) use self::frame::{Chunk, Reply, RpcError, Speaker};
use self::inbox::InboxSender;
pub(crate) use self::inbox::{Inbound, Inbox, PendingPermission};
pub(crate) use self::text::Decoder;
use crate::config::{Recorder, Streams};
use crate::types::Result;
use crate::util::offload;

const METHOD_NOT_FOUND: i64 = -32601;
const REQUEST_PERMISSION: &str = "session/request_permission";
const BATCH_BYTES: usize = 16 << 10;
const MAX_UNWRITTEN_FRAMES: usize = 8192;

#[derive(Clone)]
pub(crate) struct Connection(Arc<Shared>);

struct Shared {
    outgoing: mpsc::Sender<(Option<u64>, Vec<u8>)>,
    state: Mutex<State>,
    /// The newest request that the agent may have read. Requests are written in order.
    last_written: AtomicU64,
    lines_read: AtomicU64,
    writes_late: AtomicBool,
    next_write_can_wait: AtomicBool,
    closed: CancellationToken,
    fault: OnceLock<String>,
    recorder: Option<Arc<Recorder>>,
    announced: Mutex<Announced>,
}

/// The latest that the agent has said of its account, which belongs to no session.
#[derive(Default)]
pub(super) struct Announced {
    pub quota: Value,
    pub is_quota_new: bool,
    pub login: Option<Value>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    pending: HashMap<u64, Pending>,
    inboxes: HashMap<String, Arc<InboxSender>>,
    /// Updates for sessions whose `session/new` has not been answered yet.
    early: Vec<(String, Inbound)>,
}

enum Pending {
    Call(oneshot::Sender<Reply>),
    NewSession(oneshot::Sender<Result<(Value, Inbox), RpcError>>),
    InSession(Arc<InboxSender>),
}

impl Connection {
    /// `exited` tells the reader to stop waiting: a child of the agent may hold the pipe open.
    pub(crate) fn open(
        (reader, writer): Streams,
        recorder: Option<Arc<Recorder>>,
        exited: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (outgoing, frames) = mpsc::channel(MAX_UNWRITTEN_FRAMES);
        let connection = Self(Arc::new(Shared {
            outgoing,
            state: Mutex::default(),
            last_written: AtomicU64::new(0),
            lines_read: AtomicU64::new(0),
            writes_late: AtomicBool::new(false),
            next_write_can_wait: AtomicBool::new(false),
            closed: CancellationToken::new(),
            fault: OnceLock::new(),
            recorder,
            announced: Mutex::default(),
        }));
        offload::spawn(reader::Reader::new(connection.clone()).run(reader, exited));
        tokio::spawn(connection.clone().write(writer, frames));
        connection
    }

    /// A request that belongs to no session. None if the connection closes first.
    pub(crate) async fn call(&self, method: &str, params: &impl Serialize) -> Option<Reply> {
        let (sender, reply) = oneshot::channel();
        self.request(method, params, |_| Some(Pending::Call(sender)));
        reply.await.ok()
    }

    pub(crate) async fn new_session(
        &self,
        params: &Value,
    ) -> Option<Result<(Value, Inbox), RpcError>> {
        let (sender, reply) = oneshot::channel();
        self.request("session/new", params, |_| Some(Pending::NewSession(sender)));
        reply.await.ok()
    }

    /// Starts to collect what arrives for a session.
    pub(crate) fn listen(&self, session_id: &str) -> Inbox {
        let (inbox, sender) = Inbox::new(self.clone(), session_id.into());
        let mut state = self.0.state.lock();
        for (_, inbound) in state.early.extract_if(.., |(id, _)| id == session_id) {
            sender.offer(inbound);
        }
        if !self.is_closed() {
            state.inboxes.insert(session_id.into(), Arc::new(sender));
        }
        inbox
    }

    /// Sends a request whose reply will come to `inbox`, and returns its id.
    pub(crate) fn send(&self, inbox: &Inbox, method: &str, params: &impl Serialize) -> u64 {
        self.request(method, params, |state| {
            state.inboxes.get(&inbox.session_id).cloned().map(Pending::InSession)
        })
    }

    pub(crate) fn send_and_forget(&self, method: &str, params: &impl Serialize) {
        self.request(method, params, |_| None);
    }

    pub(crate) fn notify(&self, method: &str, params: &impl Serialize) {
        let mut line = begin("params", params);
        add(&mut line, "method", &method);
        self.enqueue(None, line);
    }

    /// Lets the tasks that are ready run first, as a write wakes the agent and takes a while.
    pub(crate) fn defer_next_write(&self) {
        self.0.next_write_can_wait.store(true, Relaxed);
    }

    pub(crate) fn may_have_read(&self, request: u64) -> bool {
        self.0.last_written.load(SeqCst) >= request
    }

    pub(crate) fn lines_read(&self) -> u64 {
        self.0.lines_read.load(Relaxed)
    }

    pub(crate) fn note_late_text(&self) {
        self.0.writes_late.store(true, SeqCst);
    }

    /// Whether the agent has been seen to write after a prompt's reply.
    pub(crate) fn writes_late(&self) -> bool {
        self.0.writes_late.load(SeqCst)
    }

    pub(super) fn announced(&self) -> MutexGuard<'_, Announced> {
        self.0.announced.lock()
    }

    pub(crate) fn close(&self) {
        self.0.closed.cancel();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.closed.is_cancelled()
    }

    /// What the agent did, if we closed the connection because of it.
    pub(crate) fn fault(&self) -> Option<&str> {
        self.0.fault.get().map(String::as_str)
    }

    fn fail(&self, fault: String) {
        let _ = self.0.fault.set(fault);
        self.close();
    }

    fn request(
        &self,
        method: &str,
        params: &impl Serialize,
        pending: impl FnOnce(&State) -> Option<Pending>,
    ) -> u64 {
        let mut line = begin("params", params);
        let mut state = self.0.state.lock();
        state.last_id += 1;
        let id = state.last_id;
        if let Some(pending) = pending(&state).filter(|_| !self.is_closed()) {
            state.pending.insert(id, pending);
        }
        add(&mut line, "method", &method);
        add(&mut line, "id", &id);
        self.enqueue(Some(id), line);
        id
    }

    fn respond(&self, id: &RawValue, key: &str, value: &impl Serialize) {
        let mut line = begin(key, value);
        add(&mut line, "id", &id);
        self.enqueue(None, line);
    }

    fn enqueue(&self, request: Option<u64>, mut line: Vec<u8>) {
        line.extend_from_slice(b"}\n");
        self.0.recorder.iter().for_each(|recorder| recorder.record("sent", &line));
        if let Err(mpsc::error::TrySendError::Full(_)) = self.0.outgoing.try_send((request, line)) {
            self.fail("stopped reading its input".into());
        }
    }

    async fn write(
        self,
        mut writer: impl AsyncWrite + Unpin,
        mut frames: mpsc::Receiver<(Option<u64>, Vec<u8>)>,
    ) {
        let write_all = async {
            while let Some((mut request, mut lines)) = frames.recv().await {
                if self.0.next_write_can_wait.swap(false, Relaxed) {
                    tokio::task::yield_now().await;
                }
                // Under load, one write for all that is ready wakes the agent once.
                while lines.len() < BATCH_BYTES
                    && let Ok((next, line)) = frames.try_recv()
                {
                    request = next.or(request);
                    lines.extend(line);
                }
                let before = request.map(|id| self.0.last_written.swap(id, SeqCst));
                let Ok(written) = writer.write(&lines).await else {
                    before.inspect(|id| self.0.last_written.store(*id, SeqCst));
                    return;
                };
                if writer.write_all(&lines[written..]).await.is_err()
                    || writer.flush().await.is_err()
                {
                    return;
                }
            }
        };
        // Biased, so that a last `session/cancel` or `session/close` still goes out.
        tokio::select! {
            biased;
            () = write_all => {}
            () = self.0.closed.cancelled() => {}
        }
        let _ = futures_util::FutureExt::now_or_never(writer.shutdown());
        drop(writer);
        // The reader gets a moment for what the agent wrote before it went.
        let _ = tokio::time::timeout(reader::DRAIN * 4, self.0.closed.cancelled()).await;
        self.close();
    }
}

/// The start of a frame. The large part comes first, so that it is written outside any lock.
fn begin(key: &str, value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::with_capacity(256);
    line.extend_from_slice(b"{\"jsonrpc\":\"2.0\"");
    add(&mut line, key, value);
    line
}

fn add(line: &mut Vec<u8>, key: &str, value: &impl Serialize) {
    [",\"", key, "\":"].iter().for_each(|piece| line.extend_from_slice(piece.as_bytes()));
    serde_json::to_writer(line, value).expect("frames are made of JSON values and UTF-8 paths");
}
