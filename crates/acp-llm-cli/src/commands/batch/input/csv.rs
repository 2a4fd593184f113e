//! Rows from CSV.

use std::io::BufRead;

use acp_llm::Error;

use super::cells::{CellReader, Cells, Flaw};
use super::fields::{Values, Wanted};
use super::header::Header;
use super::{Id, Record, TOO_LONG};
use crate::commands::batch::scratch;
use crate::settings::invalid;

const HOW_TO_QUOTE: &str = "put the whole cell in quotes, and double each quote inside it";

pub(super) struct Csv<'a, R> {
    pub name: &'a str,
    pub cells: CellReader<R>,
    pub header: &'a Header,
    pub wanted: &'a Wanted,
}

impl<R: BufRead> Csv<'_, R> {
    pub(super) fn next(&mut self) -> Result<Option<Record>, Error> {
        while let Some(cells) = self.cells.next().map_err(scratch::fault)? {
            let line = cells.line;
            let refusal = |cause| invalid(format!("line {line} of {} {cause}", self.name));
            let values = match cells.flaw {
                _ if line <= self.header.line => continue,
                Some(Flaw::TooLong) => {
                    return Err(refusal(format!("{TOO_LONG}, or has a quote that is not closed")));
                }
                Some(Flaw::OpenQuote) => {
                    return Err(refusal(format!("has a quote that is not closed; {HOW_TO_QUOTE}")));
                }
                Some(Flaw::StrayQuote) => Err(format!("has a stray quote; {HOW_TO_QUOTE}")),
                None => self.values(&cells),
            };
            let id = self.header.id_column.and_then(|at| cells.texts.get(at));
            return Ok(Some(Record {
                line,
                id: id.and_then(|it| Id::from_text(it.trim())),
                values,
            }));
        }
        Ok(None)
    }

    fn values(&self, cells: &Cells) -> Result<Values, String> {
        let width = self.header.width;
        if cells.texts.len() > width {
            return Err(format!(
                "has {} cells where the header has {width}; put a cell that holds {:?} in quotes",
                cells.texts.len(),
                char::from(self.header.separator)
            ));
        }
        // A spreadsheet may leave out the empty cells at the end of a row.
        let text = |at: &usize| cells.texts.get(*at).cloned().unwrap_or_default();
        Ok(self.wanted.names.iter().cloned().zip(self.header.columns.iter().map(text)).collect())
    }
}
