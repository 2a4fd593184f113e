//! Writes the ACP exchange to a file, for a bug report.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::secrets::{HIDDEN, Secrets};
use crate::{Error, Result, places};

pub(crate) struct Recorder {
    file: Mutex<File>,
    secrets: Secrets,
    began: Instant,
}

impl Recorder {
    pub(crate) fn create(path: &Path, secrets: Secrets) -> Result<Self> {
        let file = places::private_file().truncate(true).open(path);
        let file = file
            .map_err(|cause| Error::invalid(format!("cannot write {}: {cause}", path.display())))?;
        Ok(Self { file: Mutex::new(file), secrets, began: Instant::now() })
    }

    /// `direction` is `sent` or `received`. A line that is not JSON is kept as a string.
    pub(crate) fn record(&self, direction: &str, line: &[u8]) {
        let text = || String::from_utf8_lossy(line).trim_end().into();
        let mut frame: Value = serde_json::from_slice(line).unwrap_or_else(|_| text());
        let servers = frame.pointer_mut("/params/mcpServers").and_then(Value::as_array_mut);
        // Any part of a server's entry can hold a secret, the bridge's own among them.
        for server in servers.into_iter().flatten().filter_map(Value::as_object_mut) {
            let secret = server
                .iter_mut()
                .filter(|(key, _)| !matches!(key.as_str(), "name" | "type" | "command"));
            secret.for_each(|(_, value)| *value = HIDDEN.into());
        }
        let entry = json!({"ms": self.began.elapsed().as_millis() as u64, direction: self.secrets.hide_in(frame)});
        if let Err(cause) = self.file.lock().write_all(format!("{entry}\n").as_bytes()) {
            tracing::warn!(%cause, "the record of the exchange is incomplete");
        }
    }
}
