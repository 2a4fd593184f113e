//! Lines in and out.

use std::io;

use serde::Deserializer;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::io::{BufReader, BufWriter};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{mpsc, oneshot};

use super::messages::{Fault, Id};

const MOST_MESSAGE_BYTES: usize = 128 << 20;
const QUEUED_MESSAGES: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;

pub(super) enum Incoming {
    Request(Id, String, Json),
    Notification(String, Json),
    /// Its result, or its error.
    Reply(Id, Result<Json, Json>),
    Unreadable(Option<Id>, Fault),
}

pub(super) enum Outgoing {
    Line(Vec<u8>),
    /// Tells when all before it is written.
    Flush(oneshot::Sender<()>),
    End,
}

/// A value that is read once its type is known.
#[derive(Default)]
pub(super) struct Json(Option<Box<RawValue>>);

impl Json {
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        sized(self.text().len(), || {
            let mut reader = serde_json::Deserializer::from_str(self.text());
            serde_path_to_error::deserialize(&mut reader).map_err(|cause| {
                // The path says where. A package's user has never seen the line.
                let (words, json) = (cause.to_string(), cause.inner());
                let place = format!(" at line {} column {}", json.line(), json.column());
                Fault::of_params(&words.trim_end_matches(&place))
            })
        })
    }

    /// What our own server wrote, which may hold a value that is as deep as an agent's may be.
    pub(super) fn read_trusted<T: DeserializeOwned>(&self) -> Option<T> {
        let mut reader =
            serde_json::Deserializer::from_str(if self.is_null() { "null" } else { self.text() });
        reader.disable_recursion_limit();
        T::deserialize(&mut reader).ok()
    }

    pub(super) fn is_null(&self) -> bool {
        self.0.is_none()
    }

    fn text(&self) -> &str {
        self.0.as_ref().map_or("{}", |json| json.get())
    }
}

/// A large message holds up no other turn, where there is another thread to go on with it.
fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    match bytes >= BUFFER_BYTES && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
    {
        true => tokio::task::block_in_place(work),
        false => work(),
    }
}

pub(super) struct Reader<R> {
    input: BufReader<R>,
    most_bytes: usize,
    line: Vec<u8>,
    /// The start of a line that is too long, while its rest is passed over.
    overlong: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub(super) fn of_host(input: R) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, most_bytes: MOST_MESSAGE_BYTES, line: Vec::new(), overlong: None }
    }

    /// Our own server's answers have no limit.
    pub(super) fn of_server(input: R) -> Self {
        Self { most_bytes: isize::MAX as usize, ..Self::of_host(input) }
    }

    /// None at the end of the input. If the future is dropped, nothing is lost.
    pub(super) async fn next(&mut self) -> Option<Incoming> {
        loop {
            let room = (self.most_bytes + 1).saturating_sub(self.line.len());
            let mut input = (&mut self.input).take(room as u64);
            input.read_until(b'\n', &mut self.line).await.ok()?;
            let line = std::mem::take(&mut self.line);
            if line.len() > self.most_bytes && !line.ends_with(b"\n") {
                self.overlong.get_or_insert_with(|| line[..BUFFER_BYTES].to_vec());
            } else if let Some(start) = self.overlong.take() {
                let message =
                    format!("a message may have {} MiB; send less", self.most_bytes >> 20);
                let id = Fields::of(&start).0.id;
                return Some(Incoming::Unreadable(id, Fault::invalid_request(&message)));
            } else if line.is_empty() {
                return None;
            } else if !line.trim_ascii().is_empty() {
                return Some(sized(line.len(), || parse(&line)));
            }
        }
    }
}

fn parse(line: &[u8]) -> Incoming {
    // Some programs begin what they write with a byte order mark.
    match Fields::of(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
        (Fields { id, .. }, Err(cause)) => Incoming::Unreadable(id, Fault::of_message(&cause)),
        (Fields { id: Some(id), method: Some(method), value, .. }, _) => {
            Incoming::Request(id, method, value)
        }
        (Fields { method: Some(method), value, .. }, _) => Incoming::Notification(method, value),
        (Fields { id: Some(id), is_reply: true, value, error, .. }, _) => {
            Incoming::Reply(id, error.map_or(Ok(value), |error| Err(Json(Some(error)))))
        }
        (Fields { id, .. }, _) => {
            Incoming::Unreadable(id, Fault::invalid_request("the message has no method"))
        }
    }
}

/// As much of a message as could be read, so that even a broken one can be answered by its id.
#[derive(Default)]
struct Fields {
    id: Option<Id>,
    method: Option<String>,
    value: Json,
    error: Option<Box<RawValue>>,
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
                "error" => self.error = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// The output is closed when the last sender is dropped.
pub(super) fn write(output: impl AsyncWrite + Send + Unpin + 'static) -> mpsc::Sender<Outgoing> {
    let (sender, mut receiver) = mpsc::channel(QUEUED_MESSAGES);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    tokio::spawn(async move {
        while let Some(next) = receiver.recv().await {
            match next {
                Outgoing::Line(line) => output.write_all(&line).await?,
                Outgoing::Flush(done) => _ = output.flush().await.map(|()| done.send(())),
                Outgoing::End => return output.shutdown().await,
            }
            if receiver.is_empty() {
                output.flush().await?;
            }
        }
        io::Result::Ok(())
    });
    sender
}
