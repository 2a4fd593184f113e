//! What is known of each id. It is a hash table in a scratch file, so that memory does not grow
//! with the input. Its size is known beforehand, and nothing is ever removed.

use std::io::{self, Read, Seek, SeekFrom, Write};

use acp_llm::Error;
use tempfile::SpooledTempFile;

use super::input::{Id, Input};
use super::recipe::Recipe;
use super::scratch;
use crate::settings::invalid;

/// A slot is five words: two of the id's digest, the two fingerprints, and the line with the state.
type Slot = [[u8; 8]; 5];
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
const STATES: [State; 5] =
    [State::Missing, State::ToRepeat, State::Failed, State::Outdated, State::Answered];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Missing,
    /// It has failed in an earlier run, and is tried again.
    ToRepeat,
    Failed,
    /// It is asked again, and its answer stays until there is a new one.
    Outdated,
    Answered,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub fingerprint: u64,
    /// The fingerprint of its last answer, if it has one.
    pub last_answer: u64,
    pub line: u64,
    pub state: State,
}

pub(super) struct Index {
    file: SpooledTempFile,
    slots: u64,
}

impl Index {
    /// Refuses an id that two rows have, as their answers could not be told apart.
    pub(super) fn of(input: &mut Input, recipe: &Recipe) -> Result<Self, Error> {
        let mut index = Self { file: scratch::file(), slots: input.row_count * 2 + 1 };
        index.file.set_len(index.slots * SLOT_BYTES).map_err(scratch::fault)?;
        let name = input.name.clone();
        for row in input.rows()? {
            let row = row?;
            let fingerprint = recipe.fingerprint(&recipe.parts(&row).unwrap_or_default());
            let entry =
                Entry { fingerprint, last_answer: 0, line: row.line, state: State::Missing };
            if let Some(Entry { line, .. }) = index.put(&row.id, entry)? {
                return Err(invalid(format!(
                    "lines {line} and {} of {name} have the same id, {}; make the ids differ, name \
                     another field with --id-field, or number the rows with --id-field \"\"",
                    row.line, row.id
                )));
            }
        }
        Ok(index)
    }

    pub(super) fn get(&mut self, id: &Id) -> Result<Option<Entry>, Error> {
        Ok(self.find(key_of(id)).map_err(scratch::fault)?.1)
    }

    /// Gives the entry that it replaces.
    pub(super) fn put(&mut self, id: &Id, entry: Entry) -> Result<Option<Entry>, Error> {
        let key = key_of(id);
        let (place, old) = self.find(key).map_err(scratch::fault)?;
        let last = entry.line * STATES.len() as u64 + entry.state as u64;
        let [fingerprint, last_answer, last] =
            [entry.fingerprint, entry.last_answer, last].map(u64::to_le_bytes);
        let slot: Slot = [key[0], key[1], fingerprint, last_answer, last];
        self.file.seek(place).map_err(scratch::fault)?;
        self.file.write_all(slot.as_flattened()).map_err(scratch::fault)?;
        Ok(old)
    }

    /// The slot that has this key, or else the free one that it would get.
    fn find(&mut self, key: [[u8; 8]; 2]) -> io::Result<(SeekFrom, Option<Entry>)> {
        let mut at = u64::from_le_bytes(key[0]) % self.slots;
        loop {
            let (place, mut slot) = (SeekFrom::Start(at * SLOT_BYTES), Slot::default());
            self.file.seek(place)?;
            self.file.read_exact(slot.as_flattened_mut())?;
            let [.., fingerprint, last_answer, last] = slot.map(u64::from_le_bytes);
            let (line, state) = (last / STATES.len() as u64, STATES[last as usize % STATES.len()]);
            // Lines count from 1.
            if line == 0 || slot[..2] == key {
                let entry = Entry { fingerprint, last_answer, line, state };
                return Ok((place, (line > 0).then_some(entry)));
            }
            at = (at + 1) % self.slots;
        }
    }
}

fn key_of(id: &Id) -> [[u8; 8]; 2] {
    let mut key = [[0; 8]; 2];
    blake3::Hasher::new().update(id.text.as_bytes()).finalize_xof().fill(key.as_flattened_mut());
    key
}
