//! Writes the ACP exchange to a file, for a bug report.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{HIDDEN, Secrets, places};
use crate::types::{Error, Result};

pub(crate) struct Recorder {
    path: PathBuf,
    sink: Mutex<Sink>,
    secrets: Secrets,
    began: Instant,
}

struct Sink {
    file: File,
    /// The end of the text that has streamed, in which a secret may have begun.
    streamed: String,
    fault: Option<String>,
}

/// How every record begins.
const OPENING: &[u8] = b"{\"ms\":";

impl Recorder {
    pub(crate) fn create(path: &Path, secrets: Secrets) -> Result<Self> {
        let mut start = Vec::new();
        if path.is_file()
            && let Ok(existing) = File::open(path)
        {
            let _ = existing.take(OPENING.len() as u64).read_to_end(&mut start);
        }
        if !start.is_empty() && start != OPENING {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} exists and is no record; choose another file"
            )));
        }
        let file = places::private_file().truncate(true).open(path);
        let file = file.map_err(|cause| {
            Error::invalid(format!("cannot write {}: {cause}", path.display())).with_source(cause)
        })?;
        Ok(Self {
            path: path.into(),
            sink: Mutex::new(Sink { file, streamed: String::new(), fault: None }),
            secrets,
            began: Instant::now(),
        })
    }

    /// `direction` is `sent` or `received`. A line that is not JSON is kept as a string.
    pub(crate) fn record(&self, direction: &str, line: &[u8]) {
        let text = || String::from_utf8_lossy(line).trim_end().into();
        let mut frame: Value = serde_json::from_slice(line).unwrap_or_else(|_| text());
        let servers = frame.pointer_mut("/params/mcpServers").and_then(Value::as_array_mut);
        // Any part of a server's entry can hold a secret, the tool server's own among them.
        for server in servers.into_iter().flatten().filter_map(Value::as_object_mut) {
            let secret = server
                .iter_mut()
                .filter(|(key, _)| !matches!(key.as_str(), "name" | "type" | "command"));
            secret.for_each(|(_, value)| *value = HIDDEN.into());
        }
        let (secrets, mut sink) = (self.secrets.with_remembered(), self.sink.lock());
        if let Some(Value::String(piece)) = frame.pointer_mut("/params/update/content/text") {
            *piece = secrets.hide_piece(&mut sink.streamed, piece);
        }
        let entry = json!({"ms": self.began.elapsed().as_millis() as u64, direction: secrets.hide_in(frame)});
        if let Err(cause) = sink.file.write_all(format!("{entry}\n").as_bytes()) {
            sink.fault = Some(format!("the record of the exchange is incomplete: {cause}"));
        }
    }

    pub(crate) fn take_fault(&self) -> Option<String> {
        self.sink.lock().fault.take()
    }
}

/// In a key it stands for its file.
impl serde::Serialize for Recorder {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.path.serialize(to)
    }
}
