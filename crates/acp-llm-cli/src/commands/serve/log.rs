//! The gateway's log. A thread of its own writes it, so that a reader of stderr that stalls holds up
//! neither a request nor the exit.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tracing::Level;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::failure::Failure;
use crate::settings::{invalid, variable};

/// Its lines can quote prompts and answers.
const NOTICES: &str = "acp_llm_gateway::notice";
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;
/// A shorter line counts as this long, so that the bound on bytes also bounds the lines.
const MIN_LINE_BYTES: usize = 128;
/// With a place left for the guard's last message. If that finds the queue full, the guard prints
/// to stdout, which blocks the exit when stdout is the same stalled pipe.
const QUEUE_LINES: usize = MAX_UNWRITTEN_BYTES / MIN_LINE_BYTES + 1;
/// Under load, the lines of this period share a write.
const BATCH_PERIOD: Duration = Duration::from_millis(10);

/// Dropping it writes what is left, for a second at most.
pub(crate) struct Log {
    input: Arc<Input>,
    _guard: WorkerGuard,
}

/// Where lines enter the queue. `tracing-appender` bounds only their number, so this bounds bytes.
struct Input {
    queue: NonBlocking,
    backlog: Arc<Backlog>,
}

/// Where they leave it, on the writer's thread.
struct Output<W: Write> {
    writer: BufWriter<W>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl Log {
    pub(crate) fn start(writer: impl Write + IsTerminal + Send + 'static) -> Result<Self, Failure> {
        let (log, lines) = Self::with_layer(writer)?;
        _ = tracing_subscriber::registry().with(lines).try_init();
        Ok(log)
    }

    /// A log that gets its lines once the layer is installed.
    pub(crate) fn with_layer<W: Write + IsTerminal + Send + 'static>(
        writer: W,
    ) -> Result<(Self, impl Layer<Registry> + use<W>), Failure> {
        let is_terminal = writer.is_terminal();
        let parse = |text: &str| text.parse().map_err(|cause| invalid(format!("{cause}")));
        let usual =
            Targets::new().with_default(Level::WARN).with_target("acp_llm_gateway", Level::INFO);
        // It reports what agents do in the ordinary way, such as asking for prompts or hanging up.
        let usual = usual.with_target("rmcp", LevelFilter::OFF);
        let mut targets = variable("ACP_LLM_LOG", parse)?.unwrap_or(usual);
        // A target stands for all whose names begin with it, and these must be asked for by name.
        let has_notices =
            targets.iter().any(|(target, level)| target == NOTICES && level >= Level::DEBUG);
        targets = targets.with_target(NOTICES, has_notices.then_some(Level::TRACE));

        let backlog = Arc::<Backlog>::default();
        let output = Output { writer: BufWriter::new(writer), backlog: backlog.clone() };
        let queue = NonBlockingBuilder::default().buffered_lines_limit(QUEUE_LINES);
        let (queue, _guard) = queue.finish(output);
        let input = Arc::new(Input { queue, backlog });
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(input.clone());
        // Another crate of the build can turn colour on. That default heeds NO_COLOR, but not a file.
        let lines = if is_terminal { lines } else { lines.with_ansi(false) };
        Ok((Self { input, _guard }, lines.with_filter(targets)))
    }

    /// A line that no level hides.
    pub(super) fn write_line(&self, line: &str) {
        _ = (&*self.input).write(format!("{line}\n").as_bytes());
    }
}

impl Write for &Input {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let reserve = |bytes| (bytes < MAX_UNWRITTEN_BYTES).then(|| bytes + counted_bytes(line));
        if self.backlog.bytes.fetch_update(Relaxed, Relaxed, reserve).is_ok() {
            return self.queue.clone().write(line);
        }
        self.backlog.dropped_lines.fetch_add(1, Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It reports no error, as a log that cannot be written must not stop the gateway.
impl<W: Write> Write for Output<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        _ = self.writer.write_all(line);
        self.backlog.bytes.fetch_sub(counted_bytes(line), Relaxed);
        Ok(line.len())
    }

    /// Called whenever the queue has been emptied.
    fn flush(&mut self) -> io::Result<()> {
        let dropped = self.backlog.dropped_lines.swap(0, Relaxed);
        if dropped > 0 {
            _ = writeln!(self.writer, "{dropped} lines were dropped, as stderr was not being read");
        }
        _ = self.writer.flush();
        std::thread::sleep(BATCH_PERIOD);
        Ok(())
    }
}

fn counted_bytes(line: &[u8]) -> usize {
    line.len().max(MIN_LINE_BYTES)
}
