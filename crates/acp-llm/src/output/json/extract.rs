//! From a streamed answer to strict JSON text.

use std::ops::Range;

use super::preamble::Preamble;
use super::repair::{Repairer, Step};
use super::trailer::Trailer;
use super::{ExtractError, Root};
use crate::types::Result;

#[derive(Debug)]
enum Stage {
    Before(Box<Preamble>),
    Value(Repairer),
    After(Trailer),
    Failed(ExtractError),
}

/// Turns an answer into strict JSON text as it arrives, however it is chunked.
///
/// Fences, prose and white space around the value are removed, and slips of syntax are repaired.
/// A valid value passes byte for byte. What was returned counts only if `finish` succeeds.
#[derive(Debug)]
pub(crate) struct Extractor {
    stage: Stage,
    /// How many bytes have been read.
    at: usize,
    place: Range<usize>,
}

impl Extractor {
    /// An extractor for one answer, whose value is of a kind that `root` allows.
    pub(crate) fn new(root: Root) -> Self {
        Self { stage: Stage::Before(Box::new(Preamble::new(root))), at: 0, place: 0..0 }
    }

    /// Where the value stands in the answer. Its end is known once `finish` has succeeded.
    pub(crate) fn place(&self) -> Range<usize> {
        self.place.clone()
    }

    /// The JSON text that `chunk` adds. After a mistake beyond repair there is no more.
    pub(crate) fn push(&mut self, chunk: &str) -> String {
        let mut out = String::with_capacity(chunk.len());
        for c in chunk.chars() {
            if let Err(error) = self.step(c, &mut out) {
                self.stage = Stage::Failed(error);
                break;
            }
            self.at += c.len_utf8();
        }
        out
    }

    /// Ends the answer, and returns the JSON text that was held back.
    pub(crate) fn finish(&mut self) -> Result<String, ExtractError> {
        if !matches!(self.stage, Stage::Value(_)) {
            // A number, a literal or a candidate may be waiting for its line to end.
            self.push("\n");
        }
        match std::mem::replace(&mut self.stage, Stage::Failed(ExtractError::NoValue)) {
            Stage::Before(preamble) => {
                self.place = preamble.place();
                preamble.finish()
            }
            Stage::Value(_) => Err(ExtractError::CutOff),
            Stage::After(trailer) => trailer.finish().map(|()| String::new()),
            Stage::Failed(error) => Err(error),
        }
    }

    fn step(&mut self, c: char, out: &mut String) -> Result<(), ExtractError> {
        match &mut self.stage {
            Stage::Before(preamble) => {
                if preamble.push(c, self.at) {
                    self.place.start = self.at;
                    self.stage = Stage::Value(Repairer::default());
                    return self.step(c, out);
                }
            }
            Stage::Value(repairer) => {
                if repairer.push(c, out)? != Step::More {
                    self.place.end = self.at + c.len_utf8();
                    self.stage = Stage::After(Trailer::after(c));
                }
            }
            Stage::After(trailer) => trailer.push(c)?,
            Stage::Failed(_) => {}
        }
        Ok(())
    }
}
