//! Stop sequences and the token cap. ACP carries neither, so the answer is cut here.

#[cfg(test)]
mod tests;

use super::token_cap::TokenCap;

/// Why an answer was cut.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Cut {
    /// This stop sequence came. It is not part of the answer.
    Stop(String),
    /// There was more text than the token cap.
    Length,
}

/// Ends a streamed answer where a model would: as soon as a stop sequence is complete, or at the
/// first word past the cap. A stop sequence counts only if all of it fits under the cap.
#[derive(Clone, Debug)]
pub(crate) struct Cutter {
    stops: Vec<StopSequence>,
    cap: Option<TokenCap>,
    /// Text that could still begin a stop sequence.
    held: String,
    ended: bool,
}

impl Cutter {
    /// Empty stop sequences are ignored.
    pub(crate) fn new(stop: Vec<String>, max_tokens: Option<u64>) -> Self {
        let stop = stop.into_iter().filter(|text| !text.is_empty());
        Self {
            stops: stop.map(StopSequence::new).collect(),
            cap: max_tokens.map(TokenCap::new),
            held: String::new(),
            ended: false,
        }
    }

    /// Returns the text to pass on. A cut is reported once; text after it is dropped.
    pub(crate) fn push(&mut self, mut chunk: String) -> (String, Option<Cut>) {
        if self.ended {
            return (String::new(), None);
        }
        let capped = self.cap.as_mut().is_some_and(|cap| cap.apply(&mut chunk));
        let found = self.find_stop(&chunk);
        let start = self.held.len();
        let mut text = self.after_held(chunk);
        let cut = match found {
            Some((end, stop)) => {
                text.truncate(start + end - stop.len());
                Cut::Stop(stop)
            }
            None if capped => Cut::Length,
            None => return (self.hold_back(text), None),
        };
        self.ended = true;
        (text, Some(cut))
    }

    /// Releases the text that was held back. No stop sequence spans a flush.
    pub(crate) fn flush(&mut self) -> String {
        self.stops.iter_mut().for_each(|stop| stop.matched = 0);
        std::mem::take(&mut self.held)
    }

    /// The sequence that ends first, the longest of several, and where in `chunk` it ends.
    fn find_stop(&mut self, chunk: &str) -> Option<(usize, String)> {
        let ends = self.stops.iter_mut().filter_map(|stop| Some((stop.find(chunk)?, &stop.text)));
        let (end, text) = ends.min_by_key(|(end, text)| (*end, std::cmp::Reverse(text.len())))?;
        Some((end, text.clone()))
    }

    fn after_held(&mut self, chunk: String) -> String {
        if self.held.is_empty() { chunk } else { std::mem::take(&mut self.held) + &chunk }
    }

    fn hold_back(&mut self, mut text: String) -> String {
        let matched = self.stops.iter().map(|stop| stop.matched).max().unwrap_or(0);
        if matched == text.len() {
            std::mem::swap(&mut self.held, &mut text);
        } else {
            self.held = text.split_off(text.len() - matched);
        }
        text
    }
}

/// A Knuth-Morris-Pratt matcher, which never has to read held text again.
#[derive(Clone, Debug)]
struct StopSequence {
    text: String,
    /// For each length matched, how much still matches when the next byte does not.
    fallback: Vec<usize>,
    matched: usize,
}

impl StopSequence {
    fn new(text: String) -> Self {
        let mut stop = Self { fallback: vec![0; text.len() + 1], text, matched: 0 };
        for index in 1..stop.text.len() {
            stop.fallback[index + 1] = stop.step(stop.fallback[index], stop.text.as_bytes()[index]);
        }
        stop
    }

    fn step(&self, mut matched: usize, byte: u8) -> usize {
        while self.text.as_bytes().get(matched) != Some(&byte) {
            if matched == 0 {
                return 0;
            }
            matched = self.fallback[matched];
        }
        matched + 1
    }

    /// Where in `chunk` the sequence ends, if it does.
    fn find(&mut self, chunk: &str) -> Option<usize> {
        let last = chunk.bytes().position(|byte| {
            self.matched = self.step(self.matched, byte);
            self.matched == self.text.len()
        });
        last.map(|index| index + 1)
    }
}
