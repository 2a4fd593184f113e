//! Stored responses, in memory. Each holds only its own turn and shares those before it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use acp_llm::{GatewayConfig, Message, Part, Role};
use axum::body::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::item::{self, Item};
use crate::dialect::sse::json_length;
use crate::error::{Failure, Result};

const GONE: &str = "it was not stored, or was deleted, or has expired (gateway.stored-for, \
                    max-stored-responses, max-stored-bytes); send the whole history instead";

pub(crate) struct Store {
    max_count: usize,
    max_bytes: usize,
    lifetime: Duration,
    shelf: Mutex<Shelf>,
    /// A turn counts for as long as a later one holds it, which may be after its own response.
    bytes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Shelf {
    entries: HashMap<Arc<str>, Entry>,
    by_age: BTreeMap<u64, Arc<str>>,
    added: u64,
}

struct Entry {
    number: u64,
    stored: Instant,
    body: Bytes,
    turn: Arc<Turn>,
    /// For each item of the output, which part of the answer it is.
    parts: Vec<Option<usize>>,
    _charge: Charge,
}

/// A request's input and its answer.
pub(super) struct Turn {
    earlier: Option<Arc<Turn>>,
    input: Vec<Message>,
    answer: Message,
    /// Its size with all the turns before it.
    pub chain_bytes: usize,
    _charge: Charge,
}

/// A request whose response is to be stored.
pub(super) struct Draft {
    pub store: Arc<Store>,
    pub earlier: Option<Arc<Turn>>,
    pub input: Vec<Message>,
}

/// Bytes that count against the limit until this is dropped.
struct Charge(Arc<AtomicUsize>, usize);

impl Store {
    pub(crate) fn new(config: &GatewayConfig) -> Self {
        Self {
            max_count: config.max_stored_responses,
            max_bytes: config.max_stored_bytes,
            lifetime: config.stored_for,
            shelf: Mutex::default(),
            bytes: Arc::default(),
        }
    }

    /// Responses, and bytes.
    pub(crate) fn size(&self) -> (usize, usize) {
        (self.shelf().entries.len(), self.bytes.load(Relaxed))
    }

    pub(crate) fn body(&self, id: &str) -> Result<Bytes> {
        self.shelf().entries.get(id).map(|it| it.body.clone()).ok_or_else(|| gone("response", id))
    }

    pub(crate) fn delete(&self, id: &str) -> Result<()> {
        let mut shelf = self.shelf();
        let entry = shelf.entries.remove(id).ok_or_else(|| gone("response", id))?;
        shelf.by_age.remove(&entry.number);
        Ok(())
    }

    pub(super) fn turn(&self, id: &str) -> Result<Arc<Turn>> {
        self.shelf().entries.get(id).map(|entry| entry.turn.clone()).ok_or_else(|| {
            let mut failure = Failure::field("previous_response_id", format!("is unknown: {GONE}"));
            failure.code = "previous_response_not_found";
            failure
        })
    }

    pub(super) fn item(&self, id: &str) -> Result<Part> {
        let find = || {
            let (response, place) = item::locate(id)?;
            let shelf = self.shelf();
            let entry = shelf.entries.get(response.as_str())?;
            entry.turn.answer.parts.get((*entry.parts.get(place)?)?).cloned()
        };
        find().ok_or_else(|| gone("item", id))
    }

    /// The shelf, without what has expired or is over a limit.
    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        let mut shelf = self.shelf.lock();
        let Shelf { entries, by_age, .. } = &mut *shelf;
        while let Some(oldest) = by_age.first_entry()
            && (entries.len() > self.max_count
                || self.bytes.load(Relaxed) > self.max_bytes
                || entries.get(oldest.get()).is_none_or(|it| it.stored.elapsed() >= self.lifetime))
        {
            entries.remove(&oldest.remove());
        }
        shelf
    }

    fn charge(&self, bytes: usize) -> Charge {
        self.bytes.fetch_add(bytes, Relaxed);
        Charge(self.bytes.clone(), bytes)
    }
}

impl Draft {
    pub(super) fn keep(self, id: &str, body: Bytes, items: Vec<Item>) {
        let Self { store, earlier, input } = self;
        let mut answer = Message::new(Role::Assistant, []);
        let mut place = |part| {
            answer.parts.push(part);
            answer.parts.len() - 1
        };
        let parts = items.into_iter().map(|item| item.into_part().map(&mut place)).collect();
        let bytes = size_of_messages(&input) + size_of_messages(std::slice::from_ref(&answer));
        let chain_bytes = bytes + earlier.as_ref().map_or(0, |turn| turn.chain_bytes);
        // It would drive out all the others, and then itself.
        if chain_bytes + body.len() > store.max_bytes {
            tracing::warn!("a response is larger than gateway.max-stored-bytes, and is not stored");
            return;
        }
        let turn =
            Arc::new(Turn { earlier, input, answer, chain_bytes, _charge: store.charge(bytes) });
        let _charge = store.charge(body.len());
        let mut shelf = store.shelf.lock();
        shelf.added += 1;
        let (id, number) = (Arc::<str>::from(id), shelf.added);
        shelf.by_age.insert(number, id.clone());
        shelf
            .entries
            .insert(id, Entry { number, stored: Instant::now(), body, turn, parts, _charge });
        drop(shelf);
        drop(store.shelf());
    }
}

impl Turn {
    pub(super) fn copy_history(&self, messages: &mut Vec<Message>) {
        let turns: Vec<_> = std::iter::successors(Some(self), |it| it.earlier.as_deref()).collect();
        for turn in turns.into_iter().rev() {
            messages.extend(turn.input.iter().chain([&turn.answer]).cloned());
        }
    }
}

// In a loop, since a long conversation would overflow the stack.
impl Drop for Turn {
    fn drop(&mut self) {
        let mut next = self.earlier.take();
        while let Some(mut turn) = next.and_then(Arc::into_inner) {
            next = turn.earlier.take();
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

pub(super) fn size_of_messages(messages: &[Message]) -> usize {
    let size = |it: &Message| size_of_val(it) + size_of_val(&*it.parts) + json_length(&it.parts);
    messages.iter().map(size).sum()
}

fn gone(what: &str, id: &str) -> Failure {
    let id: String = id.chars().take(100).collect();
    Failure::not_found(format!("there is no {what} {id:?}: {GONE}"))
}
