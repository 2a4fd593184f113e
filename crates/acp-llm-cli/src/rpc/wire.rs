//! Lines in and out. Each direction has a thread, so that neither a large message nor a host that
//! has stopped reading holds up a turn.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::thread;

use serde::Deserializer;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::messages::{Fault, Id};

const MOST_MESSAGE_BYTES: usize = 128 << 20;
const QUEUED_MESSAGES: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;

pub(super) enum Incoming {
    Request(Id, String, Json),
    Notification(String, Json),
    /// Its result, or None for an error.
    Reply(Id, Option<Json>),
    Unreadable(Option<Id>, Fault),
}

pub(super) enum Outgoing {
    Line(Vec<u8>),
    /// Tells when all before it is written.
    Flush(oneshot::Sender<()>),
}

/// A value that is read once its type is known.
#[derive(Default)]
pub(super) struct Json(Option<Box<RawValue>>);

impl Json {
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let text = self.0.as_ref().map_or("{}", |json| json.get());
        let read = || {
            let mut reader = serde_json::Deserializer::from_str(text);
            serde_path_to_error::deserialize(&mut reader).map_err(|cause| Fault::of_params(&cause))
        };
        if text.len() < BUFFER_BYTES { read() } else { tokio::task::block_in_place(read) }
    }
}

pub(super) fn read(input: impl Read + Send + 'static) -> io::Result<mpsc::Receiver<Incoming>> {
    let (sender, receiver) = mpsc::channel(1);
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    thread::Builder::new().spawn(move || {
        while let Ok(Some(message)) = next_message(&mut input)
            && sender.blocking_send(message).is_ok()
        {}
    })?;
    Ok(receiver)
}

fn next_message(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(MOST_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    if line.len() > MOST_MESSAGE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        let message = format!("a message may have {} MiB; send less", MOST_MESSAGE_BYTES >> 20);
        let id = Fields::of(&line[..BUFFER_BYTES]).0.id;
        return Ok(Some(Incoming::Unreadable(id, Fault::invalid_request(&message))));
    }
    // Some programs begin what they write with a byte order mark.
    Ok(Some(match Fields::of(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
        (Fields { id, .. }, Err(cause)) => Incoming::Unreadable(id, Fault::of_message(&cause)),
        (Fields { id: Some(id), method: Some(method), value, .. }, _) => {
            Incoming::Request(id, method, value)
        }
        (Fields { method: Some(method), value, .. }, _) => Incoming::Notification(method, value),
        (Fields { id: Some(id), is_reply: true, value, .. }, _) => {
            Incoming::Reply(id, Some(value).filter(|value| value.0.is_some()))
        }
        (Fields { id, .. }, _) => {
            Incoming::Unreadable(id, Fault::invalid_request("the message has no method"))
        }
    }))
}

/// As much of a message as could be read, so that even a broken one can be answered by its id.
#[derive(Default)]
struct Fields {
    id: Option<Id>,
    method: Option<String>,
    value: Json,
    is_reply: bool,
}

impl Fields {
    fn of(line: &[u8]) -> (Self, serde_json::Result<()>) {
        let (mut fields, mut reader) =
            (Self::default(), serde_json::Deserializer::from_slice(line));
        let outcome = reader.deserialize_map(&mut fields).and_then(|()| reader.end());
        (fields, outcome)
    }
}

impl<'de> Visitor<'de> for &mut Fields {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("one JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_reply |= key == "result" || key == "error";
            match &*key {
                "id" => self.id = map.next_value()?,
                "method" => self.method = map.next_value()?,
                "params" | "result" => self.value = Json(map.next_value()?),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

pub(super) fn write(output: impl Write + Send + 'static) -> io::Result<mpsc::Sender<Outgoing>> {
    let (sender, mut receiver) = mpsc::channel(QUEUED_MESSAGES);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    thread::Builder::new().spawn(move || -> io::Result<()> {
        while let Some(next) = receiver.blocking_recv() {
            match next {
                Outgoing::Line(line) => output.write_all(&line)?,
                Outgoing::Flush(done) => _ = output.flush().map(|()| done.send(())),
            }
            if receiver.is_empty() {
                output.flush()?;
            }
        }
        Ok(())
    })?;
    Ok(sender)
}
