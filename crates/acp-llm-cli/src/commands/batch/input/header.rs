//! Finds the header of a CSV, and with it the separator: the first line to name the wanted fields.

use std::cmp::Reverse;

use super::cells::{CellReader, Cells};
use super::fields::{Wanted, listed, position};
use super::snapshot::UNDECODABLE;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// For a file of one column. Where `;` separates, a spreadsheet does not quote a comma.
const NO_SEPARATOR: u8 = UNDECODABLE;
const MOST_ROWS_ABOVE: usize = 20;

pub(super) struct Header {
    pub separator: u8,
    pub line: u64,
    pub width: usize,
    /// The column of each wanted name.
    pub columns: Vec<usize>,
    pub id_column: Option<usize>,
    pub has_title: bool,
}

/// `start` is the start of the file. An error is the end of a sentence about the file.
pub(super) fn find(start: &[u8], wanted: &Wanted) -> Result<Header, String> {
    let declared = declared_separator(start);
    let separators = declared.map_or([&SEPARATORS[..], &[NO_SEPARATOR]].concat(), |it| vec![it]);
    let read = |separator| {
        let mut reader = CellReader::new(start, separator);
        let rows = std::iter::from_fn(|| reader.next().ok().flatten());
        (separator, rows.skip(declared.iter().len()).take(MOST_ROWS_ABOVE + 1).collect::<Vec<_>>())
    };
    let readings: Vec<_> = separators.into_iter().map(read).collect();
    let candidates = || {
        readings.iter().filter_map(|(separator, rows)| {
            let at = (0..rows.len()).find(|at| is_header(rows, *at, wanted))?;
            Some((*separator, &rows[at], at))
        })
    };
    let Some(first) = candidates().min_by_key(|(_, row, _)| (row.line, Reverse(row.count))) else {
        let rows = readings.iter().flat_map(|(_, rows)| rows.iter().take(2));
        return Err(lack(rows.min_by_key(|row| (Reverse(filled(row)), row.line)), wanted));
    };
    // A title that is just the name of a column looks like a header, until a wider one follows.
    let wider = readings.iter().filter(|_| filled(first.1) == 1).find_map(|(separator, rows)| {
        let at = rows.iter().position(|row| row.line > first.1.line)?;
        let is_wider = filled(&rows[at]) > 1;
        (is_wider && is_header(rows, at, wanted)).then(|| (*separator, &rows[at], at))
    });
    let (separator, row, at) = wider.unwrap_or(first);
    let columns = wanted.names.iter().filter_map(|name| position(&row.texts, name).transpose());
    Ok(Header {
        separator: if row.count == 1 && declared.is_none() { NO_SEPARATOR } else { separator },
        line: row.line,
        width: row.count,
        columns: columns.collect::<Result<_, _>>()?,
        id_column: wanted.id.as_ref().map_or(Ok(None), |name| position(&row.texts, name))?,
        has_title: at > 0,
    })
}

/// Excel's first line `sep=;`, which may be quoted.
fn declared_separator(start: &[u8]) -> Option<u8> {
    let start = start.trim_ascii_start();
    let (word, rest) = start.strip_prefix(b"\"").unwrap_or(start).split_at_checked(4)?;
    let is_separator = |byte: &u8| byte.is_ascii_punctuation() || *byte == b'\t';
    rest.first().copied().filter(|byte| word.eq_ignore_ascii_case(b"sep=") && is_separator(byte))
}

/// A row of data may hold a wanted name too, but then the real header above it is as wide.
fn is_header(rows: &[Cells], at: usize, wanted: &Wanted) -> bool {
    let row = &rows[at];
    let is_title = |above: &Cells| filled(above) < filled(row).max(2);
    wanted.names.iter().all(|name| has(row, name))
        && (rows[..at].iter().all(is_title) || (filled(row) > 1 && has_id(row, wanted)))
        && (at == 0 || row.count > 1 || rows[..at].iter().all(|above| above.count == 1))
}

fn has(row: &Cells, name: &str) -> bool {
    position(&row.texts, name) != Ok(None)
}

fn has_id(row: &Cells, wanted: &Wanted) -> bool {
    wanted.id.as_ref().is_some_and(|name| has(row, name))
}

fn filled(row: &Cells) -> usize {
    row.texts.iter().filter(|text| !text.trim().is_empty()).count()
}

fn lack(likely_header: Option<&Cells>, wanted: &Wanted) -> String {
    let Some(row) = likely_header else { return "has no header".into() };
    let absent: Vec<_> = wanted.names.iter().filter(|name| !has(row, name)).cloned().collect();
    format!(
        "has no column {}: line {} has {}. A header must name each field of the prompt, which you \
         choose as with --template \"{{{{question}}}}\"",
        listed(if absent.is_empty() { &wanted.names } else { &absent }),
        row.line,
        listed(&row.texts)
    )
}
