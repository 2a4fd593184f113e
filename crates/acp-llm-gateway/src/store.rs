//! Stored responses, in memory. Each holds only its own turn and shares those before it.
//! Nothing large is copied or freed under the lock.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use acp_llm::{GatewayConfig, Message, Part, Role};
use axum::body::Bytes;
use parking_lot::Mutex;
use serde_json::Value;

use crate::error::{ApiError, Result};
use crate::offload;
use crate::size::json_length;

const GONE: &str = "it was not stored, or was deleted, or has expired (gateway.stored-for, \
                    max-stored-responses, max-stored-bytes); send the whole history instead";

pub(crate) struct ResponseStore {
    max_count: usize,
    max_bytes: usize,
    lifetime: Duration,
    entries: Mutex<Entries>,
    /// A turn counts for as long as a later one holds it, which may be after its own response.
    bytes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Entries {
    by_id: HashMap<Arc<str>, Entry>,
    by_age: BTreeMap<u64, Arc<str>>,
    added: u64,
}

struct Entry {
    number: u64,
    stored: Instant,
    body: Bytes,
    turn: Arc<StoredTurn>,
    /// For each item of the output, which part of the answer it is.
    parts: Vec<Option<usize>>,
    _reservation: Reservation,
}

/// A request's input and its answer.
pub(crate) struct StoredTurn {
    earlier: Option<Arc<StoredTurn>>,
    /// The answer is the last.
    messages: Vec<Message>,
    /// The definitions of tools that its input held.
    added_tools: Vec<Value>,
    /// Its size with all the turns before it.
    pub chain_bytes: usize,
    reservation: Reservation,
}

/// A request whose response is to be stored.
pub(crate) struct PendingResponse {
    pub store: Arc<ResponseStore>,
    pub earlier: Option<Arc<StoredTurn>>,
    pub input: Vec<Message>,
    pub added_tools: Vec<Value>,
    pub input_bytes: usize,
}

/// Bytes that count against the limit until this is dropped.
struct Reservation {
    total: Arc<AtomicUsize>,
    bytes: usize,
}

/// What has left the store. It stops counting at once, and if it is large it is freed later.
#[derive(Default)]
struct Garbage {
    bodies: Vec<Bytes>,
    turns: Vec<(Vec<Message>, Vec<Value>)>,
    bytes: usize,
}

impl ResponseStore {
    pub(crate) fn new(config: &GatewayConfig) -> Self {
        Self {
            max_count: config.max_stored_responses,
            max_bytes: config.max_stored_bytes,
            lifetime: config.stored_for,
            entries: Mutex::default(),
            bytes: Arc::default(),
        }
    }

    /// Responses, and bytes.
    pub(crate) fn size(&self) -> (usize, usize) {
        self.with_entries(|entries, _| (entries.by_id.len(), self.bytes.load(Relaxed)))
    }

    pub(crate) fn body(&self, id: &str) -> Result<Bytes> {
        self.find(id, |entry| entry.body.clone()).ok_or_else(|| not_found("response", id))
    }

    pub(crate) fn delete(&self, id: &str) -> Result<()> {
        let removed = self.with_entries(|entries, garbage| entries.remove(id, garbage));
        removed.ok_or_else(|| not_found("response", id))
    }

    pub(crate) fn turn(&self, id: &str) -> Result<Arc<StoredTurn>> {
        self.find(id, |entry| entry.turn.clone()).ok_or_else(|| not_found("response", id))
    }

    pub(crate) fn previous_turn(&self, id: &str) -> Result<Arc<StoredTurn>> {
        self.turn(id).map_err(|_| {
            let mut error = ApiError::field("previous_response_id", format!("is unknown: {GONE}"));
            error.code = "previous_response_not_found";
            error
        })
    }

    /// An item of a response's output, as it is in a later request's history.
    pub(crate) fn item(&self, response_id: &str, index: usize) -> Option<Part> {
        let locate = |entry: &Entry| (*entry.parts.get(index)?).zip(Some(entry.turn.clone()));
        let (part, turn) = self.find(response_id, locate)??;
        turn.messages.last()?.parts.get(part).cloned()
    }

    fn find<T>(&self, id: &str, read: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.with_entries(|entries, _| entries.by_id.get(id).map(read))
    }

    /// Works on the entries, without those that have expired or are over a limit.
    fn with_entries<T>(&self, work: impl FnOnce(&mut Entries, &mut Garbage) -> T) -> T {
        let mut garbage = Garbage::default();
        let mut entries = self.entries.lock();
        self.evict(&mut entries, &mut garbage);
        work(&mut entries, &mut garbage)
    }

    fn evict(&self, entries: &mut Entries, garbage: &mut Garbage) {
        while let Some(oldest) = entries.by_age.values().next()
            && let Some(entry) = entries.by_id.get(oldest)
            && (entries.by_id.len() > self.max_count
                || self.bytes.load(Relaxed) > self.max_bytes
                || entry.stored.elapsed() >= self.lifetime)
        {
            entries.remove(&oldest.clone(), garbage);
        }
    }

    fn reserve(&self, bytes: usize) -> Reservation {
        self.bytes.fetch_add(bytes, Relaxed);
        Reservation { total: self.bytes.clone(), bytes }
    }
}

impl Entries {
    fn remove(&mut self, id: &str, garbage: &mut Garbage) -> Option<()> {
        let Entry { number, body, turn, .. } = self.by_id.remove(id)?;
        self.by_age.remove(&number);
        garbage.bytes += body.len();
        garbage.bodies.push(body);
        garbage.add_chain(Some(turn));
        Some(())
    }
}

impl PendingResponse {
    /// `output` has what each item of the response is in a history, if anything.
    pub(crate) fn save(self, id: &str, body: Bytes, output: impl Iterator<Item = Option<Part>>) {
        let Self { store, earlier, input: mut messages, added_tools, input_bytes } = self;
        let mut answer = Message::new(Role::Assistant, []);
        let mut add = |part| {
            answer.parts.push(part);
            answer.parts.len() - 1
        };
        let parts = output.map(|part| part.map(&mut add)).collect();
        let bytes = input_bytes + size_of_messages(std::slice::from_ref(&answer));
        let chain_bytes = bytes + earlier.as_ref().map_or(0, |turn| turn.chain_bytes);
        messages.reserve_exact(1);
        messages.push(answer);
        // It would drive out all the others, and then itself.
        if chain_bytes + body.len() > store.max_bytes {
            tracing::warn!("a response is larger than gateway.max-stored-bytes, and is not stored");
            return offload::discard(messages, bytes);
        }
        // Reserved under the lock, so that no other thread sees the store over its limit.
        store.with_entries(|entries, garbage| {
            let (reservation, _reservation) = (store.reserve(bytes), store.reserve(body.len()));
            let turn =
                Arc::new(StoredTurn { earlier, messages, added_tools, chain_bytes, reservation });
            entries.added += 1;
            let (id, number, stored) = (Arc::<str>::from(id), entries.added, Instant::now());
            entries.by_age.insert(number, id.clone());
            entries.by_id.insert(id, Entry { number, stored, body, turn, parts, _reservation });
            store.evict(entries, garbage);
        });
    }
}

impl StoredTurn {
    pub(crate) fn copy_history(&self, messages: &mut Vec<Message>) {
        self.chain().for_each(|turn| messages.extend_from_slice(&turn.messages));
    }

    /// The whole conversation before its answer.
    pub(crate) fn input(&self) -> impl Iterator<Item = &Message> {
        let earlier = self.earlier.iter().flat_map(|it| it.chain()).flat_map(|it| &it.messages);
        earlier.chain(self.messages.split_last().into_iter().flat_map(|(_, input)| input))
    }

    pub(crate) fn added_tools(&self) -> impl Iterator<Item = Value> {
        self.chain().flat_map(|turn| turn.added_tools.iter().cloned())
    }

    /// From the first turn of its conversation to itself.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        let turns: Vec<_> = std::iter::successors(Some(self), |it| it.earlier.as_deref()).collect();
        turns.into_iter().rev()
    }
}

// A request can be the last to hold a turn.
impl Drop for StoredTurn {
    fn drop(&mut self) {
        if !self.messages.is_empty() {
            let mut garbage = Garbage::default();
            garbage.add_messages(self);
            garbage.add_chain(self.earlier.take());
        }
    }
}

impl Garbage {
    /// Takes the turns that nothing else holds. It loops, as recursion would overflow the stack.
    fn add_chain(&mut self, mut next: Option<Arc<StoredTurn>>) {
        while let Some(mut turn) = next.and_then(Arc::into_inner) {
            self.add_messages(&mut turn);
            next = turn.earlier.take();
        }
    }

    fn add_messages(&mut self, turn: &mut StoredTurn) {
        self.bytes += turn.reservation.bytes;
        self.turns.push((take(&mut turn.messages), take(&mut turn.added_tools)));
    }
}

impl Drop for Garbage {
    fn drop(&mut self) {
        offload::discard((take(&mut self.bodies), take(&mut self.turns)), self.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}

pub(crate) fn size_of_messages(messages: &[Message]) -> usize {
    let size = |it: &Message| size_of_val(it) + size_of_val(&*it.parts) + json_length(&it.parts);
    messages.iter().map(size).sum()
}

pub(crate) fn not_found(what: &str, id: &str) -> ApiError {
    let id: String = id.chars().take(100).collect();
    ApiError::not_found(format!("there is no {what} {id:?}: {GONE}"))
}
