//! The gateway's log. A thread of its own writes it, so that a reader of stderr that stalls holds up
//! neither a request nor the exit.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::Failure;
use crate::settings::{invalid, variable};

const MAX_UNWRITTEN_BYTES: usize = 1 << 20;
/// Under load, the lines of this period share a write.
const GATHERING: Duration = Duration::from_millis(10);
const LAST_WRITE: Duration = Duration::from_secs(1);

/// Dropping it writes what is left.
pub(super) struct Log {
    sink: Arc<Sink>,
    written: mpsc::Receiver<()>,
}

struct Sink {
    backlog: Arc<Mutex<Backlog>>,
    writer: Thread,
}

#[derive(Default)]
struct Backlog {
    text: Vec<u8>,
    dropped_lines: u64,
    is_last: bool,
}

impl Log {
    pub(super) fn start() -> Result<Self, Failure> {
        let parse = |text: &str| text.parse().map_err(|cause| invalid(format!("{cause}")));
        let usual =
            Targets::new().with_default(Level::WARN).with_target("acp_llm_gateway", Level::INFO);
        // It reports what agents do in the ordinary way, such as asking for prompts or hanging up.
        let usual = usual.with_target("rmcp", LevelFilter::OFF);
        let targets = variable("ACP_LLM_LOG", parse)?.unwrap_or(usual);

        let (backlog, (done, written)) = (Arc::<Mutex<Backlog>>::default(), mpsc::channel());
        let unwritten = backlog.clone();
        let writer = thread::Builder::new().spawn(move || {
            write_out(&unwritten);
            drop(done);
        })?;
        let sink = Arc::new(Sink { backlog, writer: writer.thread().clone() });
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(sink.clone());
        // Another crate of the build can turn colour on. That default heeds NO_COLOR, but not a file.
        let lines = if io::stderr().is_terminal() { lines } else { lines.with_ansi(false) };
        _ = tracing_subscriber::registry().with(targets).with(lines).try_init();
        Ok(Self { sink, written })
    }

    /// A line that no level hides.
    pub(super) fn write_line(&self, line: &str) {
        _ = (&*self.sink).write(format!("{line}\n").as_bytes());
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.sink.backlog.lock().is_last = true;
        self.sink.writer.unpark();
        _ = self.written.recv_timeout(LAST_WRITE);
    }
}

impl Write for &Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut backlog = self.backlog.lock();
        match backlog.text.len() < MAX_UNWRITTEN_BYTES {
            true => backlog.text.extend(line),
            false => backlog.dropped_lines += 1,
        }
        self.writer.unpark();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out(backlog: &Mutex<Backlog>) {
    loop {
        thread::park();
        let Backlog { mut text, dropped_lines, is_last } = std::mem::take(&mut *backlog.lock());
        if dropped_lines > 0 {
            _ = writeln!(text, "{dropped_lines} lines were dropped, as stderr was not being read");
        }
        // A log that cannot be written must not stop the gateway.
        _ = io::stderr().write_all(&text);
        if is_last {
            return;
        }
        thread::sleep(GATHERING);
    }
}
