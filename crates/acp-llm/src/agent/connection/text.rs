//! Text whose emoji may have been cut in two between chunks.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Visitor};

use crate::types::Result;

const HIGH: std::ops::Range<u16> = 0xD800..0xDC00;
const LOW: std::ops::Range<u16> = 0xDC00..0xE000;

/// A JSON string as WTF-8: UTF-8 that may hold halves of surrogate pairs.
pub(crate) struct RawText(Vec<u8>);

impl RawText {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<String> for RawText {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

impl<'de> Deserialize<'de> for RawText {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = RawText;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<RawText, E> {
                Ok(RawText(bytes.to_vec()))
            }
        }
        from.deserialize_bytes(Bytes)
    }
}

/// Decodes the chunks of one stream, carrying a first half over to the next chunk.
#[derive(Clone, Default)]
pub(crate) struct Decoder {
    high: Option<u16>,
}

impl Decoder {
    pub(crate) fn decode(&mut self, RawText(bytes): RawText) -> String {
        let bytes = match String::from_utf8(bytes) {
            Ok(text) if self.high.is_none() || text.is_empty() => return text,
            Ok(text) => text.into_bytes(),
            Err(invalid) => invalid.into_bytes(),
        };
        let mut units = Vec::from_iter(self.high.take());
        let mut rest = bytes.as_slice();
        while let Some(at) = rest.windows(3).position(|w| w[0] == 0xED && w[1] >= 0xA0) {
            units.extend(String::from_utf8_lossy(&rest[..at]).encode_utf16());
            units.push(
                0xD000 | u16::from(rest[at + 1] & 0x3F) << 6 | u16::from(rest[at + 2] & 0x3F),
            );
            rest = &rest[at + 3..];
        }
        units.extend(String::from_utf8_lossy(rest).encode_utf16());
        self.high = units.pop_if(|unit| HIGH.contains(unit));
        String::from_utf16_lossy(&units)
    }
}

/// Rewrites, in JSON text, each `\u` escape that is half of no pair as U+FFFD. JavaScript programs
/// write these when they cut a string inside an emoji, and strict parsers refuse them.
pub(super) fn mend_json(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let next = rest.get(6..).and_then(unit);
        let (length, lone) = match unit(rest) {
            Some(first) if HIGH.contains(&first) && next.is_some_and(|u| LOW.contains(&u)) => {
                (12, false)
            }
            Some(first) => (6, HIGH.contains(&first) || LOW.contains(&first)),
            None => (rest.ceil_char_boundary(2), false),
        };
        mended.push_str(if lone { "\\ufffd" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}
