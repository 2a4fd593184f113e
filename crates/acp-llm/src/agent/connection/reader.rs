//! Reads the agent's lines and hands each frame to whoever waits for it.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::content::chunk_in;
use super::frame::{self, Frame};
use super::multiline::{Joined, Joiner};
use super::noise::NoiseFilter;
use super::{
    Connection, Inbound, Inbox, METHOD_NOT_FOUND, Pending, PendingPermission, REQUEST_PERMISSION,
    RpcError,
};
use crate::types::{Result, text_at};
use crate::util::offload;

const MAX_FRAME_BYTES: usize = 128 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const MAX_EARLY_UPDATES: usize = 128;
/// How long the output of an agent that has exited is still waited for.
pub(super) const DRAIN: Duration = Duration::from_millis(50);

/// Closes the connection when dropped, as it also is when its runtime shuts down.
pub(super) struct Reader(Connection);

impl Reader {
    pub(super) fn new(connection: Connection) -> Self {
        Self(connection)
    }

    pub(super) async fn run(self, input: impl AsyncRead + Unpin, exited: impl Future<Output = ()>) {
        let closed = &self.0.0.closed;
        closed.run_until_cancelled(self.read_lines(input, exited)).await;
    }

    async fn read_lines(&self, input: impl AsyncRead + Unpin, exited: impl Future<Output = ()>) {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut drained = pin!(async {
            exited.await;
            tokio::time::sleep(DRAIN).await;
        });
        let (mut line, mut noise_filter) = (Vec::new(), NoiseFilter::default());
        let mut joiner = Joiner::default();
        loop {
            let mut limited = (&mut input).take(MAX_FRAME_BYTES as u64 + 1);
            tokio::select! {
                biased;
                read = limited.read_until(b'\n', &mut line) => if read.unwrap_or(0) == 0 { return },
                () = &mut drained => return,
            }
            if line.len() + joiner.len() > MAX_FRAME_BYTES {
                let limit = MAX_FRAME_BYTES >> 20;
                return self.0.fail(format!("sent a frame larger than the limit of {limit} MiB"));
            }
            self.0.0.lines_read.fetch_add(1, Relaxed);
            let (unclosed, joined) = offload::sized(line.len(), || {
                self.0.0.recorder.iter().for_each(|recorder| recorder.record("received", &line));
                (joiner.break_before(&line), joiner.push(&line))
            });
            let whole = if let Joined::Whole(text) = &joined { Some(text) } else { None };
            for text in unclosed.iter().chain(whole) {
                for frame in offload::sized(text.len(), || noise_filter.joined_frames(text)) {
                    self.dispatch(frame).await;
                }
            }
            if let Joined::Apart = joined {
                for frame in offload::sized(line.len(), || noise_filter.frames(&line)) {
                    let is_reply = matches!(frame, Frame::Reply { .. });
                    self.dispatch(frame).await;
                    // Whoever waits for it goes first, as the next read would most likely be in vain.
                    if is_reply && input.buffer().is_empty() {
                        tokio::task::yield_now().await;
                    }
                }
            }
            line.clear();
            line.shrink_to(BUFFER_BYTES);
        }
    }

    async fn dispatch(&self, frame: Frame<'_>) {
        match frame {
            Frame::Chunk { session, chunk } => self.deliver(&session, Inbound::Chunk(chunk)).await,
            Frame::Notification { method, params } => self.notify(method, params).await,
            Frame::Damaged { session } => {
                let all = || self.0.0.state.lock().inboxes.keys().cloned().collect();
                for session in session.map_or_else(all, |id| vec![id]) {
                    self.deliver(&session, Inbound::Damaged).await;
                }
            }
            // There is no telling which request it was, and none of them may wait for ever.
            Frame::Rejection(error) => {
                let pending: Vec<_> = self.0.0.state.lock().pending.keys().copied().collect();
                for id in pending {
                    self.complete(id, Err(error.clone())).await;
                }
            }
            Frame::Request { id, method, params } if method == REQUEST_PERMISSION => {
                let session = text_at(&params, "sessionId").unwrap_or_default();
                let question =
                    PendingPermission { params, id, connection: self.0.clone(), selected: None };
                self.deliver(&session, Inbound::Permission(Box::new(question))).await;
            }
            Frame::Request { id, .. } => {
                self.0.respond(
                    &id,
                    "error",
                    &json!({"code": METHOD_NOT_FOUND, "message": "Method not found"}),
                );
            }
            Frame::Reply { id, reply } => self.complete(id, reply).await,
        }
    }

    async fn notify(&self, method: String, mut params: Value) {
        let session = text_at(&params, "sessionId");
        match (method.as_str(), session) {
            ("session/update", session) => {
                // Text in any other shape would be lost.
                let is_readable = |it: &Value| it.is_object() || it.is_number() || it.is_boolean();
                let update = params.get_mut("update").map(Value::take).filter(is_readable);
                let inbound = update.map_or(Inbound::Damaged, |update| match chunk_in(&update) {
                    Some(chunk) => chunk.map_or(Inbound::Damaged, Inbound::Chunk),
                    None => Inbound::Update(Box::new(update)),
                });
                match &session.map_or_else(|| self.sessions_at_work(), |id| vec![id])[..] {
                    [only] => self.deliver(only, inbound).await,
                    several => {
                        for session in several {
                            self.deliver(session, Inbound::Damaged).await;
                        }
                    }
                }
            }
            ("quota/status_update", _) => {
                let mut announced = self.0.announced();
                (announced.quota, announced.is_quota_new) = (params, true);
            }
            ("auth/status_update", _) => self.0.announced().login = Some(params),
            ("$/cancel_request", _) => {
                for session in self.sessions_at_work() {
                    let id = Box::new(params["requestId"].clone());
                    self.deliver(&session, Inbound::Withdrawn(id)).await;
                }
            }
            (_, Some(session)) => {
                let whole = Value::from_iter([("method", method.into()), ("params", params)]);
                self.deliver(&session, Inbound::Notification(Box::new(whole))).await;
            }
            (_, None) => {}
        }
    }

    fn sessions_at_work(&self) -> Vec<String> {
        let state = self.0.0.state.lock();
        state.inboxes.iter().filter(|(_, it)| !it.is_resting()).map(|(id, _)| id.clone()).collect()
    }

    async fn deliver(&self, session: &str, inbound: Inbound) {
        let sender = self.0.0.state.lock().inboxes.get(session).cloned();
        match sender {
            Some(sender) => {
                if sender.is_late(&inbound) {
                    self.0.note_late_text();
                }
                sender.deliver(inbound).await;
            }
            None if matches!(inbound, Inbound::Permission(_)) => {}
            None => {
                let mut state = self.0.0.state.lock();
                let opening = state.pending.values().any(|p| matches!(p, Pending::NewSession(_)));
                if opening {
                    if state.early.len() == MAX_EARLY_UPDATES {
                        state.early.remove(0);
                    }
                    state.early.push((session.into(), inbound));
                }
            }
        }
    }

    async fn complete(&self, id: u64, reply: Result<Box<RawValue>, RpcError>) {
        let pending = self.0.0.state.lock().pending.remove(&id);
        let read = |result: Box<RawValue>| frame::tree(&result);
        match pending {
            Some(Pending::Call(waiter)) => drop(waiter.send(reply.map(read))),
            Some(Pending::InSession(sender)) => {
                sender.deliver(Inbound::Reply(id, Box::new(reply.map(read)))).await;
            }
            Some(Pending::NewSession(waiter)) => {
                drop(waiter.send(reply.and_then(|it| self.opened(read(it)))))
            }
            None => {}
        }
    }

    /// The inbox is made here, before the next line can bring an update for it.
    fn opened(&self, reply: Value) -> Result<(Value, Inbox), RpcError> {
        let refuse = |message: &str| RpcError { code: None, message: message.into(), data: None };
        let id = reply["sessionId"].as_str().ok_or_else(|| refuse("it gave no session id"))?;
        if self.0.0.state.lock().inboxes.contains_key(id) {
            return Err(refuse(
                "it gave two sessions one id; set shares-process = false in its profile",
            ));
        }
        let inbox = self.0.listen(id);
        Ok((reply, inbox))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.close();
        let mut state = self.0.0.state.lock();
        let waiters = (std::mem::take(&mut state.pending), std::mem::take(&mut state.inboxes));
        state.early.clear();
        drop(state);
        drop(waiters);
    }
}
