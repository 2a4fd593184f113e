//! How large values are.

use std::io;

use acp_llm::{Response, Result};
use serde::Serialize;

/// The response, or as much of it as there was before the error.
pub(crate) fn of_outcome(outcome: &Result<Response>) -> usize {
    outcome.as_ref().map_or_else(|error| error.partial().map_or(0, Response::size), Response::size)
}

/// The length of a value's JSON, without making it.
pub(crate) fn json_length(value: &(impl Serialize + ?Sized)) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    _ = serde_json::to_writer(&mut counter, value);
    counter.0
}
