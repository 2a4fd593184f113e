//! Reads the user's messages, with line editing and history on a terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use acp_llm::internal::places;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Cmd, DefaultEditor, KeyCode, KeyEvent, Modifiers};

use crate::failure::Failure;
use crate::input::PipedLines;
use crate::signals::Signals;
use crate::terminal::notify;

const HISTORY_LENGTH: usize = 1000;

pub(super) struct Editor {
    lines: DefaultEditor,
    piped: PipedLines,
    history: Option<PathBuf>,
}

impl Editor {
    pub(super) fn new() -> io::Result<Self> {
        Self::configured().map_err(io::Error::other)
    }

    fn configured() -> rustyline::Result<Self> {
        let is_typed = io::stdin().is_terminal();
        let config = rustyline::Config::builder()
            // So that the answers alone go to a stdout that is redirected.
            .behavior(if is_typed { Behavior::PreferTerm } else { Behavior::Stdio })
            .history_ignore_space(true)
            .max_history_size(HISTORY_LENGTH)?;
        let mut lines = DefaultEditor::with_config(config.build())?;
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let directory = places::state_dir().ok().filter(|_| is_typed);
        let directory = directory.filter(|it| places::create_private_dir(it).is_ok());
        let history = directory.map(|it| it.join("chat-history"));
        // A chat is worth having without its history, which the first one lacks anyway.
        let _ = history.as_ref().map(|file| lines.load_history(file));
        Ok(Self { lines, piped: PipedLines::new(), history })
    }

    /// The next message, or None at the end of input. It is read on another thread, so that the
    /// agent is served meanwhile.
    pub(super) async fn next(
        mut self,
        signals: &mut Signals,
    ) -> Result<Option<(Self, String)>, Failure> {
        let restore_terminal = remember_terminal();
        let mut reading = tokio::task::spawn_blocking(move || (self.read(), self));
        while !signals.is_ending() {
            if let Ok(done) = signals.unless_heard(&mut reading).await {
                let (message, editor) = done.map_err(io::Error::other)?;
                return Ok(message?.map(|message| (editor, message)));
            }
        }
        restore_terminal();
        Err(Failure::Interrupted)
    }

    fn read(&mut self) -> Result<Option<String>, Failure> {
        let mut message = String::new();
        loop {
            let line = match io::stdin().is_terminal() {
                true => self.lines.readline(if message.is_empty() { "> " } else { ". " }),
                false => self.piped.next()?.ok_or(ReadlineError::Eof),
            };
            match line {
                Ok(line) => match line.strip_suffix('\\') {
                    Some(continued) => message.extend([continued, "\n"]),
                    None => break message.push_str(&line),
                },
                Err(ReadlineError::Interrupted) => {
                    message.clear();
                    notify("Ctrl-D or /quit leaves");
                }
                Err(ReadlineError::Eof) if message.is_empty() => return Ok(None),
                Err(ReadlineError::Eof) => break,
                Err(cause) => return Err(io::Error::other(cause).into()),
            }
        }
        if let (Some(file), Ok(true)) = (&self.history, self.lines.add_history_entry(&message)) {
            let _ = self.lines.append_history(file);
        }
        Ok(Some(message))
    }
}

/// Gives a way to undo the editor's raw mode, for when the program ends while it is reading.
#[cfg(unix)]
fn remember_terminal() -> impl FnOnce() {
    use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
    const END_BRACKETED_PASTE: &str = "\x1b[?2004l\n";
    let before = tcgetattr(io::stdin());
    move || {
        if let Ok(before) = before {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &before);
            let _ = std::fs::write("/dev/tty", END_BRACKETED_PASTE);
        }
    }
}

#[cfg(not(unix))]
fn remember_terminal() -> impl FnOnce() {
    || ()
}
