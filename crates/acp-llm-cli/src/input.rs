//! What is piped to the program.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::failure::Failure;
use crate::settings::invalid;
use crate::terminal::notify;

const MAX_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(2);

/// All of stdin, unless it is a terminal. A slow writer is waited for, as giving up on it would
/// silently change the question.
pub(crate) fn piped_text() -> Result<String, Failure> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let (reading, done) = mpsc::channel::<()>();
    std::thread::Builder::new().spawn(move || {
        if done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            notify("waiting for piped input to end; if none is coming, give --no-stdin");
        }
    })?;
    let mut bytes = Vec::new();
    io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    drop(reading);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(invalid("the piped input is larger than the limit of 64 MiB").into());
    }
    if bytes.contains(&0) {
        let message = "the piped input is not UTF-8 text; convert it, or give a file with --attach";
        return Err(invalid(message).into());
    }
    Ok(decode(bytes))
}

/// The next line of stdin without its ending, or None at the end.
pub(crate) fn piped_line() -> io::Result<Option<String>> {
    let line = io::stdin().lock().split(b'\n').next().transpose()?;
    Ok(line.map(|mut bytes| {
        bytes.pop_if(|last| *last == b'\r');
        decode(bytes)
    }))
}

fn decode(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes).unwrap_or_else(|error| {
        notify("some bytes of the piped input are not UTF-8, and were replaced");
        String::from_utf8_lossy(error.as_bytes()).into_owned()
    });
    text.strip_prefix('\u{feff}').map(Into::into).unwrap_or(text)
}
