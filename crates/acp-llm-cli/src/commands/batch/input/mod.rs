//! The rows of the input. A fault of the whole file is an error, and a fault of one row is that
//! row's alone.

mod cells;
mod csv;
mod fields;
mod header;
mod id;
mod json_lines;
mod snapshot;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use acp_llm::Error;
use encoding_rs::Encoding;
use serde::de::IgnoredAny;

use self::cells::CellReader;
use self::csv::Csv;
pub(super) use self::fields::{Values, Wanted};
use self::header::Header;
pub(super) use self::id::Id;
use self::json_lines::JsonLines;
use self::snapshot::Snapshot;
use super::{STANDARD_STREAM, scratch};
use crate::settings::invalid;

const MAX_ROW_BYTES: usize = 64 << 20;
const TOO_LONG: &str = "is longer than the limit of 64 MiB";
/// How much is looked at to tell the format, and to find a header.
const START_BYTES: u64 = 1 << 20;

pub(super) struct Row {
    pub id: Id,
    pub line: u64,
    /// An error is the end of a sentence about the line.
    pub values: Result<Values, String>,
}

/// A row as the file has it.
struct Record {
    line: u64,
    id: Option<Id>,
    values: Result<Values, String>,
}

pub(super) struct Input {
    /// For messages.
    pub name: String,
    pub row_count: u64,
    pub has_ids: bool,
    snapshot: Snapshot,
    wanted: Wanted,
    /// None for JSON Lines.
    header: Option<Header>,
}

impl Input {
    /// Reads all of it, so that a file which is refused has cost nothing.
    pub(super) fn open(
        path: &Path,
        encoding: &'static Encoding,
        wanted: Wanted,
    ) -> Result<Self, Error> {
        let (name, source): (String, Box<dyn Read>) = match path == STANDARD_STREAM {
            true => ("the piped input".into(), Box::new(io::stdin())),
            false => {
                let name = path.display().to_string();
                let file = File::open(path)
                    .map_err(|cause| invalid(format!("cannot read {name}: {cause}")))?;
                (name, Box::new(file))
            }
        };
        let mut snapshot = Snapshot::take(&name, BufReader::new(source), encoding)?;
        let header = header_of(path, &name, &mut snapshot, &wanted)?;
        let mut input = Self { name, row_count: 0, has_ids: false, snapshot, wanted, header };
        input.survey()?;
        Ok(input)
    }

    /// Says what was passed over, as it might have been meant as a row.
    pub(super) fn notice(&self) -> Option<String> {
        let line = self.header.as_ref().filter(|header| header.has_title)?.line;
        Some(format!("the header of {} is on line {line}; what is above it is skipped", self.name))
    }

    /// From the first, each time.
    pub(super) fn rows(&mut self) -> Result<impl Iterator<Item = Result<Row, Error>>, Error> {
        let has_ids = self.has_ids;
        Ok(self.records()?.zip(1..).map(move |(record, place)| {
            let Record { line, id, values } = record?;
            Ok(Row { id: id.unwrap_or_else(|| Id::from_place(place, has_ids)), line, values })
        }))
    }

    fn records(&mut self) -> Result<Box<dyn Iterator<Item = Result<Record, Error>> + '_>, Error> {
        let Self { name, snapshot, wanted, header, .. } = self;
        snapshot.text.rewind().map_err(scratch::fault)?;
        let (text, encoding) = (BufReader::new(&mut snapshot.text), snapshot.encoding);
        Ok(match header {
            Some(header) => {
                let cells = CellReader::new(text, header.separator);
                let mut csv = Csv { name, cells, header, wanted };
                Box::new(std::iter::from_fn(move || csv.next().transpose()))
            }
            None => {
                let mut lines = JsonLines { text, wanted, encoding, line: 0 };
                Box::new(std::iter::from_fn(move || {
                    lines.next().map_err(scratch::fault).transpose()
                }))
            }
        })
    }

    fn survey(&mut self) -> Result<(), Error> {
        let (mut count, mut has_ids, mut has_good_row, mut first_fault) = (0, false, false, None);
        for record in self.records()? {
            let Record { line, id, values } = record?;
            count += 1;
            has_ids |= id.is_some();
            has_good_row |= values.is_ok();
            first_fault = first_fault.or(values.err().map(|fault| (line, fault)));
        }
        (self.row_count, self.has_ids) = (count, has_ids);
        let Some((line, fault)) = first_fault.filter(|_| !has_good_row) else { return Ok(()) };
        Err(invalid(format!(
            "no row of {} can be used: line {line} {fault}. Each row needs the fields of the \
             prompt, which you choose as with --template \"{{{{question}}}}\"",
            self.name
        )))
    }
}

/// None for JSON Lines. Content that is clearly that wins over the file's name.
fn header_of(
    path: &Path,
    name: &str,
    snapshot: &mut Snapshot,
    wanted: &Wanted,
) -> Result<Option<Header>, Error> {
    let (text, mut start) = (&mut snapshot.text, Vec::new());
    text.rewind()
        .and_then(|()| text.take(START_BYTES).read_to_end(&mut start))
        .map_err(scratch::fault)?;
    let first = start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    let (first, extension) = (first.trim_ascii_end(), path.extension().unwrap_or_default());
    let is_named = |names: &[&str]| names.iter().any(|it| extension.eq_ignore_ascii_case(it));
    let parsed = serde_json::from_slice::<IgnoredAny>(first);
    let is_object = |line: &[u8]| {
        line.starts_with(b"{\"") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
    };
    let is_json = first.is_empty()
        || is_named(&["jsonl", "ndjson", "json"])
        || is_object(first)
        || (!is_named(&["csv", "tsv"])
            && (first.starts_with(b"{") || start.split(|byte| *byte == b'\n').any(is_object)));
    let is_array = first.starts_with(b"[")
        && parsed.map_or_else(|cause| cause.is_eof(), |_| first == start.trim_ascii());
    if is_array || first == b"{" {
        let filter = if is_array { "'.[]'" } else { "." };
        return Err(invalid(format!(
            "{name} is JSON, but not JSON Lines, which has one object on each line; convert it \
             with: jq -c {filter}"
        )));
    }
    if is_json {
        return Ok(None);
    }
    if let Some(line) = snapshot.undecodable_line {
        return Err(invalid(format!(
            "line {line} of {name} {}",
            snapshot::is_not(snapshot.encoding)
        )));
    }
    header::find(&start, wanted).map(Some).map_err(|cause| invalid(format!("{name} {cause}")))
}
