//! Merges the updates of a turn's activities, and decides when each is told.
//!
//! An event holds the whole record, so telling every small update of a large one would cost their
//! product. Those are joined for a moment.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::types::{Activity, Event, json_size};

/// Up to this size, every update is told.
const SMALL_BYTES: usize = 8 << 10;
const SHORTEST_HOLD: Duration = Duration::from_millis(50);
/// A record of many megabytes is held longer, so that its reader can keep up.
const BYTES_A_MILLISECOND: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Activities {
    records: HashMap<String, Record>,
    /// The ids of those that may have updates to tell.
    held: Vec<String>,
    pub release_at: Option<Instant>,
}

struct Record {
    activity: Arc<Activity>,
    /// Its size when it was last told, and that of its updates since.
    told_bytes: usize,
    untold_bytes: usize,
}

impl Activities {
    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        self.records.contains_key(id)
    }

    pub(super) fn title(&self, id: &str) -> Option<&str> {
        self.records.get(id).map(|record| record.activity.title.as_str())
    }

    pub(super) fn get(&self, id: &str) -> Option<&Arc<Activity>> {
        self.records.get(id).map(|record| &record.activity)
    }

    pub(super) fn add(&mut self, id: String) {
        self.records.entry(id).or_insert_with_key(|id| Record::new(id));
    }

    /// The merged record, and its event unless that is held.
    pub(super) fn merge(
        &mut self,
        id: String,
        update: Value,
        printed: Option<String>,
    ) -> (Arc<Activity>, Option<Event>) {
        // A request without an id must not inherit the kind of another.
        if id.is_empty() {
            self.records.remove(&id);
        }
        let record = self.records.entry(id).or_insert_with_key(|id| Record::new(id));
        let (was_held, status) = (record.untold_bytes > 0, record.activity.status.clone());
        record.untold_bytes += json_size(&update);
        let merged = Arc::make_mut(&mut record.activity);
        merged.merge(update);
        printed.into_iter().for_each(|text| merged.append_text(text));
        if merged.status != status || record.told_bytes <= SMALL_BYTES.max(record.untold_bytes) {
            return (record.activity.clone(), Some(record.tell()));
        }
        if !was_held {
            self.held.push(merged.id.clone());
            let hold = Duration::from_millis((record.told_bytes / BYTES_A_MILLISECOND) as u64);
            self.release_at.get_or_insert_with(|| Instant::now() + hold.max(SHORTEST_HOLD));
        }
        (record.activity.clone(), None)
    }

    /// The events of all that is held.
    pub(super) fn release(&mut self) -> impl Iterator<Item = Event> {
        self.release_at = None;
        self.held.drain(..).filter_map(|id| {
            self.records.get_mut(&id).filter(|record| record.untold_bytes > 0).map(Record::tell)
        })
    }
}

impl Record {
    fn new(id: &str) -> Self {
        Self { activity: Arc::new(Activity::new(id)), told_bytes: 0, untold_bytes: 0 }
    }

    fn tell(&mut self) -> Event {
        let event = Event::Activity(self.activity.clone());
        (self.told_bytes, self.untold_bytes) = (event.size(), 0);
        event
    }
}
