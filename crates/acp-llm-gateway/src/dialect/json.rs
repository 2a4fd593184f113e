//! Parses the JSON of a request within its limits.

use serde_bytes::ByteBuf;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{ApiError, Result};

/// Below serde_json's 128, so that a schema can still be wrapped in an MCP message.
const MAX_NESTING: usize = 100;

/// One request's parser. Its count of values covers the body and any JSON inside its strings.
pub(super) struct JsonParser {
    values: usize,
    max_values: usize,
}

impl JsonParser {
    pub(super) fn new(max_values: usize) -> Self {
        Self { values: 0, max_values }
    }

    /// The outer error is a limit, and the inner one says that the text is not JSON.
    pub(super) fn parse(&mut self, text: &[u8]) -> Result<serde_json::Result<Value>> {
        self.check_limits(text)?;
        // JavaScript's `slice` leaves half an emoji, which serde_json refuses in a `String`.
        Ok(serde_json::from_slice(text)
            .or_else(|_| serde_json::from_slice(&requote_strings(serde_json::from_slice(text)?)?)))
    }

    /// A parsed value takes fifty times the two bytes that it can be written in, so values are
    /// counted first.
    fn check_limits(&mut self, text: &[u8]) -> Result<()> {
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(byte) = text.get(at) {
            at += 1;
            match byte {
                b'"' => at = end_of_string(text, at),
                b'[' | b'{' => (depth, self.values) = (depth + 1, self.values + 1),
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => self.values += 1,
                _ => {}
            }
            if depth > MAX_NESTING {
                let message =
                    format!("the request's JSON is nested deeper than {MAX_NESTING} levels");
                return Err(ApiError::limit("body", message));
            }
        }
        if self.values > self.max_values {
            return Err(ApiError::too_many(
                "body",
                "JSON values",
                self.max_values,
                "max-json-values",
            ));
        }
        Ok(())
    }
}

/// The same JSON with U+FFFD for each lone surrogate, which serde_json admits in a string of bytes.
fn requote_strings(json: &RawValue) -> serde_json::Result<Vec<u8>> {
    let mut rest = json.get().as_bytes();
    let mut requoted = Vec::with_capacity(rest.len());
    while let Some(start) = memchr::memchr(b'"', rest) {
        let end = end_of_string(rest, start + 1);
        let string: ByteBuf = serde_json::from_slice(&rest[start..end])?;
        requoted.extend_from_slice(&rest[..start]);
        serde_json::to_writer(&mut requoted, &from_wtf8_lossy(&string))?;
        rest = &rest[end..];
    }
    requoted.extend_from_slice(rest);
    Ok(requoted)
}

/// `String::from_utf8_lossy` would give a U+FFFD for each of a surrogate's three bytes.
fn from_wtf8_lossy(bytes: &[u8]) -> String {
    const SURROGATE_START: &[u8] = &[0xED];
    let replacement = |invalid| if invalid == SURROGATE_START { "\u{FFFD}" } else { "" };
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), replacement(chunk.invalid())]).collect()
}

fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    text.len()
}
