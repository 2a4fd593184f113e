//! Writes server-sent events straight into bytes.

use std::io::Write;

use axum::body::Bytes;
use serde::Serialize;

/// The events that have not been sent yet.
#[derive(Default)]
pub(crate) struct SseBuffer(Vec<u8>);

#[derive(Serialize)]
struct Typed<'a, T> {
    r#type: &'a str,
    #[serde(flatten)]
    fields: T,
}

impl SseBuffer {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.0).into()
    }

    /// An event without a name.
    pub(super) fn data(&mut self, data: impl Serialize) {
        self.0.extend_from_slice(b"data: ");
        let start = self.0.len();
        // A `Vec` takes every write, and all our maps have strings for keys.
        _ = serde_json::to_writer(&mut self.0, &data);
        if !self.0[start..].is_ascii() {
            let json = self.0.split_off(start);
            self.write_as_ascii(&String::from_utf8_lossy(&json));
        }
        self.0.extend_from_slice(b"\n\n");
    }

    /// Python's readers end a line at U+0085, U+2028 and U+2029, `requests` takes a stream for
    /// Latin-1, and others decode each packet by itself. In JSON all of this is inside strings.
    fn write_as_ascii(&mut self, json: &str) {
        for unit in json.encode_utf16() {
            match unit {
                0..0x80 => self.0.push(unit as u8),
                _ => _ = write!(self.0, "\\u{unit:04x}"),
            }
        }
    }

    /// A named event, whose data has that name as its `type`, and then `fields`.
    pub(super) fn event(&mut self, name: &str, fields: impl Serialize) {
        for piece in ["event: ", name, "\n"] {
            self.0.extend_from_slice(piece.as_bytes());
        }
        self.data(Typed { r#type: name, fields });
    }

    /// The marker that ends a stream of Chat Completions. It is not JSON.
    pub(super) fn done(&mut self) {
        self.0.extend_from_slice(b"data: [DONE]\n\n");
    }
}
