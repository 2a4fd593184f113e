//! What is piped to the program: UTF-8, or UTF-16 with its byte order mark.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use acp_llm::{Error, ErrorKind};
use encoding_rs::{Decoder, UTF_8};

use crate::failure::Failure;
use crate::settings::invalid;
use crate::terminal::notify;

const MAX_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
const NO_INPUT: &str = "if none is coming, give --no-stdin";

/// All of stdin, unless it is a terminal, and how long it took, in whole tenths of a second. A slow
/// writer is waited for until `timeout`, which is then an error: going on with a part would
/// silently change the question.
pub(crate) fn piped_text(timeout: Option<Duration>) -> Result<(String, Duration), Failure> {
    if io::stdin().is_terminal() {
        return Ok(Default::default());
    }
    let (tell, done) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        let read = io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes);
        let waited = Duration::from_millis(began.elapsed().as_millis() as u64 / 100 * 100);
        _ = tell.send(read.map(|_| (bytes, waited)));
    })?;
    let limit = timeout.unwrap_or(Duration::MAX);
    let mut read = done.recv_timeout(limit.min(PATIENCE));
    if read.is_err() && limit > PATIENCE {
        notify(&format!("waiting for piped input to end; {NO_INPUT}"));
        read = done.recv_timeout(limit - PATIENCE);
    }
    let (bytes, waited) = read.map_err(|_| {
        let message = format!("the piped input did not end within {limit:?}; {NO_INPUT}");
        Error::new(ErrorKind::TimedOut, message)
    })??;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(invalid("the piped input is larger than the limit of 64 MiB").into());
    }
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    check(&text, is_malformed)?;
    Ok((text.into(), waited))
}

/// The lines of stdin, each as soon as it has arrived.
pub(crate) struct PipedLines {
    /// None after the end.
    decoder: Option<Decoder>,
    unread: String,
}

impl PipedLines {
    pub(crate) fn new() -> Self {
        Self { decoder: Some(UTF_8.new_decoder()), unread: String::new() }
    }

    /// The next line without its ending, or None at the end.
    pub(crate) fn next(&mut self) -> Result<Option<String>, Failure> {
        let (mut stdin, mut searched) = (io::stdin().lock(), 0);
        while let Some(decoder) = &mut self.decoder
            && !self.unread[searched..].contains('\n')
        {
            searched = self.unread.len();
            let bytes = stdin.fill_buf()?;
            let is_last = bytes.is_empty();
            self.unread.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let (_, used, is_malformed) =
                decoder.decode_to_string(bytes, &mut self.unread, is_last);
            stdin.consume(used);
            check(&self.unread[searched..], is_malformed)?;
            self.decoder.take_if(|_| is_last);
        }
        let end = self.unread.find('\n').map_or(self.unread.len(), |at| at + 1);
        Ok(self.unread.drain(..end).as_str().lines().next().map(Into::into))
    }
}

fn check(text: &str, is_malformed: bool) -> Result<(), Failure> {
    if text.contains('\0') {
        let message = "the piped input is not UTF-8 text; convert it, or give a file with --attach";
        return Err(invalid(message).into());
    }
    if is_malformed {
        notify("some bytes of the piped input are not UTF-8, and were replaced");
    }
    Ok(())
}
