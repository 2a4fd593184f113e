//! Splits CSV into cells. The parser takes any quote in its stride, and so would drop quotes and
//! join rows without a word. Each cell is therefore compared with how it was written.

use std::io::{self, BufRead};

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::MAX_ROW_BYTES;

pub(super) struct Cells {
    /// Where they begin.
    pub line: u64,
    /// Without the empty ones at the end.
    pub texts: Vec<String>,
    /// How many there were with those.
    pub count: usize,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    /// A cell goes on after its closing quote.
    StrayQuote,
    /// The same over several lines, so that nobody knows where the row ends.
    OpenQuote,
    TooLong,
}

pub(super) struct CellReader<R> {
    text: R,
    parser: Reader,
    buffer: Vec<u8>,
    line: u64,
    last_byte: u8,
}

impl<R: BufRead> CellReader<R> {
    pub(super) fn new(text: R, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { text, parser, buffer: vec![0; 8 << 10], line: 1, last_byte: 0 }
    }

    /// The next row that is not empty.
    pub(super) fn next(&mut self) -> io::Result<Option<Cells>> {
        while let Some(mut cells) = self.next_of_any_kind()? {
            let filled = cells.texts.iter().rposition(|text| !text.trim().is_empty());
            cells.texts.truncate(filled.map_or(0, |at| at + 1));
            if filled.is_some() || cells.flaw.is_some() {
                return Ok(Some(cells));
            }
        }
        Ok(None)
    }

    fn next_of_any_kind(&mut self) -> io::Result<Option<Cells>> {
        let mut cells = Cells { line: self.line, texts: Vec::new(), count: 0, flaw: None };
        let (mut written, mut cell, mut size) = (Vec::new(), Vec::new(), 0);
        loop {
            let bytes = self.text.fill_buf()?;
            let (result, read, made) = self.parser.read_field(bytes, &mut self.buffer);
            for &byte in &bytes[..read] {
                self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.last_byte != b'\r'));
                self.last_byte = byte;
                if size == 0 && matches!(byte, b'\r' | b'\n') {
                    cells.line = self.line;
                } else {
                    written.push(byte);
                    size += 1;
                }
            }
            self.text.consume(read);
            cell.extend(&self.buffer[..made]);
            match result {
                _ if size + cells.count * size_of::<String>() > MAX_ROW_BYTES => {
                    return Ok(Some(Cells { flaw: Some(Flaw::TooLong), ..cells }));
                }
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => {
                    let before_separator = &written[..written.len() - usize::from(!record_end)];
                    cells.flaw = cells.flaw.max(flaw_of(before_separator.trim_ascii_end(), &cell));
                    cells.texts.push(String::from_utf8_lossy(&cell).replace("\r\n", "\n"));
                    cells.count += 1;
                    if record_end {
                        return Ok(Some(cells));
                    }
                    written.clear();
                    cell.clear();
                }
            }
        }
    }
}

fn flaw_of(written: &[u8], cell: &[u8]) -> Option<Flaw> {
    let quotes = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'"').count();
    let is_sound = !written.starts_with(b"\"")
        || (written.ends_with(b"\"") && quotes(written) == 2 * quotes(cell) + 2);
    let spans_lines = || written.iter().any(|byte| matches!(byte, b'\r' | b'\n'));
    (!is_sound).then(|| if spans_lines() { Flaw::OpenQuote } else { Flaw::StrayQuote })
}
