//! Reads lines from the terminal itself, so that stdin may be a pipe. The terminal echoes and
//! edits each line, and turns Ctrl-C into a signal.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

pub(crate) struct Keyboard(BufReader<File>);

#[cfg(unix)]
impl Keyboard {
    pub(crate) fn open() -> io::Result<Self> {
        use rustix::fs::{Mode, OFlags, open};
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Self(BufReader::new(open("/dev/tty", flags, Mode::empty())?.into())))
    }

    pub(crate) fn discard_typed_keys(&self) -> io::Result<()> {
        use rustix::termios::{QueueSelector, tcflush};
        Ok(tcflush(self.0.get_ref(), QueueSelector::IFlush)?)
    }

    /// It polls: a blocked thread could not be stopped, and macOS cannot watch `/dev/tty`.
    pub(crate) async fn read_line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        while let Err(error) = self.0.read_until(b'\n', &mut line) {
            if error.kind() != io::ErrorKind::WouldBlock {
                return Err(error);
            }
            tokio::time::sleep(std::time::Duration::from_millis(15)).await;
        }
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}

#[cfg(windows)]
impl Keyboard {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self(BufReader::new(File::open("CONIN$")?)))
    }

    /// The console keeps them, and shows them when the line is read.
    pub(crate) fn discard_typed_keys(&self) -> io::Result<()> {
        Ok(())
    }

    pub(crate) async fn read_line(&mut self) -> io::Result<String> {
        let console = BufReader::new(self.0.get_ref().try_clone()?);
        let line = tokio::task::spawn_blocking(|| console.lines().next().transpose()).await?;
        line.map(Option::unwrap_or_default)
    }
}
