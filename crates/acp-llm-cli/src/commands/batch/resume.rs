//! Takes up an output that an earlier run has begun. All of it is read before any is changed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};

use acp_llm::Error;
use serde::de::IgnoredAny;

use super::index::{Entry, Index, State};
use super::line::{self, Outcome, Written};
use super::output::{self, Output};
use crate::settings::invalid;

/// No answer makes a longer line.
const MAX_LINE_BYTES: u64 = 2 << 30;

// What becomes of the lines that are there.
#[derive(clap::Args, Clone, Copy)]
pub(super) struct Rules {
    /// Also do the rows again that reached the model and failed
    #[arg(long)]
    retry_failed: bool,
    /// What to do with an answer whose row, template, schema, system prompt or --final has changed since
    #[arg(long, value_name = "WHAT", default_value = "stop")]
    changed: Changed,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Changed {
    Stop,
    Redo,
    Keep,
}

/// What earlier runs have done.
#[derive(Default)]
pub(super) struct Earlier {
    pub answered: u64,
    pub failed: u64,
    /// Whether there are answers that this run is to replace.
    pub has_outdated: bool,
    /// Lines for ids that the input does not have. They stay.
    pub strangers: u64,
}

/// Notes in the index what is done, and leaves in the output just the lines that still hold.
pub(super) fn resume(
    output: &mut Output,
    index: &mut Index,
    rules: Rules,
) -> Result<Earlier, Error> {
    let (name, mut earlier) = (output.name.clone(), Earlier::default());
    let Some(file) = output.file() else { return Ok(earlier) };
    let (mut has_lines_to_drop, mut changed) = (false, None);
    let is_whole = read_lines(file, &name, |written, _| {
        let entry = index.get(&written.id)?;
        let state = rules.judge(&written, entry);
        has_lines_to_drop |= state < State::Failed;
        let Some(entry) = entry else {
            earlier.strangers += u64::from(state >= State::Failed);
            return Ok(());
        };
        // A run that was killed leaves an old answer before the one that replaces it.
        has_lines_to_drop |= entry.state >= State::Failed;
        if state > entry.state || state >= State::Outdated {
            index.put(&written.id, Entry { state, last_answer: written.fingerprint, ..entry })?;
            earlier.has_outdated |= state == State::Outdated;
            earlier.answered += u64::from(state == State::Answered);
            earlier.answered -= u64::from(entry.state == State::Answered);
            earlier.failed += u64::from(state == State::Failed);
            earlier.failed -= u64::from(entry.state == State::Failed);
        }
        if state == State::Answered && written.fingerprint != entry.fingerprint {
            changed.get_or_insert((0, written.id, entry.line)).0 += 1_u64;
        }
        Ok(())
    })?;
    if let Some((count, id, line)) = changed.filter(|_| rules.changed == Changed::Stop) {
        return Err(invalid(format!(
            "the row, its files, the template, the schema, the system prompt or --final has \
             changed for {count} of the answers in {name}, first for the id {id} on line {line} \
             of the input; give --changed redo to replace those answers, --changed keep, or \
             another --output"
        )));
    }
    if has_lines_to_drop || !is_whole {
        keep_lines(output, index, |written, row| rules.judge(written, row) >= State::Failed)?;
    }
    Ok(earlier)
}

/// Removes the answers for which this run has added new ones.
pub(super) fn drop_replaced(output: &mut Output, index: &mut Index) -> Result<(), Error> {
    let Some(file) = output.file() else { return Ok(()) };
    read_lines(file, &output.name, |written, _| {
        let row = index.get(&written.id)?.filter(|_| written.outcome == Outcome::Answered);
        let Some(row) = row else { return Ok(()) };
        index.put(&written.id, Entry { last_answer: written.fingerprint, ..row }).map(drop)
    })?;
    keep_lines(output, index, |_, _| true)
}

/// A row that has an answer keeps its last one. Of the other lines, `stays` decides.
fn keep_lines(
    output: &mut Output,
    index: &mut Index,
    stays: impl Fn(&Written, Option<Entry>) -> bool,
) -> Result<(), Error> {
    let name = output.name.clone();
    let mut copy = |written: Written, bytes: &[u8], new: &mut dyn Write| {
        let is_kept = match index.get(&written.id)? {
            Some(row) if row.state >= State::Outdated => {
                written.outcome == Outcome::Answered && written.fingerprint == row.last_answer
            }
            row => stays(&written, row),
        };
        if !is_kept {
            return Ok(());
        }
        let copied = new.write_all(bytes).and_then(|()| new.write_all(b"\n"));
        copied.map_err(|cause| output::fault(&name, cause))
    };
    output.replace(|old, new| read_lines(old, &name, |it, bytes| copy(it, bytes, new)).map(drop))
}

impl Rules {
    /// The state that a line gives its row. The line stays only from `Failed` upwards.
    fn judge(self, written: &Written, row: Option<Entry>) -> State {
        let has_changed = row.is_some_and(|row| row.fingerprint != written.fingerprint);
        match written.outcome {
            Outcome::Answered if !has_changed || self.changed != Changed::Redo => State::Answered,
            Outcome::Answered => State::Outdated,
            _ if has_changed => State::Missing,
            Outcome::Failed if !self.retry_failed || row.is_none() => State::Failed,
            _ => State::ToRepeat,
        }
    }
}

/// Hands over each line, but for a torn last one. Tells whether the file ends with a whole line.
fn read_lines(
    mut file: &File,
    name: &str,
    mut take: impl FnMut(Written, &[u8]) -> Result<(), Error>,
) -> Result<bool, Error> {
    let fault = |cause| output::fault(name, cause);
    file.rewind().map_err(fault)?;
    let (mut reader, mut bytes) = (BufReader::new(file), Vec::new());
    let (mut number, mut is_ours, mut is_ended) = (0_u64, false, true);
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(fault)? > 0 {
        (number, is_ended) = (number + 1, bytes.ends_with(b"\n"));
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if let Some(written) = Written::parse(text) {
            is_ours = true;
            take(written, text)?;
        } else if !text.is_empty() && (is_ended || !is_torn(text, is_ours)) {
            let step = if is_ours { "mend or remove that line" } else { "move the file away" };
            return Err(invalid(format!(
                "line {number} of {name} is not one that batch writes, so the file is left as it \
                 is; {step}, or give --output another file"
            )));
        }
        bytes.clear();
    }
    Ok(is_ended)
}

/// Whether this is the start of a line of ours. A power cut can leave zeros in place of its end.
fn is_torn(text: &[u8], follows_ours: bool) -> bool {
    let parsed = serde_json::from_slice::<IgnoredAny>(text);
    match follows_ours {
        true => parsed.is_err() && matches!(text.first(), Some(b'{' | 0)),
        false => parsed.is_err_and(|cause| cause.is_eof()) && line::begins_like_one(text),
    }
}
