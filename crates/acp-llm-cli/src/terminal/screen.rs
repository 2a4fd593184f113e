//! Keeps the answer on stdout, remarks on stderr and a few live lines below both out of each
//! other's way.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstyle::Style;

use super::paint::takes_escapes;
use super::{Paint, fit};

pub(crate) struct Screen {
    pub paint: Paint,
    stdout: BufWriter<Stdout>,
    sink: Sink,
    is_live: bool,
    live_lines: usize,
    is_mid_line: bool,
}

/// Where stdout leads.
#[derive(PartialEq)]
enum Sink {
    Terminal,
    File,
    /// The reader may write to our terminal, at moments that we cannot know.
    Pipe,
}

impl Screen {
    pub(crate) fn new() -> Self {
        let sink = match io::stdout().is_terminal() {
            true => Sink::Terminal,
            false if std::path::Path::new("/dev/stdout").is_file() => Sink::File,
            false => Sink::Pipe,
        };
        Self {
            paint: Paint::for_stderr(),
            stdout: BufWriter::with_capacity(64 << 10, io::stdout()),
            sink,
            is_live: io::stderr().is_terminal() && takes_escapes(),
            live_lines: 0,
            is_mid_line: false,
        }
    }

    pub(crate) fn stdout_is_terminal(&self) -> bool {
        self.sink == Sink::Terminal
    }

    pub(crate) fn is_live(&self) -> bool {
        self.is_live
    }

    /// Writes a lasting line, already painted, to stderr.
    pub(crate) fn remark(&mut self, line: &str) -> io::Result<()> {
        self.start_line()?;
        super::tell(line);
        Ok(())
    }

    /// Removes the live lines, and leaves the cursor at the start of a line.
    pub(crate) fn start_line(&mut self) -> io::Result<()> {
        self.erase();
        if std::mem::take(&mut self.is_mid_line) {
            match self.sink {
                Sink::Terminal => self.stdout.write_all(b"\n")?,
                Sink::Pipe => self.stdout.flush().map(|()| super::tell(""))?,
                Sink::File => {}
            }
        }
        self.stdout.flush()
    }

    /// Replaces the live lines. None is shown while a line of the answer is unfinished.
    pub(crate) fn show(&mut self, lines: &[(Style, String)]) {
        if !self.is_live || self.is_mid_line && self.sink != Sink::File {
            return;
        }
        let size = terminal_size::terminal_size_of(io::stderr());
        let (columns, rows) = size.map_or((80, 24), |(x, y)| (usize::from(x.0), usize::from(y.0)));
        // A line that wraps or scrolls away could not be erased.
        let lines = &lines[lines.len().saturating_sub(rows / 2)..];
        let mut frame = self.eraser();
        for (style, line) in lines {
            self.paint.push(&mut frame, *style, &fit(line, columns));
            frame.push('\n');
        }
        self.live_lines = lines.len();
        let _ = io::stderr().write_all(frame.as_bytes());
    }

    pub(crate) fn erase(&mut self) {
        if self.live_lines > 0 {
            let _ = io::stderr().write_all(self.eraser().as_bytes());
            self.live_lines = 0;
        }
    }

    fn eraser(&self) -> String {
        match self.live_lines {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }
}

/// Writes to stdout, in batches.
impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(last) = bytes.last() {
            self.erase();
            self.is_live &= self.sink != Sink::Pipe;
            self.is_mid_line = *last != b'\n';
        }
        self.stdout.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.erase();
    }
}
