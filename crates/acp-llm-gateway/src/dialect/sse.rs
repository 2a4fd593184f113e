//! Writes JSON and server-sent events straight into bytes.

use std::io;

use axum::body::Bytes;
use serde::Serialize;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct SseBuffer(Vec<u8>);

impl SseBuffer {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.0).into()
    }

    /// Without spare capacity, for bytes that may be kept long.
    pub(super) fn take_exact(&mut self) -> Bytes {
        self.0.shrink_to_fit();
        self.take()
    }

    /// Text that is JSON already, or a piece of it.
    pub(super) fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    pub(super) fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // A `Vec` takes every write, and all our maps have strings for keys.
        _ = serde_json::to_writer(&mut self.0, value);
        self
    }

    /// Adds a field to an object that has one already.
    pub(super) fn field(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.raw(",\"").raw(key).raw("\":").json(value)
    }

    /// Adds all the fields of `object`.
    pub(super) fn fields(&mut self, object: &Value) -> &mut Self {
        object.as_object().into_iter().flatten().fold(self, |out, (key, it)| out.field(key, it))
    }

    /// Begins a named event, whose data is an object with that `type`.
    pub(super) fn event(&mut self, kind: &str) -> &mut Self {
        self.raw("event: ").raw(kind).raw("\ndata: {\"type\":\"").raw(kind).raw("\"")
    }

    /// Ends the data's object, and the event.
    pub(super) fn end(&mut self) {
        self.raw("}\n\n");
    }
}

/// The length of a value's JSON, without making it.
pub(super) fn json_length(value: &(impl Serialize + ?Sized)) -> usize {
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
