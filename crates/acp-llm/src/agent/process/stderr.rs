use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

const KEPT_BYTES: usize = 4096;

/// The last of what a process wrote to stderr. The rest is read and dropped, so it never blocks.
#[derive(Clone)]
pub(crate) struct StderrTail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    lines: broadcast::Sender<String>,
    complete: CancellationToken,
}

impl StderrTail {
    pub(super) fn follow(mut stderr: ChildStderr) -> Self {
        let tail = Self {
            bytes: Arc::default(),
            lines: broadcast::channel(1024).0,
            complete: CancellationToken::new(),
        };
        let Self { bytes, lines, complete } = tail.clone();
        tokio::spawn(async move {
            let _complete = complete.drop_guard();
            let mut buffer = Vec::with_capacity(16 << 10);
            let mut line = Vec::new();
            while stderr.read_buf(&mut buffer).await.is_ok_and(|read| read > 0) {
                if lines.receiver_count() > 0 {
                    for piece in buffer.split_inclusive(|byte| *byte == b'\n') {
                        line.extend(piece.iter().take(KEPT_BYTES - line.len()));
                        if piece.ends_with(b"\n") {
                            let _ = lines
                                .send(String::from_utf8_lossy(&std::mem::take(&mut line)).into());
                        }
                    }
                }
                let mut bytes = bytes.lock();
                bytes.extend(&buffer[buffer.len().saturating_sub(KEPT_BYTES)..]);
                let excess = bytes.len().saturating_sub(KEPT_BYTES);
                bytes.drain(..excess);
                buffer.clear();
            }
        });
        tail
    }

    /// The lines from now on, each cut to a few kilobytes.
    pub(crate) fn lines(&self) -> broadcast::Receiver<String> {
        self.lines.subscribe()
    }

    /// Gives the last words of a process that has exited a moment to arrive.
    pub(crate) async fn settle(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(50), self.complete.cancelled()).await;
    }

    pub(crate) fn text(&self) -> String {
        let mut bytes = self.bytes.lock();
        let was_cut = bytes.len() == KEPT_BYTES;
        let text = String::from_utf8_lossy(bytes.make_contiguous());
        // A word that was cut could be the end of a secret, which would no longer be recognised.
        let rest = text.split_once(char::is_whitespace).filter(|_| was_cut);
        rest.map_or(&*text, |(_, rest)| rest).trim().to_owned()
    }
}
