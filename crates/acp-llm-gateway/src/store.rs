//! Stored responses, in memory. Each holds only its own turn and shares those before it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use acp_llm::{GatewayConfig, Message, Part, Role};
use axum::body::Bytes;
use parking_lot::{Mutex, MutexGuard};

use crate::error::{ApiError, Result};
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
    input: Vec<Message>,
    answer: Message,
    /// Its size with all the turns before it.
    pub chain_bytes: usize,
    _reservation: Reservation,
}

/// A request whose response is to be stored.
pub(crate) struct PendingResponse {
    pub store: Arc<ResponseStore>,
    pub earlier: Option<Arc<StoredTurn>>,
    pub input: Vec<Message>,
}

/// Bytes that count against the limit until this is dropped.
struct Reservation(Arc<AtomicUsize>, usize);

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
        (self.entries().by_id.len(), self.bytes.load(Relaxed))
    }

    pub(crate) fn body(&self, id: &str) -> Result<Bytes> {
        self.entries()
            .by_id
            .get(id)
            .map(|it| it.body.clone())
            .ok_or_else(|| not_found("response", id))
    }

    pub(crate) fn delete(&self, id: &str) -> Result<()> {
        let mut entries = self.entries();
        let entry = entries.by_id.remove(id).ok_or_else(|| not_found("response", id))?;
        entries.by_age.remove(&entry.number);
        Ok(())
    }

    pub(crate) fn turn(&self, id: &str) -> Result<Arc<StoredTurn>> {
        self.entries().by_id.get(id).map(|entry| entry.turn.clone()).ok_or_else(|| {
            let mut error = ApiError::field("previous_response_id", format!("is unknown: {GONE}"));
            error.code = "previous_response_not_found";
            error
        })
    }

    pub(crate) fn item(&self, id: &str, location: Option<(String, usize)>) -> Result<Part> {
        let find = || {
            let (response, index) = location?;
            let entries = self.entries();
            let entry = entries.by_id.get(response.as_str())?;
            entry.turn.answer.parts.get((*entry.parts.get(index)?)?).cloned()
        };
        find().ok_or_else(|| not_found("item", id))
    }

    /// The entries, without what has expired or is over a limit.
    fn entries(&self) -> MutexGuard<'_, Entries> {
        let mut entries = self.entries.lock();
        let Entries { by_id, by_age, .. } = &mut *entries;
        while let Some(oldest) = by_age.first_entry()
            && (by_id.len() > self.max_count
                || self.bytes.load(Relaxed) > self.max_bytes
                || by_id.get(oldest.get()).is_none_or(|it| it.stored.elapsed() >= self.lifetime))
        {
            by_id.remove(&oldest.remove());
        }
        entries
    }

    fn reserve(&self, bytes: usize) -> Reservation {
        self.bytes.fetch_add(bytes, Relaxed);
        Reservation(self.bytes.clone(), bytes)
    }
}

impl PendingResponse {
    pub(crate) fn save(self, id: &str, body: Bytes, output: Vec<Option<Part>>) {
        let Self { store, earlier, input } = self;
        let mut answer = Message::new(Role::Assistant, []);
        let mut index = |part| {
            answer.parts.push(part);
            answer.parts.len() - 1
        };
        let parts = output.into_iter().map(|part| part.map(&mut index)).collect();
        let bytes = size_of_messages(&input) + size_of_messages(std::slice::from_ref(&answer));
        let chain_bytes = bytes + earlier.as_ref().map_or(0, |turn| turn.chain_bytes);
        // It would drive out all the others, and then itself.
        if chain_bytes + body.len() > store.max_bytes {
            tracing::warn!("a response is larger than gateway.max-stored-bytes, and is not stored");
            return;
        }
        let turn = Arc::new(StoredTurn {
            earlier,
            input,
            answer,
            chain_bytes,
            _reservation: store.reserve(bytes),
        });
        let _reservation = store.reserve(body.len());
        let mut entries = store.entries.lock();
        entries.added += 1;
        let (id, number) = (Arc::<str>::from(id), entries.added);
        entries.by_age.insert(number, id.clone());
        entries
            .by_id
            .insert(id, Entry { number, stored: Instant::now(), body, turn, parts, _reservation });
        drop(entries);
        drop(store.entries());
    }
}

impl StoredTurn {
    pub(crate) fn copy_history(&self, messages: &mut Vec<Message>) {
        let turns: Vec<_> = std::iter::successors(Some(self), |it| it.earlier.as_deref()).collect();
        for turn in turns.into_iter().rev() {
            messages.extend(turn.input.iter().chain([&turn.answer]).cloned());
        }
    }
}

// In a loop, since a long conversation would overflow the stack.
impl Drop for StoredTurn {
    fn drop(&mut self) {
        let mut next = self.earlier.take();
        while let Some(mut turn) = next.and_then(Arc::into_inner) {
            next = turn.earlier.take();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

pub(crate) fn size_of_messages(messages: &[Message]) -> usize {
    let size = |it: &Message| size_of_val(it) + size_of_val(&*it.parts) + json_length(&it.parts);
    messages.iter().map(size).sum()
}

fn not_found(what: &str, id: &str) -> ApiError {
    let id: String = id.chars().take(100).collect();
    ApiError::not_found(format!("there is no {what} {id:?}: {GONE}"))
}
